package groups

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const firstLeaveVersionWithList = 3

// Leave removes members, and rebalances the rest once.
func (c *Coordinator) Leave(request *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	c.mu.Lock()
	defer c.unlock()
	switch {
	case c.closed:
		return &kmsg.LeaveGroupResponse{ErrorCode: int16(unavailable)}
	case request.Group == "":
		return &kmsg.LeaveGroupResponse{ErrorCode: int16(wire.InvalidGroupID)}
	case request.Version < firstLeaveVersionWithList:
		results := c.leave(request.Group, []kmsg.LeaveGroupRequestMember{{MemberID: request.MemberID}})
		return &kmsg.LeaveGroupResponse{ErrorCode: results[0].ErrorCode}
	}
	return &kmsg.LeaveGroupResponse{Members: c.leave(request.Group, request.Members)}
}

func (c *Coordinator) leave(groupID string, leavers []kmsg.LeaveGroupRequestMember) []kmsg.LeaveGroupResponseMember {
	results := make([]kmsg.LeaveGroupResponseMember, len(leavers))
	for i, leaver := range leavers {
		results[i] = kmsg.LeaveGroupResponseMember{
			MemberID: leaver.MemberID, InstanceID: leaver.InstanceID, ErrorCode: int16(wire.UnknownMemberID),
		}
	}
	if g := c.consumerGroups[groupID]; g != nil {
		c.removeFromConsumerGroup(g, leavers, results)
		return results
	}
	g := c.groups[groupID]
	if g == nil {
		return results
	}
	before := len(g.members)
	for i, leaver := range leavers {
		results[i].ErrorCode = int16(c.release(g, leaver.MemberID, leaver.InstanceID))
	}
	if len(g.members) < before {
		c.membersChanged(g)
	} else {
		c.endRoundIfAllJoined(g) // an invitation may have been handed back
	}
	return results
}

func (c *Coordinator) release(g *group, memberID string, instanceID *string) wire.ErrorCode {
	if g.invited[memberID] != nil {
		c.uninvite(g, memberID)
		return wire.None
	}
	if memberID == "" && instanceID != nil && g.instances[*instanceID] != nil {
		memberID = g.instances[*instanceID].id // an operator names a static member by its instance alone
	}
	m, code := g.identify(memberID, instanceID)
	if code == wire.None {
		c.remove(g, m, "it left")
	}
	return code
}
