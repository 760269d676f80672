//go:build interop

package applications

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/bench/kafka"
)

// tool runs one of Kafka's tools, which must log no error, and returns what it printed.
func (s *scene) tool(class, arguments string) string {
	s.t.Helper()
	p := run(s.t, javaTool(s.t, class, s.Address(), strings.Fields(arguments)...), "")
	printed := p.stdout.String() + p.stderr.String()
	// Several of the tools exit with 0 after a failure.
	if strings.Contains(printed, "Exception") || strings.Contains(printed, "Error") || strings.Contains(printed, "ERROR") {
		s.t.Fatalf("%s %s:\n%s", class, arguments, printed)
	}
	return printed
}

func TestJavaTopicsAndConfigs(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	wantText(t, s.tool(kafka.Topics, "--create --topic orders --config retention.ms=60000"), "Created topic orders.")
	s.tool(kafka.Topics, "--alter --topic orders --partitions 3")
	s.tool(kafka.Configs, "--alter --topic orders --add-config cleanup.policy=compact --delete-config retention.ms")
	wantText(t, s.tool(kafka.Configs, "--describe --topic orders"), "are: cleanup.policy=compact sensitive=false")
	wantText(t, s.tool(kafka.Topics, "--describe --topic orders"),
		"PartitionCount: 3 ReplicationFactor: 1", "cleanup.policy=compact", "Partition: 2 Leader:")
	s.tool(kafka.Topics, "--delete --topic orders")
	if listed := s.tool(kafka.Topics, "--list"); listed != topic+"\n" {
		t.Fatalf("listed %q", listed)
	}
}

func TestJavaConsumerGroupsAndOffsets(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	run(t, kcatCommand(t, s.Address(), "-P", "-t", topic, "-p", "0"), strings.Repeat("value\n", 10))
	wantText(t, s.tool(kafka.GetOffsets, "--topic events"), "events:0:10 events:1:0")
	wantText(t, s.tool(kafka.ConsumerGroups, "--group readers --topic events:0 --reset-offsets --to-offset 7 --execute"), "readers events 0 7")

	consumer := s.consume(kcat(t))
	member := s.awaitMembers(1)[0]
	eventually(t, "the commit", func() bool { return s.committed() == 10 })
	if read := consumer.lines(); len(read) != 3 {
		t.Fatalf("read %d records after the reset, want 3", len(read))
	}
	wantText(t, s.tool(kafka.ConsumerGroups, "--describe --group readers"), "readers events 0 10 10 0 "+member+" /127.0.0.1 rdkafka")
	wantText(t, s.tool(kafka.ConsumerGroups, "--list --state"), "readers Stable")
	consumer.stop()

	// The offsets topic is in Kafka's format.
	wantText(t, s.tool(kafka.ConsoleConsumer, "--topic __consumer_offsets --partition 0 --offset earliest --max-messages 1 "+
		"--formatter org.apache.kafka.tools.consumer.OffsetsMessageFormatter"), `"group":"readers","topic":"events"`, `"offset":7`)

	wantText(t, s.tool(kafka.ConsumerGroups, "--delete-offsets --group readers --topic events:0"), "events 0 Successful")
	if left := s.committed(); left != 0 {
		t.Fatalf("offsets worth %d records are left", left)
	}
	wantText(t, s.tool(kafka.ConsumerGroups, "--delete --group readers"), "was successful")
}

// https://github.com/streamnative/kop/issues/199: under this load, answers overtook each other.
func TestJavaPerformanceTools(t *testing.T) {
	t.Parallel()
	const records = 50_000
	s := newScene(t)
	wantText(t, s.tool(kafka.ProducerPerformance, fmt.Sprintf(
		"--topic events --num-records %d --payload-monotonic --throughput -1 --command-property acks=1", records)),
		fmt.Sprintf("%d records sent", records))
	wantText(t, s.tool(kafka.ConsumerPerformance, fmt.Sprintf("--topic events --num-records %d --timeout 60000", records)),
		fmt.Sprintf(", %d, ", records))

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	reader, next := s.client(kgo.ConsumeTopics(topic)), make([]int, partitions)
	for read := 0; read < records; {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("after %d records: %v", read, err)
		}
		for _, record := range fetches.Records() {
			number, err := strconv.Atoi(string(record.Value))
			if err != nil || number < next[record.Partition] {
				t.Fatalf("partition %d has %q after %d", record.Partition, record.Value, next[record.Partition]-1)
			}
			next[record.Partition] = number + 1
			read++
		}
	}
}
