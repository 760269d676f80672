package cluster

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire/client"
)

// minProbeGap is the shortest time between two probes that clients cause.
const minProbeGap = 250 * time.Millisecond

// Discover keeps the view fresh until the context ends. Each address is probed by
// a goroutine of its own, so that a silent broker delays the news of no other.
func (c *Cluster) Discover(ctx context.Context, loop *reactor.Loop) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	stops := map[*Target]context.CancelFunc{}
	nudges := c.nudges
	var rested <-chan time.Time
	for {
		wanted := c.targetsToWatch()
		for target, stop := range stops {
			if !wanted[target] {
				stop()
				delete(stops, target)
			}
		}
		for target := range wanted {
			if stops[target] == nil {
				watching, stop := context.WithCancel(ctx)
				stops[target] = stop
				watchers.Go(func() { c.watch(watching, loop, target) })
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-c.moves:
		case <-nudges:
			c.probeOneSoon()
			nudges, rested = nil, time.After(minProbeGap)
		case <-rested:
			nudges = c.nudges
		}
	}
}

// targetsToWatch returns the addresses to probe, and forgets those that no broker has any more.
func (c *Cluster) targetsToWatch() map[*Target]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	wanted := map[*Target]bool{} // false for one that is only kept
	for _, seed := range c.seeds {
		wanted[seed] = true
	}
	for _, known := range c.brokers {
		if known.advertised != nil {
			// Behind a tunnel the advertised address never answers, which is no news.
			needed := known.declared == nil || known.declared.health == failing || c.foreign(known.declared)
			wanted[known.advertised] = wanted[known.advertised] || needed
		}
	}
	maps.DeleteFunc(c.targets, func(_ string, target *Target) bool {
		_, kept := wanted[target]
		return !kept
	})
	for target, needed := range wanted {
		if !needed {
			target.health, target.absent, target.askedAt = unprobed, false, time.Time{}
			delete(wanted, target)
		}
	}
	return wanted
}

// probeOneSoon has any one broker that answers asked for the others.
func (c *Cluster) probeOneSoon() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, target := range c.targets {
		if (c.usable(target) || target.health == unconfirmed) && target.failingSince.IsZero() {
			target.probeSoon.send()
			return
		}
	}
}

// watch probes one address until the context ends.
func (c *Cluster) watch(ctx context.Context, loop *reactor.Loop, target *Target) {
	p := prober{cluster: c, loop: loop, target: target, mechanism: "PLAIN", expectsLogin: c.demandsLogin.Load()}
	for setbacks := 0; ; {
		askedAt := c.beginProbe(target)
		metadata, err := p.probe(ctx)
		refused := err != nil && p.refuses(ctx)
		if ctx.Err() != nil {
			return
		}
		outcome, sound := loginRequired, err == nil
		switch {
		case err != nil:
			outcome, err = failing, c.explain(err)
		case metadata != nil:
			outcome, sound = c.learnFrom(target, metadata, askedAt)
		}
		// Ports follow before the outcome is on record, so that they are open once the proxy is ready.
		changed := c.setAbsent(target, refused, outcome)
		if changed || sound {
			c.config.Changed()
		}
		c.record(target, outcome, err)

		setbacks++
		delay := client.Backoff{}.Delay(setbacks)
		switch {
		case sound:
			setbacks, delay = 0, c.config.RefreshInterval
		case refused:
			delay = min(delay, minProbeGap) // clients are turned away until a probe succeeds
		}
		sleep(ctx, min(delay, minProbeGap), nil)
		sleep(ctx, delay-minProbeGap, target.probeSoon)
	}
}

func sleep(ctx context.Context, duration time.Duration, wake signal) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(duration):
	}
}
