package groups

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func TestMemberMayCommitExceptWhileTheAssignmentIsAwaited(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.consumer("b")
	f.form(a)
	a.commit(testTopic, 1, wire.None)
	b.join()
	a.commit(testTopic, 2, wire.None)
	a.join().joined()
	a.commit(testTopic, 3, wire.RebalanceInProgress)
	a.generation--
	a.commit(testTopic, 4, wire.IllegalGeneration)
	a.request.MemberID = "stranger"
	a.commit(testTopic, 5, wire.UnknownMemberID)
	f.wantOffset(testTopic, 2)
}

func TestOutsiderMayCommitOnlyWhileThereAreNoMembers(t *testing.T) {
	f := newFixture(t, Config{})
	claimsMembership := commitRequest(testTopic, 1)
	claimsMembership.Generation = 0
	f.commit(claimsMembership, wire.IllegalGeneration)
	claimsMembership.Version = 9
	f.commit(claimsMembership, wire.GroupIDNotFound)
	f.wantGroup(dead, 0)

	f.commit(commitRequest(testTopic, 2), wire.None)
	f.wantGroup(empty, 0)
	a := f.consumer("a")
	f.form(a)
	f.commit(commitRequest(testTopic, 3), wire.UnknownMemberID)
	f.wantOffset(testTopic, 2)
	a.leave(wire.None)
	f.commit(commitRequest(testTopic, 4), wire.None)
	f.wantOffset(testTopic, 4)
}

func TestCommitJudgesEachPartition(t *testing.T) {
	f := newFixture(t, Config{})
	metadata := strings.Repeat("é", 4096)
	request := commitRequest("missing", 1)
	request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{
		Topic: testTopic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: 1, Metadata: new(metadata + "x")}, {Partition: 0, Offset: 7, LeaderEpoch: 3, Metadata: &metadata},
			{Partition: 3}, {Partition: -1},
		},
	})
	const unknown = wire.UnknownTopicOrPartition
	f.commit(request, unknown, wire.OffsetMetadataTooLarge, wire.None, unknown, unknown)
	f.cutPower()
	f.wantOffset(testTopic, 7)
	same(t, "epoch", f.fetched(testTopic).LeaderEpoch, 3)
	same(t, "metadata", *f.fetched(testTopic).Metadata, metadata)
}

func TestFetchTellsAllTopicsFromNone(t *testing.T) {
	f := newFixture(t, Config{})
	f.wantOffset(testTopic, -1)
	same(t, "epoch of nothing", f.fetched(testTopic).LeaderEpoch, -1)
	same(t, "metadata of nothing", *f.fetched(testTopic).Metadata, "")
	f.createTopic("audit")
	f.commit(commitRequest(testTopic, 1), wire.None)
	f.commit(commitRequest("audit", 2), wire.None)

	all := f.fetch(&kmsg.OffsetFetchRequest{Version: 2, Group: testGroup})
	same(t, "all", fmt.Sprint(len(all.Topics), all.Topics[0].Topic, all.Topics[0].Partitions[0].Offset), "2audit2")
	none := f.fetch(&kmsg.OffsetFetchRequest{Version: 2, Group: testGroup, Topics: []kmsg.OffsetFetchRequestTopic{}})
	same(t, "none", len(none.Topics), 0)
	several := f.fetch(&kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "other"}, {Group: testGroup}}})
	f.wantCode("unknown group", several.Groups[0].ErrorCode, wire.None)
	same(t, "topics by group", [2]int{len(several.Groups[0].Topics), len(several.Groups[1].Topics)}, [2]int{0, 2})
}

func TestOffsetsExpireAfterTheirLastUse(t *testing.T) {
	const retention = time.Hour
	f := newFixture(t, Config{OffsetsRetention: retention, OffsetsRetentionCheckInterval: time.Minute})
	f.createTopic("abandoned")
	a := f.consumer("a")
	f.form(a)
	a.commit(testTopic, 1, wire.None)
	a.commit("abandoned", 2, wire.None)
	f.pass(retention-time.Minute, wire.None, a)
	f.wantOffset("abandoned", 2)
	f.pass(2*time.Minute, wire.None, a)
	f.wantOffset("abandoned", -1)

	a.leave(wire.None)
	f.clock.advance(retention - time.Minute)
	f.restart()
	f.wantOffset(testTopic, 1)
	f.clock.advance(time.Minute)
	f.wantOffset(testTopic, -1)
	f.restart()
	f.wantGroup(dead, 0)
	same(t, "state", f.Stats().StateBytes, 0)
}

func TestOldClientsChooseTheirOwnRetention(t *testing.T) {
	f := newFixture(t, Config{})
	request := commitRequest(testTopic, 1)
	request.Version, request.RetentionTimeMillis = 2, (15 * time.Minute).Milliseconds()
	f.commit(request, wire.None)
	f.restart()
	f.clock.advance(10 * time.Minute)
	f.wantOffset(testTopic, 1)
	f.clock.advance(10 * time.Minute)
	f.wantOffset(testTopic, -1)
}

func TestOffsetsGoWithTheirTopic(t *testing.T) {
	for _, told := range []bool{true, false} {
		f := newFixture(t, Config{})
		f.createTopic("kept")
		f.commit(commitRequest(testTopic, 0), wire.None)
		f.commit(commitRequest("kept", 2), wire.None)
		f.must(f.store.DeleteTopic(testTopic))
		f.createTopic(testTopic)
		if told {
			f.offsets.TopicDeleted(testTopic)
		} else {
			f.cutPower()
		}
		f.wantOffset(testTopic, -1)
		f.wantOffset("kept", 2)
	}
}

func TestOffsetsByTopicID(t *testing.T) {
	f := newFixture(t, Config{})
	id := f.store.Topic(testTopic).ID
	request := commitRequest("", 7)
	request.Version = 10
	f.commit(request, wire.UnknownTopicID)
	request.Topics[0].TopicID = id
	f.commit(request, wire.None)
	f.wantOffset(testTopic, 7)

	fetched := f.fetch(&kmsg.OffsetFetchRequest{Version: 10, Groups: []kmsg.OffsetFetchRequestGroup{
		{Group: testGroup},
		{Group: testGroup, Topics: []kmsg.OffsetFetchRequestGroupTopic{{TopicID: [16]byte{1}, Partitions: []int32{0}}}},
	}}).Groups
	same(t, "id", fetched[0].Topics[0].TopicID, id)
	same(t, "offset", fetched[0].Topics[0].Partitions[0].Offset, 7)
	f.wantCode("unknown id", fetched[1].Topics[0].Partitions[0].ErrorCode, wire.UnknownTopicID)
}
