//go:build interop || soak

package outages

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const (
	plaintext = "PLAINTEXT"
	secured   = "SASL_SSL"

	user, password = "alice", "alice-secret"

	partitions    = 6
	burstRecords  = 6
	burstInterval = 500 * time.Millisecond
	pollInterval  = 100 * time.Millisecond

	// patience covers a client's longest back-off and a group's session timeout, on a busy machine. Only a failing
	// test waits that long.
	patience = 3 * time.Minute
)

// A route is one way to the cluster.
type route struct {
	protocol    string
	proxied     bool
	addresses   string
	environment []string // for a client's program
}

func (r route) String() string {
	if r.proxied {
		return r.protocol + ", through Headgate"
	}
	return r.protocol + ", directly"
}

// A site is a Kafka cluster, a Headgate before each of its protocols, and a client of each library on each route. Its
// methods are for the test's goroutine.
type site struct {
	t         *testing.T
	libraries []library
	cluster   *kafka.Cluster
	proxies   []*harness.Server
	routes    []route

	clients     []*client
	stopClients []func()
	topics      int         // how many were created
	leaderless  atomic.Bool // the clients started during an outage, and their partitions may still lack leaders
}

func newSite(t *testing.T, libraries []library, brokers int, protocols ...string) *site {
	authority := harness.NewAuthority(t)
	certificate := authority.Issue("server")
	cluster, err := kafka.Start(t.Context(), kafka.Config{
		Nodes: brokers, Listeners: []kafka.Listener{{Name: secured, Protocol: secured}}, Users: map[string]string{user: password},
		CertificateFile: certificate.CertFile, KeyFile: certificate.KeyFile,
		Properties: map[string]string{
			"offsets.topic.num.partitions": "1", // so that one broker coordinates every group
			"auto.leader.rebalance.enable": "false",
		},
	})
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	s := &site{t: t, libraries: libraries, cluster: cluster}
	for _, protocol := range protocols {
		seeds := strings.Join(cluster.Addresses(protocol), ",")
		arguments := []string{"--upstream", seeds, "--listeners", protocol + "://" + harness.Loopback(harness.FreePorts(t, 2+brokers))}
		var environment []string
		if protocol == secured {
			credentials := harness.WriteFile(t, "credentials", fmt.Sprintf("mechanism=PLAIN\nusername=%s\npassword=%s\n", user, password))
			arguments = append(arguments, "--ssl-cert-file", certificate.CertFile, "--ssl-key-file", certificate.KeyFile,
				"--upstream-ssl-ca-file", authority.File, "--upstream-credentials-file", credentials)
			environment = []string{"CA_FILE=" + authority.File, "SASL_USER=" + user, "SASL_PASSWORD=" + password}
		}
		proxy := harness.Start(t, harness.Options{Arguments: arguments, Config: defaultConfig})
		proxy.WaitUntilReady()
		s.proxies = append(s.proxies, proxy)
		s.routes = append(s.routes, route{protocol, false, seeds, environment}, route{protocol, true, proxy.Address(), environment})
	}
	return s
}

// defaultConfig changes nothing. It gives Headgate a file to reload.
const defaultConfig = "log.level=info\n"

// observer returns a client that goes to the cluster directly. Each use takes a new one, which has no dead connections.
func (s *site) observer(options ...kgo.Opt) *kgo.Client {
	observer, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.cluster.Addresses(plaintext)...))...)
	harness.Must(s.t, err)
	return observer
}

// coordinator returns the broker that coordinates the groups.
func (s *site) coordinator() *kafka.Node {
	observer := s.observer()
	defer observer.Close()
	var found kadm.FindCoordinatorResponse
	harness.Eventually(s.t, "a coordinator", func() bool {
		found = kadm.NewClient(observer).FindGroupCoordinators(s.t.Context(), "any")["any"]
		return found.Err == nil
	})
	return s.cluster.Node(found.NodeID)
}

