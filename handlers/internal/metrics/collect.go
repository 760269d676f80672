package metrics

import (
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headgate-kafka/headgate/wire"
)

var (
	requestsDescription = prometheus.NewDesc("headgate_requests_total",
		"Requests that have ended, by API and version.", []string{"listener", "api", "version"}, nil)
	durationDescription = prometheus.NewDesc("headgate_request_duration_seconds",
		"Time that requests spent in each phase: queue, handler and send, or upload, headgate, upstream and download.", []string{"listener", "api", "phase"}, nil)
	errorsDescription = prometheus.NewDesc("headgate_response_errors_total",
		"Responses that held an error code, once or more, by API and Kafka's name for the code.", []string{"listener", "api", "error"}, nil)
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
	descriptions <- errorsDescription
	descriptions <- brokerUpDescription
	descriptions <- inFlightDescription
	descriptions <- oldestDescription
	descriptions <- brokerLatencyDescription
	for _, series := range slices.Concat(principalDescriptions, topicDescriptions) {
		descriptions <- series.description
	}
}

// Collect implements prometheus.Collector. An API that no client has used has
// no series.
func (m *Set) Collect(metrics chan<- prometheus.Metric) {
	m.collectBrokers(metrics)
	m.collectSeries(metrics)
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
			label := otherLabel
			if key := wire.APIKey(api); key.Known() {
				label = key.String()
			}
			collectRequests(metrics, name, label, shards)
			collectDurations(metrics, name, label, shards)
			collectErrors(metrics, name, label, shards)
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
		version := otherLabel
		if slot > 0 {
			version = strconv.Itoa(slot - 1)
		}
		metrics <- prometheus.MustNewConstMetric(requestsDescription, prometheus.CounterValue, float64(total), listener, api, version)
	}
}

func collectErrors(metrics chan<- prometheus.Metric, listener, api string, shards []*apiCounters) {
	var totals [errorSlots]uint64
	for _, counters := range shards {
		if errors := counters.errors.Load(); errors != nil {
			for slot := range errors {
				totals[slot] += errors[slot].Load()
			}
		}
	}
	for slot, total := range totals {
		if total == 0 {
			continue
		}
		label := otherLabel
		if slot > 0 {
			label = wire.ErrorCode(slot - 2).String()
		}
		metrics <- prometheus.MustNewConstMetric(errorsDescription, prometheus.CounterValue, float64(total), listener, api, label)
	}
}

func collectDurations(metrics chan<- prometheus.Metric, listener, api string, shards []*apiCounters) {
	histograms := make([]*histogram, len(shards))
	for phase, label := range phaseNames {
		for i, counters := range shards {
			histograms[i] = &counters.phases[phase]
		}
		collectHistogram(metrics, durationDescription, histograms, listener, api, label)
	}
}

// collectHistogram leaves out one that is empty.
func collectHistogram(metrics chan<- prometheus.Metric, description *prometheus.Desc, shards []*histogram, labels ...string) {
	var count uint64
	cumulative := make(map[float64]uint64, len(bucketBounds))
	for bucket := range len(bucketBounds) + 1 {
		for _, shard := range shards {
			count += shard.buckets[bucket].Load()
		}
		if bucket < len(bucketBounds) {
			cumulative[bucketBounds[bucket].Seconds()] = count
		}
	}
	if count == 0 {
		return
	}
	var seconds float64
	for _, shard := range shards {
		seconds += float64(shard.ticks.Load()) / float64(time.Second/sumTick)
	}
	metrics <- prometheus.MustNewConstHistogram(description, count, seconds, cumulative, labels...)
}
