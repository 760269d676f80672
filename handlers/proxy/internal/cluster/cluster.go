// Package cluster keeps what the proxy knows of the Kafka cluster: its id, its
// brokers, the addresses at which to dial them, and which of those answer.
//
// Brokers become known in three ways. The operator declares them. Discovery
// probes every address with a Metadata request. And every response on its way to
// a client is read for the brokers that it names, which is the only way when the
// cluster demands a login and Headgate has no credentials.
//
// Everything here is safe for concurrent use. Only [Cluster.Discover] and
// [Cluster.Examine] block or do I/O, so a loop may call the rest.
package cluster

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/wire/client"
)

// AnyNode stands for whichever broker answers, as on the bootstrap port.
const AnyNode int32 = -1

// forgetAfterIntervals is for how many refresh intervals a broker must be missing
// from metadata before it counts as removed. A restarting broker is missing too.
const forgetAfterIntervals = 60

// Config says how to find a cluster. It needs a seed or a node, and positive durations.
type Config struct {
	Seeds           []string
	Nodes           map[int32]string
	ID              string   // the cluster's, or empty to take it from the seeds
	Security        Security // until [Cluster.SetSecurity]
	ConnectTimeout  time.Duration
	RefreshInterval time.Duration
	Logger          zerolog.Logger
	// Changed is called, with no lock held, when brokers may have come, gone or moved.
	Changed func()
	// Owns reports whether an address is one of the proxy's own.
	Owns func(netip.AddrPort) bool
}

// Security is what new connections to brokers use. Either field may be nil.
type Security struct {
	TLS         *tls.Config
	Credentials *client.Credentials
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

type broker struct {
	declared   *Target // by the operator, or nil
	advertised *Target // by the cluster, or nil
	namedAt    time.Time
	movedAt    time.Time // when advertised last changed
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
	seeds  []*Target // in the operator's order, with the declared nodes last
	nudges signal    // asks discovery to read the list of brokers again
	moves  signal    // tells discovery that the addresses to probe may have changed

	security        atomic.Pointer[Security]
	demandsLogin    atomic.Bool // and Headgate has no credentials, so probes get no metadata
	connectFailures atomic.Uint64

	mu       sync.Mutex // guards the rest, and the state of every Target
	brokers  map[int32]*broker
	targets  map[string]*Target // by address
	turn     int                // spreads bootstrap connections over the seeds
	identity identity
	// The first and the latest time at which any broker answered.
	firstAnswer, lastAnswer time.Time
	outageLogged            bool
}

// A signal wakes one goroutine. Those sent while it is busy count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// New returns a view that holds only what the configuration says.
func New(config Config) *Cluster {
	c := &Cluster{
		config: config, nudges: newSignal(), moves: newSignal(),
		brokers: map[int32]*broker{}, targets: map[string]*Target{},
		identity: identity{id: config.ID, pinned: config.ID != ""},
	}
	c.security.Store(&config.Security)
	addresses := slices.Clone(config.Seeds)
	for _, node := range slices.Sorted(maps.Keys(config.Nodes)) {
		addresses = append(addresses, config.Nodes[node])
		c.brokers[node] = &broker{declared: c.target(config.Nodes[node])}
	}
	for _, address := range addresses {
		if seed := c.target(address); !seed.seed {
			seed.seed = true
			c.seeds = append(c.seeds, seed)
		}
	}
	return c
}

// target returns the one Target for an address. It needs mu.
func (c *Cluster) target(address string) *Target {
	if c.targets[address] == nil {
		c.targets[address] = &Target{Address: address, probeSoon: newSignal()}
	}
	return c.targets[address]
}

// Security returns what new connections use.
func (c *Cluster) Security() Security { return *c.security.Load() }

// Login says as whom the connections for some clients log in. The zero value does not log in: those clients do so themselves, or nobody does.
type Login struct {
	Own         bool                // with the cluster's credentials, if it has any
	Credentials *client.Credentials // in place of those, for a principal that has its own
}

// CredentialsFor returns nil if there is no login to make.
func (c *Cluster) CredentialsFor(login Login) *client.Credentials {
	if !login.Own {
		return nil
	}
	return cmp.Or(login.Credentials, c.Security().Credentials)
}

// SetSecurity replaces what [Cluster.Security] returns. Discovery tries it soon, so that a mistake shows in the log and in readiness.
func (c *Cluster) SetSecurity(next Security) {
	c.security.Store(&next)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.probeAllSoon()
}

// SpeaksTLS reports whether brokers are dialled with TLS.
func (c *Cluster) SpeaksTLS() bool { return c.Security().TLS != nil }

// DemandsLogin reports whether the cluster is known to demand SASL.
func (c *Cluster) DemandsLogin() bool {
	return c.Security().Credentials != nil || c.demandsLogin.Load()
}

// Learn records the address that the cluster advertises for a node. It must come
// from a broker that [Cluster.CheckID] has accepted.
func (c *Cluster) Learn(node int32, address string) { c.learnAsOf(time.Now(), node, address) }

// learnAsOf is Learn for an answer that may be as old as asOf. It does not undo a later move.
func (c *Cluster) learnAsOf(asOf time.Time, node int32, address string) {
	c.mu.Lock()
	known := c.brokers[node]
	if known == nil {
		known = &broker{}
		c.brokers[node] = known
	}
	known.namedAt = time.Now()
	previous := known.advertised
	changes := previous == nil || previous.Address != address && !asOf.Before(known.movedAt)
	if changes {
		known.advertised, known.movedAt = c.target(address), known.namedAt
		c.moves.send()
	}
	c.mu.Unlock()

	if !changes {
		return
	}
	if previous != nil {
		c.config.Logger.Info().Int32("node", node).Str("from", previous.Address).Str("upstream", address).Msg("broker moved")
	}
	c.config.Changed()
}

// forgetMissing drops the brokers that metadata has not named for long.
func (c *Cluster) forgetMissing() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for node, known := range c.brokers {
		if known.declared == nil && time.Since(known.namedAt)/forgetAfterIntervals > c.config.RefreshInterval {
			delete(c.brokers, node)
			c.moves.send()
		}
	}
}

