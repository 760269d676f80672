package groups

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func TestMemberIDIsRequiredFromVersion4(t *testing.T) {
	for version := range int16(10) {
		f := newFixture(t, Config{})
		a := f.consumer("a")
		a.request.Version = version
		if a.send(); version >= 4 {
			a.request.MemberID = a.refused(wire.MemberIDRequired).MemberID
			a.send()
		}
		response := a.joined()
		same(t, "ID starts with the client's", strings.HasPrefix(response.MemberID, "a-"), true)
		same(t, "leader", response.LeaderID, response.MemberID)
		same(t, "generation", response.Generation, 1)
		same(t, "protocol", *response.ProtocolType+"/"+*response.Protocol, "consumer/range")
	}
}

func TestUnusedMemberIDHoldsUpTheRoundUntilItExpires(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.consumer("b")
	f.form(a)
	b.request.MemberID = b.send().refused(wire.MemberIDRequired).MemberID
	a.join()
	f.clock.advance(session - time.Millisecond)
	same(t, "waiting", a.joining.waiting(), true)
	f.clock.advance(time.Millisecond)
	same(t, "members", len(a.joined().Members), 1)
	b.send().refused(wire.UnknownMemberID)
}

func TestBadJoinsAreRefused(t *testing.T) {
	long := strings.Repeat("x", maxNameBytes+1)
	type request = kmsg.JoinGroupRequest
	for name, test := range map[string]struct {
		change func(*request)
		want   wire.ErrorCode
	}{
		"empty group ID":        {func(r *request) { r.Group = "" }, wire.InvalidGroupID},
		"long group ID":         {func(r *request) { r.Group = long }, wire.InvalidGroupID},
		"long instance ID":      {func(r *request) { r.InstanceID = &long }, wire.InvalidRequest},
		"long protocol name":    {func(r *request) { r.Protocols = offer("range", long) }, wire.InvalidRequest},
		"short session":         {func(r *request) { r.SessionTimeoutMillis = 5999 }, wire.InvalidSessionTimeout},
		"long session":          {func(r *request) { r.SessionTimeoutMillis = 1_800_001 }, wire.InvalidSessionTimeout},
		"no shared protocol":    {func(r *request) { r.Protocols = offer("sticky") }, wire.InconsistentGroupProtocol},
		"another protocol type": {func(r *request) { r.ProtocolType = "connect" }, wire.InconsistentGroupProtocol},
		"first has no protocol": {func(r *request) { r.Group, r.Protocols = "new", nil }, wire.InconsistentGroupProtocol},
		"first has no type":     {func(r *request) { r.Group, r.ProtocolType = "new", "" }, wire.InconsistentGroupProtocol},
		"unknown member":        {func(r *request) { r.MemberID = "stranger" }, wire.UnknownMemberID},
		"unknown group":         {func(r *request) { r.Group, r.MemberID = "new", "stranger" }, wire.UnknownMemberID},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, Config{})
			f.form(f.consumer("a"))
			b := f.consumer("b")
			test.change(&b.request)
			b.send().refused(test.want)
			f.wantGroup(stable, 1)
		})
	}
}

func TestOnlyTheLeaderLearnsTheMembers(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.consumer("b")
	f.form(a)
	b.request.Protocols[0].Metadata = []byte("from b")
	b.join()
	clear(b.request.Protocols[0].Metadata) // the frame is reused once the handler returns
	same(t, "b waits for a", b.joining.waiting(), true)
	leader, follower := a.join().joined(), b.joined()
	same(t, "members for the follower", len(follower.Members), 0)
	same(t, "leader", follower.LeaderID, a.id())
	same(t, "members for the leader", len(leader.Members), 2)
	same(t, "b's metadata", string(leader.Members[1].ProtocolMetadata), "from b")
}

func TestMembersVoteAmongSharedProtocols(t *testing.T) {
	f := newFixture(t, Config{})
	a, b, c := f.consumer("a"), f.consumer("b"), f.consumer("c")
	a.request.Protocols = offer("own", "range", "sticky", "range")
	b.request.Protocols = offer("own", "sticky", "range")
	c.request.Protocols = offer("sticky", "range")
	f.form(a, b, c)
	same(t, "protocol", f.described().Protocol, "sticky")
}

