package handlers

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/reactor"
)

// Metrics counts and times the requests and logins of any number of listeners.
// It is a prometheus.Collector, and is safe for concurrent use.
type Metrics metrics.Set

// NewMetrics returns metrics with no listener yet.
func NewMetrics() *Metrics { return new(Metrics) }

// Listener returns the value for [Listener.Metrics]. A listener that is removed
// and added again counts on where it stopped.
func (m *Metrics) Listener(name string) *ListenerMetrics {
	return (*ListenerMetrics)((*metrics.Set)(m).Listener(name))
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(to chan<- *prometheus.Desc) { (*metrics.Set)(m).Describe(to) }

// Collect implements prometheus.Collector. An API that no client has used has
// no series.
func (m *Metrics) Collect(to chan<- prometheus.Metric) { (*metrics.Set)(m).Collect(to) }

// ListenerMetrics is one listener's share of [Metrics]. Nil counts nothing.
type ListenerMetrics metrics.Listener

// Observe records a request that the embedded log or the control plane
// answered. Give it to the reactor as the listener's Observe.
func (m *ListenerMetrics) Observe(timing reactor.Timing) { (*metrics.Listener)(m).Observe(timing) }
