package groups

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/wire"
)

// The member epochs that are requests.
const (
	joinEpoch  = 0
	leaveEpoch = -1
	awayEpoch  = -2 // a static member leaves, and keeps its place until its session ends
)

const unchangedTimeout = -1

type (
	heartbeatRequest  = kmsg.ConsumerGroupHeartbeatRequest
	heartbeatResponse = kmsg.ConsumerGroupHeartbeatResponse
)

// ConsumerHeartbeat is the whole of KIP-848 for a member: it joins, reports, is assigned and leaves by it. What the reply
// says is on disk first. Rights is nil if the client may describe every topic.
func (c *Coordinator) ConsumerHeartbeat(request *heartbeatRequest, client Client, rights *authorizer.Rights, reply func(*heartbeatResponse)) {
	if err := c.checkHeartbeat(request); err != nil {
		reply(heartbeatError(err))
		return
	}
	if request.MemberEpoch == joinEpoch && c.store.Topic(journal.Topic) == nil && c.journal.Create() == nil {
		c.TopicsChanged() // the member may subscribe to it
	}
	var found search
	if request.MemberEpoch >= joinEpoch {
		found = c.search(request, rights)
	}
	c.mu.Lock()
	defer c.unlock()
	var response *heartbeatResponse
	var err error
	switch {
	case c.closed:
		err = wire.Errorf(unavailable, "the server is stopping")
	case request.MemberEpoch < joinEpoch:
		response, err = c.leaveConsumerGroup(request)
	default:
		response, err = c.stayInConsumerGroup(request, client, found)
	}
	if err != nil {
		post(c, reply, heartbeatError(err))
		return
	}
	c.whenSaved(request.Group, func() { reply(response) })
}

func heartbeatError(err error) *heartbeatResponse {
	return &heartbeatResponse{ErrorCode: int16(wire.CodeOf(err)), ErrorMessage: messageOf(err)}
}

func (c *Coordinator) checkHeartbeat(request *heartbeatRequest) error {
	invalid := func(problem string) error { return wire.Errorf(wire.InvalidRequest, "%s", problem) }
	unusable := func(name *string) bool {
		return name != nil && (strings.TrimSpace(*name) == "" || len(*name) > maxNameBytes)
	}
	joins := request.MemberEpoch == joinEpoch
	mayLackID := request.Version == 0 && (joins || request.MemberEpoch == awayEpoch)
	switch {
	case unusable(&request.Group), unusable(request.InstanceID), unusable(request.RackID),
		unusable(&request.MemberID) && (!mayLackID || len(request.MemberID) > maxNameBytes):
		return invalid("the ids of the group, member, instance and rack must not be blank, nor longer than 32767 bytes")
	case slices.ContainsFunc(request.SubscribedTopicNames, func(name string) bool { return len(name) > maxNameBytes }):
		return invalid("a topic's name is longer than 32767 bytes")
	case joins && request.RebalanceTimeoutMillis == unchangedTimeout:
		return invalid("a member must join with its rebalance timeout")
	case joins && (request.Topics == nil || len(request.Topics) > 0):
		return invalid("a member must join with an empty list of partitions")
	case joins && request.SubscribedTopicNames == nil && request.SubscribedTopicRegex == nil:
		return invalid("a member must join with topics or a regular expression")
	case request.MemberEpoch == awayEpoch && request.InstanceID == nil:
		return invalid("only a static member can leave and keep its place")
	case request.MemberEpoch < awayEpoch:
		return invalid("the member epoch is below -2")
	case request.ServerAssignor != nil && !slices.Contains(c.assignors, *request.ServerAssignor):
		return wire.Errorf(wire.UnsupportedAssignor, "the assignor %.100q is not among group.consumer.assignors: %s",
			*request.ServerAssignor, c.config.ConsumerAssignors)
	}
	return nil
}

func (c *Coordinator) leaveConsumerGroup(request *heartbeatRequest) (*heartbeatResponse, error) {
	g := c.consumerGroups[request.Group]
	if g == nil {
		return nil, c.errNoConsumerGroup(request.Group)
	}
	m, err := g.identify(request.MemberID, request.InstanceID)
	if err != nil {
		return nil, err
	}
	if request.MemberEpoch == awayEpoch {
		g.release(m.revoking)
		m.deadline.cancel()
		m.epoch, g.unsaved.assignments[m] = awayEpoch, true
		for p := range m.assigned {
			m.assigned[p] = joinEpoch // as its successor's will be
		}
		c.save(g)
	} else {
		c.evict(g, "it left", m)
	}
	return &heartbeatResponse{MemberID: new(m.id), MemberEpoch: request.MemberEpoch}, nil
}

