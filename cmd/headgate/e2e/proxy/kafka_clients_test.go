//go:build interop

package proxy

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// values are what each client sends, over three partitions on three brokers.
var values = func() (all []string) {
	for i := range 30 {
		all = append(all, fmt.Sprintf("value-%02d", i))
	}
	return all
}()

func expectValues(t *testing.T, got []string) {
	t.Helper()
	equal(t, "values", fmt.Sprint(slices.Sorted(slices.Values(got))), fmt.Sprint(values))
}

func run(t *testing.T, input string, program string, arguments ...string) string {
	t.Helper()
	command := exec.CommandContext(within(t), program, arguments...)
	var failures strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(input), &failures
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, &failures)
	}
	return string(output)
}

func runJava(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	output, err := kafka.Run(within(t), program, arguments...)
	harness.Must(t, err)
	return output
}

func (c *realCluster) testClients(t *testing.T) {
	server := c.guardedProxy(t)
	for name, test := range map[string]func(*testing.T, *harness.Server){
		"Java": testJava, "Java tools": c.testJavaTools, "kcat": c.testKcat,
		"franz-go": c.testFranz, "sarama": c.testSarama, "kafka-go": c.testKafkaGo,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server)
		})
	}
}

func testJava(t *testing.T, server *harness.Server) {
	all := fmt.Sprint(values)
	harness.ExpectText(t, runJava(t, "testdata/Features.java", server.Address()),
		fmt.Sprintf("brokers [%s %s %s]", nodeAddress(server, 1), nodeAddress(server, 2), nodeAddress(server, 3)),
		"classic "+all, "consumer "+all, "share "+all, "types Classic Consumer", "controller endpoints 0")
}

func (c *realCluster) testJavaTools(t *testing.T, server *harness.Server) {
	tool := func(program string, arguments ...string) string {
		return runJava(t, program, append([]string{"--bootstrap-server", server.Address()}, arguments...)...)
	}
	tool(kafka.Topics, "--create", "--topic", "tools", "--partitions", "3")
	harness.AwaitLeaders(t, c.direct, "tools")
	producer, err := kafka.Command(within(t), kafka.ConsoleProducer, "--bootstrap-server", server.Address(), "--topic", "tools")
	harness.Must(t, err)
	producer.Stdin = strings.NewReader(strings.Join(values, "\n") + "\n")
	harness.Must(t, producer.Run())
	expectValues(t, strings.Fields(tool(kafka.ConsoleConsumer, "--topic", "tools", "--group", "tools", "--from-beginning", "--max-messages", "30")))
	harness.ExpectText(t, tool(kafka.ConsumerGroups, "--describe", "--group", "tools", "--state"), "Empty")
}

func (c *realCluster) testKcat(t *testing.T, server *harness.Server) {
	kcat := clients.Program(t, "kcat")
	c.createTopic(t, "kcat", onEveryBroker...)
	for partition := range 3 {
		run(t, strings.Join(values[10*partition:][:10], "\n")+"\n", kcat, "-b", server.Address(), "-P", "-t", "kcat", "-p", fmt.Sprint(partition))
	}
	expectValues(t, strings.Fields(run(t, "", kcat, "-b", server.Address(), "-X", "auto.offset.reset=earliest", "-c", "30", "-G", "kcat", "kcat")))
	harness.ExpectText(t, run(t, "", kcat, "-b", server.Address(), "-L"), "3 brokers", "broker 3 at "+nodeAddress(server, 3))
}

func (c *realCluster) testFranz(t *testing.T, server *harness.Server) {
	ctx := within(t)
	producer := newClient(t, server, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	admin := kadm.NewClient(producer)
	_, err := admin.CreateTopic(ctx, 3, 3, nil, "franz")
	harness.Must(t, err)
	c.awaitReplicas(t, "franz")
	for _, value := range values {
		harness.Must(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "franz", Value: []byte(value)}).FirstErr())
	}
	consumer := newClient(t, server, kgo.ConsumerGroup("franz"), kgo.ConsumeTopics("franz"))
	var got []string
	for len(got) < len(values) {
		fetches := consumer.PollFetches(ctx)
		harness.Must(t, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) { got = append(got, string(record.Value)) })
	}
	expectValues(t, got)
	harness.Must(t, consumer.CommitUncommittedOffsets(ctx))
	groups, err := admin.DescribeGroups(ctx, "franz")
	harness.Must(t, err)
	coordinator := groups["franz"].Coordinator
	equal(t, "coordinator", join(coordinator.Host, coordinator.Port), nodeAddress(server, coordinator.NodeID))
}

