package groups

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const firstFetchVersionWithGroups = 8

// FetchOffsets reports committed offsets: -1, and no error, where there is none, even for an unknown group. It replies
// once what it reports is on disk. It does so after a failed sync too, since consumers must be able to go on reading.
func (c *Coordinator) FetchOffsets(request *kmsg.OffsetFetchRequest, reply func(*kmsg.OffsetFetchResponse)) {
	c.mu.Lock()
	defer c.unlock()
	response := c.fetchGroups(request)
	c.whenDurable(func(wire.ErrorCode) { reply(response) })
}

func (c *Coordinator) fetchGroups(request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	budget := c.responseBudget()
	if request.Version < firstFetchVersionWithGroups {
		return singleGroupResponse(c.fetchGroup(singleGroupRequest(request), &budget))
	}
	response := &kmsg.OffsetFetchResponse{Groups: make([]kmsg.OffsetFetchResponseGroup, len(request.Groups))}
	for i, asked := range request.Groups {
		response.Groups[i] = c.fetchGroup(asked, &budget)
	}
	return response
}

func (c *Coordinator) fetchGroup(asked kmsg.OffsetFetchRequestGroup, budget *int64) kmsg.OffsetFetchResponseGroup {
	result := kmsg.OffsetFetchResponseGroup{Group: asked.Group}
	if *budget < 0 {
		result.ErrorCode = int16(wire.InvalidRequest)
		return result
	}
	var offsets map[partition]committed
	if g := c.groups[asked.Group]; g != nil {
		offsets = g.offsets
	}
	if asked.Topics == nil {
		asked.Topics = allTopics(offsets)
	}
	for _, topic := range asked.Topics {
		partitions := make([]kmsg.OffsetFetchResponseGroupTopicPartition, len(topic.Partitions))
		for i, index := range topic.Partitions {
			p := partition{topic.Topic, index}
			partitions[i] = kmsg.OffsetFetchResponseGroupTopicPartition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new("")}
			value, ok := offsets[p]
			if !ok {
				continue
			}
			if *budget -= offsetBytes(p, value); *budget < 0 {
				partitions[i].ErrorCode = int16(wire.InvalidRequest)
				continue
			}
			partitions[i].Offset, partitions[i].LeaderEpoch, *partitions[i].Metadata = value.offset, value.leaderEpoch, value.metadata
		}
		result.Topics = append(result.Topics, kmsg.OffsetFetchResponseGroupTopic{Topic: topic.Topic, Partitions: partitions})
	}
	return result
}

func allTopics(offsets map[partition]committed) []kmsg.OffsetFetchRequestGroupTopic {
	var topics []kmsg.OffsetFetchRequestGroupTopic
	for _, p := range slices.SortedFunc(maps.Keys(offsets), comparePartitions) {
		if len(topics) == 0 || topics[len(topics)-1].Topic != p.topic {
			topics = append(topics, kmsg.OffsetFetchRequestGroupTopic{Topic: p.topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, p.index)
	}
	return topics
}

func comparePartitions(a, b partition) int {
	return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.index, b.index))
}

// singleGroupRequest keeps the difference between null topics, which means all, and none.
func singleGroupRequest(request *kmsg.OffsetFetchRequest) kmsg.OffsetFetchRequestGroup {
	asked := kmsg.OffsetFetchRequestGroup{Group: request.Group}
	if request.Topics != nil || request.Version < 2 {
		asked.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(request.Topics))
	}
	for i, topic := range request.Topics {
		asked.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions}
	}
	return asked
}

func singleGroupResponse(result kmsg.OffsetFetchResponseGroup) *kmsg.OffsetFetchResponse {
	response := &kmsg.OffsetFetchResponse{ErrorCode: result.ErrorCode}
	for _, topic := range result.Topics {
		partitions := make([]kmsg.OffsetFetchResponseTopicPartition, len(topic.Partitions))
		for i, p := range topic.Partitions {
			partitions[i] = kmsg.OffsetFetchResponseTopicPartition(p)
		}
		response.Topics = append(response.Topics, kmsg.OffsetFetchResponseTopic{Topic: topic.Topic, Partitions: partitions})
	}
	return response
}