// https://github.com/streamnative/kop/pull/380: the round ran to its deadline, though all who remained had joined.
func TestRoundEndsWhenTheLastAbsenteeLeaves(t *testing.T) {
	f := newFixture(t, Config{})
	a, b, c := f.consumer("a"), f.consumer("b"), f.consumer("c")
	f.form(a, b)
	c.join()
	a.join()
	same(t, "waiting for b", a.joining.waiting(), true)
	b.leave(wire.None)
	same(t, "members", len(a.joined().Members), 2)
	same(t, "generation", c.joined().Generation, 3)
}

func TestRoundDropsWhoeverDoesNotRejoinInTime(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.consumer("b")
	f.form(a)
	b.join()
	f.pass(round-time.Millisecond, wire.RebalanceInProgress, a)
	same(t, "b outlasts its session while it waits", b.joining.waiting(), true)
	f.clock.advance(time.Millisecond)
	same(t, "leader", b.joined().LeaderID, b.id())
	a.heartbeat(wire.UnknownMemberID)
}

func TestVersion0UsesTheSessionTimeoutForRounds(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.consumer("b")
	a.request.Version, b.request.Version = 0, 0
	f.form(a)
	b.join()
	f.pass(session, wire.RebalanceInProgress, a)
	f.wantGroup(completing, 1)
}

func TestNewMemberDoesNotWaitForEver(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.consumer("b")
	a.request.RebalanceTimeoutMillis = 1 << 30
	f.form(a)
	b.join()
	f.pass(newMemberTimeout, wire.RebalanceInProgress, a)
	b.refused(wire.UnknownMemberID)
}

func TestRepeatedJoinReleasesTheEarlierOne(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.consumer("b")
	f.form(a)
	earlier := b.join().joining
	b.join()
	f.wantCode("earlier join", earlier.get(t).ErrorCode, wire.RebalanceInProgress)
	same(t, "members", len(a.join().joined().Members), 2)
	b.joined()
}

func TestInitialDelayLastsWhileMembersKeepComing(t *testing.T) {
	const delay = 3 * time.Second
	f := newFixture(t, Config{InitialRebalanceDelay: delay})
	a := f.consumer("a").join()
	f.clock.advance(delay - time.Second)
	b := f.consumer("b").join()
	f.clock.advance(delay + time.Second - time.Millisecond)
	same(t, "waiting", a.joining.waiting(), true)
	f.clock.advance(time.Millisecond)
	same(t, "members", len(a.joined().Members), 2)
	same(t, "generation", b.joined().Generation, 1)

	a.leave(wire.None)
	same(t, "later rounds wait", b.join().joining.waiting(), false)
}

func TestInitialDelayEndsAtTheRebalanceTimeout(t *testing.T) {
	f := newFixture(t, Config{InitialRebalanceDelay: 25 * time.Second})
	first := f.consumer("a").join()
	for range 6 {
		same(t, "waiting", first.joining.waiting(), true)
		f.consumer("b").join()
		f.clock.advance(round / 6)
	}
	same(t, "members", len(first.joined().Members), 7)
}

// These rules are all that a cooperative rebalance needs of the coordinator.
func TestRejoinRebalancesOnlyForTheLeaderOrChangedBytes(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.consumer("a"), f.consumer("b")
	f.form(a, b)
	same(t, "generation for an unchanged follower", b.join().joined().Generation, 2)
	f.wantGroup(stable, 2)

	b.request.Protocols[0].Metadata = []byte("owns less")
	b.join()
	a.heartbeat(wire.RebalanceInProgress)
	b.request.Protocols[0].Metadata = []byte("owns nothing")
	b.join()
	same(t, "newest bytes", string(a.join().joined().Members[1].ProtocolMetadata), "owns nothing")
	b.joined()

	again := a.join().joined()
	same(t, "generation for a leader that missed its answer", again.Generation, 3)
	same(t, "members", len(again.Members), 2)

	f.wantAssignment(a.sync(a, b), "a")
	a.join()
	f.wantGroup(preparing, 2)
}
