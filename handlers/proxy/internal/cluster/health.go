package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// maxReasons is how many failed addresses one error names.
const maxReasons = 5

// health is the outcome of the latest probe of an address.
type health uint8

const (
	unprobed      health = iota
	answering            // it gave its metadata
	unconfirmed          // it gave its metadata before the cluster's id was decided, so its brokers may have no ports
	loginRequired        // it answers, but gives no metadata to Headgate, which has no credentials
	failing
)

// A Target is one address at which a broker may answer.
type Target struct {
	Address string

	seed      bool
	probeSoon signal

	// The rest is guarded by the cluster's mu.
	health       health
	probedAt     time.Time
	askedAt      time.Time // when the probe that is under way began; zero if none is
	cause        error     // why it is failing
	failingSince time.Time // zero unless a probe or a client's connection has failed since the last success
	logged       bool      // that failure
	absent       bool      // the latest probe found nothing listening, or a broker of another cluster
	sighting     sighting
}

// rank orders targets, the most promising first. One that fails stays in the
// list, since it may have come back after its last probe. It needs mu.
func (c *Cluster) rank(target *Target) int {
	switch {
	case c.foreign(target):
		return 4
	case !target.failingSince.IsZero():
		return 3
	case target.health == unprobed:
		return 2
	case target.health == loginRequired:
		return 1
	default:
		return 0
	}
}

// Reached records that a target answered a client.
func (c *Cluster) Reached(target *Target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if target.health == failing {
		target.probeSoon.send() // only a probe shows that Headgate's own login works too
	} else {
		target.failingSince = time.Time{}
	}
}

// Failed records that a client's connection to a target could not be made. It
// does not warn: discovery first finds out whether one broker or all are down,
// so that an outage is one line however many clients meet it.
func (c *Cluster) Failed(target *Target, cause error) {
	c.connectFailures.Add(1)
	c.config.Logger.Debug().Str("upstream", target.Address).Err(cause).Msg("cannot connect to a broker for a client")
	c.mu.Lock()
	defer c.mu.Unlock()
	if target.failingSince.IsZero() {
		target.failingSince = time.Now()
	}
	target.probeSoon.send()
	c.Nudge() // the broker may have moved
}

// ConnectFailures counts the connections for clients that could not be made.
func (c *Cluster) ConnectFailures() uint64 { return c.connectFailures.Load() }

// Down reports whether a known broker is at none of its addresses.
func (c *Cluster) Down(node int32) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.brokers[node]
	return known != nil && !slices.ContainsFunc(known.targets(), func(target *Target) bool { return !target.absent })
}

func (c *Cluster) setAbsent(target *Target, refused bool, outcome health) (changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := target.absent
	target.absent = refused || outcome == answering && c.foreign(target)
	return target.absent != before
}

// probeAllSoon needs mu.
func (c *Cluster) probeAllSoon() {
	for _, target := range c.targets {
		target.probeSoon.send()
	}
}

func (c *Cluster) beginProbe(target *Target) (askedAt time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	target.askedAt = time.Now()
	return target.askedAt
}

// record takes the outcome of a probe, and logs what it changes.
func (c *Cluster) record(target *Target, outcome health, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous := target.health
	target.health, target.cause, target.probedAt = outcome, cause, time.Now()
	target.askedAt = time.Time{}
	if outcome != previous {
		c.moves.send()
	}
	if outcome == failing {
		c.recordFailure(target, previous)
	} else {
		c.recordAnswer(target)
	}

	certain, err := c.diagnose()
	switch {
	case err == nil && c.outageLogged:
		c.outageLogged = false
		c.config.Logger.Info().Msg("the Kafka cluster is reachable")
	case err != nil && certain && !c.outageLogged:
		c.outageLogged = true
		c.config.Logger.Error().Err(err).Msg("cannot reach the Kafka cluster; retrying until it answers")
	case err == nil && outcome == failing && !target.logged && c.lastAnswer.After(target.failingSince):
		// Another broker has answered since, so this is not the start of an outage of all.
		target.logged = true
		c.config.Logger.Warn().Str("upstream", target.Address).Err(cause).Msg("cannot reach a broker; new clients bootstrap from the others")
	}
}

