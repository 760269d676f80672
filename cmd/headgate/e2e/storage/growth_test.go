package storage

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// BenchmarkManyPartitions shows how the work that concerns every partition grows with their number.
func BenchmarkManyPartitions(b *testing.B) {
	for _, partitions := range []int32{1000, 10_000} {
		b.Run(fmt.Sprint(partitions), func(b *testing.B) {
			for b.Loop() {
				measurePartitions(b, partitions)
			}
		})
	}
}

func measurePartitions(b *testing.B, partitions int32) {
	report := func(unit string, rounds int, work func()) {
		times := make([]time.Duration, rounds)
		for i := range times {
			began := time.Now()
			work()
			times[i] = time.Since(began)
		}
		slices.Sort(times)
		b.ReportMetric(times[rounds/2].Seconds()*1000, unit)
	}
	server := harness.Serve(b, "--listeners=PLAINTEXT://"+harness.Loopback(harness.FreePorts(b, 1)))
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Address()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	harness.Must(b, err)
	defer client.Close()
	admin, ctx := kadm.NewClient(client), b.Context()
	created, err := admin.CreateTopic(ctx, partitions, 1, nil, "wide")
	harness.Must(b, err)

	var records []*kgo.Record
	wanted := kmsg.FetchRequestTopic{Topic: "wide", TopicID: created.ID}
	for index := range partitions {
		records = append(records, &kgo.Record{Topic: "wide", Partition: index, Value: []byte("value")})
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.PartitionMaxBytes = index, 1<<20
		wanted.Partitions = append(wanted.Partitions, partition)
	}
	harness.Must(b, client.ProduceSync(ctx, records...).FirstErr())
	report("ms/fetch", 15, func() {
		request := kmsg.NewPtrFetchRequest()
		request.Topics = []kmsg.FetchRequestTopic{wanted}
		response, err := request.RequestWith(ctx, client.SeedBrokers()[0])
		harness.Must(b, err)
		if len(response.Topics[0].Partitions[partitions-1].RecordBatches) == 0 {
			b.Fatal("the last partition has no record")
		}
	})
	server.Kill()
	report("ms/start", 1, server.Restart)
	report("ms/delete", 1, func() {
		_, err := admin.DeleteTopic(ctx, "wide")
		harness.Must(b, err)
	})
}
