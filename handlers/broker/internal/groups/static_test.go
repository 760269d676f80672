package groups

import (
	"testing"

	"github.com/headgate-kafka/headgate/wire"
)

func TestReturningStaticMemberFencesItsOldSelf(t *testing.T) {
	f := newFixture(t, Config{})
	a, old, returned := f.static("a"), f.static("b"), f.static("b")
	f.form(a, old)
	same(t, "generation", returned.join().joined().Generation, old.generation)
	same(t, "has a new ID", returned.id() != old.id(), true)
	f.cutPower()
	f.wantAssignment(returned.sync(), "b")
	a.heartbeat(wire.None)

	old.heartbeat(wire.FencedInstanceID)
	old.commit(testTopic, 1, wire.FencedInstanceID)
	old.join().refused(wire.FencedInstanceID)
	f.wantCode("sync", old.sync().get(t).ErrorCode, wire.FencedInstanceID)
	f.wantGroup(stable, 2)
}

func TestReturningStaticLeaderDoesNotAssign(t *testing.T) {
	f := newFixture(t, Config{})
	first, second, third := f.static("a"), f.static("a"), f.static("a")
	f.form(first, f.static("b"))

	response := second.join().joined()
	same(t, "skips the assignment", response.SkipAssignment, true)
	same(t, "leader", response.LeaderID, second.id())
	same(t, "members", len(response.Members), 2)

	third.request.Version = 8
	response = third.join().joined()
	same(t, "leader, before version 9", response.LeaderID, second.id())
	same(t, "members, before version 9", len(response.Members), 0)
	f.wantAssignment(third.sync(), "a")
	f.wantGroup(stable, 2)
}

// https://github.com/redpanda-data/redpanda/pull/23693: only the protocols were updated.
func TestReturningStaticMemberBringsItsNewSettings(t *testing.T) {
	f := newFixture(t, Config{})
	a, returned := f.static("a"), f.static("b")
	f.form(a, f.static("b"))
	returned.client = Client{ID: "renamed", Host: "/127.0.0.2"}
	returned.request.SessionTimeoutMillis *= 20
	returned.request.RebalanceTimeoutMillis *= 2
	returned.join().joined()
	member := f.described().Members[1]
	same(t, "client", Client{member.ClientID, member.ClientHost}, returned.client)
	f.pass(2*session, wire.None, a)

	a.join()
	f.clock.advance(round)
	same(t, "waiting after the old rebalance timeout", a.joining.waiting(), true)
	f.clock.advance(round)
	same(t, "waiting after the new one", a.joining.waiting(), false)
}

func TestReturningStaticMemberRebalancesWhenItMust(t *testing.T) {
	t.Run("the vote changes", func(t *testing.T) {
		f := newFixture(t, Config{})
		old, returned := f.static("a"), f.static("a")
		old.request.Protocols, returned.request.Protocols = offer("range", "sticky"), offer("sticky")
		f.form(old)
		same(t, "protocol", *returned.join().joined().Protocol, "sticky")
		same(t, "generation", returned.generation, 2)
	})
	t.Run("the leader is assigning to its old ID", func(t *testing.T) {
		f := newFixture(t, Config{})
		a, old := f.static("a"), f.static("b")
		f.gather(a, old)
		waiting := old.sync()
		f.static("b").join()
		f.wantCode("old sync", waiting.get(t).ErrorCode, wire.FencedInstanceID)
		a.heartbeat(wire.RebalanceInProgress)
	})
}

func TestStaticMemberKeepsItsPlaceThroughARound(t *testing.T) {
	f := newFixture(t, Config{})
	absent, b := f.static("a"), f.consumer("b")
	absent.request.SessionTimeoutMillis = int32(3 * round.Milliseconds())
	f.form(absent)
	b.join()
	f.clock.advance(round)
	response := b.joined()
	same(t, "leader", response.LeaderID, b.id())
	same(t, "members", len(response.Members), 2)
	f.wantAssignment(b.sync(absent, b), "b")
	returned := f.static("a")
	returned.join().joined()
	f.wantAssignment(returned.sync(), "a")
}

func TestGroupOfAbsentStaticMembersEmptiesInTheEnd(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.static("a"), f.consumer("b")
	a.request.SessionTimeoutMillis = int32(3 * round.Milliseconds())
	f.form(a, b)
	b.leave(wire.None)
	f.clock.advance(2 * round)
	f.wantGroup(preparing, 1)
	f.clock.advance(round)
	f.wantGroup(empty, 0)
}

// An ID that is given out in a round is saved only with the leader's assignment. Clients take a fence as fatal, so the
// owner of an ID that a crash took must be told to join afresh.
func TestStaticMemberIsNotFencedByAnIDThatACrashBroughtBack(t *testing.T) {
	for name, comeBack := range map[string]func(f *fixture, leader, old, returned *consumer){
		"replaced during a round": func(_ *fixture, leader, _, returned *consumer) {
			leader.join()
			returned.join().joined()
		},
		"removed and added again": func(_ *fixture, leader, old, returned *consumer) {
			old.leave(wire.None)
			returned.join()
			leader.join()
			returned.joined()
		},
		"replaced on a full disk": func(f *fixture, _, _, returned *consumer) {
			f.disk.SetFreeSpace(0)
			returned.join().joined()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, Config{})
			leader, old, returned := f.static("a"), f.static("b"), f.static("b")
			f.form(leader, old)
			comeBack(f, leader, old, returned)
			f.cutPower()

			returned.heartbeat(wire.UnknownMemberID)
			returned.commit(testTopic, 1, wire.UnknownMemberID)
			f.wantCode("sync", returned.sync().get(t).ErrorCode, wire.UnknownMemberID)
			returned.join().refused(wire.UnknownMemberID)
			returned.request.MemberID = ""
			returned.join().joined()
			old.heartbeat(wire.FencedInstanceID)
			f.wantAssignment(returned.sync(), "b")
		})
	}
}