// saramaCollector ends its session when it has all the values.
type saramaCollector struct {
	mutex sync.Mutex
	got   []string
	done  context.CancelFunc
}

func (*saramaCollector) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*saramaCollector) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (s *saramaCollector) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		s.mutex.Lock()
		s.got = append(s.got, string(message.Value))
		if len(s.got) == len(values) {
			s.done()
		}
		s.mutex.Unlock()
	}
	return nil
}

func (c *realCluster) testSarama(t *testing.T, server *harness.Server) {
	config := sarama.NewConfig()
	config.Version = sarama.MaxVersion
	config.Producer.Return.Successes, config.Producer.Partitioner = true, sarama.NewRoundRobinPartitioner
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Metadata.Retry.Max, config.Producer.Retry.Max, config.Consumer.Group.Rebalance.Retry.Max = 100, 100, 100
	client, err := sarama.NewClient([]string{server.Address()}, config)
	harness.Must(t, err)
	defer func() { _ = client.Close() }()
	admin, err := sarama.NewClusterAdminFromClient(client)
	harness.Must(t, err)
	harness.Must(t, admin.CreateTopic("sarama", &sarama.TopicDetail{NumPartitions: 3, ReplicationFactor: 3}, false))
	c.awaitReplicas(t, "sarama")

	producer, err := sarama.NewSyncProducerFromClient(client)
	harness.Must(t, err)
	for _, value := range values {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: "sarama", Value: sarama.StringEncoder(value)})
		harness.Must(t, err)
	}
	harness.Must(t, producer.Close())
	group, err := sarama.NewConsumerGroupFromClient("sarama", client)
	harness.Must(t, err)
	ctx, cancel := context.WithCancel(within(t))
	collector := &saramaCollector{done: cancel}
	harness.Must(t, group.Consume(ctx, []string{"sarama"}, collector))
	harness.Must(t, group.Close())
	expectValues(t, collector.got)
	harness.Must(t, admin.DeleteTopic("sarama"))
}

func (c *realCluster) testKafkaGo(t *testing.T, server *harness.Server) {
	ctx, address := within(t), kafkago.TCP(server.Address())
	transport := &kafkago.Transport{}
	defer transport.CloseIdleConnections()
	created, err := (&kafkago.Client{Addr: address, Transport: transport}).CreateTopics(ctx, &kafkago.CreateTopicsRequest{
		Topics: []kafkago.TopicConfig{{Topic: "kafka-go", NumPartitions: 3, ReplicationFactor: 3}},
	})
	harness.Must(t, err)
	harness.Must(t, created.Errors["kafka-go"])
	c.awaitReplicas(t, "kafka-go")
	transport.CloseIdleConnections() // and with them its view from before the topic

	writer := &kafkago.Writer{Addr: address, Transport: transport, Topic: "kafka-go", RequiredAcks: kafkago.RequireAll, BatchSize: 10}
	var messages []kafkago.Message
	for _, value := range values {
		messages = append(messages, kafkago.Message{Value: []byte(value)})
	}
	harness.Must(t, writer.WriteMessages(ctx, messages...))
	harness.Must(t, writer.Close())
	reader := kafkago.NewReader(kafkago.ReaderConfig{Brokers: []string{server.Address()}, GroupID: "kafka-go", Topic: "kafka-go", MaxWait: time.Second})
	var got []string
	for range values {
		message, err := reader.ReadMessage(ctx)
		harness.Must(t, err)
		got = append(got, string(message.Value))
	}
	harness.Must(t, reader.Close())
	expectValues(t, got)
}

// Until mid-2025, librdkafka compressed only if the broker offered Produce v0.
func (c *realCluster) testCompression(t *testing.T) {
	python := clients.Python(t, "confluent-kafka==2.8.0")
	server := startProxy(t, c.Bootstrap())
	for name, codec := range map[string]wire.Codec{"gzip": wire.Gzip, "lz4": wire.LZ4} {
		c.createTopic(t, name, []int32{1, 2})
		run(t, "", python, "testdata/librdkafka.py", "produce", server.Address(), name)

		request := kmsg.NewPtrFetchRequest()
		partition := kmsg.NewFetchRequestTopicPartition()
		request.Version, partition.PartitionMaxBytes = 12, 1<<20
		request.Topics = []kmsg.FetchRequestTopic{{Topic: name, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
		stored := ask[*kmsg.FetchResponse](dial(t, c.Node(1).Address("PLAINTEXT")), request).Topics[0].Partitions[0]
		batch, _, err := wire.NextBatch(stored.RecordBatches)
		harness.Must(t, err)
		equal(t, "stored codec", batch.Codec(), codec)
	}
}
