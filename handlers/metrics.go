package handlers

import (
	"context"
	"iter"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/activity"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/reactor"
)

// Metrics counts and times the requests and logins of any number of listeners, and knows who is connected to them.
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

// Watch counts by client, topic, broker and connection, which is not done while nobody watches. It returns the
// reports, one each second, with the rows that hold a text. All that happens after its return is in one of them.
// They end with the context, or if they are not taken in time. Their [activity.Server] is the caller's to fill in.
func (m *Metrics) Watch(ctx context.Context, match string) (iter.Seq[activity.Report], error) {
	samples, stop, err := (*metrics.Set)(m).Watch()
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, stop)
	return func(yield func(activity.Report) bool) {
		defer stop()
		for {
			select {
			case <-ctx.Done():
				return
			case sample, open := <-samples:
				if !open || !yield(sample.Report(match)) {
					return
				}
			}
		}
	}, nil
}

// Kick closes the connections that match, at once, and returns how many that is.
func (m *Metrics) Kick(kick activity.Kick) (int, error) { return (*metrics.Set)(m).Kick(kick) }

// KeepSeries gives up to so many principals and topics series of their own, and counts the rest as "other".
// Each call starts them afresh, and two zeros end them.
func (m *Metrics) KeepSeries(principals, topics int) {
	(*metrics.Set)(m).KeepSeries(principals, topics)
}

// LogRequests warns of each request that takes threshold or longer, and logs one in so many of all. Zero turns either off.
func (m *Metrics) LogRequests(logger zerolog.Logger, threshold time.Duration, oneIn int) {
	(*metrics.Set)(m).LogRequests(logger, threshold, oneIn)
}

// ListenerMetrics is one listener's share of [Metrics]. Nil counts nothing.
type ListenerMetrics metrics.Listener

// Observe records a request that the embedded log or the control plane
// answered. Give it to the reactor as the listener's Observe.
func (m *ListenerMetrics) Observe(timing reactor.Timing) { (*metrics.Listener)(m).Observe(timing) }
