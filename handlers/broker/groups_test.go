package broker

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// atVersion gives a request the wanted version, or the highest served if that is lower.
func atVersion(version int16, request kmsg.Request) kmsg.Request {
	served, _ := dispatch.Served(wire.APIKey(request.Key()))
	request.SetVersion(min(version, served.Max))
	return request
}

// joinRequest has timeouts that outlast the test.
func joinRequest(group, memberID string) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: group, MemberID: memberID, SessionTimeoutMillis: 1_000_000, RebalanceTimeoutMillis: 1_000_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: []byte("subscription")}},
	}
}

func commitRequest(group, topic string, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: 9, Group: group, Generation: -1, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}
}

func (c *connection) commit(request kmsg.Request) {
	c.t.Helper()
	expectCode(c.t, "commit", ask[*kmsg.OffsetCommitResponse](c, request).Topics[0].Partitions[0].ErrorCode, wire.None)
}

func (c *connection) committed(version int16, group, topic string) int64 {
	c.t.Helper()
	response := ask[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{
		Version: version, Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}},
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic, Partitions: []int32{0}}}}},
	})
	if version >= 8 {
		return response.Groups[0].Topics[0].Partitions[0].Offset
	}
	return response.Topics[0].Partitions[0].Offset
}

func TestAGroupsLifeAtEveryVersion(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("events", 1)
	for _, version := range servedVersions(wire.JoinGroup) { // none of the others has more
		group := fmt.Sprint("version-", version)
		joined := ask[*kmsg.JoinGroupResponse](c, atVersion(version, joinRequest(group, "")))
		if version >= 4 {
			joined = ask[*kmsg.JoinGroupResponse](c, atVersion(version, joinRequest(group, joined.MemberID)))
		}
		expectCode(t, group+" join", joined.ErrorCode, wire.None)
		id := joined.MemberID

		synced := ask[*kmsg.SyncGroupResponse](c, atVersion(version, &kmsg.SyncGroupRequest{
			Group: group, Generation: 1, MemberID: id, ProtocolType: new("consumer"), Protocol: new("range"),
			GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: id, MemberAssignment: []byte("assignment")}},
		}))
		expect(t, group+" sync", string(synced.MemberAssignment), "assignment")
		beat := ask[*kmsg.HeartbeatResponse](c, atVersion(version, &kmsg.HeartbeatRequest{Group: group, Generation: 1, MemberID: id}))
		expectCode(t, group+" heartbeat", beat.ErrorCode, wire.None)

		described := ask[*kmsg.DescribeGroupsResponse](c, atVersion(version, &kmsg.DescribeGroupsRequest{Groups: []string{group}}))
		m := described.Groups[0].Members[0]
		expect(t, group+" member", fmt.Sprintf("%s %s %s %s", m.ClientID, m.ClientHost, m.ProtocolMetadata, m.MemberAssignment),
			"test /127.0.0.1 subscription assignment")
		listed := ask[*kmsg.ListGroupsResponse](c, atVersion(version, &kmsg.ListGroupsRequest{}))
		expect(t, group+" list", fmt.Sprint(len(listed.Groups), listed.Groups[0].Group), "1"+group)

		left := ask[*kmsg.LeaveGroupResponse](c, atVersion(version, &kmsg.LeaveGroupRequest{
			Group: group, MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id}},
		}))
		expectCode(t, group+" leave", left.ErrorCode, wire.None)

		c.commit(atVersion(version, commitRequest(group, "events", 7)))
		expect(t, group+" offset", c.committed(version, group, "events"), 7)
		ask[*kmsg.OffsetDeleteResponse](c, &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{
			{Topic: "events", Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)},
		}})
		expect(t, group+" deleted offset", c.committed(version, group, "events"), -1)
		deleted := ask[*kmsg.DeleteGroupsResponse](c, atVersion(version, &kmsg.DeleteGroupsRequest{Groups: []string{group}}))
		expectCode(t, group+" delete", deleted.Groups[0].ErrorCode, wire.None)
	}
}

// crowd leaves many more joins waiting than there are workers, all for one member that has yet to rejoin.
func crowd(t *testing.T, s *server) (leader *connection, leaderID string, waiting []*connection) {
	t.Helper()
	leader = s.dial(t)
	leaderID = ask[*kmsg.JoinGroupResponse](leader, joinRequest("crowd", "")).MemberID
	for range 32 {
		c := s.dial(t)
		c.send(joinRequest("crowd", ""))
		waiting = append(waiting, c)
	}
	eventually(t, "all have joined", func() bool { return s.broker.Stats().GroupMembers == 1+len(waiting) })
	return leader, leaderID, waiting
}

func TestDrainAnswersWaitingJoins(t *testing.T) {
	s := startServer(t)
	_, _, waiting := crowd(t, s)
	must(t, s.stop())
	for _, c := range waiting {
		expectCode(t, "join", receive[*kmsg.JoinGroupResponse](c).ErrorCode, wire.NotCoordinator)
	}
}

func TestRoundSurvivesAHangUpAndDrainAnswersWaitingSyncs(t *testing.T) {
	s := startServer(t)
	leader, leaderID, waiting := crowd(t, s)
	must(t, waiting[0].socket.Close())
	members := ask[*kmsg.JoinGroupResponse](leader, joinRequest("crowd", leaderID)).Members
	expect(t, "members, with the one that hung up", len(members), 1+len(waiting))
	for _, c := range waiting[1:] {
		joined := receive[*kmsg.JoinGroupResponse](c)
		c.send(&kmsg.SyncGroupRequest{Group: "crowd", Generation: joined.Generation, MemberID: joined.MemberID})
	}
	must(t, s.stop())
	for _, c := range waiting[1:] {
		expectCode(t, "sync", receive[*kmsg.SyncGroupResponse](c).ErrorCode, wire.NotCoordinator)
	}
}

func TestPipelinedCommitsTakeEffectInOrderAndSurviveAPowerCut(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("events", 1)
	for offset := range int64(100) {
		c.send(commitRequest("readers", "events", offset))
	}
	for range 100 {
		expectCode(t, "commit", receive[*kmsg.OffsetCommitResponse](c).Topics[0].Partitions[0].ErrorCode, wire.None)
	}
	s.restartOn(t, s.disk.AfterPowerCut(0))
	expect(t, "offset", s.dial(t).committed(9, "readers", "events"), 99)
}

func TestDeletedTopicTakesItsOffsetsAlong(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("events", 1)
	c.commit(commitRequest("readers", "events", 7))
	expectCode(t, "delete", c.deleteTopic("events"), wire.None)
	c.createTopic("events", 1)
	expect(t, "offset", c.committed(9, "readers", "events"), -1)
}

func TestNoTopicCanTakeThePlaceOfTheOffsetsTopic(t *testing.T) {
	c := startServer(t).dial(t)
	expectCode(t, "a colliding name", c.tryCreate(newTopic("__consumer.offsets", 1))[0].ErrorCode, wire.InvalidTopicException)
	c.createTopic("events", 1)
	c.commit(commitRequest("readers", "events", 7))
	expect(t, "internal", c.describeTopic("__consumer_offsets").IsInternal, true)
	expectCode(t, "delete", c.deleteTopic("__consumer_offsets"), wire.InvalidTopicException)
}
