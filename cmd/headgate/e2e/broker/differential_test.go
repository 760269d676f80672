//go:build interop

package broker

// The differential test sends the same seeded requests, valid and invalid, to
// Headgate and to a one-node Apache Kafka, and compares the responses field by
// field. Each API steps through all the versions that both serve. What may
// differ is listed in differential_allowed_test.go.

import (
	"context"
	"errors"
	"flag"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the differential test")
	steps = flag.Int("steps", 1500, "random steps in each part of the differential test")
)

const (
	// maxReports stops a run in which the two have drifted apart.
	maxReports = 40
	// barrierTopic is changed to learn when Kafka has caught up with itself.
	barrierTopic = "barrier"
	offsetsTopic = "__consumer_offsets"
)

func TestAnswersAgreeWithKafka(t *testing.T) {
	p := startPair(t)
	p.compareConnectionAPIs()
	for _, part := range []struct {
		name string
		run  func(*pair)
	}{
		{"tools", (*pair).compareToolAPIs},
		{"records", (*pair).compareRecordAPIs},
		{"codecs", (*pair).compareCodecs},
		{"blame", (*pair).compareBlame},
		{"sessions", (*pair).compareFetchSessions},
		{"topics", (*pair).compareTopicAPIs},
		{"configs", (*pair).compareConfigAPIs},
		{"groups", (*pair).compareGroupAPIs},
		{"rebalances", (*pair).compareRebalances},
		{"consumer groups", (*pair).compareConsumerGroups},
		{"migrations", (*pair).compareMigrations},
		{"group configs", (*pair).compareGroupConfigs},
		{"departures", (*pair).compareDepartures},
		{"transactions", (*pair).compareTransactions},
	} {
		t.Run(part.name, func(t *testing.T) {
			p.t, p.random, p.reports = t, rand.New(rand.NewPCG(*seed, 0)), 0
			p.link = p.dial()
			part.run(p)
		})
	}
	if t.Failed() {
		return
	}

	t.Logf("seed %d: %d requests, at %d versions of %d APIs", *seed, p.requests, len(p.compared), len(p.versions))
	for key, versions := range p.versions {
		for _, version := range versions {
			if !p.compared[apiVersion{key, version}] {
				t.Errorf("%v version %d was never compared", key, version)
			}
		}
	}
	for i, allowed := range allowedDifferences {
		if !p.excused[i] {
			t.Errorf("this allowed difference was never seen: %s", allowed.reason)
		}
	}
}

// pair is the two servers. Tests speak in Kafka's ids, and aliases has Headgate's.
type pair struct {
	t      *testing.T
	random *rand.Rand

	kafkaAddress, headgateAddress string
	link                          *link
	aliases                       aliases
	sessions                      sessionIDs
	topicIDs                      map[string][16]byte // of those that createTopic made, and of "absent"
	barriers                      int

	versions map[wire.APIKey][]int16 // that both serve
	turns    map[wire.APIKey]int
	compared map[apiVersion]bool
	excused  map[int]bool // by index in allowedDifferences
	requests int
	reports  int
}

type apiVersion struct {
	key     wire.APIKey
	version int16
}

// link is a connection to each server.
type link struct{ kafka, headgate connection }

func startPair(t *testing.T) *pair {
	harness.Must(t, kafka.Install(t.Context()))
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cluster, err := kafka.Start(ctx, kafka.Config{Properties: withGroupProperties(map[string]string{
		// On a busy machine the controller would fence its own broker, which raises every leader epoch.
		"broker.session.timeout.ms":          "600000",
		"controller.quorum.append.linger.ms": "0",
		"group.coordinator.append.linger.ms": "0",
		"group.initial.rebalance.delay.ms":   "0",
		"offsets.topic.num.partitions":       "1",

		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "200",
	})})
	harness.Must(t, err)
	t.Cleanup(cluster.Close)

	p := &pair{
		t: t, random: rand.New(rand.NewPCG(*seed, 0)),
		kafkaAddress: cluster.Bootstrap(), headgateAddress: harness.Serve(t, withGroupFlags("--fsync=never", "--transaction-abort-timed-out-transaction-cleanup-interval-ms=200")...).Address(),
		aliases: make(aliases), sessions: make(sessionIDs), topicIDs: map[string][16]byte{"absent": {1}},
		versions: make(map[wire.APIKey][]int16), turns: make(map[wire.APIKey]int),
		compared: make(map[apiVersion]bool), excused: make(map[int]bool),
	}
	p.link = p.dial()
	p.findCommonVersions()
	createTopic(t, p.link.kafka, barrierTopic, 1)
	createTopic(t, p.link.headgate, barrierTopic, 1)
	p.warmUp(p.link.kafka)
	p.warmUp(p.link.headgate)
	p.settle()
	compare[kmsg.Response](p, &kmsg.MetadataRequest{Version: 12}) // which pairs the ids of those topics
	return p
}

