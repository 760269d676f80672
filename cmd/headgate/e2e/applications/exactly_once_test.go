//go:build interop

package applications

import (
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

var againstKafka = flag.Bool("kafka", false, "run the tests of transactions against Apache Kafka, to check the tests themselves")

// A broker is one node, whose address outlasts a crash.
type broker struct {
	address string
	crash   func() // kill -9, and a new start
}

func startBroker(t *testing.T) broker {
	if *againstKafka {
		cluster, err := kafka.Start(t.Context(), kafka.Config{})
		harness.Must(t, err)
		t.Cleanup(cluster.Close)
		return broker{cluster.Bootstrap(), func() {
			// A lone Kafka that is killed between answering a commit and writing its markers may never write them.
			time.Sleep(2 * time.Second)
			cluster.Node(1).Kill()
			harness.Must(t, cluster.Node(1).Start(t.Context()))
		}}
	}
	server := harness.Serve(t)
	return broker{server.Address(), func() {
		server.Kill()
		server.Restart()
	}}
}

func (b broker) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.address), kgo.MetadataMinAge(50*time.Millisecond))...)
	harness.Must(t, err)
	t.Cleanup(client.Close)
	return client
}

func copiers(t *testing.T) []*copier {
	const directory = "transactions/"
	java := func(source string, arguments ...string) driver {
		command, err := kafka.Command(t.Context(), "testdata/"+directory+source)
		harness.Must(t, err)
		return func(t *testing.T, common ...string) *exec.Cmd {
			return program(nil, command.Args...)(t, append(common, arguments...)...)
		}
	}
	node := program([]string{"NODE_PATH=" + clients.NodeModules(t, clients.KafkaJS)}, clients.Program(t, "node"), "testdata/"+directory+"kafkajs.js")
	return []*copier{
		{name: "java", driver: java("Copy.java", "classic")},
		{name: "java-consumer-protocol", driver: java("Copy.java", "consumer")},
		{name: "streams", driver: java("Count.java", t.TempDir()), counts: true},
		{name: "confluent-kafka", driver: python(clients.ConfluentKafka, directory+"confluent.py")(t)},
		{name: "franz-go", driver: goProgram(directory+"franz-go", "")(t)},
		{name: "sarama", driver: goProgram(directory+"sarama", "")(t), givesUp: true},
		{name: "kafkajs", driver: node, givesUp: true},
	}
}

// Most of this test's time is the 45 seconds for which a group waits for a member that was killed.
func TestEveryLibraryCopiesExactlyOnceThroughKills(t *testing.T) {
	t.Parallel()
	p := startPipeline(t, copiers(t))
	p.feed("value", waveSize)
	p.awaitCopies()

	t.Log("the server is killed while every application has a transaction open")
	held := p.hold()
	p.crash()
	p.expectOpen(held)
	p.awaitCopies()

	t.Log("every application is killed in a transaction")
	abandoned := p.hold()
	for _, c := range p.copiers {
		c.kill()
		p.launch(c)
	}
	p.awaitCopies()

	t.Log("the server is killed under load")
	for range 3 {
		p.awaitWork()
		p.feed("value", 5*waveSize)
		p.crash()
	}
	p.awaitCopies()

	p.awaitOffsets()
	for _, c := range p.copiers {
		c.kill()
	}
	p.crash()
	committed, all := p.audit(kgo.ReadCommitted()), p.audit(kgo.ReadUncommitted())
	for _, c := range p.copiers {
		got, want := slices.Sorted(slices.Values(committed[c.name])), slices.Sorted(slices.Values(p.expected(c)))
		if !slices.Equal(got, want) {
			t.Errorf("%s committed %d records, want %d; too many: %q; missing: %q", c.name, len(got), len(want), without(got, want), without(want, got))
		}
		aborted := without(all[c.name], got)
		if !slices.ContainsFunc(aborted, hasValue(abandoned)) || !c.counts && !slices.Contains(aborted, "aborted") {
			t.Errorf("%s: the aborted records are not in the log, which has only %q besides the committed ones", c.name, aborted)
		}
		t.Logf("%s: %d records committed and %d aborted, in %d runs", c.name, len(got), len(aborted), c.runs)
	}
}

// without takes each of unwanted out of values once.
func without(values, unwanted []string) []string {
	left := map[string]int{}
	for _, value := range unwanted {
		left[value]++
	}
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		left[value]--
		return left[value] >= 0
	})
}

// hasValue allows for the count that Kafka Streams adds.
func hasValue(value string) func(string) bool {
	return func(copied string) bool { return strings.HasPrefix(copied, value) }
}

func TestJavaTransactionsTool(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	admin := kadm.NewClient(b.client(t))
	_, err := admin.CreateTopic(t.Context(), 1, 1, nil, topic)
	harness.Must(t, err)
	tool := func(arguments string) string {
		t.Helper()
		return run(t, javaTool(t, "org.apache.kafka.tools.TransactionsCommand", b.address, strings.Fields(arguments)...), "").stdout.String()
	}
	begin := func(id string) (*kgo.Client, *kgo.Record) {
		writer, record := b.client(t, kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute)), &kgo.Record{Topic: topic, Value: []byte(id)}
		record.Timestamp = time.Now().Add(-time.Hour) // old enough for find-hanging to ask the coordinator about it
		harness.Must(t, writer.BeginTransaction())
		harness.Must(t, writer.ProduceSync(t.Context(), record).FirstErr())
		return writer, record
	}
	awaitStable := func(offset int64) {
		t.Helper()
		eventually(t, fmt.Sprint("a last stable offset of ", offset), func() bool {
			listed, _ := admin.ListCommittedOffsets(t.Context(), topic)
			stable, _ := listed.Lookup(topic, 0)
			return stable.Offset == offset
		})
	}
	writer, done := begin("done")
	harness.Must(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
	awaitStable(2)
	_, stuck := begin("stuck")
	_, slow := begin("slow")

	wantText(t, tool("list"), fmt.Sprintf("done 1 %d CompleteCommit", done.ProducerID), fmt.Sprintf("stuck 1 %d Ongoing", stuck.ProducerID))
	wantText(t, tool("describe --transactional-id stuck"), fmt.Sprintf("1 stuck %d %d Ongoing 600000", stuck.ProducerID, stuck.ProducerEpoch), "events-0")
	wantText(t, tool("describe-producers --topic events --partition 0"), fmt.Sprintf("%d %d -1 0 %d 2", stuck.ProducerID, stuck.ProducerEpoch, stuck.Timestamp.UnixMilli()))
	if hanging := tool("find-hanging --broker-id 1"); !strings.HasPrefix(hanging, "Topic") || strings.Contains(hanging, topic) {
		t.Errorf("transactions that their coordinator knows are not hanging:\n%s", hanging)
	}
	tool("abort --topic events --partition 0 --start-offset 2")
	awaitStable(slow.Offset)
	tool("forceTerminateTransaction --transactionalId slow")
	awaitStable(6)
	if read := run(t, kcatCommand(t, b.address, "-C", "-t", topic, "-e"), "").lines(); !slices.Equal(read, []string{"done"}) {
		t.Errorf("read %q as committed", read)
	}
}
