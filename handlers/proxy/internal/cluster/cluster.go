// Package cluster keeps what the proxy knows of the Kafka cluster: which
// brokers it has, where to dial each, and whether any can be reached.
//
// Knowledge has three sources. The operator gives seeds or declares nodes.
// Discovery asks for metadata on a connection of its own. And every response
// on its way to a client is read for the brokers that it names, which is all
// there is when the cluster demands a login and Headgate has no credentials.
//
// Everything here is safe for concurrent use.
package cluster

import (
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/wire/client"
)

// AnyNode stands for whichever broker answers, as on the bootstrap port.
const AnyNode int32 = -1

const (
	// failurePenalty is how long an address that failed is tried last, so that
	// one that swallows packets does not delay every new client.
	failurePenalty = 30 * time.Second
	// forgetAfterIntervals is for how many refresh intervals a broker must go
	// unnamed before it counts as removed. A restarting broker is missing too.
	forgetAfterIntervals = 60
)

// Config says how to find a cluster. Durations must be positive.
type Config struct {
	Seeds           []string
	Nodes           map[int32]string
	ID              string   // the cluster's, or empty to take it from the seeds
	Security        Security // until [Cluster.SetSecurity]
	ConnectTimeout  time.Duration
	RefreshInterval time.Duration
	Logger          zerolog.Logger
	// Changed is called, with no lock held, when brokers may have come or gone.
	Changed func()
}

// Security is what new connections to brokers use. Either field may be nil.
type Security struct {
	TLS         *tls.Config
	Credentials *client.Credentials
}

// A Target is one address at which a broker may answer.
type Target struct {
	Address string

	failure atomic.Pointer[failure] // nil since the last success
	foreign atomic.Bool             // its broker is of another cluster
}

type failure struct {
	at     time.Time
	cause  error
	logged bool
}

type broker struct {
	declared   *Target // by the operator, or nil
	advertised *Target // by the cluster, or nil
	namedAt    time.Time
}

// targets lists the declared address first: behind a tunnel or address
// translation it may be the only one that works.
func (b *broker) targets() []*Target {
	if b.declared == nil {
		return []*Target{b.advertised}
	}
	if b.advertised == nil || b.advertised == b.declared {
		return []*Target{b.declared}
	}
	return []*Target{b.declared, b.advertised}
}

// Cluster is the proxy's view of one Kafka cluster.
type Cluster struct {
	config Config
	seeds  []*Target
	nudges chan struct{} // asks discovery to look again soon

	security        atomic.Pointer[Security]
	turn            atomic.Uint32 // spreads bootstrap connections over the seeds
	demandsLogin    atomic.Bool
	connectFailures atomic.Uint64

	mu          sync.Mutex // guards the rest
	brokers     map[int32]*broker
	id          string
	unreachable error
}

// New returns a view that holds only what the configuration says.
func New(config Config) *Cluster {
	c := &Cluster{
		config: config, id: config.ID, nudges: make(chan struct{}, 1), brokers: map[int32]*broker{},
		unreachable: errors.New("no broker has answered yet"),
	}
	c.security.Store(&config.Security)
	for _, address := range config.Seeds {
		c.seeds = append(c.seeds, c.target(address))
	}
	for _, node := range slices.Sorted(maps.Keys(config.Nodes)) {
		target := c.target(config.Nodes[node])
		c.seeds = append(c.seeds, target)
		c.brokers[node] = &broker{declared: target}
	}
	return c
}

// target reuses a seed's target, so that one address has one record of failure.
func (c *Cluster) target(address string) *Target {
	for _, seed := range c.seeds {
		if seed.Address == address {
			return seed
		}
	}
	return &Target{Address: address}
}

// Security returns what new connections use.
func (c *Cluster) Security() Security { return *c.security.Load() }

// SetSecurity replaces that. Discovery tries it soon, so that a mistake shows in the log and in readiness.
func (c *Cluster) SetSecurity(next Security) {
	c.security.Store(&next)
	c.Nudge()
}