// Nodes returns the ids of the known brokers, in order.
func (c *Cluster) Nodes() []int32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.brokers))
}

// Unnamed returns an error for a node that is neither [AnyNode] nor a known broker. The trouble
// of any other is logged here, once for all clients.
func (c *Cluster) Unnamed(node int32) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if node == AnyNode || c.brokers[node] != nil {
		return nil
	}
	return fmt.Errorf("the client asked for node %d, which the cluster has not named; if it exists, declare it in --upstream", node)
}

// Addresses returns the address of every seed and known broker, whatever its state.
func (c *Cluster) Addresses() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.targets))
}

// Targets returns the addresses to try for a node, those that answer first. It
// leaves out those of another cluster. It is empty for a node that is not known,
// and for every node while it is undecided which cluster the seeds stand for.
func (c *Cluster) Targets(node int32) []*Target {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.undecided() {
		return nil
	}
	var targets []*Target
	if node == AnyNode {
		targets = c.bootstrapTargets()
	} else if known := c.brokers[node]; known != nil {
		targets = known.targets()
	}
	targets = slices.DeleteFunc(targets, c.excluded)
	slices.SortStableFunc(targets, func(a, b *Target) int { return cmp.Compare(c.rank(a), c.rank(b)) })
	return targets
}

// bootstrapTargets returns the seeds and then the other addresses. It needs mu.
func (c *Cluster) bootstrapTargets() []*Target {
	// Where a client's login has to pin the id, it goes to the first seed, so that
	// every replica and every start pins the same.
	if c.identity.pinned {
		c.turn = (c.turn + 1) % len(c.seeds)
	}
	targets := slices.Concat(c.seeds[c.turn:], c.seeds[:c.turn])
	for _, target := range c.targets {
		if !target.seed {
			targets = append(targets, target)
		}
	}
	return targets
}

// Nudge asks discovery to read the list of brokers again soon.
func (c *Cluster) Nudge() { c.nudges.send() }
