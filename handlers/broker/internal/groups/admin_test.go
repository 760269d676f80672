package groups

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func TestUnknownGroupIsDeadAndFromVersion6NotFound(t *testing.T) {
	f := newFixture(t, Config{})
	for version, want := range map[int16]wire.ErrorCode{0: wire.None, 5: wire.None, 6: wire.GroupIDNotFound} {
		result := f.Describe(&kmsg.DescribeGroupsRequest{Version: version, Groups: []string{testGroup}}).Groups[0]
		f.wantCode("describe", result.ErrorCode, want)
		same(t, "state", result.State, "Dead")
	}
}

func TestDescribeShowsTheProtocolOnlyWhenStable(t *testing.T) {
	f := newFixture(t, Config{})
	f.form(f.consumer("a"))
	summary := func() string {
		g := f.described()
		m := g.Members[0]
		return fmt.Sprintf("%s %s %q %s %s %q %t", g.State, g.ProtocolType, g.Protocol, m.ClientID, m.ClientHost, m.MemberAssignment, m.ProtocolMetadata != nil)
	}
	same(t, "stable", summary(), `Stable consumer "range" a /127.0.0.1 "a" true`)
	f.consumer("b").join()
	same(t, "rebalancing", summary(), `PreparingRebalance consumer "" a /127.0.0.1 "a" false`)
}

func TestListFiltersByStateAndType(t *testing.T) {
	f := newFixture(t, Config{})
	f.form(f.consumer("a"))
	request := commitRequest(testTopic, 1)
	request.Group = "idle"
	f.commit(request, wire.None)
	list := func(states, types []string) (listed string) {
		for _, g := range f.List(&kmsg.ListGroupsRequest{StatesFilter: states, TypesFilter: types}).Groups {
			listed += fmt.Sprintf("%s:%s:%s ", g.Group, g.ProtocolType, g.GroupState)
		}
		return listed
	}
	same(t, "all", list(nil, nil), "idle::Empty readers:consumer:Stable ")
	same(t, "stable", list([]string{"STABLE", "nonsense"}, []string{"Classic"}), "readers:consumer:Stable ")
	same(t, "another type", list(nil, []string{"share"}), "")
}

func TestOnlyAnEmptyGroupCanBeDeleted(t *testing.T) {
	f := newFixture(t, Config{})
	f.deleteTestGroup(wire.GroupIDNotFound)
	a := f.consumer("a")
	f.form(a)
	a.commit(testTopic, 1, wire.None)
	f.deleteTestGroup(wire.NonEmptyGroup)
	a.leave(wire.None)
	f.deleteTestGroup(wire.None)
	f.wantGroup(dead, 0)
	f.cutPower()
	f.wantGroup(dead, 0)
	f.wantOffset(testTopic, -1)
}

func (f *fixture) deleteOffsetsOf(topics ...string) *kmsg.OffsetDeleteResponse {
	request, result := &kmsg.OffsetDeleteRequest{Group: testGroup}, newAnswer[*kmsg.OffsetDeleteResponse]()
	for _, topic := range topics {
		request.Topics = append(request.Topics,
			kmsg.OffsetDeleteRequestTopic{Topic: topic, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)})
	}
	f.DeleteOffsets(request, result.set)
	return result.get(f.t)
}

func TestOffsetsOfSubscribedTopicsCannotBeDeleted(t *testing.T) {
	f := newFixture(t, Config{})
	f.wantCode("unknown group", f.deleteOffsetsOf(testTopic).ErrorCode, wire.GroupIDNotFound)
	f.createTopic("abandoned")
	a := f.consumer("a")
	f.form(a)
	a.commit(testTopic, 1, wire.None)
	a.commit("abandoned", 2, wire.None)
	response := f.deleteOffsetsOf(testTopic, "abandoned", "missing")
	for i, want := range []wire.ErrorCode{wire.GroupSubscribedToTopic, wire.None, wire.UnknownTopicOrPartition} {
		f.wantCode(response.Topics[i].Topic, response.Topics[i].Partitions[0].ErrorCode, want)
	}
	f.cutPower()
	f.wantOffset(testTopic, 1)
	f.wantOffset("abandoned", -1)
}

func TestOffsetsStayWhenTheSubscriptionCannotBeRead(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.consumer("b")
	a.request.Protocols[0].Metadata = []byte("garbage")
	f.form(a)
	f.wantCode("garbage", f.deleteOffsetsOf(testTopic).Topics[0].Partitions[0].ErrorCode, wire.GroupSubscribedToTopic)
	a.leave(wire.None)
	b.request.ProtocolType = "connect"
	f.form(b)
	f.wantCode("another protocol type", f.deleteOffsetsOf(testTopic).ErrorCode, wire.NonEmptyGroup)
}
