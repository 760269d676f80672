package offsets

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	firstFetchVersionWithGroups = 8
	firstFetchVersionByID       = 10
)

// Fetch reports committed offsets: -1, and no error, where there is none, even for an unknown group. It replies once
// what it reports is on disk. It does so after a failed sync too, since consumers must be able to go on reading.
func (s *Store) Fetch(request *kmsg.OffsetFetchRequest, reply func(*kmsg.OffsetFetchResponse)) {
	s.mu.Lock()
	response := s.fetchGroups(request)
	s.mu.Unlock()
	s.options.Journal.AfterSync(func(error) { reply(response) })
}

// A fetch is one request on its way through the store.
type fetch struct {
	*Store
	byID   bool
	stable bool  // it would rather try again than read an offset that an open transaction may replace
	budget int64 // how many more bytes of state it may report
}

func (s *Store) fetchGroups(request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	f := fetch{Store: s, byID: request.Version >= firstFetchVersionByID, stable: request.RequireStable, budget: s.options.Budget.ResponseBytes()}
	if request.Version < firstFetchVersionWithGroups {
		return singleGroupResponse(f.group(singleGroupRequest(request)))
	}
	response := &kmsg.OffsetFetchResponse{Groups: make([]kmsg.OffsetFetchResponseGroup, len(request.Groups))}
	for i, asked := range request.Groups {
		response.Groups[i] = f.group(asked)
	}
	return response
}

func (f *fetch) group(asked kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchResponseGroup {
	result := kmsg.OffsetFetchResponseGroup{Group: asked.Group}
	code := f.options.Membership.AdmitFetch(asked.Group, asked.MemberID, asked.MemberEpoch)
	if f.budget < 0 {
		code = wire.InvalidRequest
	}
	if code != wire.None {
		result.ErrorCode = int16(code)
		return result
	}
	offsets := f.groups[asked.Group]
	if asked.Topics == nil {
		asked.Topics = allTopics(offsets)
	}
	for _, topic := range asked.Topics {
		result.Topics = append(result.Topics, f.topic(offsets, f.pending[asked.Group], topic))
	}
	return result
}

func (f *fetch) topic(
	offsets map[partition]committed, open map[partition][]pending, asked kmsg.OffsetFetchRequestGroupTopic,
) kmsg.OffsetFetchResponseGroupTopic {
	name, code := asked.Topic, wire.None
	if f.byID {
		if topic := f.options.Topics.TopicByID(asked.TopicID); topic != nil {
			name = topic.Name
		} else {
			code = wire.UnknownTopicID
		}
	}
	partitions := make([]kmsg.OffsetFetchResponseGroupTopicPartition, len(asked.Partitions))
	for i, index := range asked.Partitions {
		p := partition{name, index}
		partitions[i] = kmsg.OffsetFetchResponseGroupTopicPartition{
			Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: int16(code),
		}
		if f.stable && code == wire.None && open[p] != nil {
			f.budget -= overheadBytes // or a group that is named again and again would be listed without end
			partitions[i].ErrorCode = int16(wire.UnstableOffsetCommit)
			continue
		}
		value, ok := offsets[p]
		if !ok || code != wire.None {
			continue
		}
		if f.budget -= offsetBytes(p, value); f.budget < 0 {
			partitions[i].ErrorCode = int16(wire.InvalidRequest)
			continue
		}
		partitions[i].Offset, partitions[i].LeaderEpoch, *partitions[i].Metadata = value.offset, value.leaderEpoch, value.metadata
	}
	return kmsg.OffsetFetchResponseGroupTopic{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: partitions}
}

func allTopics(offsets map[partition]committed) []kmsg.OffsetFetchRequestGroupTopic {
	var topics []kmsg.OffsetFetchRequestGroupTopic
	for _, p := range slices.SortedFunc(maps.Keys(offsets), comparePartitions) {
		if len(topics) == 0 || topics[len(topics)-1].Topic != p.topic {
			topics = append(topics, kmsg.OffsetFetchRequestGroupTopic{Topic: p.topic, TopicID: offsets[p].topicID})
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
	asked := kmsg.OffsetFetchRequestGroup{Group: request.Group, MemberEpoch: -1}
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
