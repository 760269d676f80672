package groups

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/offsets"
	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/handlers/policy"
	"github.com/headgate-kafka/headgate/wire"
)

func TestPartitionMovesOnlyOnceItsHolderHasLetGo(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.reader("a").beat(wire.None), f.reader("b").beat(wire.None)
	a.beat(wire.None).wantTold("events0 events1")
	f.cutPower()
	a.beat(wire.None)
	b.beat(wire.None).wantTold("")
	same(t, "the epoch waits too", a.epoch, b.epoch-1)
	a.letGo().beat(wire.None)
	b.beat(wire.None).wantTold("events2")
	same(t, "state", f.describedConsumers().State, string(stable))
}

func TestSilentAndStubbornMembersAreRemoved(t *testing.T) {
	f := newFixture(t, Config{})
	stubborn, b := f.reader("a").beat(wire.None), f.reader("b").beat(wire.None)
	stubborn.beat(wire.None)
	f.restart()
	for range 2 {
		stubborn.beat(wire.None)
		b.beat(wire.None).wantTold("")
		f.clock.advance(round / 2)
	}
	b.beat(wire.None).wantTold("events0 events1 events2")
	stubborn.beat(wire.UnknownMemberID)

	f.clock.advance(consumerSession - time.Second)
	same(t, "members", f.Stats().Members, 1)
	f.clock.advance(time.Second)
	b.beat(wire.UnknownMemberID)
}

func TestAssignmentsComeNoFasterThanTheInterval(t *testing.T) {
	f := newFixture(t, Config{ConsumerAssignmentInterval: time.Second})
	a := f.reader("a").beat(wire.None)
	f.reader("b").beat(wire.None)
	a.beat(wire.None).wantTold("events0 events1 events2")
	same(t, "state", f.describedConsumers().State, string(assigning))
	f.clock.advance(time.Second)
	a.beat(wire.None).wantTold("events0 events1")
}

func TestStaticMemberKeepsItsPlaceWhileItRestarts(t *testing.T) {
	f := newFixture(t, Config{})
	a, old, successor := f.reader("a"), f.reader("old"), f.reader("new")
	old.instance, successor.instance = new("one"), new("one")
	old.send(old.request()).get(t) // the response is lost, and it joins again
	f.settle(old, a)
	epoch := a.epoch
	successor.beat(wire.UnreleasedInstanceID)
	old.leave(awayEpoch)
	same(t, "leave", old.code, wire.None)
	f.cutPower()
	a.beat(wire.None).wantTold("events2")
	successor.beat(wire.None).wantTold("events0 events1")
	same(t, "epoch", f.describedConsumers().Epoch, epoch)
	old.epoch = epoch
	old.beat(wire.FencedInstanceID)
}

func TestOlderEpochCommitsOnlyWhatWasHeldSince(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.reader("a").beat(wire.None), f.reader("b")
	first := a.epoch
	f.settle(a, b)
	a.commit(0, first, wire.None)
	a.commit(2, first, wire.StaleMemberEpoch)
	b.leave(leaveEpoch)
	f.settle(a)
	f.cutPower()
	a.commit(0, first, wire.None)
	a.commit(2, first, wire.StaleMemberEpoch)
	a.commit(2, a.epoch, wire.None)

	for version, want := range map[int16]wire.ErrorCode{3: wire.IllegalGeneration, 6: wire.StaleMemberEpoch} {
		sender := offsets.Committer{Group: testGroup, Generation: -1, Version: version, Transactional: true}
		same(t, "a transaction that names no member", f.AdmitCommit(sender, nil), wire.None)
		sender.MemberID, sender.Generation = a.id, a.epoch+1
		same(t, "a transaction in a wrong epoch", f.AdmitCommit(sender, nil), want)
	}
}

