//go:build interop || soak

package outages

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

var (
	seed     = flag.Uint64("seed", 1, "picks the order of the fleet's faults, and when its producers send")
	duration = flag.Duration("duration", defaultFleetDuration, "how long faults strike the fleet; each strikes at least once")
	_        = flag.Int("rate", 0, "is for the soak of single servers, which shares these arguments")
)

const (
	fleetSize   = 1000
	fleetPrefix = "fleet-"
	// franzProducers take turns with the numbers in the program of franz-go.
	franzProducers = 6
	// A member of the fleet sends a record about this often.
	fleetInterval = 2 * time.Second
)

// A member is a franz-go producer that writes to the topic of one of the libraries, so that their batches meet.
type member struct {
	name, topic string
	idempotent  bool
	told        []place // by number; its own goroutine's until that has ended
	sent        atomic.Int64
}

func (m *member) value(number int) string {
	return fmt.Sprintf("%s%s-%d-%s", fleetPrefix, m.name, number, strings.Repeat("compressible ", number%2*8))
}

func (m *member) produce(ctx context.Context, t *testing.T, address string, random *rand.Rand) {
	// kafka-python reads these topics too, and cannot read franz-go's default of snappy, from Kafka either.
	options := []kgo.Opt{kgo.SeedBrokers(address), kgo.ProducerBatchCompression(kgo.GzipCompression())}
	if !m.idempotent { // It stands for the clients that send no producer id by default.
		options = append(options, kgo.DisableIdempotentWrite())
	}
	producer, err := kgo.NewClient(options...)
	if err != nil {
		t.Error(err)
		return
	}
	defer producer.Close()
	for ctx.Err() == nil {
		time.Sleep(time.Duration(random.Int64N(int64(2 * fleetInterval))))
		value := []byte(m.value(len(m.told)))
		record := &kgo.Record{Topic: m.topic, Key: []byte(m.name), Value: value, Headers: []kgo.RecordHeader{{Key: "copy", Value: value}}}
		if err := producer.ProduceSync(t.Context(), record).FirstErr(); err != nil {
			t.Errorf("member %s: %v", m.name, err)
			return
		}
		m.told = append(m.told, place{record.Partition, record.Offset})
		m.sent.Add(1)
	}
}

// A fleet is a site whose only route leads through fan-in, and from there through cutters to three brokers.
type fleet struct {
	*site
	proxy   *harness.Server
	cutters []*cutter
	members []*member
	// calm is how many records each client had sent before the first fault.
	calm map[*client]int
	// A record with acks=1 can be lost when its leader changes, with or without Headgate.
	unreplicated map[*client][][2]int
}

func TestFleetThroughFanIn(t *testing.T) {
	defer time.AfterFunc(*duration+15*time.Minute, func() { panic("the fleet is stuck") }).Stop()
	f := newFleet(t)
	f.replaceClients()
	f.startClients()
	stopStream := f.stream()
	defer stopStream()
	f.awaitEach("run", func(c *client) bool { return c.flowsSince(0) })
	if sharing := f.proxy.Metric("headgate_fan_in_clients"); sharing < float64(len(f.clients)+franzProducers-1) {
		t.Errorf("only %v connections of the libraries are shared", sharing)
	}
	stopMembers := f.startMembers()
	defer stopMembers()
	f.awaitProgress()
	f.checkGain()

	f.calm = f.nextNumbers()
	f.awaitEach("have the calm records acknowledged", func(c *client) bool { return c.flowsSince(f.calm[c]) })
	faults, random := []func(){f.changeLeaders, f.cutUpstreams, f.killProxy}, rand.New(rand.NewPCG(*seed, 0))
	for turn, deadline := 0, time.Now().Add(*duration); turn < len(faults) || time.Now().Before(deadline); turn++ {
		if turn%len(faults) == 0 {
			random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		}
		faults[turn%len(faults)]()
		f.awaitProgress()
	}
	stopStream()
	stopMembers()
	f.awaitEach("report on every record", (*client).hasEveryOutcome)
	f.audit()
}