func (c *Cluster) recordFailure(target *Target, previous health) {
	if target.failingSince.IsZero() {
		target.failingSince = target.probedAt
	}
	if previous != failing {
		c.probeAllSoon() // to tell one broker's failure from the cluster's
	}
}

func (c *Cluster) recordAnswer(target *Target) {
	c.heardAnswer()
	if target.logged {
		c.config.Logger.Info().Str("upstream", target.Address).Msg("broker is reachable again")
	}
	target.failingSince, target.logged = time.Time{}, false

	demanded := target.health == loginRequired
	for _, other := range c.targets {
		demanded = demanded && (other.health != answering && other.health != unconfirmed || c.foreign(other))
	}
	if demanded == c.demandsLogin.Load() || c.foreign(target) {
		return
	}
	c.demandsLogin.Store(demanded)
	if demanded && len(c.config.Nodes) == 0 {
		c.config.Logger.Warn().Msg("the cluster demands SASL and Headgate has no credentials, so a broker's port opens " +
			"only once a client's metadata has named it, also after a restart; declare the nodes " +
			"(--upstream 1=HOST:PORT,...) or give --upstream-credentials-file")
	}
}

// heardAnswer needs mu.
func (c *Cluster) heardAnswer() {
	c.lastAnswer = time.Now()
	if c.firstAnswer.IsZero() {
		c.firstAnswer = c.lastAnswer
	}
}

// Unreachable returns why no client can be served, or nil if a broker answers
// at an address to which that broker's clients are relayed.
func (c *Cluster) Unreachable() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.diagnose()
	return err
}

// diagnose is Unreachable. The error is certain unless a probe that is under way may end it. It needs mu.
func (c *Cluster) diagnose() (certain bool, _ error) {
	if c.undecided() {
		return false, errUndecided
	}
	needed := c.brokerTargets()
	if len(needed) == 0 && c.demandsLogin.Load() {
		needed = c.seeds // a client's bootstrap is what will name the brokers
	}
	if slices.ContainsFunc(needed, c.usable) {
		return true, nil
	}

	var reasons []string
	var remedy string
	certain = true
	for _, address := range slices.Sorted(maps.Keys(c.targets)) {
		switch target := c.targets[address]; {
		case target.health == failing:
			reasons = append(reasons, fmt.Sprintf("%s: %v", address, target.cause))
		case c.foreign(target):
			reasons = append(reasons, c.mismatch(target).Error())
		case target.health == unprobed:
			certain = false
			reasons = append(reasons, address+" has not answered yet")
		case target.health == unconfirmed:
			certain = false
			reasons = append(reasons, address+" is being asked again for its brokers")
		case len(needed) == 0:
			return false, errors.New("its metadata names no broker")
		default:
			remedy = fmt.Sprintf("; %s answers, so check the brokers' advertised.listeners, or declare their addresses "+
				"(--upstream 1=HOST:PORT,...)", address)
		}
	}
	if len(reasons) > maxReasons {
		reasons = append(reasons[:maxReasons], fmt.Sprintf("and %d more", len(reasons)-maxReasons))
	}
	return certain, errors.New(strings.Join(reasons, "; ") + remedy)
}

// brokerTargets returns the addresses behind the brokers' ports. It needs mu.
func (c *Cluster) brokerTargets() (targets []*Target) {
	for _, known := range c.brokers {
		// What only clients can refresh must not keep clients away for good.
		stale := known.declared == nil && c.demandsLogin.Load() && time.Since(known.namedAt) > c.config.RefreshInterval
		if !stale {
			targets = append(targets, known.targets()...)
		}
	}
	return targets
}

// usable needs mu.
func (c *Cluster) usable(target *Target) bool {
	return (target.health == answering || target.health == loginRequired) && !c.excluded(target)
}
