package broker

// OffsetForLeaderEpoch, v0-4. The only epoch ends where the log ends.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
)

func (b *Broker) offsetForLeaderEpoch(_ *handlers.Call, request *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, requested := range request.Topics {
		topic := b.store.Topic(requested.Topic)
		results := kmsg.OffsetForLeaderEpochResponseTopic{Topic: requested.Topic}
		for _, partition := range requested.Partitions {
			log, err := findLog(topic, partition.Partition, partition.CurrentLeaderEpoch)
			result := kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: partition.Partition, ErrorCode: int16(codeOf(err)), LeaderEpoch: unknown, EndOffset: unknown,
			}
			if err == nil && partition.LeaderEpoch == leaderEpoch {
				result.LeaderEpoch = leaderEpoch
				_, result.EndOffset = log.Offsets()
			}
			results.Partitions = append(results.Partitions, result)
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}
