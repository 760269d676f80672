// Package metrics counts and times requests and logins, and knows who is connected.
//
// For Prometheus, recording takes a few uncontended atomic additions: no lock, no label
// lookup and no allocation. Each loop has a shard, and the shards are summed at a scrape.
//
// Counts by client and by topic are kept only while somebody watches. Each [Connection]
// then has a tally, and each loop a table of topics. Once a second the sampler takes them
// all away, so no name that a client invents is kept for longer than that.
package metrics

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/handlers/activity"
	"github.com/headgate-kafka/headgate/handlers/internal/topicnames"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// A peer chooses the key and the version, so both fall into a fixed number of
// slots, of which one takes whatever does not fit.
const (
	apiSlots     = int(wire.MaxAPIKey) + 2 // the last is "other"
	versionSlots = 32                      // version + 1; the first is "other"
	errorSlots   = 256                     // code + 2; the first is "other"

	// Each loop counts in its own shard, so that no cache line is shared. More
	// loops than this share shards, which costs time but loses nothing.
	shardCount = 32

	// In nanoseconds, 10,000 long polls would overflow a sum within three weeks.
	sumTick = time.Microsecond
)

// NoVersion is the version of a frame that has none, such as a bare SASL token.
const NoVersion = -1

type phase int

const (
	queuePhase phase = iota
	handlerPhase
	sendPhase
	uploadPhase // This and the rest are those of a relayed request.
	headgatePhase
	upstreamPhase
	downloadPhase
	phaseCount
)

// LoginResult is how a login or a renewal ended.
type LoginResult int

// The results.
const (
	LoginSucceeded LoginResult = iota
	LoginFailed
	LoginRenewed
	LoginRenewalFailed
	LoginExpired
	loginResultCount
)

var (
	phaseNames       = [phaseCount]string{"queue", "handler", "send", "upload", "headgate", "upstream", "download"}
	loginResultNames = [loginResultCount]string{"succeeded", "failed", "renewed", "renewal_failed", "expired"}

	bucketBounds = [...]time.Duration{
		10 * time.Microsecond, 30 * time.Microsecond, 100 * time.Microsecond, 300 * time.Microsecond,
		time.Millisecond, 3 * time.Millisecond, 10 * time.Millisecond, 30 * time.Millisecond,
		100 * time.Millisecond, 300 * time.Millisecond, time.Second, 3 * time.Second, 10 * time.Second,
	}
)

// Set holds the counts of all listeners. The zero value is ready to use.
type Set struct {
	listeners sync.Map // name to *Listener
	brokers   sync.Map // node to *brokerCounters

	listBrokers atomic.Pointer[func() []activity.Broker] // nil on the embedded log
	log         atomic.Pointer[requestLog]               // nil if it is off
	watched     atomic.Bool                              // the sampler runs
	_           [64]byte                                 // Every request reads those, and the rest is written often.

	sampler    sampler
	topics     topicTable
	topicNames topicnames.Names

	mu          sync.Mutex // guards the rest; taken before a Connection's
	connections []*Connection
	lastID      uint64
	departed    sums
}

// detailed reports whether anybody has a use for a request's topics.
func (m *Set) detailed() bool { return m.watched.Load() || m.log.Load() != nil }

var epoch = time.Now()

// Now reads only the monotonic clock, which halves the cost of time.Now. It is never zero.
func Now() time.Duration { return time.Since(epoch) + sumTick }

// At returns what [Now] was at a time.
func At(moment time.Time) time.Duration { return moment.Sub(epoch) + sumTick }

// Listener is one listener's share of a [Set]. Its methods are for any
// goroutine, and do nothing on nil.
type Listener struct {
	set  *Set
	name string

	shards  [shardCount][apiSlots]atomic.Pointer[apiCounters] // made on first use
	logins  [loginResultCount]atomic.Uint64
	denials atomic.Uint64
	// Requests that a quota has throttled, and the sum of their waits in units of sumTick.
	throttles, throttleTicks atomic.Uint64
}

type apiCounters struct {
	requests [versionSlots]atomic.Uint64
	phases   [phaseCount]histogram
	errors   atomic.Pointer[[errorSlots]atomic.Uint64] // made on first use
}

type histogram struct {
	ticks   atomic.Uint64                        // the sum, in units of sumTick
	buckets [len(bucketBounds) + 1]atomic.Uint64 // not cumulative
}

// Listener returns the metrics of a listener. One that is removed and added
// again counts on where it stopped.
func (m *Set) Listener(name string) *Listener {
	listener, _ := m.listeners.LoadOrStore(name, &Listener{set: m, name: name})
	return listener.(*Listener)
}

// Kind packs an API and a version into the reactor's Timing.Kind.
func Kind(key wire.APIKey, version int16) int {
	api, slot := apiSlots-1, 0
	if key.Known() {
		api = int(key)
		if version >= 0 && version < versionSlots-1 {
			slot = int(version) + 1
		}
	}
	return slot*apiSlots + api
}

// Observe records a request that a dispatch table answered. Give it to the reactor as
// the listener's Observe.
func (m *Listener) Observe(timing reactor.Timing) {
	if m == nil {
		return
	}
	counters := m.count(timing.Loop, timing.Kind)
	counters.phases[queuePhase].add(timing.Queue)
	counters.phases[handlerPhase].add(timing.Handler)
	counters.phases[sendPhase].add(timing.Send)
}

func (m *Listener) count(shard, kind int) *apiCounters {
	counters := m.counters(shard, wire.APIKey(uint(kind)%uint(apiSlots)))
	counters.requests[uint(kind)/uint(apiSlots)%versionSlots].Add(1)
	return counters
}

func (m *Listener) counters(shard int, key wire.APIKey) *apiCounters {
	return loadOrMake(&m.shards[uint(shard)%shardCount][min(uint(key), uint(apiSlots-1))])
}

func (m *Listener) countError(shard int, key wire.APIKey, code wire.ErrorCode) {
	slot := int(code) + 2
	if slot < 0 || slot >= errorSlots {
		slot = 0
	}
	loadOrMake(&m.counters(shard, key).errors)[slot].Add(1)
}

func loadOrMake[T apiCounters | [errorSlots]atomic.Uint64](slot *atomic.Pointer[T]) *T {
	made := slot.Load()
	if made == nil {
		slot.CompareAndSwap(nil, new(T))
		made = slot.Load()
	}
	return made
}

// CountDenial records a request that the gate denied, whole or in part.
func (m *Listener) CountDenial() {
	if m != nil {
		m.denials.Add(1)
	}
}

// CountThrottle records a request after which its client must wait.
func (m *Listener) CountThrottle(wait time.Duration) {
	if m != nil {
		m.throttles.Add(1)
		m.throttleTicks.Add(uint64(wait / sumTick))
	}
}

// CountLogin records a login, whether Headgate or a broker checked it.
func (m *Listener) CountLogin(result LoginResult) {
	if m != nil {
		m.logins[result].Add(1)
	}
}

func (h *histogram) add(duration time.Duration) {
	bucket := 0
	for bucket < len(bucketBounds) && duration > bucketBounds[bucket] {
		bucket++
	}
	h.buckets[bucket].Add(1)
	if duration > 0 {
		h.ticks.Add(uint64((duration + sumTick/2) / sumTick))
	}
}
