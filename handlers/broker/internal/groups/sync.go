package groups

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const firstSyncVersionWithProtocol = 5

// SyncError is the response that refuses a sync.
func SyncError(code wire.ErrorCode) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ErrorCode: int16(code)}
}

// Sync gives a member its assignment, once the leader's own sync has brought it.
func (c *Coordinator) Sync(request *kmsg.SyncGroupRequest, reply func(*kmsg.SyncGroupResponse)) {
	c.mu.Lock()
	defer c.unlock()
	g, m, code := c.memberOfGeneration(request.Group, request.MemberID, request.InstanceID, request.Generation)
	switch {
	case request.Version >= firstSyncVersionWithProtocol && (request.ProtocolType == nil || request.Protocol == nil):
		post(c, reply, SyncError(wire.InconsistentGroupProtocol))
	case c.consumerGroups[request.Group] != nil:
		response := c.syncInConsumerGroup(c.consumerGroups[request.Group], request)
		c.whenSaved(request.Group, func() { reply(response) })
	case code != wire.None:
		post(c, reply, SyncError(code))
	case request.ProtocolType != nil && *request.ProtocolType != g.protocolType,
		request.Protocol != nil && *request.Protocol != g.protocol:
		post(c, reply, SyncError(wire.InconsistentGroupProtocol))
	case g.state == preparing:
		post(c, reply, SyncError(wire.RebalanceInProgress))
	case g.state == stable:
		m.owesSync = false
		c.renewSession(g, m)
		post(c, reply, g.syncResponse(m))
	default:
		if m.syncReply != nil {
			c.answerSync(m, SyncError(wire.RebalanceInProgress)) // the client gave up on that one
		}
		m.owesSync, m.syncReply = false, reply
		if m.id == g.leader {
			c.distribute(g, request.GroupAssignment)
		}
	}
}

// distribute makes the group stable. Members that the leader left out get an empty assignment.
func (c *Coordinator) distribute(g *group, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	byMember := make(map[string][]byte, len(g.members))
	for _, assignment := range assignments {
		byMember[assignment.MemberID] = assignment.MemberAssignment
	}
	growth := 0
	for id, m := range g.members {
		growth += len(byMember[id]) - len(m.assignment)
	}
	if !c.budget.HasRoom(g.id, int64(growth)) {
		leader := g.members[g.leader]
		c.answerSync(leader, SyncError(wire.UnknownServerError)) // as Kafka answers an assignment too large to store
		c.renewSession(g, leader)
		c.startRound(g)
		return
	}
	var replies []func()
	for id, m := range g.members {
		c.assign(g, m, bytes.Clone(byMember[id]))
		if reply := m.syncReply; reply != nil {
			response := g.syncResponse(m)
			replies = append(replies, func() { reply(response) })
			m.syncReply = nil
			c.renewSession(g, m)
		}
	}
	c.enter(g, stable)
	c.logger.Debug().Str("group", g.id).Int32("generation", g.generation).Int("members", len(g.members)).
		Msg("group is stable")
	c.saveMembers(g, func() {
		for _, send := range replies {
			send()
		}
	})
}

func (c *Coordinator) answerSync(m *member, response *kmsg.SyncGroupResponse) {
	post(c, m.syncReply, response)
	m.syncReply = nil
}

func (g *group) syncResponse(m *member) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ProtocolType: new(g.protocolType), Protocol: new(g.protocol), MemberAssignment: m.assignment}
}
