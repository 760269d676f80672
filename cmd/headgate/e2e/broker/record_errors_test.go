package broker

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

var compacted = kmsg.CreateTopicsRequestTopicConfig{Name: "cleanup.policy", Value: new("compact")}

// keylessEvery returns a batch in which each record at a multiple of step has no key, and the positions of those.
func keylessEvery(t *testing.T, step, count int32) (batch wire.Batch, keyless []int32) {
	var builder wire.BatchBuilder
	for position := range count {
		key := []byte("key")
		if position%step == 0 {
			key, keyless = nil, append(keyless, position)
		}
		builder.Add(1000, key, nil, wire.Headers{})
	}
	batch, err := builder.Finish(wire.Zstd)
	harness.Must(t, err)
	return batch, keyless
}

func TestARefusalNamesAllItsFaultyRecordsOrNone(t *testing.T) {
	const limit = 32_768 // for a whole response
	c := dial(t, harness.Serve(t, "--fsync=never").Address())
	createTopic(t, c, "t", 4, compacted)
	request := produceRequest("t", nil)
	request.Topics[0].Partitions = nil
	var want [][]int32
	for index, part := range []struct {
		step, count int32
		named       bool
	}{{10, 100, true}, {1, limit - 9, false}, {1, limit - 10, true}, {1, 1, false}} {
		batch, keyless := keylessEvery(t, part.step, part.count)
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(index), Records: batch})
		if !part.named {
			keyless = nil
		}
		want = append(want, keyless)
	}
	for index, result := range ask[*kmsg.ProduceResponse](t, c, request).Topics[0].Partitions {
		var named []int32
		for _, record := range result.ErrorRecords {
			named = append(named, record.RelativeOffset)
		}
		if wire.ErrorCode(result.ErrorCode) != wire.InvalidRecord || !slices.Equal(named, want[index]) {
			t.Errorf("partition %d: %v names %d records, want %d", index, wire.ErrorCode(result.ErrorCode), len(named), len(want[index]))
		}
	}
}
