package metrics

import (
	"net/netip"
	"time"

	"github.com/headgate-kafka/headgate/handlers/activity"
)

// maxDeparted is how many clients an interval keeps apart, of those that have closed their connection or changed their name.
const maxDeparted = 4096

type clientKey struct {
	names Names
	host  netip.Addr
}

type clientSum struct {
	row     activity.Client
	trouble trouble
}

// sums gathers the connections' tallies of an interval. The zero value is ready.
type sums struct {
	clients map[clientKey]*clientSum
	rest    activity.Counts            // of clients that are not kept apart
	nodes   map[int32]*activity.Counts // with the broker's own latency
	total   activity.Counts
}

// add takes the state of a connection that has closed, or has left a name behind.
func (s *sums) add(taken state, closed int) {
	if client := s.include(taken, maxDeparted); client != nil {
		client.Closed += closed
	}
}

// include returns the client's row, or nil if there is none and limit rows exist.
func (s *sums) include(taken state, limit int) *activity.Client {
	if s.clients == nil {
		s.clients, s.nodes = map[clientKey]*clientSum{}, map[int32]*activity.Counts{}
	}
	c, counts := taken.connection, activity.Counts{}
	if t := taken.tally; t != nil {
		counts = t.Counts
		s.total.Add(counts)
		if s.nodes[c.node] == nil && len(s.nodes) < limit {
			s.nodes[c.node] = new(activity.Counts)
		}
		if node := s.nodes[c.node]; node != nil {
			atBroker := counts
			atBroker.Timed, atBroker.LatencySeconds, atBroker.MaxLatencySeconds = t.atBroker.Timed, t.atBroker.LatencySeconds, t.atBroker.MaxLatencySeconds
			node.Add(atBroker)
		}
	}
	key := clientKey{taken.names, hostOf(c.peer)}
	client := s.clients[key]
	if client == nil && len(s.clients) >= limit {
		s.rest.Add(counts)
		return nil
	}
	if client == nil {
		client = &clientSum{row: activity.Client{Identity: identityOf(taken.names, c.peer)}}
		s.clients[key] = client
	}
	client.row.Add(counts)
	client.trouble.merge(taken.trouble)
	return &client.row
}

// Sample is an interval with every row, in no order. It never changes, and watchers share it.
type Sample struct {
	report  activity.Report
	unnamed map[string]bool // topics that are shown by their id
}

// sample ends an interval that began at a time. Idle connections are left out unless listsIdle is set.
func (m *Set) sample(began time.Duration, listsIdle bool) (_ *Sample, ended time.Duration) {
	m.mu.Lock()
	gathered := m.departed
	m.departed = sums{}
	m.mu.Unlock()
	connections, now := m.openConnections(), Now()

	sample := &Sample{report: activity.Report{Time: time.Now(), Seconds: (now - began).Seconds()}}
	report := &sample.report
	report.Connections.Rest.Add(gathered.total)
	for _, c := range connections {
		taken := c.take()
		if taken.tally == nil && !listsIdle {
			continue
		}
		client := gathered.include(taken, maxDeparted+len(connections)+1)
		client.Connections++
		row := activity.Connection{
			ID: c.id, Identity: client.Identity, Port: c.peer.Remote().Port(), Listener: c.listener.name, Node: c.node,
			AgeSeconds: (now - c.opened).Seconds(), InFlight: c.loadInFlight(now), Trouble: taken.trouble.describe(now),
		}
		if taken.tally != nil {
			row.Counts = taken.tally.Counts
		}
		report.Connections.Rows = append(report.Connections.Rows, row)
	}
	report.Total, report.Clients.Rest = gathered.total, gathered.rest
	report.Clients.Rows = clientRows(gathered.clients, now)

	var byNode map[int32]*activity.Broker
	report.Brokers.Rows, byNode = m.brokerRows(connections)
	for node, counts := range gathered.nodes {
		if row := byNode[node]; row != nil {
			row.Add(*counts)
		} else if byNode != nil {
			report.Brokers.Rest.Add(*counts)
		}
	}
	m.sampleTopics(sample)
	return sample, now
}

// clientRows joins the clients whose names differ only in what has been mended.
func clientRows(clients map[clientKey]*clientSum, now time.Duration) []activity.Client {
	joined := make(map[activity.Identity]*clientSum, len(clients))
	for _, client := range clients {
		first := joined[client.row.Identity]
		if first == nil {
			joined[client.row.Identity] = client
			continue
		}
		first.row.Add(client.row.Counts)
		first.row.Connections += client.row.Connections
		first.row.Closed += client.row.Closed
		first.trouble.merge(client.trouble)
	}
	rows := make([]activity.Client, 0, len(joined))
	for _, client := range joined {
		client.row.Trouble = client.trouble.describe(now)
		rows = append(rows, client.row)
	}
	return rows
}

func (m *Set) sampleTopics(sample *Sample) {
	topics, places := &sample.report.Topics, map[string]int{}
	sample.unnamed = map[string]bool{}
	for shard := range m.topics {
		for key, counts := range m.topics[shard].take() {
			if key == "" {
				topics.Rest.Add(*counts)
				continue
			}
			name, named := topicName(key, &m.topicNames)
			if _, listed := places[name]; !listed {
				places[name], topics.Rows = len(topics.Rows), append(topics.Rows, activity.Topic{Name: name})
			}
			topics.Rows[places[name]].Add(*counts)
			if !named {
				sample.unnamed[name] = true
			}
		}
	}
}
