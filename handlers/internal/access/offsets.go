package access

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	firstManyGroups  = 8  // of OffsetFetch
	firstOffsetsByID = 10 // of OffsetCommit and OffsetFetch
)

func (c *check) offsetCommit(r *kmsg.OffsetCommitRequest) {
	passed := c.require(r, c.group(read, r.Group))
	if passed {
		each(c, r, &r.Topics, func(r *kmsg.OffsetCommitResponse) *[]kmsg.OffsetCommitResponseTopic { return &r.Topics },
			func(t kmsg.OffsetCommitRequestTopic) wire.ErrorCode {
				return c.topicIn(r.Version >= firstOffsetsByID, read, t.Topic, t.TopicID)
			})
	}
}

func (c *check) offsetDelete(r *kmsg.OffsetDeleteRequest) {
	passed := c.require(r, c.group(remove, r.Group))
	if !passed {
		return
	}
	// It goes on even with no topic left, since an error of the group comes first.
	var refused []kmsg.OffsetDeleteResponseTopic
	keep(&r.Topics, func(t kmsg.OffsetDeleteRequestTopic) bool {
		code := c.topic(read, t.Topic)
		if code != wire.None {
			result := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				result.Partitions = append(result.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: int16(code)})
			}
			refused, c.Changed = append(refused, result), true
		}
		return code == wire.None
	})
	if c.Changed {
		amend(c, func(response *kmsg.OffsetDeleteResponse) {
			if response.ErrorCode == 0 {
				response.Topics = slices.Concat(refused, response.Topics)
			}
		})
	}
}

func (c *check) offsetFetch(r *kmsg.OffsetFetchRequest) {
	if r.Version >= firstManyGroups {
		c.offsetFetchOfMany(r)
		return
	}
	switch passed := c.require(r, c.group(describe, r.Group)); {
	case !passed:
	case r.Topics == nil:
		amend(c, func(response *kmsg.OffsetFetchResponse) {
			keep(&response.Topics, func(t kmsg.OffsetFetchResponseTopic) bool { return c.may(describe, topicType, t.Topic) })
		})
	default:
		each(c, r, &r.Topics, func(r *kmsg.OffsetFetchResponse) *[]kmsg.OffsetFetchResponseTopic { return &r.Topics },
			func(t kmsg.OffsetFetchRequestTopic) wire.ErrorCode { return c.topic(describe, t.Topic) })
	}
}

func (c *check) offsetFetchOfMany(r *kmsg.OffsetFetchRequest) {
	byID := r.Version >= firstOffsetsByID
	each(c, r, &r.Groups, func(r *kmsg.OffsetFetchResponse) *[]kmsg.OffsetFetchResponseGroup { return &r.Groups },
		func(g kmsg.OffsetFetchRequestGroup) wire.ErrorCode { return c.group(describe, g.Group) })
	listsAll := slices.ContainsFunc(r.Groups, func(g kmsg.OffsetFetchRequestGroup) bool { return g.Topics == nil })
	if listsAll && byID {
		c.askForAll() // The response will have only ids.
	}
	refused := map[string][]kmsg.OffsetFetchResponseGroupTopic{}
	for i := range r.Groups {
		group := &r.Groups[i]
		keep(&group.Topics, func(t kmsg.OffsetFetchRequestGroupTopic) bool {
			code := c.topicIn(byID, describe, t.Topic, t.TopicID)
			if code != wire.None {
				refused[group.Group], c.Changed = append(refused[group.Group], refusedOffsets(t, code)), true
			}
			return code == wire.None
		})
	}
	if !listsAll && len(refused) == 0 {
		return
	}
	visible := func(t kmsg.OffsetFetchResponseGroupTopic) bool {
		name, known := t.Topic, true
		if byID {
			name, known = c.TopicName(t.TopicID)
		}
		return known && c.may(describe, topicType, name)
	}
	amend(c, func(response *kmsg.OffsetFetchResponse) {
		for i := range response.Groups {
			if group := &response.Groups[i]; group.ErrorCode == 0 {
				keep(&group.Topics, visible)
				group.Topics = append(group.Topics, refused[group.Group]...)
				delete(refused, group.Group) // A group that is named again and again must not multiply them.
			}
		}
	})
}

func refusedOffsets(t kmsg.OffsetFetchRequestGroupTopic, code wire.ErrorCode) kmsg.OffsetFetchResponseGroupTopic {
	result := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID}
	for _, partition := range t.Partitions {
		result.Partitions = append(result.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
			Partition: partition, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: int16(code),
		})
	}
	return result
}
