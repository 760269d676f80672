package groups

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	firstJoinVersionWithInvitation     = 4
	firstJoinVersionWithSkipAssignment = 9
)

// JoinError is the response that refuses a join.
func JoinError(memberID string, code wire.ErrorCode) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: int16(code), Generation: -1, MemberID: memberID}
}

// A join is one request on its way in. Each of its methods either returns an error or takes charge of reply.
type join struct {
	*Coordinator
	request *kmsg.JoinGroupRequest
	profile profile
	reply   func(*kmsg.JoinGroupResponse)
}

// Join adds or refreshes a member. Unless it can stay in its generation, it is answered when the round ends.
func (c *Coordinator) Join(request *kmsg.JoinGroupRequest, client Client, reply func(*kmsg.JoinGroupResponse)) {
	j := join{Coordinator: c, request: request, profile: newProfile(request, client), reply: reply}
	c.mu.Lock()
	defer c.unlock()
	if code := j.admit(); code != wire.None {
		post(c, reply, JoinError(request.MemberID, code))
	}
}

func (j *join) admit() wire.ErrorCode {
	if code := j.check(); code != wire.None {
		return code
	}
	request := j.request
	if g := j.consumerGroups[request.Group]; g != nil {
		if len(g.members) > 0 {
			if code := j.joinConsumerGroup(g); code != wire.None {
				post(j.Coordinator, j.reply, JoinError("", code)) // here Kafka does not repeat the member's ID
			}
			return wire.None
		}
		if request.MemberID != "" {
			return wire.UnknownMemberID
		}
		j.makeClassic(g)
	}
	if j.groups[request.Group] == nil {
		if request.MemberID != "" {
			return wire.UnknownMemberID
		}
		if !j.budget.HasRoom(request.Group, groupBytes(request.Group)) {
			return wire.GroupMaxSizeReached
		}
	}
	g := j.ensureGroup(request.Group)
	switch {
	case !g.accepts(request):
		return wire.InconsistentGroupProtocol
	case request.MemberID == "" && request.InstanceID != nil:
		if m := g.instances[*request.InstanceID]; m != nil {
			return j.replace(g, m)
		}
		return j.add(g, newMemberID(*request.InstanceID))
	case request.MemberID == "" && request.Version >= firstJoinVersionWithInvitation:
		return j.invite(g)
	case request.MemberID == "":
		return j.add(g, newMemberID(j.profile.client.ID))
	case g.invited[request.MemberID] != nil && request.InstanceID == nil:
		return j.add(g, request.MemberID)
	}
	m, code := g.identify(request.MemberID, request.InstanceID)
	if code != wire.None {
		return code
	}
	return j.rejoin(g, m)
}

func (j *join) check() wire.ErrorCode {
	request := j.request
	session := millis(request.SessionTimeoutMillis)
	switch {
	case j.closed:
		return unavailable
	case request.Group == "" || len(request.Group) > maxNameBytes:
		return wire.InvalidGroupID
	case session < j.config.MinSessionTimeout || session > j.config.MaxSessionTimeout:
		return wire.InvalidSessionTimeout
	case len(request.ProtocolType) > maxNameBytes,
		request.InstanceID != nil && len(*request.InstanceID) > maxNameBytes,
		slices.ContainsFunc(j.profile.protocols, func(p protocol) bool { return len(p.name) > maxNameBytes }):
		return wire.InvalidRequest
	}
	return wire.None
}

// invite hands out a member ID to join with, so that a client that retries a slow join is not counted twice.
func (j *join) invite(g *group) wire.ErrorCode {
	c, id := j.Coordinator, newMemberID(j.profile.client.ID)
	if len(g.members) >= c.config.MaxGroupSize || !c.budget.HasRoom(g.id, invitationBytes(id)) {
		return wire.GroupMaxSizeReached
	}
	g.invited[id] = new(alarm)
	c.charge(g, invitationBytes(id))
	c.schedule(g.invited[id], millis(j.profile.sessionMillis), func() {
		c.uninvite(g, id)
		c.endRoundIfAllJoined(g)
	})
	post(c, j.reply, JoinError(id, wire.MemberIDRequired))
	return wire.None
}

