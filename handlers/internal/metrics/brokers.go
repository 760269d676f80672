package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headgate-kafka/headgate/handlers/activity"
)

var (
	brokerUpDescription = prometheus.NewDesc("headgate_broker_up",
		"1 unless the latest attempt to reach the broker failed.", []string{"broker"}, nil)
	inFlightDescription = prometheus.NewDesc("headgate_broker_requests_in_flight",
		"Clients' requests for the broker that have no response yet.", []string{"broker"}, nil)
	oldestDescription = prometheus.NewDesc("headgate_broker_oldest_request_seconds",
		"For how long the broker has owed the oldest of them, beyond any wait that it asked for.", []string{"broker"}, nil)
	brokerLatencyDescription = prometheus.NewDesc("headgate_broker_request_duration_seconds",
		"The broker's time for requests that do not wait on purpose.", []string{"broker"}, nil)
)

type brokerCounters struct{ latency [shardCount]histogram }

// SetBrokers gives the function that lists the cluster's brokers, with their nodes, addresses and failures.
func (m *Listener) SetBrokers(list func() []activity.Broker) {
	if m != nil {
		m.set.listBrokers.Store(&list)
	}
}

// broker is for a node that has answered, since a client can dial one that does not exist.
func (m *Set) broker(node int32) *brokerCounters {
	counters, known := m.brokers.Load(node)
	if !known {
		counters, _ = m.brokers.LoadOrStore(node, new(brokerCounters))
	}
	return counters.(*brokerCounters)
}

// brokerRows lists the brokers and then the bootstrap port, with what the connections have in flight. On the embedded log it is empty.
func (m *Set) brokerRows(connections []*Connection) (rows []activity.Broker, byNode map[int32]*activity.Broker) {
	list := m.listBrokers.Load()
	if list == nil {
		return nil, nil
	}
	rows, byNode = append((*list)(), activity.Broker{Node: activity.BootstrapNode}), map[int32]*activity.Broker{}
	for i := range rows {
		byNode[rows[i].Node] = &rows[i]
	}
	now := Now()
	for _, c := range connections {
		if row := byNode[c.node]; row != nil {
			inFlight := c.loadInFlight(now)
			row.Connections++
			row.Pending += inFlight.Pending
			row.OldestSeconds = max(row.OldestSeconds, inFlight.OldestSeconds)
		}
	}
	return rows, byNode
}

func (m *Set) collectBrokers(metrics chan<- prometheus.Metric) {
	rows, _ := m.brokerRows(m.openConnections())
	for _, row := range rows {
		label := "bootstrap"
		if row.Node != activity.BootstrapNode {
			label = strconv.Itoa(int(row.Node))
			up := 0.0
			if row.Failure == "" {
				up = 1
			}
			metrics <- prometheus.MustNewConstMetric(brokerUpDescription, prometheus.GaugeValue, up, label)
		}
		metrics <- prometheus.MustNewConstMetric(inFlightDescription, prometheus.GaugeValue, float64(row.Pending), label)
		metrics <- prometheus.MustNewConstMetric(oldestDescription, prometheus.GaugeValue, row.OldestSeconds, label)
		var shards []*histogram
		for shard, counters := 0, m.broker(row.Node); shard < shardCount; shard++ {
			shards = append(shards, &counters.latency[shard])
		}
		collectHistogram(metrics, brokerLatencyDescription, shards, label)
	}
}
