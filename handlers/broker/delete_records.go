package broker

// DeleteRecords, v0-2. The new start of the log is on disk before it is answered.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

func (b *Broker) deleteRecords(_ *dispatch.Call, request *kmsg.DeleteRecordsRequest) kmsg.Response {
	response := kmsg.NewPtrDeleteRecordsResponse()
	for _, requested := range request.Topics {
		topic := b.store.Topic(requested.Topic)
		results := kmsg.DeleteRecordsResponseTopic{Topic: requested.Topic}
		for _, partition := range requested.Partitions {
			start, err := deleteBefore(topic, partition.Partition, partition.Offset)
			if err != nil {
				start = unknown
			}
			results.Partitions = append(results.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition: partition.Partition, LowWatermark: start, ErrorCode: int16(codeOf(err)),
			})
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

func deleteBefore(topic *storage.Topic, partition int32, offset int64) (start int64, err error) {
	log, err := findLog(topic, partition, unknown)
	if err != nil {
		return 0, err
	}
	if err := refuseInternal(topic.Name); err != nil {
		return 0, err
	}
	if topic.Config.Compact && !topic.Config.Delete {
		return 0, wire.PolicyViolation
	}
	if offset == latestOffset {
		_, offset = log.Offsets()
	}
	return log.DeleteRecords(offset)
}