// warmUp has a server make what it makes on first use: the offsets topic and a
// block of producer ids.
func (p *pair) warmUp(c connection) {
	naming := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new(offsetsTopic)}}}
	if ask[*kmsg.MetadataResponse](p.t, c, naming).Topics[0].ErrorCode == 0 {
		p.t.Fatalf("%v has the offsets topic before anything needs it", c.RemoteAddr())
	}
	naming.AllowAutoTopicCreation = true
	harness.Eventually(p.t, "Metadata has made the offsets topic", func() bool {
		return ask[*kmsg.MetadataResponse](p.t, c, naming).Topics[0].ErrorCode == 0
	})

	commit := &kmsg.OffsetCommitRequest{Version: 8, Group: "warm", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: barrierTopic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{}}},
	}}
	harness.Eventually(p.t, "the coordinators are ready", func() bool {
		return ask[*kmsg.FindCoordinatorResponse](p.t, c, &kmsg.FindCoordinatorRequest{CoordinatorKey: commit.Group}).ErrorCode == 0 &&
			ask[*kmsg.OffsetCommitResponse](p.t, c, commit).Topics[0].Partitions[0].ErrorCode == 0 &&
			ask[*kmsg.InitProducerIDResponse](p.t, c, &kmsg.InitProducerIDRequest{}).ErrorCode == 0
	})
}

func (p *pair) dial() *link {
	return &link{dial(p.t, p.kafkaAddress), dial(p.t, p.headgateAddress)}
}

func (p *pair) findCommonVersions() {
	theirs := ask[*kmsg.ApiVersionsResponse](p.t, p.link.kafka, &kmsg.ApiVersionsRequest{}).ApiKeys
	for _, ours := range ask[*kmsg.ApiVersionsResponse](p.t, p.link.headgate, &kmsg.ApiVersionsRequest{}).ApiKeys {
		key := wire.APIKey(ours.ApiKey)
		at := slices.IndexFunc(theirs, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == ours.ApiKey })
		if at < 0 {
			p.t.Fatalf("Kafka does not serve %v", key)
		}
		oldest := max(ours.MinVersion, theirs[at].MinVersion)
		if key == wire.Produce {
			oldest = 3 // both list older ones, and neither serves them
		}
		for version := oldest; version <= min(ours.MaxVersion, theirs[at].MaxVersion); version++ {
			p.versions[key] = append(p.versions[key], version)
		}
	}
}

// version returns the API's next version in turn.
func (p *pair) version(key wire.APIKey) int16 {
	p.turns[key]++
	return p.versions[key][p.turns[key]%len(p.versions[key])]
}

// settle waits until Kafka's broker has applied what its controller has accepted.
// It shows a change before it has finished applying it, but applies changes in
// order, so it takes two.
func (p *pair) settle() {
	for range 2 {
		p.barriers++
		value := strconv.Itoa(1_000_000 + p.barriers)
		ask[*kmsg.AlterConfigsResponse](p.t, p.link.kafka, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: barrierTopic,
			Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: &value}},
		}}})
		describe := &kmsg.DescribeConfigsRequest{Version: 1, Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: barrierTopic, ConfigNames: []string{"retention.ms"},
		}}}
		harness.Eventually(p.t, "Kafka applies a change", func() bool {
			configs := ask[*kmsg.DescribeConfigsResponse](p.t, p.link.kafka, describe).Resources[0].Configs
			return len(configs) == 1 && *configs[0].Value == value
		})
	}
}

// compare sends a request to both servers and returns Kafka's response, which is
// empty if Kafka closed the connection.
func compare[Response kmsg.Response](p *pair, request kmsg.Request) Response {
	p.t.Helper()
	p.send(p.link, request)
	return p.receive(p.link, request).(Response)
}

func (p *pair) send(l *link, request kmsg.Request) {
	p.t.Helper()
	harness.Must(p.t, l.kafka.write(frameOf(request)))
	translated, err := p.aliases.toHeadgate(request)
	harness.Must(p.t, err)
	p.sessions.toHeadgate(translated)
	harness.Must(p.t, l.headgate.write(frameOf(translated)))
}

