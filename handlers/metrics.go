package handlers

import (
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// A peer chooses the key and the version, so both fall into a fixed number of
// slots, of which one takes whatever does not fit.
const (
	apiSlots     = int(wire.MaxAPIKey) + 2 // the last is "other"
	versionSlots = 32                      // version + 1; the first is "other"
	noVersion    = -1

	// Each loop counts in its own shard, so that no cache line is shared. More
	// loops than this share shards, which costs time but loses nothing.
	metricShards = 32

	// In nanoseconds, 10,000 long polls would overflow a sum within three weeks.
	sumTick = time.Microsecond
)

type phase int

const (
	queuePhase phase = iota
	handlerPhase
	upstreamPhase
	sendPhase
	phaseCount
)

type loginResult int

const (
	loginSucceeded loginResult = iota
	loginFailed
	loginRenewed
	loginRenewalFailed
	loginExpired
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

	requestsDescription = prometheus.NewDesc("headgate_requests_total",
		"Requests that have ended, by API and version.", []string{"listener", "api", "version"}, nil)
	durationDescription = prometheus.NewDesc("headgate_request_duration_seconds",
		"Time that requests spent in each phase: queue, handler or upstream, and send.", []string{"listener", "api", "phase"}, nil)
	loginsDescription = prometheus.NewDesc("headgate_logins_total",
		"SASL logins that Headgate checked itself, by result.", []string{"listener", "result"}, nil)
)

// Metrics counts and times requests. It is a prometheus.Collector.
//
// Recording takes a few uncontended atomic additions: no lock, no label lookup
// and no allocation. The shards are summed when Prometheus asks.
type Metrics struct {
	listeners sync.Map // name to *ListenerMetrics
}

// ListenerMetrics is one listener's share of [Metrics]. Its methods are for any
// goroutine, and do nothing on nil.
type ListenerMetrics struct {
	shards [metricShards][apiSlots]atomic.Pointer[apiCounters] // made on first use
	logins [loginResultCount]atomic.Uint64
}

type apiCounters struct {
	requests [versionSlots]atomic.Uint64
	phases   [phaseCount]histogram
}

type histogram struct {
	ticks   atomic.Uint64                        // the sum, in units of sumTick
	buckets [len(bucketBounds) + 1]atomic.Uint64 // not cumulative
}

// NewMetrics returns metrics with no listener yet.
func NewMetrics() *Metrics { return new(Metrics) }

// Listener returns the metrics of a listener. One that is removed and added
// again counts on where it stopped.
func (m *Metrics) Listener(name string) *ListenerMetrics {
	listener, _ := m.listeners.LoadOrStore(name, new(ListenerMetrics))
	return listener.(*ListenerMetrics)
}

// requestKind packs an API and a version into the reactor's Timing.Kind.
func requestKind(key wire.APIKey, version int16) int {
	api, slot := apiSlots-1, 0
	if key.Known() {
		api = int(key)
		if version >= 0 && version < versionSlots-1 {
			slot = int(version) + 1
		}
	}
	return slot*apiSlots + api
}

// Observe records a request that a [Table] answered. Give it to the reactor as
// the listener's Observe.
func (m *ListenerMetrics) Observe(timing reactor.Timing) {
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
func (m *ListenerMetrics) Relayed(shard int, key wire.APIKey, version int16, upstream time.Duration) {
	if m != nil {
		m.count(shard, requestKind(key, version)).phases[upstreamPhase].add(upstream)
	}
}

// Count records a request that was not timed, such as a relayed one with acks=0.
func (m *ListenerMetrics) Count(shard int, key wire.APIKey, version int16) {
	if m != nil {
		m.count(shard, requestKind(key, version))
	}
}

func (m *ListenerMetrics) count(shard, kind int) *apiCounters {
	slot := &m.shards[uint(shard)%metricShards][uint(kind)%uint(apiSlots)]
	counters := slot.Load()
	if counters == nil {
		slot.CompareAndSwap(nil, new(apiCounters))
		counters = slot.Load()
	}
	counters.requests[uint(kind)/uint(apiSlots)%versionSlots].Add(1)
	return counters
}

func (m *ListenerMetrics) countLogin(result loginResult) {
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

// Describe implements prometheus.Collector.
func (*Metrics) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- requestsDescription
	descriptions <- durationDescription
	descriptions <- loginsDescription
}

// Collect implements prometheus.Collector. An API that no client has used has
// no series.
func (m *Metrics) Collect(metrics chan<- prometheus.Metric) {
	for key, value := range m.listeners.Range {
		name, listener := key.(string), value.(*ListenerMetrics)
		for result, label := range loginResultNames {
			metrics <- prometheus.MustNewConstMetric(loginsDescription, prometheus.CounterValue, float64(listener.logins[result].Load()), name, label)
		}
		for api := range apiSlots {
			var shards []*apiCounters
			for shard := range metricShards {
				if counters := listener.shards[shard][api].Load(); counters != nil {
					shards = append(shards, counters)
				}
			}
			if len(shards) == 0 {
				continue
			}
			label := "other"
			if key := wire.APIKey(api); key.Known() {
				label = key.String()
			}
			collectRequests(metrics, name, label, shards)
			collectDurations(metrics, name, label, shards)
		}
	}
}

func collectRequests(metrics chan<- prometheus.Metric, listener, api string, shards []*apiCounters) {
	for slot := range versionSlots {
		var total uint64
		for _, counters := range shards {
			total += counters.requests[slot].Load()
		}
		if total == 0 {
			continue
		}
		version := "other"
		if slot > 0 {
			version = strconv.Itoa(slot - 1)
		}
		metrics <- prometheus.MustNewConstMetric(requestsDescription, prometheus.CounterValue, float64(total), listener, api, version)
	}
}

func collectDurations(metrics chan<- prometheus.Metric, listener, api string, shards []*apiCounters) {
	for phase, label := range phaseNames {
		var count uint64
		cumulative := make(map[float64]uint64, len(bucketBounds))
		for bucket := range len(bucketBounds) + 1 {
			for _, counters := range shards {
				count += counters.phases[phase].buckets[bucket].Load()
			}
			if bucket < len(bucketBounds) {
				cumulative[bucketBounds[bucket].Seconds()] = count
			}
		}
		if count == 0 {
			continue
		}
		var seconds float64
		for _, counters := range shards {
			seconds += float64(counters.phases[phase].ticks.Load()) / float64(time.Second/sumTick)
		}
		metrics <- prometheus.MustNewConstHistogram(durationDescription, count, seconds, cumulative, listener, api, label)
	}
}
