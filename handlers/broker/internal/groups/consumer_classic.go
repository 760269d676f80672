package groups

// While a group changes protocol, its classic members are members of a consumer group. A join stands for a heartbeat
// that says everything, and the sync fetches the assignment. None of them leads, and none waits for another.

import (
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// newestConsumerProtocol is the last version of a classic consumer's subscription and assignment that is known here.
const newestConsumerProtocol = 3

func (j *join) joinConsumerGroup(g *consumerGroup) wire.ErrorCode {
	request, c := j.request, j.Coordinator
	v := visit{id: request.MemberID}
	if v.id == "" && request.InstanceID != nil {
		v.id = newMemberID(*request.InstanceID)
	} else if v.id == "" {
		v.id = newMemberID(j.profile.client.ID)
	}
	switch {
	case c.config.ConsumerMigrationPolicy == migrationDisabled:
		return wire.InconsistentGroupProtocol
	case len(v.id) > maxNameBytes:
		return wire.InvalidRequest
	case c.checkSize(g, v.id, request.InstanceID) != nil:
		return wire.GroupMaxSizeReached
	case request.ProtocolType != consumerProtocolType,
		!slices.ContainsFunc(j.profile.protocols, func(p protocol) bool { return g.supporters[p.name] == g.classicMembers }):
		return wire.InconsistentGroupProtocol
	case request.MemberID == "" && request.InstanceID == nil && request.Version >= firstJoinVersionWithInvitation:
		post(c, j.reply, JoinError(v.id, wire.MemberIDRequired))
		return wire.None
	}
	if err := j.prepareVisit(g, &v); err != nil {
		return wire.CodeOf(err)
	}
	m := v.member
	replacesNewProtocol := request.InstanceID != nil && g.members[m.id] == m && !m.isClassic()
	resubscribed := c.apply(g, v)
	downgrades := replacesNewProtocol && c.mayDowngrade(g)
	if !downgrades {
		c.renewTarget(g)
	}
	if !downgrades || g.targetEpoch == g.epoch {
		c.reconcile(g, m, v.owned, resubscribed)
	}
	response := &kmsg.JoinGroupResponse{Generation: m.epoch, ProtocolType: new(consumerProtocolType), Protocol: new(m.protocols[0].name), MemberID: m.id}
	if downgrades {
		c.downgrade(g, g.state() == stable)
	} else {
		c.renewConsumerSession(g, m)
		m.deadline.cancel()
		c.startDeadline(g, m)
		c.save(g)
	}
	reply := j.reply
	c.whenSaved(g.id, func() { reply(response) })
	return wire.None
}

func (j *join) prepareVisit(g *consumerGroup, v *visit) (err error) {
	request := j.request
	if request.InstanceID != nil && request.MemberID != "" {
		v.member, err = g.identify(v.id, request.InstanceID)
	} else {
		v.member, err = g.joiner(v.id, request.InstanceID)
	}
	if err != nil {
		return err
	}
	subscription, ok := readSubscription(j.profile.protocols[0].metadata)
	if !ok {
		return wire.InconsistentGroupProtocol
	}
	v.profile = classicProfile(j.profile, request.InstanceID, subscription)
	v.profile.assignor = v.member.assignor
	if request.InstanceID == nil {
		v.profile.instanceID = v.member.instanceID
	}
	v.owned = claim(slices.Values(j.ownedIn(subscription)))
	return j.checkRoom(g, *v)
}

func classicProfile(p profile, instanceID *string, subscription *kmsg.ConsumerMemberMetadata) consumerProfile {
	converted := consumerProfile{
		instanceID: instanceID, client: p.client, rebalanceMillis: p.rebalanceMillis, topics: distinctNames(subscription.Topics),
		sessionMillis: p.sessionMillis, protocols: p.protocols,
	}
	if subscription.Rack != nil && *subscription.Rack != "" {
		converted.rack = subscription.Rack
	}
	return converted
}

// classicMemberOf finds the sender of a classic heartbeat or sync.
func (c *Coordinator) classicMemberOf(g *consumerGroup, memberID string, instanceID *string, generation int32) (*consumerMember, wire.ErrorCode) {
	m, err := g.identify(memberID, instanceID)
	switch {
	case c.closed:
		return nil, unavailable
	case err != nil:
		return nil, wire.CodeOf(err)
	case !m.isClassic():
		return nil, wire.UnknownMemberID
	case m.epoch != generation:
		return nil, wire.IllegalGeneration
	}
	return m, wire.None
}

func (c *Coordinator) syncInConsumerGroup(g *consumerGroup, request *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	m, code := c.classicMemberOf(g, request.MemberID, request.InstanceID, request.Generation)
	switch {
	case code != wire.None:
		return SyncError(code)
	case request.ProtocolType != nil && *request.ProtocolType != consumerProtocolType,
		request.Protocol != nil && *request.Protocol != m.protocols[0].name:
		return SyncError(wire.InconsistentGroupProtocol)
	case m.epoch < g.targetEpoch && m.progress != revoking:
		c.startDeadline(g, m)
		return SyncError(wire.RebalanceInProgress)
	}
	m.deadline.cancel()
	c.renewConsumerSession(g, m)
	return &kmsg.SyncGroupResponse{
		ProtocolType: request.ProtocolType, Protocol: request.Protocol, MemberAssignment: c.classicAssignment(m, sortedPartitions(m.assigned)),
	}
}

// heartbeatInConsumerGroup has a classic member rejoin whenever that would take it a step further.
func (c *Coordinator) heartbeatInConsumerGroup(g *consumerGroup, request *kmsg.HeartbeatRequest) wire.ErrorCode {
	m, code := c.classicMemberOf(g, request.MemberID, request.InstanceID, request.Generation)
	if code != wire.None {
		return code
	}
	c.renewConsumerSession(g, m)
	if g.classicMembers == len(g.members) { // the policy has kept it from becoming classic, and nobody else will assign
		if c.renewTopics(g) {
			g.raiseEpoch()
		}
		c.renewTarget(g)
		c.save(g)
	}
	if m.epoch < g.targetEpoch || m.progress == revoking || m.progress == waiting && !g.isBlocked(m) {
		c.startDeadline(g, m)
		return wire.RebalanceInProgress
	}
	return wire.None
}

// removeFromConsumerGroup serves LeaveGroup, by which an operator may remove a member of either protocol.
func (c *Coordinator) removeFromConsumerGroup(g *consumerGroup, leavers []kmsg.LeaveGroupRequestMember, results []kmsg.LeaveGroupResponseMember) {
	var gone []*consumerMember
	seen := make(map[*consumerMember]bool)
	for i, leaver := range leavers {
		if m := g.find(leaver.MemberID, leaver.InstanceID); m != nil && leaver.MemberID == "" {
			leaver.MemberID = m.id // a static member is named by its instance alone
		}
		m, err := g.identify(leaver.MemberID, leaver.InstanceID)
		results[i].ErrorCode = int16(wire.CodeOf(err))
		if err == nil && !seen[m] {
			seen[m], gone = true, append(gone, m)
		}
	}
	if len(gone) > 0 {
		c.evict(g, "it left", gone...)
	}
}

// knownVersion returns a subscription or an assignment with its version lowered to one that can be read. A later one
// only adds fields at the end.
func knownVersion(data []byte) (lowered []byte, ok bool) {
	const versionBytes = 2
	if len(data) < versionBytes || len(data) > maxDecodedBytes || int16(binary.BigEndian.Uint16(data)) < 0 {
		return nil, false
	}
	return append(binary.BigEndian.AppendUint16(nil, min(binary.BigEndian.Uint16(data), newestConsumerProtocol)), data[versionBytes:]...), true
}

func readSubscription(metadata []byte) (*kmsg.ConsumerMemberMetadata, bool) {
	subscription := new(kmsg.ConsumerMemberMetadata)
	data, ok := knownVersion(metadata)
	return subscription, ok && subscription.ReadFrom(data) == nil
}

// ownedIn returns the partitions that a cooperative member still reads while it joins.
func (c *Coordinator) ownedIn(subscription *kmsg.ConsumerMemberMetadata) (owned []partition) {
	for _, topic := range subscription.OwnedPartitions {
		owned = c.appendPartitions(owned, topic.Topic, topic.Partitions)
	}
	return owned
}

// appendPartitions leaves out those that do not exist.
func (c *Coordinator) appendPartitions(partitions []partition, name string, indexes []int32) []partition {
	if topic := c.store.Topic(name); topic != nil {
		for _, index := range indexes {
			if topic.Partition(index) != nil {
				partitions = append(partitions, partition{Topic: topic.ID, Index: index})
			}
		}
	}
	return partitions
}

// classicAssignment writes sorted partitions as a leader would, in the version of the member's subscription.
func (c *Coordinator) classicAssignment(m *consumerMember, partitions []partition) []byte {
	subscription, _ := readSubscription(m.protocols[0].metadata)
	assignment := kmsg.ConsumerMemberAssignment{Version: subscription.Version}
	for id, indexes := range byTopic(partitions) {
		if topic := c.store.TopicByID(id); topic != nil {
			assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic.Name, Partitions: indexes})
		}
	}
	return assignment.AppendTo(nil)
}
