package groups

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/offsets"
	"github.com/headgate-kafka/headgate/wire"
)

// DeleteGroups removes groups that have no members, with their offsets, and replies when that is on disk.
func (c *Coordinator) DeleteGroups(request *kmsg.DeleteGroupsRequest, reply func(*kmsg.DeleteGroupsResponse)) {
	response := new(kmsg.DeleteGroupsResponse)
	c.withOffsets(func(held offsets.Held) {
		seen := make(map[string]bool)
		for _, id := range request.Groups {
			if seen[id] {
				continue
			}
			seen[id] = true
			var code wire.ErrorCode
			switch g, consumers := c.groups[id], c.consumerGroups[id]; {
			case consumers != nil && len(consumers.members) > 0:
				code = wire.NonEmptyGroup
			case consumers != nil:
				code = journal.Code(c.deleteConsumerGroup(held, consumers))
			case g == nil:
				code = wire.GroupIDNotFound
			case g.state != empty:
				code = wire.NonEmptyGroup
			default:
				code = journal.Code(c.deleteGroup(held, g))
			}
			response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: int16(code)})
		}
	})
	c.journal.AfterSync(func(err error) {
		for i := range response.Groups {
			if response.Groups[i].ErrorCode == 0 {
				response.Groups[i].ErrorCode = int16(journal.Code(err))
			}
		}
		reply(response)
	})
}

func (c *Coordinator) deleteGroup(held offsets.Held, g *group) error {
	err := held.DeleteGroup(g.id)
	if err == nil {
		err = c.write(g, journal.Record{Key: groupKey(g.id)})
	}
	if err == nil {
		c.dropGroup(g)
	}
	return err
}

func (c *Coordinator) deleteConsumerGroup(held offsets.Held, g *consumerGroup) error {
	err := held.DeleteGroup(g.id)
	if err == nil {
		err = c.journal.WriteMany(slices.Values(append(g.unsaved.obsolete.tombstones(), journal.Record{Key: consumerGroupKey(g.id)})))
	}
	if err == nil {
		c.dropConsumerGroup(g)
	}
	return err
}

// DeleteOffsets removes offsets of topics that the group does not read, and replies when that is on disk.
func (c *Coordinator) DeleteOffsets(request *kmsg.OffsetDeleteRequest, reply func(*kmsg.OffsetDeleteResponse)) {
	response := new(kmsg.OffsetDeleteResponse)
	var code wire.ErrorCode
	c.withOffsets(func(held offsets.Held) {
		switch g := c.groups[request.Group]; {
		case request.Group == "":
			code = wire.InvalidGroupID
		case c.consumerGroups[request.Group] != nil:
			code = journal.Code(held.Delete(request, c.consumerGroups[request.Group].reads, response))
		case g == nil:
			code = wire.GroupIDNotFound
		case g.state != empty && g.protocolType != consumerProtocolType:
			code = wire.NonEmptyGroup
		default:
			code = journal.Code(held.Delete(request, g.subscription(), response))
		}
	})
	if code != wire.None {
		reply(&kmsg.OffsetDeleteResponse{ErrorCode: int16(code)})
		return
	}
	c.journal.AfterSync(func(err error) {
		if err != nil {
			response = &kmsg.OffsetDeleteResponse{ErrorCode: int16(unavailable)}
		}
		reply(response)
	})
}