func newFleet(t *testing.T) *fleet {
	libraries := slices.DeleteFunc(installLibraries(t), func(l library) bool { return l.name == "KafkaJS" || l.name == "kafka-go" }) // They tell no offsets.
	cluster, err := kafka.Start(t.Context(), kafka.Config{Nodes: 3, Properties: map[string]string{"offsets.topic.num.partitions": "1"}})
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	f := &fleet{site: &site{t: t, libraries: libraries, cluster: cluster}, unreplicated: map[*client][][2]int{}}
	var nodes []string
	for _, node := range cluster.Nodes() {
		f.cutters = append(f.cutters, startCutter(t, node.Address(plaintext)))
		nodes = append(nodes, fmt.Sprint(node.ID, "=", f.cutters[len(f.cutters)-1].address))
	}
	f.proxy = harness.Serve(t, "--fan-in", "--upstream", strings.Join(nodes, ","), "--listeners", "PLAINTEXT://"+harness.Loopback(harness.FreePorts(t, 5)))
	f.proxy.WaitUntilReady()
	f.routes = []route{{protocol: plaintext, proxied: true, addresses: f.proxy.Address()}}
	return f
}

func (f *fleet) startMembers() (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	for index := range fleetSize {
		m := &member{name: strconv.Itoa(index), topic: f.clients[index%len(f.clients)].topic, idempotent: index%4 == 0}
		f.members = append(f.members, m)
		running.Go(func() { m.produce(ctx, f.t, f.proxy.Address(), rand.New(rand.NewPCG(*seed, uint64(index)))) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// awaitProgress waits until every producer has had a record acknowledged that it had not yet sent.
func (f *fleet) awaitProgress() {
	first, goals := f.nextNumbers(), map[*member]int64{}
	for _, m := range f.members {
		goals[m] = m.sent.Load() + 2
	}
	f.awaitEach("go on", func(c *client) bool {
		return slices.ContainsFunc(c.since(first[c]), func(r record) bool { return r.acknowledged })
	})
	for m, goal := range goals {
		harness.Eventually(f.t, "member "+m.name+" to go on", func() bool { return m.sent.Load() >= goal || f.t.Failed() })
	}
}

func (f *fleet) checkGain() {
	count := func(name string) float64 { return f.proxy.Metric("headgate_fan_in_" + name) }
	f.t.Logf("%v clients share %v connections; %v requests went up as %v, with %v batches",
		count("clients"), count("connections"), count("requests_total"), count("upstream_requests_total"), count("batches_total"))
	if count("clients") < fleetSize || count("connections") > count("clients")/4 || count("upstream_requests_total") >= count("requests_total") {
		f.t.Error("the fleet does not share")
	}
}

// changeLeaders gives each partition to its next replica.
func (f *fleet) changeLeaders() {
	observer := f.observer()
	defer observer.Close()
	admin, ctx, before := kadm.NewClient(observer), f.t.Context(), map[*client]int{}
	for _, c := range f.clients {
		before[c] = slices.IndexFunc(append(c.since(0), record{}), func(r record) bool { return !r.acknowledged && r.failure == "" }) - 4*burstRecords
	}
	topics, err := admin.ListTopics(ctx, f.topicNames()...)
	harness.Must(f.t, err)
	var assignments kadm.AlterPartitionAssignmentsReq
	topics.EachPartition(func(p kadm.PartitionDetail) {
		assignments.Assign(p.Topic, p.Partition, append(slices.DeleteFunc(p.Replicas, func(id int32) bool { return id == p.Leader }), p.Leader))
	})
	assigned, err := admin.AlterPartitionAssignments(ctx, assignments)
	harness.Must(f.t, err)
	harness.Must(f.t, assigned.Error())
	harness.Eventually(f.t, "every leader to change", func() bool {
		_, _ = admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, topics.TopicsSet()) // What counts is the outcome.
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, observer)
		return err == nil && !slices.ContainsFunc(metadata.Topics, func(topic kmsg.MetadataResponseTopic) bool {
			return slices.ContainsFunc(topic.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool {
				old, ours := topics[*topic.Topic].Partitions[p.Partition]
				return ours && p.Leader == old.Leader
			})
		})
	})
	for c, after := range f.nextNumbers() {
		f.unreplicated[c] = append(f.unreplicated[c], [2]int{before[c], after + 4*burstRecords})
	}
}

// cutUpstreams resets the connections to the brokers, in place of responses that they have sent.
func (f *fleet) cutUpstreams() {
	const responses = 5
	var swallowed atomic.Int64
	for _, c := range f.cutters {
		c.swallowed.Store(&swallowed)
	}
	harness.Eventually(f.t, "responses to be lost", func() bool { return swallowed.Load() >= responses })
	for _, c := range f.cutters {
		c.cut()
	}
	f.proxy.WaitForLog("a shared connection to its broker was lost")
}

func (f *fleet) killProxy() {
	f.proxy.Kill()
	f.proxy.Restart()
	f.proxy.WaitUntilReady()
}

// audit reads every record from the brokers themselves.
func (f *fleet) audit() {
	stored, copies := map[string]map[place]*kgo.Record{}, map[[2]string]int{}
	f.eachStored(func(r *kgo.Record) {
		if stored[r.Topic] == nil {
			stored[r.Topic] = map[place]*kgo.Record{}
		}
		stored[r.Topic][place{r.Partition, r.Offset}] = r
		copies[[2]string{r.Topic, string(r.Value)}]++
	})
	checked := 0
	check := func(who, topic, key, value string, told place, idempotent bool) *kgo.Record {
		checked++
		r := stored[topic][told]
		if r == nil || string(r.Key) != key || string(r.Value) != value {
			f.t.Fatalf("%s was told that %q is at %+v, where the log has %+v", who, value, told, r)
		}
		if count := copies[[2]string{topic, value}]; idempotent && count != 1 {
			f.t.Fatalf("%s is idempotent, and %q is stored %d times", who, value, count)
		}
		return r
	}
	for _, m := range f.members {
		for number, told := range m.told {
			r := check("member "+m.name, m.topic, m.name, m.value(number), told, m.idempotent)
			if len(r.Headers) != 1 || string(r.Headers[0].Value) != string(r.Value) || number > 0 && told.offset <= m.told[number-1].offset {
				f.t.Fatalf("member %s: record %d has lost its header or its turn: %+v", m.name, number, r)
			}
		}
	}
	for _, c := range f.clients {
		latest := map[[2]int]int64{} // by producer and partition
		for number, r := range c.since(0) {
			inWindow := func(window [2]int) bool { return window[0] <= number && number < window[1] }
			switch {
			case !r.acknowledged && !c.library.givesUp:
				f.t.Fatalf("%v: record %d failed: %s", c, number, r.failure)
			case !r.acknowledged, c.library.acks == acksLeader && slices.ContainsFunc(f.unreplicated[c], inWindow):
				continue
			}
			check(c.String(), c.topic, strconv.Itoa(number), strconv.Itoa(number), r.told, c.library.idempotent)
			stream := [2]int{0, int(r.told.partition)}
			if c.library.name == "franz-go" {
				stream[0] = number % franzProducers
			}
			// Without a producer id, a client's own retries can overtake each other.
			if last, seen := latest[stream]; seen && r.told.offset <= last && (c.library.idempotent || number < f.calm[c]) {
				f.t.Fatalf("%v: record %d is at %+v, before an earlier one", c, number, r.told)
			}
			latest[stream] = r.told.offset
		}
	}
	f.t.Logf("%d acknowledged records are where their producers were told", checked)
}
