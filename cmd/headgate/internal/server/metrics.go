package server

import (
	"maps"
	"runtime"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/version"
	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/reactor"
)

const metricPrefix = "headgate_"

func (s *server) metricsOf(config *settings.Config, listener string) *handlers.ListenerMetrics {
	if !config.RequestMetrics {
		return nil
	}
	return s.requests.Listener(listener)
}

// collector reads the snapshots that the reactors and the back end keep anyway, so
// its metrics cost nothing between scrapes.
type collector struct{ server *server }

// Describe declares nothing, because the metrics depend on the back end.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	s, now, out := c.server, c.server.current.Load(), samples{metrics: metrics}
	out.with("version", version.String()).with("go_version", runtime.Version()).with("backend", now.config.Backend()).
		gauge("build_info", "Always 1.", 1)
	out.gauge("ready", "Whether /readyz succeeds.", oneIf(s.ready() == nil))
	const changesHelp = "Reloads and changes over the control plane."
	out.with("result", "applied").counter("settings_changes_total", changesHelp, float64(s.applied.Load()))
	out.with("result", "refused").counter("settings_changes_total", changesHelp, float64(s.refused.Load()))
	const upgradesHelp = "Upgrades in place."
	out.with("result", "succeeded").counter("upgrades_total", upgradesHelp, float64(s.upgrades.Load()))
	out.with("result", "failed").counter("upgrades_total", upgradesHelp, float64(s.failedUpgrades.Load()))
	out.counter("logger_dropped_lines_total", "Log lines lost because standard error was not read in time.", float64(s.log.dropped.Load()))

	collectPlane(out, "data", s.data.Stats(), now.config.Reactor.QueuedRequests)
	if s.control != nil {
		collectPlane(out, "control", s.control.Stats(), controlQueuedRequests)
	}
	for name, l := range now.listeners {
		if certificate := ownCertificate(l.tls.Load()); certificate != nil {
			out.with("listener", name).gauge("certificate_expiry_timestamp_seconds", "When the listener's certificate expires.",
				float64(certificate.NotAfter.Unix()))
		}
	}
	if certificate := ownCertificate(s.upstream.Load().tls); certificate != nil {
		out.gauge("upstream_certificate_expiry_timestamp_seconds", "When the certificate shown to brokers expires.", float64(certificate.NotAfter.Unix()))
	}
	if now.backend != nil {
		now.backend.collect(out)
	}
}

func collectPlane(out samples, name string, stats reactor.Stats, queueCapacity int) {
	plane := out.with("plane", name)
	plane.gauge("loops", "Event loops that take connections.", float64(len(stats.Loops)))
	for _, loop := range stats.Loops {
		one := plane.with("loop", strconv.Itoa(loop.ID))
		one.counter("loop_idle_seconds_total", "Time that a loop waited for events.", loop.Idle.Seconds())
		one.gauge("loop_connections", "Client connections on a loop.", float64(loop.Connections))
		one.gauge("response_queue_size", "Replies and calls that a loop has not picked up.", float64(loop.Inbox))
	}
	plane.gauge("workers", "Workers.", float64(stats.Workers))
	plane.counter("worker_idle_seconds_total", "Time that workers waited for work, summed.", stats.WorkerIdle.Seconds())
	plane.gauge("request_queue_size", "Entries in the ring.", float64(stats.QueuedRequests))
	plane.gauge("request_queue_capacity", "Entries that the ring can hold.", float64(queueCapacity))
	collectPool(plane.with("pool", "requests"), stats.RequestMemory)
	collectPool(plane.with("pool", "responses"), stats.ResponseMemory)

	// A removed listener may still drain beside a new one of its name, which comes later.
	newest := map[string]reactor.ListenerStats{}
	for _, listener := range stats.Listeners {
		listener.Connections += newest[listener.Name].Connections
		newest[listener.Name] = listener
	}
	for name, listener := range newest {
		collectListener(out.with("listener", name), listener)
	}
}

func collectPool(pool samples, stats reactor.MemoryStats) {
	pool.gauge("memory_pool_used_bytes", "Memory in use.", float64(stats.Used))
	pool.gauge("memory_pool_available_bytes", "Memory left; negative while one request that is larger than the rest is held.", float64(stats.Limit-stats.Used))
	pool.gauge("memory_pool_waiting_connections", "Connections that are not read for lack of memory.", float64(stats.Waiting))
	pool.counter("memory_pool_depleted_seconds_total", "Time during which some connection waited for memory.", stats.Depleted.Seconds())
}

func collectListener(listener samples, stats reactor.ListenerStats) {
	listener.gauge("connections", "Open client connections.", float64(stats.Connections))
	listener.counter("connections_accepted_total", "Connections accepted.", float64(stats.Accepted))
	for cause, count := range stats.Dropped {
		listener.with("cause", cause).counter("connections_dropped_total", "Connections refused or closed by a limit.", float64(count))
	}
	listener.counter("acceptor_blocked_seconds_total", "Time that accepting waited for a quota or a descriptor.", stats.AcceptorBlocked.Seconds())
	listener.counter("received_bytes_total", "Bytes read from clients.", float64(stats.BytesReceived))
	listener.counter("sent_bytes_total", "Bytes written to clients.", float64(stats.BytesSent))
}