func (c *Coordinator) errNoConsumerGroup(id string) error {
	if c.groups[id] != nil {
		return wire.Errorf(wire.GroupIDNotFound, "Group %s is not a consumer group.", id) // tools print Kafka's words
	}
	return wire.Errorf(wire.GroupIDNotFound, "Group %s not found.", id)
}

func (c *Coordinator) stayInConsumerGroup(request *heartbeatRequest, client Client, found search) (*heartbeatResponse, error) {
	joins := request.MemberEpoch == joinEpoch
	g, err := c.consumerGroups[request.Group], error(nil)
	if g == nil && joins {
		g, err = c.draftConsumerGroup(request.Group)
	} else if g == nil {
		err = c.errNoConsumerGroup(request.Group)
	}
	if err != nil {
		return nil, err
	}
	v := visit{id: request.MemberID, owned: claimOf(request.Topics), search: found}
	if v.id == "" {
		v.id = newMemberID(client.ID)
	}
	if err := c.checkSize(g, v.id, request.InstanceID); err != nil {
		return nil, err
	}
	if v.member, err = g.sender(request, v); err != nil {
		return nil, err
	}
	if found.err != nil {
		return nil, found.err
	}
	v.profile = v.member.updatedBy(request, client, found.key)
	if err := c.checkRoom(g, v); err != nil {
		return nil, err
	}
	c.adopt(g)
	m := v.member
	resubscribed := c.apply(g, v)
	c.renewTarget(g)
	changed := c.reconcile(g, m, v.owned, resubscribed)
	c.renewConsumerSession(g, m)
	c.save(g)

	response := &heartbeatResponse{
		MemberID: new(m.id), MemberEpoch: m.epoch, HeartbeatIntervalMillis: int32(c.timingOf(g.id).Heartbeat.Milliseconds()),
	}
	// A client says everything again after an error or a lost response, and is then told everything.
	saysAll := request.RebalanceTimeoutMillis != unchangedTimeout && request.Topics != nil &&
		(request.SubscribedTopicNames != nil || request.SubscribedTopicRegex != nil)
	if changed || saysAll {
		response.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for id, indexes := range byTopic(sortedPartitions(m.assigned)) {
			response.Assignment.Topics = append(response.Assignment.Topics,
				kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: id, Partitions: indexes})
		}
	}
	return response, nil
}

// sender returns the member that a heartbeat is from, the one whose place it takes, or a new one.
func (g *consumerGroup) sender(request *heartbeatRequest, v visit) (*consumerMember, error) {
	if request.MemberEpoch == joinEpoch {
		// Unlike Kafka, this lets a static member repeat a join whose response was lost. Its ID shows that it is the same process.
		m := g.find(v.id, request.InstanceID)
		if m != nil && m.id != v.id && m.epoch != awayEpoch && !m.isClassic() {
			return nil, wire.Errorf(wire.UnreleasedInstanceID, "another member has this instance id, and has not left")
		}
		return g.joiner(v.id, request.InstanceID)
	}
	m, err := g.identify(v.id, request.InstanceID)
	if err != nil {
		return nil, err
	}
	missedResponse := request.MemberEpoch < m.epoch && request.MemberEpoch == m.previousEpoch && v.owned.isWithin(m.assigned)
	if request.MemberEpoch != m.epoch && !missedResponse {
		return nil, wire.Errorf(wire.FencedMemberEpoch, "the member's epoch is %d, not %d; it must drop its partitions and join again",
			m.epoch, request.MemberEpoch)
	}
	return m, nil
}

// updatedBy returns the profile with the fields that a heartbeat brings. Null means unchanged.
func (p consumerProfile) updatedBy(request *heartbeatRequest, client Client, pattern patternKey) consumerProfile {
	p.client, p.pattern, p.sessionMillis, p.protocols = client, pattern, 0, nil
	if request.InstanceID != nil {
		p.instanceID = request.InstanceID
	}
	if request.RackID != nil {
		p.rack = request.RackID
	}
	if request.RebalanceTimeoutMillis != unchangedTimeout {
		p.rebalanceMillis = request.RebalanceTimeoutMillis
	}
	if request.ServerAssignor != nil {
		p.assignor = *request.ServerAssignor
	}
	if request.SubscribedTopicNames != nil {
		p.topics = distinctNames(request.SubscribedTopicNames)
	}
	return p
}

func claimOf(topics []kmsg.ConsumerGroupHeartbeatRequestTopic) claim {
	if topics == nil {
		return nil
	}
	return func(yield func(partition) bool) {
		for _, topic := range topics {
			for _, index := range topic.Partitions {
				if !yield(partition{Topic: topic.TopicID, Index: index}) {
					return
				}
			}
		}
	}
}
