package broker

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// Each request has an ordinary batch before and after its large one, so it is parked halfway.
func TestRequestsThatWaitToDecompressHoldNoWorker(t *testing.T) {
	const limit, waiting = 4 << 20, 6 // more than there are workers
	s := startServer(t, func(config *Config) { config.MaxDecompressedBytes = limit })
	batchOf := func(size int) wire.Batch {
		var builder wire.BatchBuilder
		builder.Add(1000, nil, make([]byte, size), wire.Headers{})
		batch, err := builder.Finish(wire.Zstd)
		must(t, err)
		return batch
	}
	produce := func(sizes ...int) *kmsg.ProduceRequest {
		topic := kmsg.ProduceRequestTopic{Topic: "t"}
		for index, size := range sizes {
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(index), Records: batchOf(size)})
		}
		return &kmsg.ProduceRequest{Version: 12, Acks: acksAll, Topics: []kmsg.ProduceRequestTopic{topic}}
	}
	light := s.dial(t)
	ask[*kmsg.CreateTopicsResponse](light, &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 3, ReplicationFactor: 1}}})
	end := func(partition int32) int64 {
		_, end := s.broker.store.TopicByBytes([]byte("t")).Partition(partition).Offsets()
		return end
	}

	expect(t, "the turn is free", s.broker.largeBatches.TryAcquire(1), true)
	var heavy []*connection
	for range waiting {
		c := s.dial(t)
		c.send(produce(10, limit/2, 10))
		heavy = append(heavy, c)
	}
	eventually(t, "every request has reached its large batch", func() bool { return end(0) == waiting })
	expect(t, "an ordinary batch's offset", ask[*kmsg.ProduceResponse](light, produce(1<<20)).Topics[0].Partitions[0].BaseOffset, waiting)
	expect(t, "records past the large batches", end(1)+end(2), 0)

	s.broker.largeBatches.Release(1)
	for _, c := range heavy {
		results := receive[*kmsg.ProduceResponse](c).Topics[0].Partitions
		expect(t, "results", len(results), 3)
		for _, result := range results {
			expectCode(t, "a partition", result.ErrorCode, wire.None)
		}
	}
	expect(t, "records in all", end(0)+end(1)+end(2), 3*waiting+1)

	refused := ask[*kmsg.ProduceResponse](light, produce(limit)).Topics[0].Partitions[0]
	expectCode(t, "a batch over the limit", refused.ErrorCode, wire.MessageTooLarge)
	expect(t, "its message", *refused.ErrorMessage, "the batch's zstd data decompresses to more than 4194304 bytes; raise memory.limit")
}
