//go:build interop

package broker

import (
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// groupTimeoutMillis outlasts the test, so that nothing depends on a clock.
const groupTimeoutMillis = 900_000

// member is what Kafka last told one member of a group.
type member struct {
	group      string
	id         string // empty outside the group
	instance   *string
	generation int32
}

// groupRun drives groups of at most one member, whose requests never wait.
type groupRun struct {
	*pair
	members []*member
}

func (p *pair) compareGroupAPIs() {
	p.createTopic("read", 2)
	p.createTopic("unread", 1)
	r := &groupRun{p, []*member{{group: "first"}, {group: "second"}, {group: "static", instance: new("instance")}}}
	p.repeat(*steps, r.join, r.join, r.joinWrongly, r.sync, r.sync, r.heartbeat, r.leave, r.commit, r.commit, r.fetchOffsets,
		r.describe, r.list, r.delete, r.deleteOffsets)
}

func subscription(userData string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Topics: []string{"read"}, UserData: []byte(userData)}).AppendTo(nil)
}

func (p *pair) joinRequest(m *member, userData string) *kmsg.JoinGroupRequest {
	version := p.version(wire.JoinGroup)
	for m.instance != nil && version < 5 {
		version = p.version(wire.JoinGroup)
	}
	return &kmsg.JoinGroupRequest{
		Version: version, Group: m.group, MemberID: m.id, InstanceID: m.instance,
		SessionTimeoutMillis: groupTimeoutMillis, RebalanceTimeoutMillis: groupTimeoutMillis,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription(userData)}},
	}
}

// claimID gets the member id that a dynamic member must bring from version 4.
func (p *pair) claimID(request *kmsg.JoinGroupRequest) {
	if request.MemberID == "" && request.InstanceID == nil && request.Version >= 4 {
		request.MemberID = compare[*kmsg.JoinGroupResponse](p, request).MemberID
	}
}

func (m *member) note(response kmsg.Response) {
	if joined := response.(*kmsg.JoinGroupResponse); joined.ErrorCode == 0 {
		m.id, m.generation = joined.MemberID, joined.Generation
	}
}

func (r *groupRun) join() {
	m := pick(r.pair, r.members...)
	request := r.joinRequest(m, mostly(r.pair, "usual", "changed"))
	if m.instance != nil && pick(r.pair, true, false) {
		request.MemberID = "" // a restart
	}
	r.claimID(request)
	m.note(compare[kmsg.Response](r.pair, request))
}

func (r *groupRun) joinWrongly() {
	m := pick(r.pair, r.members...)
	request := r.joinRequest(m, "usual")
	r.repeat(1,
		func() { request.Group = "" },
		func() { request.MemberID = "stranger" },
		func() { request.SessionTimeoutMillis = pick[int32](r.pair, 1, 2_000_000) },
		func() { request.ProtocolType = "" },
		func() { request.Protocols = nil },
		func() { request.Group, request.MemberID = "absent", "stranger" },
	)
	compare[kmsg.Response](r.pair, request)
}

// caller is a member as a request presents it: mostly true, else with one field wrong.
func (r *groupRun) caller() member {
	m := *pick(r.pair, r.members...)
	r.repeat(1,
		func() {}, func() {}, func() {}, func() {}, func() {},
		func() { m.generation += pick[int32](r.pair, -1, 1) },
		func() { m.id = "stranger" },
		func() { m.instance = new("another") },
		func() { m.group = pick(r.pair, "absent", "") },
	)
	return m
}

func (p *pair) syncRequest(m member, assignees ...*member) *kmsg.SyncGroupRequest {
	request := &kmsg.SyncGroupRequest{
		Version: p.version(wire.SyncGroup), Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance,
		ProtocolType: new("consumer"), Protocol: new("range"),
	}
	for _, assignee := range assignees {
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: assignee.id, MemberAssignment: []byte{byte(p.random.Uint32())},
		})
	}
	return request
}

func (r *groupRun) sync() {
	m := r.caller()
	request := r.syncRequest(m, mostly(r.pair, []*member{&m}, nil)...)
	request.Protocol = mostly(r.pair, request.Protocol, new("sticky"), nil)
	compare[kmsg.Response](r.pair, request)
}

func (r *groupRun) heartbeat() { r.heartbeatAs(r.caller()) }

func (p *pair) heartbeatAs(m member) {
	compare[kmsg.Response](p, &kmsg.HeartbeatRequest{Version: p.version(wire.Heartbeat), Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance})
}

func (p *pair) leaveAs(m member) (left bool) {
	response := compare[*kmsg.LeaveGroupResponse](p, &kmsg.LeaveGroupRequest{
		Version: p.version(wire.LeaveGroup), Group: m.group, MemberID: m.id,
		Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}},
	})
	return response.ErrorCode == 0 && (len(response.Members) == 0 || response.Members[0].ErrorCode == 0)
}

func (r *groupRun) leave() {
	if caller := r.caller(); r.leaveAs(caller) {
		for _, m := range r.members {
			if m.group == caller.group {
				m.id = ""
			}
		}
	}
}

func (r *groupRun) commit() {
	m := r.caller()
	r.commitAs(pick(r.pair, m, m, member{group: pick(r.pair, m.group, "memberless"), generation: -1}))
}

