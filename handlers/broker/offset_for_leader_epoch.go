package broker

// OffsetForLeaderEpoch, v0-4. A consumer asks this after each restart, to learn
// whether a crash took records that it had read.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

func (b *Broker) offsetForLeaderEpoch(_ *dispatch.Call, request *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, requested := range request.Topics {
		topic := b.store.Topic(requested.Topic)
		results := kmsg.OffsetForLeaderEpochResponseTopic{Topic: requested.Topic}
		for _, partition := range requested.Partitions {
			log, err := findLog(topic, partition.Partition, partition.CurrentLeaderEpoch)
			result := kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: partition.Partition, ErrorCode: int16(codeOf(err)), LeaderEpoch: unknown, EndOffset: unknown,
			}
			if err == nil {
				result.LeaderEpoch, result.EndOffset = log.EndOfEpoch(partition.LeaderEpoch)
			}
			results.Partitions = append(results.Partitions, result)
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}