// replaceClients stops the clients, and creates topics for new ones without starting those. Every broker has a replica
// of each partition. The coordinator leads none unless it is alone, so that either role can be lost by itself.
func (s *site) replaceClients() {
	for _, stop := range s.stopClients {
		stop()
	}
	s.clients, s.stopClients = nil, nil

	coordinator := s.coordinator()
	var replicas []int32
	for _, node := range s.cluster.Nodes() {
		if node != coordinator {
			replicas = append(replicas, node.ID)
		}
	}
	replicas = append(replicas, coordinator.ID)
	var assignment []kmsg.CreateTopicsRequestTopicReplicaAssignment
	for partition := range int32(partitions) {
		assignment = append(assignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: replicas})
	}

	request := kmsg.CreateTopicsRequest{TimeoutMillis: int32(patience.Milliseconds())}
	for _, l := range s.libraries {
		for _, r := range s.routes {
			s.topics++
			c := &client{library: l, route: r, topic: fmt.Sprint(l.name, "-", s.topics)}
			s.clients = append(s.clients, c)
			request.Topics = append(request.Topics, kmsg.CreateTopicsRequestTopic{Topic: c.topic, NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: assignment})
		}
	}
	observer := s.observer()
	defer observer.Close()
	response, err := request.RequestWith(s.t.Context(), observer)
	harness.Must(s.t, err)
	for _, topic := range response.Topics {
		harness.Must(s.t, kerr.ErrorForCode(topic.ErrorCode))
	}
	s.logEnds(observer)
}

func (s *site) startClients() {
	for _, c := range s.clients {
		s.stopClients = append(s.stopClients, c.start(s.t))
	}
	s.awaitEach("start", (*client).hasStarted)
}

// stream has every client send records at a steady rate, until stop is called.
func (s *site) stream() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var sender sync.WaitGroup
	clients := s.clients
	sender.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(burstInterval) {
			for _, c := range clients {
				for count := 0; count < burstRecords && s.maySend(c); count++ {
					c.send()
				}
			}
		}
	})
	return func() {
		cancel()
		sender.Wait()
	}
}

// maySend holds an idempotent producer at its first record until that has an outcome and every partition a leader. A
// starting broker could otherwise take its second batch before its first, on either route: see harness.AwaitLeaders.
func (s *site) maySend(c *client) bool {
	return !c.library.idempotent || c.sent() != 1 || !s.leaderless.Load() && c.hasEveryOutcome()
}

// awaitEach waits until a condition has held for each client, and returns how long each took.
func (s *site) awaitEach(what string, condition func(*client) bool) map[*client]time.Duration {
	s.t.Helper()
	start, took := time.Now(), map[*client]time.Duration{}
	for ; len(took) < len(s.clients); time.Sleep(pollInterval) {
		stuck := false
		for _, c := range s.clients {
			if _, done := took[c]; done {
				continue
			}
			if condition(c) {
				took[c] = time.Since(start)
			} else if !c.running() || time.Since(start) > patience {
				s.t.Errorf("%v did not %s: %s", c, what, c.explain())
				stuck = true
			}
		}
		if stuck {
			s.t.FailNow()
		}
	}
	slowest := slices.MaxFunc(s.clients, func(a, b *client) int { return cmp.Compare(took[a], took[b]) })
	s.t.Logf("the last to %s was %v, after %v", what, slowest, took[slowest].Round(time.Second))
	return took
}

// nextNumbers returns the number of each client's next record.
func (s *site) nextNumbers() map[*client]int {
	numbers := map[*client]int{}
	for _, c := range s.clients {
		numbers[c] = c.sent()
	}
	return numbers
}

func (s *site) topicNames() (names []string) {
	for _, c := range s.clients {
		names = append(names, c.topic)
	}
	return names
}

// logEnds waits until every partition has a leader.
func (s *site) logEnds(observer *kgo.Client) kadm.ListedOffsets {
	return harness.AwaitLeaders(s.t, observer, s.topicNames()...)
}

// committed returns how many records of its topic each group has committed.
func (s *site) committed(observer *kgo.Client) map[string]int64 {
	counts := map[string]int64{}
	for group, response := range kadm.NewClient(observer).FetchManyOffsets(s.t.Context(), s.topicNames()...) {
		response.Fetched.Each(func(offset kadm.OffsetResponse) { counts[group] += max(offset.At, 0) })
	}
	return counts
}

// eachStored reads the topics directly, as far as they reach now.
func (s *site) eachStored(visit func(*kgo.Record)) {
	observer := s.observer(kgo.ConsumeTopics(s.topicNames()...))
	defer observer.Close()
	ends := s.logEnds(observer)
	var unread int64
	ends.Each(func(end kadm.ListedOffset) { unread += end.Offset })
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	for unread > 0 {
		fetches := observer.PollFetches(ctx)
		harness.Must(s.t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if record.Offset < ends[record.Topic][record.Partition].Offset {
				visit(record)
				unread--
			}
		}
	}
}

// stored returns how many copies of each number each topic holds.
func (s *site) stored() map[string]map[int]int {
	copies := map[string]map[int]int{}
	for _, topic := range s.topicNames() {
		copies[topic] = map[int]int{}
	}
	s.eachStored(func(record *kgo.Record) {
		number, err := strconv.Atoi(string(record.Value))
		harness.Must(s.t, err)
		copies[record.Topic][number]++
	})
	return copies
}
