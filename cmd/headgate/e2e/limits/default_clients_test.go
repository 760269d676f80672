package limits

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// These tests bring unmodified clients, on their default settings, to a server with little memory.

func (x *trial) patiently() context.Context {
	ctx, cancel := context.WithTimeout(x.Context(), harness.Patience)
	x.Cleanup(cancel)
	return ctx
}

func (x *trial) franz(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(x.server.Address()))...)
	x.must(err)
	closeOnce := sync.OnceFunc(client.Close)
	x.Cleanup(closeOnce)
	context.AfterFunc(x.patiently(), closeOnce) // A record that was sent outlives its context.
	return client
}

// largestWrite is a hook that notes the size of a client's largest request.
type largestWrite struct{ bytes atomic.Int64 }

func (l *largestWrite) OnBrokerWrite(_ kgo.BrokerMetadata, _ int16, written int, _, _ time.Duration, _ error) {
	l.bytes.Store(max(l.bytes.Load(), int64(written)))
}

func TestADefaultProducerSendsLargeRequests(t *testing.T) {
	const partitions, recordBytes, rounds = 50, 880_000, 3
	value := make([]byte, recordBytes)
	_, _ = rand.Read(value)
	for _, backend := range []string{"embedded", "proxy"} {
		for _, budget := range []int{smallBudget, 2 * smallBudget} {
			t.Run(fmt.Sprint(backend, " in ", budget>>20, " MiB"), func(t *testing.T) {
				t.Parallel()
				x := &trial{T: t, budget: budget}
				if backend == "proxy" {
					cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic), kfake.ListenFn(listenOnLoopback))
					x.must(err)
					t.Cleanup(cluster.Close)
					x.backend = []string{"--upstream=" + cluster.ListenAddrs()[0]}
					x.serve()
					x.server.WaitUntilReady()
				} else {
					x.serveTopic(partitions)
				}
				largest := new(largestWrite)
				producer := x.franz(kgo.WithHooks(largest))
				var records []*kgo.Record
				for i := range rounds * partitions {
					records = append(records, &kgo.Record{Topic: topic, Key: []byte(strconv.Itoa(i)), Value: value})
				}
				x.must(producer.ProduceSync(x.patiently(), records...).FirstErr())

				ends, err := kadm.NewClient(producer).ListEndOffsets(x.patiently(), topic)
				x.must(err)
				stored := 0
				ends.Each(func(end kadm.ListedOffset) { stored += int(end.Offset) })
				if t.Logf("the largest request had %d bytes", largest.bytes.Load()); stored != len(records) || largest.bytes.Load() <= int64(budget/8) {
					t.Errorf("%d of %d records are stored, and a request must be too large for the pool", stored, len(records))
				}
				x.checkSurvival()
			})
		}
	}
}

func listenOnLoopback(network, _ string) (net.Listener, error) {
	return net.Listen(network, "127.0.0.1:0")
}

// manyPartitions is the most that Kafka creates in one request.
const manyPartitions = 10_000

// serveManyPartitions makes that many in the given number of topics, and writes a record to the last.
func (x *trial) serveManyPartitions(topics int) (names []string) {
	x.serve("num.io.threads=" + strconv.Itoa(crowd))
	for i := range topics {
		names = append(names, fmt.Sprintf("company.department.application.events-%05d", i))
	}
	client := x.franz(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RequestTimeoutOverhead(harness.Patience))
	created, err := kadm.NewClient(client).CreateTopics(x.Context(), int32(manyPartitions/topics), 1, nil, names...)
	x.must(err)
	x.must(created.Error())
	last := &kgo.Record{Topic: names[topics-1], Partition: int32(manyPartitions/topics - 1), Value: []byte("the last")}
	x.must(client.ProduceSync(x.patiently(), last).FirstErr())
	return names
}

func TestDefaultClientsOfManyPartitions(t *testing.T) {
	for _, topics := range []int{1, 2500} {
		t.Run(fmt.Sprint("in ", topics, " topics"), func(t *testing.T) {
			t.Parallel()
			x := &trial{T: t, budget: smallBudget}
			names := x.serveManyPartitions(topics)

			consumer := x.franz(kgo.ConsumerGroup("an-application-with-a-name-of-ordinary-length"), kgo.ConsumeTopics(names...))
			fetches := consumer.PollFetches(x.patiently())
			x.must(fetches.Err())
			if records := fetches.Records(); len(records) != 1 || string(records[0].Value) != "the last" {
				t.Fatalf("got %v", records)
			}
			var everyPartition []*kgo.Record
			for _, name := range names {
				for partition := range int32(manyPartitions / topics) {
					everyPartition = append(everyPartition, &kgo.Record{Topic: name, Partition: partition, Offset: -1})
				}
			}
			x.must(consumer.CommitRecords(x.patiently(), everyPartition...))

			// Several consoles look at the cluster at once.
			var consoles sync.WaitGroup
			for range crowd {
				admin := kadm.NewClient(x.franz())
				consoles.Go(func() {
					lags, err := admin.Lag(x.patiently())
					if err != nil || lags.Error() != nil || len(lags.Sorted()[0].Lag.Sorted()) != manyPartitions {
						t.Errorf("the lag is incomplete: %v, %v", err, lags.Error())
					}
					configs, err := admin.DescribeTopicConfigs(x.patiently(), names...)
					if err != nil || len(configs) != topics || slices.ContainsFunc(configs, func(c kadm.ResourceConfig) bool { return len(c.Configs) == 0 }) {
						t.Errorf("the configs of %d topics are described: %v", len(configs), err)
					}
				})
			}
			consoles.Wait()
			x.checkSurvival()
		})
	}
}

func TestALargeDeniedRequestGetsItsError(t *testing.T) {
	t.Parallel()
	request := &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: make([]kmsg.DeleteRecordsRequestTopicPartition, manyPartitions)},
	}}
	x := &trial{T: t, budget: smallBudget}
	for _, serve := range []func(...string){x.serve, func(settings ...string) { x.serveProxy(nil, settings...) }} {
		serve("deny.apis=DeleteRecords")
		partitions := mustAsk[*kmsg.DeleteRecordsResponse](x, x.dial(), request).Topics[0].Partitions
		if len(partitions) != manyPartitions || errorOf(partitions[0].ErrorCode) == nil {
			t.Errorf("%d partitions are answered, the first with %v", len(partitions), errorOf(partitions[0].ErrorCode))
		}
	}
}
