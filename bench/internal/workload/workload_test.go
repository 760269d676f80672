package workload

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// slow keeps the fake's memory and the test's CPU small.
var slow = meter.Config{Duration: time.Second, Rate: 100}

func startCluster(t *testing.T, kind Kind) (*kfake.Cluster, Config) {
	t.Parallel()
	cluster := kfake.MustCluster(kfake.NumBrokers(3), kfake.SeedTopics(2, "existing"))
	t.Cleanup(cluster.Close)
	return cluster, Config{
		Kind: kind, Client: client.Config{Seeds: cluster.ListenAddrs()}, Connections: 4, Pipelining: 2, Threads: 2,
		Partitions: 7, RecordBytes: 100, BatchRecords: 3, Compressibility: 0.5, Codec: wire.LZ4, Acks: -1,
		StoredBytes: 20000, FetchBytes: 1000,
	}
}

func measure(ctx context.Context, t *testing.T, config Config, window meter.Config) (harness.Sample, error) {
	run, err := Prepare(t.Context(), config, 0)
	if err != nil {
		t.Fatal(err)
	}
	sample, err := run.Measure(ctx, window)
	if err := run.Close(); err != nil {
		t.Error(err)
	}
	return sample, err
}

func expectOnlyTheExistingTopic(t *testing.T, config Config) {
	t.Helper()
	admin, err := client.New(config.Client)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = admin.Close() }()
	response, err := admin.Do(t.Context(), client.AnyNode, &kmsg.MetadataRequest{})
	if err != nil {
		t.Fatal(err)
	}
	if topics := response.(*kmsg.MetadataResponse).Topics; len(topics) != 1 || *topics[0].Topic != "existing" {
		t.Errorf("the cluster is left with %+v", topics)
	}
}

func TestEachKindKeepsItsScheduleAcrossBrokers(t *testing.T) {
	t.Parallel()
	for _, kind := range Kinds {
		t.Run(string(kind), func(t *testing.T) {
			_, config := startCluster(t, kind)
			sample, err := measure(t.Context(), t, config, slow)
			if err != nil {
				t.Fatal(err)
			}
			if _, counted := sample.Values[harness.RecordRate]; sample.Latency.TotalCount() != 100 || counted != kind.UsesTopic() {
				t.Errorf("%d latencies, and %v", sample.Latency.TotalCount(), sample.Values)
			}
			expectOnlyTheExistingTopic(t, config)
		})
	}
}

func TestShortLivedVisitsOfOneWriterDoNotOverlap(t *testing.T) {
	_, config := startCluster(t, ShortLived)
	config.Pipelining = 4
	if _, err := measure(t.Context(), t, config, meter.Config{Duration: 100 * time.Millisecond}); err != nil && !errors.Is(err, meter.ErrNothingCompleted) {
		t.Fatal(err)
	}
}

func TestExistingTopicIsKeptAndItsRecordsPassedOver(t *testing.T) {
	_, config := startCluster(t, Produce)
	config.Topic = "existing"
	for _, config.Acks = range []int16{1, 0} {
		if _, err := measure(t.Context(), t, config, slow); err != nil {
			t.Fatal(err)
		}
	}
	expectOnlyTheExistingTopic(t, config)
}

func TestInterruptedRunRemovesItsTopic(t *testing.T) {
	cluster, config := startCluster(t, EndToEnd)
	ctx, cancel := context.WithCancel(t.Context())
	cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cancel()
		return nil, nil, false
	})
	if _, err := measure(ctx, t, config, meter.Config{Duration: time.Hour, Rate: 100}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expectOnlyTheExistingTopic(t, config)
}

// answerOnce makes the cluster answer its first Produce with this code, and store nothing.
func answerOnce(cluster *kfake.Cluster, code wire.ErrorCode) {
	cluster.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return &kmsg.ProduceResponse{Version: request.GetVersion(), Topics: []kmsg.ProduceResponseTopic{{
			Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: int16(code)}},
		}}}, nil, true
	})
}

func TestRefusedRequestFailsTheRunAtOnce(t *testing.T) {
	cluster, config := startCluster(t, Produce)
	answerOnce(cluster, wire.NotEnoughReplicas)
	_, err := measure(t.Context(), t, config, meter.Config{Duration: time.Hour, Rate: 100})
	if !errors.Is(err, wire.NotEnoughReplicas) || !strings.HasPrefix(err.Error(), "1 of the requests failed") {
		t.Errorf("got %v", err)
	}
	expectOnlyTheExistingTopic(t, config)
}

func TestAcknowledgedRecordThatIsLostFailsTheRun(t *testing.T) {
	t.Parallel()
	for _, kind := range []Kind{Produce, EndToEnd} {
		t.Run(string(kind), func(t *testing.T) {
			cluster, config := startCluster(t, kind)
			answerOnce(cluster, wire.None)
			if _, err := measure(t.Context(), t, config, slow); err == nil || !strings.Contains(err.Error(), "number 3 of a stream came in place of 0") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestRecordsLostAtTheEndFailTheRun(t *testing.T) {
	var got error
	r := &reader{cursors: []*cursor{{offset: 7, end: 10}}, done: func(err error) { got = err }, lastProgress: time.Now()}
	if r.settle() {
		t.Fatal("it gave up while records were still coming")
	}
	r.lastProgress = r.lastProgress.Add(-lossTimeout)
	if !r.settle() || got == nil || got.Error() != "3 records that were written never came back" {
		t.Errorf("got %v", got)
	}
}

func TestDealingUsesEveryPartitionAndOneLeaderPerConnection(t *testing.T) {
	var partitions []*partition
	for index, leader := range []int32{1, 1, 1, 1, 2, 2, 3, 1, 3, 2} {
		partitions = append(partitions, &partition{index: int32(index), leader: leader})
	}
	for connections := 3; connections < 25; connections++ {
		hands := deal(partitions, connections)
		for _, hand := range hands {
			if slices.ContainsFunc(hand, func(p *partition) bool { return p.leader != hand[0].leader }) {
				t.Errorf("%d connections: one has several leaders", connections)
			}
		}
		dealt := slices.Concat(hands...)
		if len(dealt) != max(connections, len(partitions)) || slices.ContainsFunc(partitions, func(p *partition) bool { return !slices.Contains(dealt, p) }) {
			t.Errorf("%d connections: partitions are missing or doubled", connections)
		}
	}
}