func (p *pair) commitAs(m member) {
	request := &kmsg.OffsetCommitRequest{
		Version: p.version(wire.OffsetCommit), Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance, RetentionTimeMillis: -1,
	}
	for _, name := range some(p, 2, "read", "unread", "absent") {
		request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: name, TopicID: p.topicIDs[name], Partitions: []kmsg.OffsetCommitRequestTopicPartition{{
			Partition: pick[int32](p, 0, 0, 1), Offset: p.random.Int64N(100) - 1, LeaderEpoch: pick[int32](p, -1, 0),
			Metadata: mostly(p, new("note"), nil, new(""), new(strings.Repeat("m", 4097))),
		}}})
	}
	compare[kmsg.Response](p, request)
}

func (r *groupRun) groups() []string {
	return some(r.pair, 2, "first", "second", "static", "memberless", "absent", "")
}

func (r *groupRun) fetchOffsets() {
	groups := r.groups()
	request := &kmsg.OffsetFetchRequest{Version: r.version(wire.OffsetFetch), Group: groups[0], RequireStable: pick(r.pair, true, false)}
	var topics []kmsg.OffsetFetchRequestGroupTopic
	if request.Version < 2 || pick(r.pair, true, false) { // else all topics
		for _, name := range some(r.pair, 2, "read", "unread", "absent") {
			request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: name, Partitions: []int32{0, 1}})
			topics = append(topics, kmsg.OffsetFetchRequestGroupTopic{Topic: name, TopicID: r.topicIDs[name], Partitions: []int32{0, 1}})
		}
	}
	for _, group := range groups {
		request.Groups = append(request.Groups, kmsg.OffsetFetchRequestGroup{Group: group, MemberEpoch: -1, Topics: topics})
	}
	compare[kmsg.Response](r.pair, request)
}

func (r *groupRun) describe() { r.describeGroups(r.groups()...) }

func (p *pair) describeGroups(groups ...string) {
	compare[kmsg.Response](p, &kmsg.DescribeGroupsRequest{Version: p.version(wire.DescribeGroups), Groups: groups, IncludeAuthorizedOperations: pick(p, true, false)})
}

func (r *groupRun) list() {
	compare[kmsg.Response](r.pair, &kmsg.ListGroupsRequest{
		Version:      r.version(wire.ListGroups),
		StatesFilter: pick(r.pair, nil, []string{"Stable"}, []string{"empty", "CompletingRebalance"}, []string{"Nonsense"}),
		TypesFilter:  pick(r.pair, nil, []string{"Classic"}, []string{"consumer"}),
	})
}

func (r *groupRun) delete() {
	compare[kmsg.Response](r.pair, &kmsg.DeleteGroupsRequest{Version: r.version(wire.DeleteGroups), Groups: r.groups()})
}

func (r *groupRun) deleteOffsets() {
	request := &kmsg.OffsetDeleteRequest{Version: r.version(wire.OffsetDelete), Group: r.groups()[0]}
	for _, name := range some(r.pair, 2, "read", "unread", "absent") {
		request.Topics = append(request.Topics, kmsg.OffsetDeleteRequestTopic{Topic: name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: pick[int32](r.pair, 0, 1)}}})
	}
	compare[kmsg.Response](r.pair, request)
}

// compareRebalances takes groups of two through a rebalance, looking at each state.
func (p *pair) compareRebalances() {
	p.createTopic("rebalanced", 1)
	followerLink := p.dial()
	for round := range 30 {
		group := "pair" + strconv.Itoa(round)
		leader, follower := &member{group: group}, &member{group: group, instance: pick(p, nil, new("follower"))}
		look := func() {
			p.describeGroups(group)
			p.heartbeatAs(*leader)
			p.commitAs(*leader)
		}
		first := p.joinRequest(leader, "leader")
		p.claimID(first)
		leader.note(compare[kmsg.Response](p, first))
		compare[kmsg.Response](p, p.syncRequest(*leader, leader))

		misfit := p.joinRequest(follower, "follower")
		misfit.Protocols[0].Name = "sticky"
		compare[kmsg.Response](p, misfit)

		// The follower's join waits for the leader's. Its id is not paired before that.
		second := p.joinRequest(follower, "follower")
		p.claimID(second)
		p.send(followerLink, second)
		p.awaitMembers(group, 2)
		p.heartbeatAs(*leader)
		p.commitAs(*leader)
		compare[kmsg.Response](p, p.syncRequest(*leader, leader))
		again := p.joinRequest(leader, "leader")
		p.send(p.link, again)
		follower.note(p.receive(followerLink, second))
		leader.note(p.receive(p.link, again))
		look()

		waiting := p.syncRequest(*follower)
		p.send(followerLink, waiting)
		compare[kmsg.Response](p, p.syncRequest(*leader, some(p, 2, leader, follower)...))
		p.receive(followerLink, waiting)
		look()

		if follower.instance != nil { // it restarts, which fences its old id
			old := *follower
			follower.id = ""
			follower.note(compare[kmsg.Response](p, p.joinRequest(follower, "follower")))
			p.heartbeatAs(old)
		} else {
			compare[kmsg.Response](p, p.joinRequest(follower, "follower")) // unchanged, so no rebalance
		}
		look()
		p.leaveAs(*follower)
		look()
		p.leaveAs(*leader)
		look()
	}
}

func (p *pair) awaitMembers(group string, count int) {
	for _, c := range []connection{p.link.kafka, p.link.headgate} {
		harness.Eventually(p.t, "a join arrives", func() bool {
			return len(ask[*kmsg.DescribeGroupsResponse](p.t, c, &kmsg.DescribeGroupsRequest{Groups: []string{group}}).Groups[0].Members) == count
		})
	}
}
