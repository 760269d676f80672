//go:build interop

package broker

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

const wideTopic = "wide"

// A follower starts a consumer of wideTopic, and returns a function that waits for its next value.
type follower func(ctx context.Context, t *testing.T, address string) (next func() string)

func followOutput(t *testing.T, command *exec.Cmd) (next func() string) {
	output, err := command.StdoutPipe()
	harness.Must(t, err)
	command.Stderr, command.SysProcAttr = os.Stderr, harness.DieWithTheTest()
	harness.Must(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // Its context has killed it.
	lines := bufio.NewScanner(output)
	return func() string {
		if !lines.Scan() {
			t.Fatalf("the consumer's output has ended: %v", lines.Err())
		}
		return lines.Text()
	}
}

func followWithJava(ctx context.Context, t *testing.T, address string) func() string {
	command, err := kafka.Command(ctx, kafka.ConsoleConsumer, "--bootstrap-server", address, "--topic", wideTopic, "--from-beginning")
	harness.Must(t, err)
	return followOutput(t, command.Cmd)
}

func followWithPython(requirement, library string) follower {
	return func(ctx context.Context, t *testing.T, address string) func() string {
		return followOutput(t, exec.CommandContext(ctx, clients.Python(t, requirement), "testdata/follow.py", library, address, wideTopic))
	}
}

func followWithFranz(ctx context.Context, t *testing.T, address string) func() string {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumeTopics(wideTopic))
	harness.Must(t, err)
	t.Cleanup(client.Close)
	return func() string {
		for {
			fetches := client.PollRecords(ctx, 1)
			if harness.Must(t, fetches.Err()); fetches.NumRecords() > 0 {
				return string(fetches.Records()[0].Value)
			}
		}
	}
}

func TestConsumersOfManyPartitionsSendOnlyWhatChanged(t *testing.T) {
	const partitions, records = 200, 20
	// Naming a partition takes at least this much of a request.
	const fullFetchBytes = 16 * partitions
	for name, test := range map[string]struct {
		follow   follower
		sessions float64
	}{
		"Java":         {followWithJava, 1},
		"franz-go":     {followWithFranz, 1},
		"kafka-python": {followWithPython(clients.KafkaPython, "kafka-python"), 1},
		"librdkafka":   {followWithPython(clients.ConfluentKafka, "confluent-kafka"), 0}, // It asks for none.
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
			defer cancel()
			server := harness.Serve(t, "--fsync=never")
			producer := dial(t, server.Address())
			createTopic(t, producer, wideTopic, partitions)
			produce := func(partition int32, value string) {
				request := produceRequest(wideTopic, batchOf(t, []byte(value)))
				request.Topics[0].Partitions[0].Partition = partition
				harness.Must(t, wire.ErrorCode(ask[*kmsg.ProduceResponse](t, producer, request).Topics[0].Partitions[0].ErrorCode).Err())
			}
			for partition := range int32(partitions) {
				produce(partition, "first")
			}
			next := test.follow(ctx, t, server.Address())
			expect := func(want string) {
				if got := next(); got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
			}
			for range partitions {
				expect("first")
			}
			pass := func() (receivedBytes float64) {
				before := server.Metric("headgate_received_bytes_total")
				for i := range int32(records) {
					value := strconv.Itoa(int(i))
					produce(i*7%partitions, value)
					expect(value)
				}
				return server.Metric("headgate_received_bytes_total") - before
			}
			pass() // by the end of which the consumer has moved every partition past its first record
			perRecord, sessions := pass()/records, server.Metric("headgate_fetch_sessions")
			t.Logf("%.0f sessions, and %.0f bytes of requests for each record", sessions, perRecord)
			if sessions != test.sessions || sessions > 0 && perRecord > fullFetchBytes/2 {
				t.Errorf("want %.0f sessions, and in one far less than a full fetch of %d bytes", test.sessions, fullFetchBytes)
			}
		})
	}
}
