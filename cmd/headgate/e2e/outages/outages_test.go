//go:build interop

package outages

import (
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// An effect is what an outage does to clients.
type effect int

const (
	refuses    effect = iota // connections end, and new ones are turned away
	hangs                    // connections stay, and nothing is answered
	fences                   // like hangs, and then Kafka finds the broker's session expired, and briefly names no leader
	failsOver                // another broker takes over, and the outage ends only once the clients have found it
	stopsProxy               // like refuses, but only through Headgate
)

// An outage is a row of the table.
type outage struct {
	name   string
	effect effect
	lasts  time.Duration
	// newClients has the clients start during the outage.
	newClients bool
	// like names the outage whose direct clients are the measure, if this one does not reach them.
	like  string
	begin func(*site) (end func())
}

const (
	longOutage  = 12 * time.Second
	shortOutage = 4 * time.Second
)

var (
	killed  = outage{name: "broker killed", lasts: longOutage, begin: killBroker}
	stopped = outage{name: "broker stopped", lasts: shortOutage, begin: stopBroker}
	// Longer than kafka-go's timeouts and Headgate's for connecting, and shorter than the other libraries'.
	frozen = outage{name: "broker frozen", effect: hangs, lasts: longOutage, begin: freezeBroker}

	downAtStart  = outage{name: "broker down at the start", newClients: true, lasts: shortOutage, begin: killBroker}
	firstRequest = outage{name: "broker dies in the first request", newClients: true, lasts: shortOutage, begin: freezeThenKillBroker}
	overQuota    = outage{name: "address over its quota", newClients: true, lasts: shortOutage, begin: exhaustQuotas}

	proxyKilled  = outage{name: "Headgate killed", effect: stopsProxy, like: killed.name, lasts: shortOutage, begin: endProxies((*harness.Server).Kill)}
	proxyStopped = outage{name: "Headgate stopped", effect: stopsProxy, like: stopped.name, lasts: shortOutage, begin: endProxies((*harness.Server).Stop)}

	coordinatorLost = outage{name: "coordinator fails over", effect: failsOver, begin: killCoordinator}
	leaderLost      = outage{name: "leader fails over", effect: failsOver, begin: killLeader}
)

func TestClientsFareNoWorseThroughHeadgate(t *testing.T) {
	harness.Binary(t)
	libraries := installLibraries(t)
	sites := []struct {
		name      string
		brokers   int
		protocols []string
		outages   []outage
	}{
		{"broker", 1, []string{plaintext, secured}, []outage{downAtStart, killed, stopped, frozen}},
		{"headgate", 1, []string{plaintext, secured}, []outage{firstRequest, proxyStopped, proxyKilled}},
		{"cluster", 2, []string{plaintext}, []outage{overQuota, coordinatorLost, leaderLost}},
	}
	// The sites mostly wait for their clients' timers, and t.Parallel would run only one for each CPU.
	var running sync.WaitGroup
	results := make([]table, len(sites))
	for index, plan := range sites {
		running.Go(func() {
			t.Run(plan.name, func(t *testing.T) {
				s := newSite(t, libraries, plan.brokers, plan.protocols...)
				for _, o := range plan.outages {
					results[index] = append(results[index], s.liveThrough(o)...)
				}
			})
		})
	}
	running.Wait()
	all := slices.Concat(results...)
	t.Logf("each cell is directly / through Headgate\n%v", all)
	for _, fault := range all.faults() {
		t.Error(fault)
	}
}

// liveThrough streams records through an outage until every client has resumed, and then accounts for each record.
func (s *site) liveThrough(o outage) table {
	s.t.Logf("%s: %s", time.Now().Format(time.TimeOnly), o.name)
	var end func()
	if o.newClients {
		s.replaceClients()
		end = o.begin(s)
		s.leaderless.Store(true)
		s.startClients()
	} else if o.name == leaderLost.name { // After an earlier failover, one broker would lead and coordinate.
		s.replaceClients()
		s.startClients()
	}
	first := s.nextNumbers()
	stopStream := s.stream()
	defer stopStream()
	var epoch int32
	if !o.newClients {
		s.awaitEach("run before the outage", func(c *client) bool { return c.flowsSince(first[c]) })
		epoch = s.leaderEpoch()
		end = o.begin(s)
	}
	s.expectNoService(o)
	if o.effect == failsOver {
		defer end()
	} else {
		end()
	}
	took := s.awaitRecovery()
	stopStream()
	if o.effect == hangs && s.leaderEpoch() != epoch { // In a thawed Kafka, the broker's heartbeat races the controller's check.
		o.effect = fences
	}
	s.awaitEach("report on every record", (*client).hasEveryOutcome)

	stored := s.stored()
	s.awaitEach("receive every stored record", func(c *client) bool {
		records := c.since(0)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(stored[c.topic])), func(number int) bool { return records[number].received == 0 })
	})
	var results table
	for _, c := range s.clients {
		results = append(results, newResult(o, c, first[c], stored[c.topic], took[c]))
	}
	return results
}

// expectNoService lets the outage last, and shows that it struck: nothing that was sent meanwhile is acknowledged.
func (s *site) expectNoService(o outage) {
	first := s.nextNumbers()
	if o.newClients {
		clear(first) // They have sent nothing before it.
	}
	time.Sleep(o.lasts)
	for _, c := range s.clients {
		spared := o.effect == failsOver || o.effect == stopsProxy && !c.route.proxied
		if !spared && c.library.acks != acksNone && slices.ContainsFunc(c.since(first[c]), func(r record) bool { return r.acknowledged }) {
			s.t.Errorf("%s: %v had a record acknowledged during the outage", o.name, c)
		}
	}
}

// awaitRecovery waits until each client produces, consumes and commits again, and returns how long each took.
func (s *site) awaitRecovery() map[*client]time.Duration {
	first := s.nextNumbers()
	observer := s.observer()
	defer observer.Close()
	if s.leaderless.Load() {
		s.logEnds(observer)
		s.leaderless.Store(false)
	}
	var committed map[string]int64
	var asked time.Time
	before := map[*client]int64{} // what its group had committed when its records were first seen to flow
	return s.awaitEach("resume", func(c *client) bool {
		if !c.flowsSince(first[c]) {
			return false
		}
		if time.Since(asked) > burstInterval {
			committed, asked = s.committed(observer), time.Now()
		}
		count, answered := committed[c.topic]
		if _, known := before[c]; answered && !known {
			before[c] = count
		}
		return count > before[c]
	})
}