func TestPatternFollowsTheTopics(t *testing.T) {
	f := newFixture(t, Config{})
	a := f.reader("a")
	a.topics, a.pattern = nil, "news|news-.*"
	a.beat(wire.None).wantTold("")
	f.createTopic("news-eu")
	f.createTopic("newsletter")
	f.TopicsChanged()
	unchanged := &heartbeatRequest{Version: 1, Group: testGroup, MemberID: a.id, MemberEpoch: a.epoch, RebalanceTimeoutMillis: -1}
	a.note(a.send(unchanged).get(t))
	a.wantTold("news-eu0 news-eu1 news-eu2")

	epoch := a.epoch
	f.restart()
	same(t, "epoch after a restart", a.beat(wire.None).epoch, epoch)
	f.must(f.store.DeleteTopic("news-eu"))
	f.createTopic("news")
	f.restart()
	f.settle(a)
	a.wantTold("news0 news1 news2")

	for _, a.pattern = range []string{"(", "a)|(b", strings.Repeat("x{1000}", 9), strings.Repeat(`\pL`, 200)} {
		a.beat(wire.InvalidRegularExpression)
	}
}

func rightsOf(principal string, topics ...string) *authorizer.Rights {
	var rules []policy.Rule
	for _, topic := range topics {
		rules = append(rules, policy.Rule{Type: kmsg.ACLResourceTypeTopic, Name: topic, Operations: []kmsg.ACLOperation{kmsg.ACLOperationRead}})
	}
	return new(authorizer.Compile(policy.Document{Principals: map[string]policy.Principal{principal: {Rules: rules}}}).Of(principal))
}

func TestPatternMatchesOnlyWhatItsOwnPrincipalMayDescribe(t *testing.T) {
	f := newFixture(t, Config{})
	f.createTopic("secret")
	alice, bob := f.reader("alice"), f.reader("bob")
	alice.topics, alice.pattern, alice.rights = nil, ".*", rightsOf("User:alice", testTopic)
	bob.topics, bob.pattern, bob.rights = nil, ".*", rightsOf("User:bob", "secret")
	f.settle(alice, bob)
	alice.wantTold("events0 events1 events2")
	bob.wantTold("secret0 secret1 secret2")
	bob.rights = rightsOf("User:bob")
	bob.beat(wire.None).wantTold("")
	f.settle(alice, bob)
	alice.wantTold("events0 events1 events2")
}

func TestOnlyAHeartbeatWithNewsWaitsForTheDisk(t *testing.T) {
	f := newFixture(t, Config{})
	a := f.reader("a")
	f.settle(a)
	release := make(chan struct{})
	f.disk.Intercept(func(call simulated.Call) error {
		if call.Operation == simulated.SyncFile {
			<-release
		}
		return nil
	})
	elsewhere := a.request()
	elsewhere.Group, elsewhere.MemberEpoch, elsewhere.Topics = "other", joinEpoch, elsewhere.Topics[:0]
	joining, repeated, quiet := a.send(elsewhere), a.send(elsewhere), a.send(a.request())
	waiting := [3]bool{joining.waiting(), repeated.waiting(), quiet.waiting()}
	close(release)
	same(t, "waiting", waiting, [3]bool{true, true, false})
	f.wantCode("join", joining.get(t).ErrorCode, wire.None)
}

func TestGroupGoesOnWithAFullDiskAndIsSavedAfterwards(t *testing.T) {
	f := newFixture(t, Config{})
	a, b, c := f.reader("a"), f.reader("b"), f.reader("c")
	f.settle(a, b)
	f.disk.SetFreeSpace(0)
	b.leave(leaveEpoch)
	f.settle(a, c)
	f.disk.SetFreeSpace(-1)
	a.beat(wire.None)
	before := f.dump()
	f.cutPower()
	same(t, "the group", f.dump(), before)
}

func TestConsumersOfAClampedGroupMustJoinAgain(t *testing.T) {
	f := newFixture(t, Config{})
	a := f.reader("a").beat(wire.None)
	f.produce(6, false)
	request := commitRequest(testTopic, 6)
	request.Version, request.MemberID, request.Generation = 9, a.id, a.epoch
	f.commit(request, wire.None)
	f.cutPower()
	f.cutPower()
	a.beat(wire.UnknownMemberID).beat(wire.None)
	f.commit(request, wire.StaleMemberEpoch)
	f.wantOffset(testTopic, 0)
}

