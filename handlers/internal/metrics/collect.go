package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headgate-kafka/headgate/wire"
)

var (
	requestsDescription = prometheus.NewDesc("headgate_requests_total",
		"Requests that have ended, by API and version.", []string{"listener", "api", "version"}, nil)
	durationDescription = prometheus.NewDesc("headgate_request_duration_seconds",
		"Time that requests spent in each phase: queue, handler or upstream, and send.", []string{"listener", "api", "phase"}, nil)
	loginsDescription = prometheus.NewDesc("headgate_logins_total",
		"SASL logins, checked by Headgate or passed through to a broker, by result.", []string{"listener", "result"}, nil)
	denialsDescription = prometheus.NewDesc("headgate_denied_requests_total",
		"Requests that Headgate denied, whole or in part.", []string{"listener"}, nil)
	throttlesDescription = prometheus.NewDesc("headgate_throttled_requests_total",
		"Requests after which a quota made their client wait.", []string{"listener"}, nil)
	throttleTimeDescription = prometheus.NewDesc("headgate_throttle_seconds_total",
		"The sum of those waits.", []string{"listener"}, nil)
)

// Describe implements prometheus.Collector.
func (*Set) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- requestsDescription
	descriptions <- durationDescription
	descriptions <- loginsDescription
	descriptions <- denialsDescription
	descriptions <- throttlesDescription
	descriptions <- throttleTimeDescription
}

// Collect implements prometheus.Collector. An API that no client has used has
// no series.
func (m *Set) Collect(metrics chan<- prometheus.Metric) {
	for key, value := range m.listeners.Range {
		name, listener := key.(string), value.(*Listener)
		for result, label := range loginResultNames {
			metrics <- prometheus.MustNewConstMetric(loginsDescription, prometheus.CounterValue, float64(listener.logins[result].Load()), name, label)
		}
		metrics <- prometheus.MustNewConstMetric(denialsDescription, prometheus.CounterValue, float64(listener.denials.Load()), name)
		metrics <- prometheus.MustNewConstMetric(throttlesDescription, prometheus.CounterValue, float64(listener.throttles.Load()), name)
		metrics <- prometheus.MustNewConstMetric(throttleTimeDescription, prometheus.CounterValue, float64(listener.throttleTicks.Load())*sumTick.Seconds(), name)
		for api := range apiSlots {
			var shards []*apiCounters
			for shard := range shardCount {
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
