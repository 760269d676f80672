package broker

// DescribeTopicPartitions, v0. It is Metadata's list of topics in pages, sorted by name, and creates nothing.

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// maxPagePartitions is the default of Kafka's max.request.partition.size.limit.
const maxPagePartitions = 2000

func (b *Broker) describeTopicPartitions(_ *dispatch.Call, request *kmsg.DescribeTopicPartitionsRequest) kmsg.Response {
	response := kmsg.NewPtrDescribeTopicPartitionsResponse()
	names, first, valid := b.namesFromCursor(request)
	if !valid {
		for _, requested := range request.Topics {
			failed := kmsg.NewDescribeTopicPartitionsResponseTopic()
			failed.Topic, failed.ErrorCode = &requested.Topic, int16(wire.InvalidRequest)
			response.Topics = append(response.Topics, failed)
		}
		return response
	}

	room := max(1, min(int(request.ResponsePartitionLimit), maxPagePartitions))
	for _, name := range names {
		if room == 0 {
			response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		described := kmsg.DescribeTopicPartitionsResponseTopic{Topic: &name, IsInternal: isInternal(name), AuthorizedOperations: topicOperations}
		switch topic := b.store.Topic(name); {
		case topic != nil:
			from := min(first, len(topic.Partitions))
			to := min(from+room, len(topic.Partitions))
			described.TopicID, described.Partitions = topic.ID, b.describePartitions(topic, from, to)
			if room -= to - from; to < len(topic.Partitions) {
				response.Topics = append(response.Topics, described)
				response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: int32(to)}
				return response
			}
		case storage.CheckTopicName(name) != nil:
			described.ErrorCode = int16(wire.InvalidTopicException)
		default:
			described.ErrorCode = int16(wire.UnknownTopicOrPartition)
		}
		if described.ErrorCode == 0 || len(request.Topics) > 0 { // One that nobody named was deleted just now.
			response.Topics = append(response.Topics, described)
		}
		first = 0
	}
	return response
}

// namesFromCursor returns the topics that are still to be described, and where in the first to begin.
func (b *Broker) namesFromCursor(request *kmsg.DescribeTopicPartitionsRequest) (names []string, firstPartition int, valid bool) {
	for _, requested := range request.Topics {
		names = append(names, requested.Topic)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(request.Topics) == 0 {
		for _, topic := range b.store.Topics() {
			names = append(names, topic.Name)
		}
	}
	cursor := request.Cursor
	if cursor == nil {
		return names, 0, true
	}
	at, found := slices.BinarySearch(names, cursor.Topic)
	if found {
		firstPartition = int(cursor.Partition)
	}
	return names[at:], firstPartition, cursor.Partition >= 0 && (found || len(request.Topics) == 0)
}

func (b *Broker) describePartitions(topic *storage.Topic, from, to int) []kmsg.DescribeTopicPartitionsResponseTopicPartition {
	partitions := make([]kmsg.DescribeTopicPartitionsResponseTopicPartition, to-from)
	for i, log := range topic.Partitions[from:to] {
		partitions[i] = kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: int32(from + i), LeaderID: b.config.NodeID, LeaderEpoch: log.LeaderEpoch(), Replicas: b.replicas, ISR: b.replicas,
			EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{}, // Java's client cannot read a null in either.
		}
	}
	return partitions
}