func (b embeddedBackend) collect(out samples) {
	stats := b.broker.Stats()
	out.gauge("topics", "Topics.", float64(stats.Topics))
	out.gauge("partitions", "Partitions.", float64(stats.Partitions))
	out.gauge("failed_partitions", "Partitions that a disk fault has taken out of service.", float64(stats.FailedPartitions))
	out.gauge("log_segments", "Segments.", float64(stats.Segments))
	out.gauge("log_open_files", "Open files of the log.", float64(stats.OpenFiles))
	out.gauge("log_size_bytes", "The size of all segments.", float64(stats.LogBytes))
	out.counter("log_syncs_total", "Syncs to disk.", float64(stats.Syncs))
	out.counter("log_failures_total", "Disk operations that failed.", float64(stats.StorageFailures))
	out.counter("produced_bytes_total", "Bytes of batches appended.", float64(stats.ProducedBytes))
	out.counter("fetched_bytes_total", "Bytes of batches fetched.", float64(stats.FetchedBytes))
	out.gauge("waiting_fetches", "Fetches that wait for records.", float64(stats.WaitingFetches))
	out.gauge("fetch_sessions", "Fetch sessions that are open.", float64(stats.FetchSessions))
	out.gauge("fetch_session_partitions", "Topics and partitions that fetch sessions hold.", float64(stats.FetchSessionPartitions))
	out.gauge("groups", "Consumer groups.", float64(stats.Groups))
	out.gauge("group_members", "Members of all groups.", float64(stats.GroupMembers))
	out.gauge("group_state_bytes", "Memory counted against group.max.state.bytes.", float64(stats.GroupStateBytes))
	out.counter("group_rebalances_total", "Rebalances.", float64(stats.Rebalances))
	out.gauge("transactional_ids", "Transactional ids that are remembered.", float64(stats.TransactionalIDs))
	out.gauge("open_transactions", "Transactions that have begun and not ended.", float64(stats.OpenTransactions))
	out.gauge("transaction_state_bytes", "Memory counted against transaction.max.state.bytes.", float64(stats.TransactionStateBytes))
	out.counter("transactions_committed_total", "Transactions committed.", float64(stats.CommittedTransactions))
	out.counter("transactions_aborted_total", "Transactions aborted, by their producers, a timeout or a newer producer.", float64(stats.AbortedTransactions))
}

func (b proxyBackend) collect(out samples) {
	stats := b.proxy.Stats()
	out.gauge("upstream_brokers", "Brokers known.", float64(stats.Brokers))
	out.gauge("upstream_reachable", "Whether a broker answers.", oneIf(stats.Reachable))
	out.counter("upstream_connect_failures_total", "Connections to brokers that failed.", float64(stats.ConnectFailures))
	out.counter("proxy_rewritten_responses_total", "Responses whose addresses or versions were replaced.", float64(stats.Rewritten))
	out.counter("proxy_hints_removed_total", "Streamed responses that lost their leader hints.", float64(stats.HintsRemoved))
	out.counter("proxy_denied_requests_total", "Requests refused by deny.apis or the policy.", float64(stats.Denied))
	fanIn := stats.FanIn
	out.gauge("fan_in_connections", "Connections to brokers that clients share.", float64(fanIn.Connections))
	out.gauge("fan_in_clients", "Client connections that share them.", float64(fanIn.Clients))
	out.counter("fan_in_upstream_requests_total", "Produce requests sent on shared connections.", float64(fanIn.UpstreamRequests))
	out.counter("fan_in_requests_total", "Clients' Produce requests that those carried.", float64(fanIn.Requests))
	out.counter("fan_in_records_total", "Records that those carried.", float64(fanIn.Records))
	out.counter("fan_in_batches_total", "Batches that those carried, after fusing.", float64(fanIn.Batches))
	out.counter("fan_in_refused_batches_total", "Fused batches that a broker refused, and whose parts were sent again singly.", float64(fanIn.RefusedBatches))
	out.counter("fan_in_cached_answers_total", "ApiVersions and Metadata requests that no broker saw.", float64(fanIn.CachedAnswers))
}

// samples writes the metrics of one scrape, under a set of labels.
type samples struct {
	metrics chan<- prometheus.Metric
	labels  prometheus.Labels
}

func (s samples) with(label, value string) samples {
	labels := prometheus.Labels{label: value}
	maps.Copy(labels, s.labels)
	return samples{s.metrics, labels}
}

func (s samples) gauge(name, help string, value float64) {
	s.write(name, help, prometheus.GaugeValue, value)
}

func (s samples) counter(name, help string, value float64) {
	s.write(name, help, prometheus.CounterValue, value)
}

func (s samples) write(name, help string, kind prometheus.ValueType, value float64) {
	s.metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc(metricPrefix+name, help, nil, s.labels), kind, value)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