func (c *Coordinator) uninvite(g *group, memberID string) {
	if invitation := g.invited[memberID]; invitation != nil {
		invitation.cancel()
		delete(g.invited, memberID)
		c.charge(g, -invitationBytes(memberID))
	}
}

func (j *join) add(g *group, id string) wire.ErrorCode {
	c := j.Coordinator
	c.uninvite(g, id)
	m := &member{profile: j.profile, id: id, instanceID: j.request.InstanceID, isNew: true}
	typeGrowth := int64(len(j.request.ProtocolType) - len(g.protocolType))
	if len(g.members) >= c.config.MaxGroupSize || !c.budget.HasRoom(g.id, m.size()+typeGrowth) {
		c.endRoundIfAllJoined(g) // it may have been waiting for this invitation alone
		return wire.GroupMaxSizeReached
	}
	g.protocolType, g.sawNewcomer = j.request.ProtocolType, true
	c.charge(g, typeGrowth)
	c.link(g, m)
	c.schedule(&m.session, newMemberTimeout, func() {
		c.remove(g, m, "its first round took too long")
		c.membersChanged(g)
	})
	j.await(g, m)
	return wire.None
}

// rejoin starts a round only if the assignment may have to change: when the member's bytes have, or when the leader of
// a stable group asks, as it does on seeing new partitions. Anybody else has merely missed an answer.
func (j *join) rejoin(g *group, m *member) wire.ErrorCode {
	if !j.budget.HasRoom(g.id, j.profile.size()-m.profile.size()) {
		return wire.GroupMaxSizeReached
	}
	unchanged := m.sameProtocols(&j.profile)
	j.update(g, m, m.id)
	if unchanged && (g.state == completing || g.state == stable && m.id != g.leader) {
		j.renewSession(g, m)
		post(j.Coordinator, j.reply, g.joinResponse(m))
	} else {
		j.await(g, m)
	}
	return wire.None
}

// replace gives a restarted static member a new ID, which fences its old self, and spares a stable group the round.
func (j *join) replace(g *group, m *member) wire.ErrorCode {
	if !j.budget.HasRoom(g.id, j.profile.size()-m.profile.size()) {
		return wire.GroupMaxSizeReached
	}
	oldLeader := g.leader
	j.dismiss(g, m, wire.FencedInstanceID)
	j.update(g, m, newMemberID(*m.instanceID))
	m.isNew = false
	j.renewSession(g, m)
	if g.state != stable || g.electProtocol() != g.protocol {
		j.await(g, m)
		return wire.None
	}
	// A stable group would ignore a new assignment, so a returning leader must not make one.
	response := g.joinResponse(m)
	if j.request.Version >= firstJoinVersionWithSkipAssignment {
		response.SkipAssignment = m.id == g.leader
	} else {
		response.LeaderID, response.Members = oldLeader, nil
	}
	// Were the new ID lost in a crash, the old self would be let back in.
	reply := j.reply
	j.saveMembers(g, func() { reply(response) })
	return wire.None
}

func (j *join) update(g *group, m *member, id string) {
	if g.leader == m.id {
		g.leader = id
	}
	j.unlink(g, m)
	m.id, m.profile, m.restored = id, j.profile, false
	j.link(g, m)
}

// await parks the join until the round ends, and starts a round if none is under way.
func (j *join) await(g *group, m *member) {
	if m.joinReply != nil {
		j.answerJoin(g, m, JoinError(m.id, wire.RebalanceInProgress)) // the client gave up on that one
	}
	m.joinReply = j.reply
	g.joined++
	j.membersChanged(g)
}

func (c *Coordinator) answerJoin(g *group, m *member, response *kmsg.JoinGroupResponse) {
	post(c, m.joinReply, response)
	m.joinReply = nil
	g.joined--
}

func (g *group) joinResponse(m *member) *kmsg.JoinGroupResponse {
	response := &kmsg.JoinGroupResponse{
		Generation:   g.generation,
		ProtocolType: new(g.protocolType),
		Protocol:     new(g.protocol),
		LeaderID:     g.leader,
		MemberID:     m.id,
	}
	if m.id == g.leader {
		for _, other := range g.roster() {
			response.Members = append(response.Members, kmsg.JoinGroupResponseMember{
				MemberID: other.id, InstanceID: other.instanceID, ProtocolMetadata: other.metadata(g.protocol),
			})
		}
	}
	return response
}