func (p *pair) receive(l *link, request kmsg.Request) kmsg.Response {
	p.t.Helper()
	theirs, ours := p.readOrClosed(l.kafka, request), p.readOrClosed(l.headgate, request)
	p.requests++
	p.compared[apiVersion{wire.APIKey(request.Key()), request.GetVersion()}] = true
	if theirs != nil && ours != nil {
		p.aliases.learn(theirs, ours)
		p.sessions.toKafka(theirs, ours)
	}
	p.judge(request, flatten(theirs, nil), flatten(ours, p.aliases.reversed()))
	if theirs == nil || ours == nil {
		*l = *p.dial()
	}
	if theirs == nil {
		return request.ResponseKind()
	}
	return theirs
}

func (p *pair) readOrClosed(c connection, request kmsg.Request) kmsg.Response {
	p.t.Helper()
	response, err := c.read(request)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return nil
	}
	if err != nil {
		p.t.Fatalf("%v: %v\nrequest: %s", c.RemoteAddr(), err, describeRequest(request))
	}
	return response
}

func (p *pair) judge(request kmsg.Request, theirs, ours fields) {
	p.t.Helper()
	all := maps.Clone(theirs)
	maps.Copy(all, ours)
	var lines []string
	for _, path := range slices.Sorted(maps.Keys(all)) {
		d := difference{request: request, path: path, kafka: theirs.get(path), headgate: ours.get(path), kafkaFields: theirs, headgateFields: ours}
		if d.kafka == d.headgate {
			continue
		}
		if at := slices.IndexFunc(allowedDifferences, d.isAllowedBy); at >= 0 {
			p.excused[at] = true
			continue
		}
		lines = append(lines, d.String())
	}
	if len(lines) == 0 {
		return
	}
	p.t.Errorf("seed %d, %s\n%s", *seed, describeRequest(request), strings.Join(lines[:min(len(lines), 8)], "\n"))
	if p.reports++; p.reports == maxReports {
		p.t.FailNow()
	}
}

// pick returns one of the choices.
func pick[T any](p *pair, choices ...T) T { return choices[p.random.IntN(len(choices))] }

// mostly returns usual, and one time in eight one of the others.
func mostly[T any](p *pair, usual T, others ...T) T {
	if p.random.IntN(8) > 0 {
		return usual
	}
	return pick(p, others...)
}

// some returns from one to most of the choices, each at most once.
func some[T any](p *pair, most int, choices ...T) []T {
	var chosen []T
	for _, index := range p.random.Perm(len(choices))[:1+p.random.IntN(min(most, len(choices)))] {
		chosen = append(chosen, choices[index])
	}
	return chosen
}

// repeat runs count steps, each picked at random.
func (p *pair) repeat(count int, choices ...func()) {
	for range count {
		pick(p, choices...)()
	}
}

func (p *pair) compareConnectionAPIs() {
	for _, software := range []string{"test", "not valid"} {
		for _, version := range p.versions[wire.APIVersions] {
			compare[kmsg.Response](p, &kmsg.ApiVersionsRequest{Version: version, ClientSoftwareName: software, ClientSoftwareVersion: "1"})
		}
	}
	for _, version := range p.versions[wire.SASLHandshake] {
		compare[kmsg.Response](p, &kmsg.SASLHandshakeRequest{Version: version, Mechanism: "PLAIN"})
	}
	for _, version := range p.versions[wire.SASLAuthenticate] {
		compare[kmsg.Response](p, &kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: []byte("token")})
	}
	for range 30 {
		compare[kmsg.Response](p, &kmsg.DescribeClusterRequest{
			Version: p.version(wire.DescribeCluster), EndpointType: pick[int8](p, 1, 1, 2, 3),
			IncludeClusterAuthorizedOperations: pick(p, true, false), IncludeFencedBrokers: pick(p, true, false),
		})
		compare[kmsg.Response](p, &kmsg.FindCoordinatorRequest{
			Version: p.version(wire.FindCoordinator), CoordinatorKey: pick(p, "group", ""), CoordinatorKeys: some(p, 3, "a", "b", ""),
		})
		compare[kmsg.Response](p, &kmsg.InitProducerIDRequest{
			Version: p.version(wire.InitProducerID), TransactionalID: mostly(p, nil, new("")),
			ProducerID: pick[int64](p, -1, -1, 5), ProducerEpoch: pick[int16](p, -1, -1, 0),
		})
	}
}
