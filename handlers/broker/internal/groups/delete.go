package groups

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// DeleteGroups removes groups that have no members, with their offsets, and replies when that is on disk.
func (c *Coordinator) DeleteGroups(request *kmsg.DeleteGroupsRequest, reply func(*kmsg.DeleteGroupsResponse)) {
	c.mu.Lock()
	defer c.unlock()
	response := new(kmsg.DeleteGroupsResponse)
	seen := make(map[string]bool)
	for _, id := range request.Groups {
		if seen[id] {
			continue
		}
		seen[id] = true
		var code wire.ErrorCode
		switch g := c.groups[id]; {
		case g == nil:
			code = wire.GroupIDNotFound
		case g.state != empty:
			code = wire.NonEmptyGroup
		default:
			code = c.deleteGroup(g)
		}
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: int16(code)})
	}
	c.whenDurable(func(code wire.ErrorCode) {
		for i := range response.Groups {
			if response.Groups[i].ErrorCode == 0 {
				response.Groups[i].ErrorCode = int16(code)
			}
		}
		reply(response)
	})
}

func (c *Coordinator) deleteGroup(g *group) wire.ErrorCode {
	code := c.deleteOffsets(g, slices.Collect(maps.Keys(g.offsets)))
	if code == wire.None {
		code = c.write(only(record{key: groupKey(g.id)}))
	}
	if code == wire.None {
		c.dropGroup(g)
	}
	return code
}

// DeleteOffsets removes offsets of topics that the group does not read, and replies when that is on disk.
func (c *Coordinator) DeleteOffsets(request *kmsg.OffsetDeleteRequest, reply func(*kmsg.OffsetDeleteResponse)) {
	c.mu.Lock()
	defer c.unlock()
	response := new(kmsg.OffsetDeleteResponse)
	finish := func(code wire.ErrorCode) {
		if code != wire.None {
			response = &kmsg.OffsetDeleteResponse{ErrorCode: int16(code)}
		}
		reply(response)
	}
	var code wire.ErrorCode
	switch g := c.groups[request.Group]; {
	case request.Group == "":
		code = wire.InvalidGroupID
	case g == nil:
		code = wire.GroupIDNotFound
	case g.state != empty && g.protocolType != consumerProtocolType:
		code = wire.NonEmptyGroup
	default:
		code = c.deleteOffsets(g, c.selectDeletions(g, request, response))
	}
	if code != wire.None {
		post(c, finish, code)
		return
	}
	c.whenDurable(finish)
}

// selectDeletions fills in the response and returns the offsets that are to go.
func (c *Coordinator) selectDeletions(g *group, request *kmsg.OffsetDeleteRequest, response *kmsg.OffsetDeleteResponse) []partition {
	reads := g.subscription()
	selected := make(map[partition]bool)
	for _, asked := range request.Topics {
		topic := c.store.Topic(asked.Topic)
		results := make([]kmsg.OffsetDeleteResponseTopicPartition, len(asked.Partitions))
		for i, each := range asked.Partitions {
			results[i].Partition = each.Partition
			p := partition{asked.Topic, each.Partition}
			switch _, exists := g.offsets[p]; {
			case topic == nil || topic.Partition(p.index) == nil:
				results[i].ErrorCode = int16(wire.UnknownTopicOrPartition)
			case reads(p.topic):
				results[i].ErrorCode = int16(wire.GroupSubscribedToTopic)
			case exists:
				selected[p] = true
			}
		}
		response.Topics = append(response.Topics, kmsg.OffsetDeleteResponseTopic{Topic: asked.Topic, Partitions: results})
	}
	return slices.Collect(maps.Keys(selected))
}

// deleteOffsets forgets the offsets only if their tombstones could be written, lest a restart bring them back.
func (c *Coordinator) deleteOffsets(g *group, partitions []partition) wire.ErrorCode {
	code := c.write(func(yield func(record) bool) {
		for _, p := range partitions {
			if !yield(record{key: offsetKey(g.id, p)}) {
				return
			}
		}
	})
	if code == wire.None {
		for _, p := range partitions {
			c.dropOffset(g, p)
		}
	}
	return code
}

// TopicDeleted drops every group's offsets for a topic that the store has deleted.
func (c *Coordinator) TopicDeleted(name string) {
	c.mu.Lock()
	defer c.unlock()
	for _, g := range c.groups {
		c.dropOrphans(g, func(topic string) bool { return topic == name })
	}
}

// dropOrphans removes offsets whose topic is gone or has been created anew. It need not wait for the disk, nor mind a
// failed write: the topic's ID gives such an offset away at the next start.
func (c *Coordinator) dropOrphans(g *group, suspect func(topic string) bool) {
	var orphans []partition
	for p, value := range g.offsets {
		if !suspect(p.topic) {
			continue
		}
		if topic := c.store.Topic(p.topic); topic == nil || topic.ID != value.topicID || topic.Partition(p.index) == nil {
			orphans = append(orphans, p)
		}
	}
	if c.deleteOffsets(g, orphans) != wire.None {
		for _, p := range orphans {
			c.dropOffset(g, p)
		}
	}
}
