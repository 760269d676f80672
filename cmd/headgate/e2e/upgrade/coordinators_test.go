package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestAnOpenTransactionCommitsAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	s := newSite(t, false, harness.Options{})
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.Address()), kgo.DefaultProduceTopic(topic), kgo.AllowAutoTopicCreation(), kgo.TransactionalID("ledger"))
	harness.Must(t, err)
	defer producer.Close()
	harness.Must(t, producer.BeginTransaction())
	const records = 3
	for number := range records {
		harness.Must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(strconv.Itoa(number))).FirstErr())
		harness.Must(t, s.Upgrade())
	}
	harness.Must(t, producer.EndTransaction(t.Context(), kgo.TryCommit))

	reader, err := kgo.NewClient(kgo.SeedBrokers(s.Address()), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	harness.Must(t, err)
	defer reader.Close()
	expectNumbers(t, topic, readNumbers(t, reader, records), records)
}

func TestMembersKeepTheirEpochsAndPartitions(t *testing.T) {
	t.Parallel()
	for heartbeat, options := range map[string][]kgo.Opt{"Heartbeat": nil, "ConsumerGroupHeartbeat": {kgo.ServerSideBalancer()}} {
		t.Run(heartbeat, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, false, harness.Options{Config: "num.partitions=2\ngroup.consumer.heartbeat.interval.ms=500\ngroup.consumer.min.heartbeat.interval.ms=500"})
			dial(t, s.Address()).greet(t)
			var members [2]*kgo.Client
			var held [2]atomic.Int32
			for i := range members {
				count := func(sign int32) func(context.Context, *kgo.Client, map[string][]int32) {
					return func(_ context.Context, _ *kgo.Client, moved map[string][]int32) {
						held[i].Add(sign * int32(len(moved[topic])))
					}
				}
				var err error
				members[i], err = kgo.NewClient(slices.Concat(options, []kgo.Opt{
					kgo.SeedBrokers(s.Address()), kgo.ConsumerGroup("group"), kgo.ConsumeTopics(topic), kgo.HeartbeatInterval(500 * time.Millisecond),
					kgo.OnPartitionsAssigned(count(1)), kgo.OnPartitionsRevoked(count(-1)),
				})...)
				harness.Must(t, err)
				defer members[i].Close()
			}
			harness.Eventually(t, "a partition each", func() bool { return held[0].Load() == 1 && held[1].Load() == 1 })
			standing := func() string {
				awaitHeartbeats(s, heartbeat, len(members)+1) // so one member has acted on an answer
				return fmt.Sprint(fmt.Sprint(members[0].GroupMetadata()), " ", fmt.Sprint(members[1].GroupMetadata()), " ", held[0].Load(), held[1].Load(),
					s.Metric("headgate_group_members"), s.Metric("headgate_group_rebalances_total"))
			}
			before := standing()
			for range 2 {
				harness.Must(t, s.Upgrade())
			}
			if after := standing(); after != before {
				t.Errorf("members, epochs, partitions and rebalances went from %s to %s", before, after)
			}
		})
	}
}

func awaitHeartbeats(s *site, api string, count int) {
	heard := func() float64 { return s.Metric("headgate_requests_total", fmt.Sprintf("api=%q", api)) }
	goal := heard() + float64(count)
	harness.Eventually(s.t, "heartbeats", func() bool { return heard() >= goal })
}
