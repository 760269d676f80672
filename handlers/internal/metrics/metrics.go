// Package metrics counts and times requests and logins, for Prometheus.
//
// Recording takes a few uncontended atomic additions: no lock, no label lookup
// and no allocation. Each loop has a shard, and the shards are summed when
// Prometheus asks.
package metrics

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// A peer chooses the key and the version, so both fall into a fixed number of
// slots, of which one takes whatever does not fit.
const (
	apiSlots     = int(wire.MaxAPIKey) + 2 // the last is "other"
	versionSlots = 32                      // version + 1; the first is "other"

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
	upstreamPhase
	sendPhase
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
	phaseNames       = [phaseCount]string{"queue", "handler", "upstream", "send"}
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
}

// Listener is one listener's share of a [Set]. Its methods are for any
// goroutine, and do nothing on nil.
type Listener struct {
	shards  [shardCount][apiSlots]atomic.Pointer[apiCounters] // made on first use
	logins  [loginResultCount]atomic.Uint64
	denials atomic.Uint64
	// Requests that a quota has throttled, and the sum of their waits in units of sumTick.
	throttles, throttleTicks atomic.Uint64
}

type apiCounters struct {
	requests [versionSlots]atomic.Uint64
	phases   [phaseCount]histogram
}

type histogram struct {
	ticks   atomic.Uint64                        // the sum, in units of sumTick
	buckets [len(bucketBounds) + 1]atomic.Uint64 // not cumulative
}

// Listener returns the metrics of a listener. One that is removed and added
// again counts on where it stopped.
func (m *Set) Listener(name string) *Listener {
	listener, _ := m.listeners.LoadOrStore(name, new(Listener))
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

// Relayed records a request that the upstream answered after a time. Shard is
// any number that callers on different loops rarely share, at best the loop's.
func (m *Listener) Relayed(shard int, key wire.APIKey, version int16, upstream time.Duration) {
	if m != nil {
		m.count(shard, Kind(key, version)).phases[upstreamPhase].add(upstream)
	}
}

// Count records a request that was not timed, such as a relayed one with acks=0.
func (m *Listener) Count(shard int, key wire.APIKey, version int16) {
	if m != nil {
		m.count(shard, Kind(key, version))
	}
}

func (m *Listener) count(shard, kind int) *apiCounters {
	slot := &m.shards[uint(shard)%shardCount][uint(kind)%uint(apiSlots)]
	counters := slot.Load()
	if counters == nil {
		slot.CompareAndSwap(nil, new(apiCounters))
		counters = slot.Load()
	}
	counters.requests[uint(kind)/uint(apiSlots)%versionSlots].Add(1)
	return counters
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
