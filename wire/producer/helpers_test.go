package producer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
	"github.com/headgate-kafka/headgate/wire/internal/mockbroker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

type textRecord = Record[string, string]

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), mockbroker.Patience)
	t.Cleanup(cancel)
	return ctx
}

func newProducer(t testing.TB, config Config, seeds ...string) *Producer[string, string] {
	t.Helper()
	config.Client.Seeds = seeds
	config.Client.Backoff = client.Backoff{Initial: time.Millisecond, Max: 20 * time.Millisecond}
	p, err := New(config, StringOrNull, String)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close(t.Context()) }) // that context has ended, so it waits for nothing
	return p
}

// A rig is a producer before a scripted cluster of two nodes with one topic, "t".
type rig struct {
	*Producer[string, string]
	t        *testing.T
	brokers  *mockbroker.Cluster
	outcomes chan outcome
}

func newRig(t *testing.T, config Config, leaders ...int32) *rig {
	brokers := mockbroker.Start(t, 2)
	brokers.SetLeaders("t", 0, leaders...)
	return &rig{newProducer(t, config, brokers.Address(0)), t, brokers, make(chan outcome, 1<<12)}
}

func (r *rig) trySend(ctx context.Context, partition int32, value string) error {
	return r.SendAsync(ctx, textRecord{Topic: "t", Partition: &partition, Value: value}, func(result Result, err error) {
		r.outcomes <- outcome{result, err}
	})
}

func (r *rig) send(partition int32, values ...string) {
	r.t.Helper()
	for _, value := range values {
		if err := r.trySend(patient(r.t), partition, value); err != nil {
			r.t.Fatal(err)
		}
	}
}

// hurry is a Flush that does not wait.
func (r *rig) hurry() {
	ended, cancel := context.WithCancel(r.t.Context())
	cancel()
	_ = r.Flush(ended)
}

// describe writes a Produce as "n1 p0 e0 s5 a,b": the node, and then each batch's partition, epoch, sequence and values.
func describe(t *testing.T, request *mockbroker.Request) string {
	text := fmt.Sprintf("n%d", request.Node)
	for _, topic := range request.Body.(*kmsg.ProduceRequest).Topics {
		for _, partition := range topic.Partitions {
			batch := wire.Batch(partition.Records)
			if err := batch.Verify(); err != nil {
				t.Fatal(err)
			}
			var values []string
			for record, err := range batch.Records() {
				if err != nil {
					t.Fatal(err)
				}
				values = append(values, fmt.Sprintf("%.8s", record.Value))
			}
			text += fmt.Sprintf(" p%d e%d s%d %s", partition.Partition, batch.ProducerEpoch(), batch.BaseSequence(), strings.Join(values, ","))
		}
	}
	return text
}

// expect waits for a request that matches any of the descriptions.
func (r *rig) expect(want ...string) *mockbroker.Request {
	r.t.Helper()
	request := r.brokers.Next()
	if got := describe(r.t, request); !slices.Contains(want, got) {
		r.t.Fatalf("got request %q, want %q", got, want)
	}
	return request
}

// answer gives each partition of a request the code of the same index, and the offset.
func answer(request *mockbroker.Request, offset int64, codes ...wire.ErrorCode) {
	response := kmsg.NewPtrProduceResponse()
	for _, topic := range request.Body.(*kmsg.ProduceRequest).Topics {
		answered := kmsg.ProduceResponseTopic{Topic: topic.Topic}
		for i, partition := range topic.Partitions {
			result := kmsg.NewProduceResponseTopicPartition()
			if result.Partition, result.BaseOffset = partition.Partition, offset; i < len(codes) {
				result.ErrorCode = int16(codes[i])
			}
			answered.Partitions = append(answered.Partitions, result)
		}
		response.Topics = append(response.Topics, answered)
	}
	request.Reply(response)
}

func (r *rig) outcome() outcome {
	r.t.Helper()
	select {
	case o := <-r.outcomes:
		return o
	case <-time.After(mockbroker.Patience):
		r.t.Fatal("a record got no outcome")
		return outcome{}
	}
}

func (r *rig) expectOffsets(offsets ...int64) {
	r.t.Helper()
	for _, want := range offsets {
		if o := r.outcome(); o.err != nil || o.result.Offset != want {
			r.t.Fatalf("got %+v, %v; want offset %d", o.result, o.err, want)
		}
	}
}

func (r *rig) expectFailure(kinds ...error) {
	r.t.Helper()
	o := r.outcome()
	if expectError(r.t, o.err, kinds...); o.result.Offset != -1 {
		r.t.Fatalf("a failed record has offset %d", o.result.Offset)
	}
}

func expectError(t *testing.T, err error, kinds ...error) {
	t.Helper()
	for _, kind := range kinds {
		if !errors.Is(err, kind) {
			t.Fatalf("got error %v, want %v", err, kind)
		}
	}
}

// pipelined returns a rig whose one partition has had a batch acknowledged, and has "a", "b" and "c" in flight.
func pipelined(t *testing.T, config Config) (r *rig, a, b, c *mockbroker.Request) {
	r = newRig(t, config, 0)
	r.send(0, "first")
	answer(r.expect("n0 p0 e0 s0 first"), 0)
	r.expectOffsets(0)
	r.send(0, "a")
	a = r.expect("n0 p0 e0 s1 a")
	r.send(0, "b")
	b = r.expect("n0 p0 e0 s2 b")
	r.send(0, "c")
	return r, a, b, r.expect("n0 p0 e0 s3 c")
}
