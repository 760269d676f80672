package broker

// ElectLeaders, v0-2. This node is the preferred leader of every partition, and leads it, so no election is needed.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	preferredElection = 0
	uncleanElection   = 1
)

func (b *Broker) electLeaders(_ *dispatch.Call, request *kmsg.ElectLeadersRequest) kmsg.Response {
	response := kmsg.NewPtrElectLeadersResponse()
	if request.Topics != nil && len(request.Topics) == 0 {
		return response // as in Kafka, whatever the type
	}
	if request.ElectionType != preferredElection && request.ElectionType != uncleanElection {
		response.ErrorCode = int16(wire.InvalidRequest)
	}
	if request.Topics == nil && response.ErrorCode == 0 {
		// Asked for all, Kafka lists every topic, and leaves out the partitions that need no election.
		for _, topic := range b.store.Topics() {
			response.Topics = append(response.Topics, kmsg.ElectLeadersResponseTopic{Topic: topic.Name})
		}
	}
	for _, requested := range request.Topics {
		topic := b.store.Topic(requested.Topic)
		result := kmsg.ElectLeadersResponseTopic{Topic: requested.Topic, Partitions: make([]kmsg.ElectLeadersResponseTopicPartition, len(requested.Partitions))}
		for i, index := range requested.Partitions {
			// There is no message: four bytes ask for each, and the code says it all.
			partition := kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: int16(wire.ElectionNotNeeded)}
			if response.ErrorCode != 0 {
				partition.ErrorCode = response.ErrorCode
			} else if topic == nil || topic.Partition(index) == nil {
				partition.ErrorCode = int16(wire.UnknownTopicOrPartition)
			}
			result.Partitions[i] = partition
		}
		response.Topics = append(response.Topics, result)
	}
	return response
}