// TLSFor returns the configuration for dialling a target, or nil for plaintext.
func (s Security) TLSFor(target *Target) *tls.Config {
	if s.TLS == nil || s.TLS.ServerName != "" {
		return s.TLS
	}
	config := s.TLS.Clone()
	config.ServerName, _, _ = net.SplitHostPort(target.Address)
	return config
}

// Learn records the address that the cluster advertises for a node.
func (c *Cluster) Learn(node int32, address string) {
	c.mu.Lock()
	known, existed := c.brokers[node]
	if !existed {
		known = &broker{}
		c.brokers[node] = known
	}
	known.namedAt = time.Now()
	previous := known.advertised
	if previous == nil || previous.Address != address {
		known.advertised = c.target(address)
	}
	c.mu.Unlock()

	if previous != nil && previous.Address != address {
		c.config.Logger.Info().Int32("node", node).Str("from", previous.Address).Str("upstream", address).Msg("broker moved")
	}
	if !existed {
		c.config.Changed()
	}
}

// forgetMissing drops the brokers that have long gone unnamed.
func (c *Cluster) forgetMissing() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for node, known := range c.brokers {
		if known.declared == nil && time.Since(known.namedAt)/forgetAfterIntervals > c.config.RefreshInterval {
			delete(c.brokers, node)
		}
	}
}

// Nodes returns the ids of the known brokers, in order.
func (c *Cluster) Nodes() []int32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.brokers))
}

// Targets returns the addresses to try for a node, best first. It is empty for
// a node that is not known.
func (c *Cluster) Targets(node int32) []*Target {
	var targets []*Target
	c.mu.Lock()
	if known := c.brokers[node]; known != nil {
		targets = known.targets()
	} else if node == AnyNode {
		first := c.turn.Add(1) % uint32(len(c.seeds))
		targets = slices.Concat(c.seeds[first:], c.seeds[:first])
		for _, known := range c.brokers {
			if found := known.advertised; found != nil && !slices.Contains(c.seeds, found) {
				targets = append(targets, found)
			}
		}
	}
	c.mu.Unlock()

	var sound, suspect []*Target
	for _, target := range targets {
		if target.foreign.Load() {
			continue
		}
		if failed := target.failure.Load(); failed != nil && time.Since(failed.at) < failurePenalty {
			suspect = append(suspect, target)
		} else {
			sound = append(sound, target)
		}
	}
	return append(sound, suspect...)
}

// Reached records that a target answered.
func (c *Cluster) Reached(target *Target) {
	if failed := target.failure.Swap(nil); failed != nil && failed.logged {
		c.config.Logger.Info().Str("upstream", target.Address).Msg("broker is reachable again")
	}
}

// Failed records that a client's connection to a target could not be made. It
// does not log: discovery first finds out whether one broker or all are down,
// so that an outage is one line however many clients meet it.
func (c *Cluster) Failed(target *Target, cause error) {
	c.connectFailures.Add(1)
	target.fail(cause)
	c.Nudge()
}

func (t *Target) fail(cause error) {
	previous := t.failure.Load()
	t.failure.CompareAndSwap(previous, &failure{at: time.Now(), cause: cause, logged: previous != nil && previous.logged})
}

// Nudge asks discovery to look at the cluster again soon.
func (c *Cluster) Nudge() {
	select {
	case c.nudges <- struct{}{}:
	default:
	}
}

// DemandsLogin reports whether the cluster is known to demand SASL.
func (c *Cluster) DemandsLogin() bool {
	return c.Security().Credentials != nil || c.demandsLogin.Load()
}

// ConnectFailures counts the connections for clients that could not be made.
func (c *Cluster) ConnectFailures() uint64 { return c.connectFailures.Load() }

// Unreachable returns why no broker can be reached, or nil if one can.
func (c *Cluster) Unreachable() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unreachable
}

func (c *Cluster) setUnreachable(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unreachable = cause
}

// SpeaksTLS reports whether brokers are dialled with TLS.
func (c *Cluster) SpeaksTLS() bool { return c.Security().TLS != nil }
