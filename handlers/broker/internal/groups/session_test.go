package groups

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func TestFollowersWaitForTheLeadersAssignment(t *testing.T) {
	f := newFixture(t, Config{})
	a, b, c := f.consumer("a"), f.consumer("b"), f.consumer("c")
	f.gather(a, b, c)
	assigned, omitted := b.sync(), c.sync()
	f.pass(2*session, wire.None, a)
	same(t, "waiting", assigned.waiting() && omitted.waiting(), true)
	f.wantAssignment(a.sync(a, b), "a")
	f.wantAssignment(assigned, "b")
	f.wantAssignment(omitted, "")
	f.wantAssignment(b.sync(), "b")
	f.wantGroup(stable, 3)
}

func TestNewRoundFailsWaitingSyncs(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.consumer("b")
	f.gather(a, b)
	waiting := b.sync()
	f.consumer("c").join()
	f.wantCode("waiting sync", waiting.get(t).ErrorCode, wire.RebalanceInProgress)
	f.wantCode("late sync", a.sync(a, b).get(t).ErrorCode, wire.RebalanceInProgress)
}

func TestBadSyncsAreRefused(t *testing.T) {
	f := newFixture(t, Config{})
	a := f.consumer("a")
	f.gather(a)
	type request = kmsg.SyncGroupRequest
	for name, test := range map[string]struct {
		change func(*request)
		want   wire.ErrorCode
	}{
		"empty group ID": {func(r *request) { r.Group = "" }, wire.InvalidGroupID},
		"unknown group":  {func(r *request) { r.Group = "other" }, wire.UnknownMemberID},
		"unknown member": {func(r *request) { r.MemberID, r.Generation = "other", 9 }, wire.UnknownMemberID},
		"generation":     {func(r *request) { r.Generation = 9 }, wire.IllegalGeneration},
		"no protocol":    {func(r *request) { r.Version, r.MemberID = 5, "other" }, wire.InconsistentGroupProtocol},
		"protocol":       {func(r *request) { r.Protocol = new("other") }, wire.InconsistentGroupProtocol},
		"protocol type":  {func(r *request) { r.ProtocolType = new("other") }, wire.InconsistentGroupProtocol},
	} {
		bad, result := a.syncRequest(a), newAnswer[*kmsg.SyncGroupResponse]()
		test.change(bad)
		f.Sync(bad, result.set)
		f.wantCode(name, result.get(t).ErrorCode, test.want)
	}
	f.wantGroup(completing, 1)
}

func TestMemberThatNeverSyncsIsDropped(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.consumer("b")
	f.gather(a, b)
	f.wantAssignment(a.sync(a, b), "a")
	f.pass(round, wire.None, a, b)
	b.heartbeat(wire.UnknownMemberID)
	a.heartbeat(wire.RebalanceInProgress)
}

func TestHeartbeatChecksTheMemberThenTheGenerationThenTheState(t *testing.T) {
	f := newFixture(t, Config{})
	a := f.consumer("a")
	a.heartbeat(wire.UnknownMemberID)
	f.gather(a)
	a.heartbeat(wire.None) // while the assignment is awaited
	f.consumer("b").join()
	a.heartbeat(wire.RebalanceInProgress)
	a.generation++
	a.heartbeat(wire.IllegalGeneration)
	a.request.MemberID = "stranger"
	a.heartbeat(wire.UnknownMemberID)
}

func TestSilentMemberExpires(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.consumer("b")
	f.form(a, b)
	f.pass(session-time.Millisecond, wire.None, b)
	f.wantGroup(stable, 2)
	f.clock.advance(time.Millisecond)
	b.heartbeat(wire.RebalanceInProgress)
	same(t, "new leader", b.join().joined().LeaderID, b.id())
	f.clock.advance(session)
	f.wantGroup(empty, 0)
}

func TestCommitRenewsTheSession(t *testing.T) {
	f := newFixture(t, Config{})
	a := f.consumer("a")
	f.form(a)
	for range 3 {
		f.clock.advance(session - time.Second)
		a.commit(testTopic, 1, wire.None)
	}
}

func TestLeaveAnswersForEachMember(t *testing.T) {
	f := newFixture(t, Config{})
	a, b, c := f.consumer("a"), f.static("b"), f.static("c")
	a.leave(wire.UnknownMemberID)
	f.form(a, b, c)
	response := f.Leave(&kmsg.LeaveGroupRequest{Version: 5, Group: testGroup, Members: []kmsg.LeaveGroupRequestMember{
		{MemberID: a.id()}, {InstanceID: new("b")}, {MemberID: "old", InstanceID: new("c")}, {MemberID: a.id()}, {InstanceID: new("d")},
	}})
	f.wantCode("request", response.ErrorCode, wire.None)
	for i, want := range []wire.ErrorCode{wire.None, wire.None, wire.FencedInstanceID, wire.UnknownMemberID, wire.UnknownMemberID} {
		f.wantCode("member", response.Members[i].ErrorCode, want)
	}
	f.wantGroup(preparing, 1)
	c.leave(wire.None)
	f.wantGroup(empty, 0)
}

func TestLeaveEndsTheMembersOwnWait(t *testing.T) {
	f := newFixture(t, Config{})
	a, b, c := f.consumer("a"), f.consumer("b"), f.consumer("c")
	f.gather(a, b, c)
	waiting := b.sync()
	b.leave(wire.None)
	f.wantCode("sync", waiting.get(t).ErrorCode, wire.UnknownMemberID)
	c.join().leave(wire.None)
	c.refused(wire.UnknownMemberID)
}

func TestCloseAnswersWhoeverWaitsAndStopsEveryTimer(t *testing.T) {
	f := newFixture(t, Config{})
	f.form(f.consumer("a"))
	b := f.consumer("b").join()
	f.consumer("c").send().refused(wire.MemberIDRequired)
	f.Close()
	b.refused(wire.NotCoordinator)
	b.send().refused(wire.NotCoordinator)
	f.commit(commitRequest(testTopic, 1), wire.NotCoordinator)
	same(t, "timers", len(f.clock.timers), 0)
}

func TestMembersOutliveARestart(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.static("b")
	f.form(a, b)
	f.cutPower()
	f.wantAssignment(b.sync(), "b")
	a.commit(testTopic, 1, wire.None)
	f.pass(session, wire.None, a)
	f.wantGroup(preparing, 1)
	a.leave(wire.None)
	f.restart()
	f.wantGroup(empty, 0)
	same(t, "generation", f.consumer("c").join().joined().Generation, 4)
}