func TestFullStateRefusesNewConsumersAndServesTheOld(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.reader("a"), f.reader("b")
	f.settle(a, b)
	f.budget.Limit = f.Stats().StateBytes
	f.reader("c").beat(wire.GroupMaxSizeReached)
	_, err := f.store.AddPartitions(testTopic, 100)
	f.must(err)
	f.TopicsChanged()
	b.leave(leaveEpoch)
	f.settle(a)
	f.settings.MaxStateBytes = f.budget.Limit
	f.restart()
	f.settle(a)
	a.wantTold("events0 events1 events2")
	f.budget.Limit *= 10
	same(t, "partitions once there is room", len(a.beat(wire.None).told), 100)
}

func TestSubscriptionMustFitInTheJournal(t *testing.T) {
	f := newFixture(t, Config{})
	a := f.reader("a")
	for i := range maxProfileBytes / maxNameBytes {
		a.topics = append(a.topics, fmt.Sprintf("%0*d", maxNameBytes, i))
	}
	a.beat(wire.InvalidRequest)
	a.topics = a.topics[:len(a.topics)-2]
	a.beat(wire.None)
	f.cutPower()
	a.beat(wire.None)
}

func TestEachMemberOfAPatternPaysForItsMatches(t *testing.T) {
	f := newFixture(t, Config{})
	join := func(id string) int64 {
		r, before := f.reader(id), f.Stats().StateBytes
		r.topics, r.pattern = nil, "many.*"
		r.beat(wire.None)
		return f.Stats().StateBytes - before
	}
	join("a")
	unmatched := join("b")
	for i := range 10 {
		f.createTopic(fmt.Sprint("many", i))
	}
	f.TopicsChanged()
	join("c")
	same(t, "cost of ten matches", join("d")-unmatched, 10*matchOverheadBytes)
}

func TestFirstMemberMayReadTheJournalItself(t *testing.T) {
	f := newFixture(t, Config{})
	a := f.reader("a")
	a.topics = []string{"__consumer_offsets"}
	a.beat(wire.None).wantTold("__consumer_offsets0")
}

func TestOffsetsOfAConsumerGroupExpireAfterItsLastMember(t *testing.T) {
	f := newFixture(t, Config{OffsetsRetention: time.Minute, OffsetsRetentionCheckInterval: time.Second})
	a := f.reader("a").beat(wire.None)
	a.commit(0, a.epoch, wire.None)
	for range 4 {
		f.clock.advance(consumerSession / 2)
		a.beat(wire.None)
	}
	a.leave(leaveEpoch)
	f.restart()
	f.clock.advance(time.Minute - time.Second)
	f.wantOffset(testTopic, 0)
	f.clock.advance(time.Second)
	f.restart()
	same(t, "groups and bytes", [2]int64{int64(f.Stats().Groups), f.Stats().StateBytes}, [2]int64{})
}

func TestGroupConfigsTimeTheGroupAndOutlastARestart(t *testing.T) {
	f := newFixture(t, Config{})
	f.must(f.SetConfigs(testGroup, map[string]string{"consumer.heartbeat.interval.ms": "15000", "consumer.session.timeout.ms": "60000"}))
	f.settings.MaxConsumerHeartbeatInterval = 9 * time.Second
	f.cutPower()
	a := f.reader("a")
	same(t, "interval, within the new bound", a.send(a.request()).get(t).HeartbeatIntervalMillis, 9000)
	f.clock.advance(59 * time.Second)
	same(t, "members", f.Stats().Members, 1)
	f.clock.advance(time.Second)
	same(t, "members", f.Stats().Members, 0)

	f.must(f.SetConfigs(testGroup, nil))
	f.cutPower()
	same(t, "configured groups", len(f.ConfiguredGroups()), 0)
	f.disk.Intercept(func(simulated.Call) error { return syscall.EIO })
	same(t, "refused by a broken disk", f.SetConfigs(testGroup, map[string]string{"consumer.session.timeout.ms": "60000"}) != nil, true)
}
