package refusal

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func findCoordinator(request *kmsg.FindCoordinatorRequest, response *kmsg.FindCoordinatorResponse, reason Reason) {
	response.ErrorCode, response.ErrorMessage, response.NodeID, response.Port = reason.forGroup(), &reason.Message, -1, -1
	for _, key := range request.CoordinatorKeys {
		response.Coordinators = append(response.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: -1, Port: -1, ErrorCode: reason.forGroup(), ErrorMessage: &reason.Message,
		})
	}
}

func joinGroup(request *kmsg.JoinGroupRequest, response *kmsg.JoinGroupResponse, reason Reason) {
	const firstNullProtocol = 7
	response.ErrorCode = reason.forGroup()
	if request.Version < firstNullProtocol {
		response.Protocol = new("")
	}
}

func describeGroups(request *kmsg.DescribeGroupsRequest, response *kmsg.DescribeGroupsResponse, reason Reason) {
	for _, group := range request.Groups {
		result := kmsg.NewDescribeGroupsResponseGroup()
		result.Group, result.ErrorCode, result.ErrorMessage = group, reason.forGroup(), &reason.Message
		response.Groups = append(response.Groups, result)
	}
}

func consumerGroupDescribe(request *kmsg.ConsumerGroupDescribeRequest, response *kmsg.ConsumerGroupDescribeResponse, reason Reason) {
	for _, group := range request.Groups {
		result := kmsg.NewConsumerGroupDescribeResponseGroup()
		result.Group, result.ErrorCode, result.ErrorMessage = group, reason.forGroup(), &reason.Message
		response.Groups = append(response.Groups, result)
	}
}

func shareGroupDescribe(request *kmsg.ShareGroupDescribeRequest, response *kmsg.ShareGroupDescribeResponse, reason Reason) {
	for _, group := range request.GroupIDs {
		result := kmsg.NewShareGroupDescribeResponseGroup()
		result.GroupID, result.ErrorCode, result.ErrorMessage = group, reason.forGroup(), &reason.Message
		response.Groups = append(response.Groups, result)
	}
}

func streamsGroupDescribe(request *kmsg.StreamsGroupDescribeRequest, response *kmsg.StreamsGroupDescribeResponse, reason Reason) {
	for _, group := range request.Groups {
		result := kmsg.NewStreamsGroupDescribeResponseGroup()
		result.Group, result.ErrorCode, result.ErrorMessage = group, reason.forGroup(), &reason.Message
		response.Groups = append(response.Groups, result)
	}
}

func streamsGroupHeartbeat(_ *kmsg.StreamsGroupHeartbeatRequest, response *kmsg.StreamsGroupHeartbeatResponse, reason Reason) {
	response.ErrorCode, response.ErrorMessage = reason.forTopic(), &reason.Message
	response.Status = []kmsg.StreamsGroupHeartbeatResponseStatus{} // empty, as Kafka sends it, and not null
}

func describeShareGroupOffsets(request *kmsg.DescribeShareGroupOffsetsRequest, response *kmsg.DescribeShareGroupOffsetsResponse, reason Reason) {
	for _, group := range request.Groups {
		response.Groups = append(response.Groups, kmsg.DescribeShareGroupOffsetsResponseGroup{
			GroupID: group.GroupID, ErrorCode: reason.forGroup(), ErrorMessage: &reason.Message,
		})
	}
}

func offsetCommit(request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, reason Reason) {
	type partition = kmsg.OffsetCommitResponseTopicPartition
	for _, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.OffsetCommitResponseTopic{
			Topic: t.Topic, TopicID: t.TopicID,
			Partitions: eachOf(t.Partitions, func(p kmsg.OffsetCommitRequestTopicPartition) partition {
				return partition{Partition: p.Partition, ErrorCode: reason.forGroup()}
			}),
		})
	}
}

// Only the oldest versions, and the refusal of a topic, put the error in each partition.
func offsetFetch(request *kmsg.OffsetFetchRequest, response *kmsg.OffsetFetchResponse, reason Reason) {
	const firstWholeError = 2
	type partition = kmsg.OffsetFetchResponseTopicPartition
	code := reason.forGroup()
	for _, group := range request.Groups {
		response.Groups = append(response.Groups, kmsg.OffsetFetchResponseGroup{Group: group.Group, ErrorCode: code})
	}
	if request.Version >= firstWholeError && reason.Code != wire.TopicAuthorizationFailed {
		response.ErrorCode = code
		return
	}
	for _, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.OffsetFetchResponseTopic{
			Topic: t.Topic,
			Partitions: eachOf(t.Partitions, func(index int32) partition {
				return partition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: code}
			}),
		})
	}
}
