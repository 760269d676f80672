package groups

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/headgate-kafka/headgate/wire"
)

// Property tests run the same cases every time, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, config := range map[string]Config{
		"group.min.session.timeout.ms (1h0m0s) is above": {MinSessionTimeout: time.Hour},
		"offsets.retention.minutes must not be negative": {OffsetsRetention: -1},
	} {
		if err := config.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFullGroupAdmitsOnlyItsOwnMembers(t *testing.T) {
	f := newFixture(t, Config{MaxGroupSize: 2})
	f.form(f.consumer("a"), f.static("b"))
	f.consumer("c").send().refused(wire.GroupMaxSizeReached)
	f.static("c").send().refused(wire.GroupMaxSizeReached)
	f.static("b").join().joined()
	f.wantGroup(stable, 2)
}

func TestFullStateRefusesGrowthAndServesWhatExists(t *testing.T) {
	f := newFixture(t, Config{})
	f.createTopic("more")
	a := f.consumer("a")
	f.form(a)
	a.commit(testTopic, 1, wire.None)
	f.budget.Limit = f.Stats().StateBytes

	f.consumer("b").send().refused(wire.GroupMaxSizeReached)
	a.commit("more", 1, wire.InvalidCommitOffsetSize)
	a.commit(testTopic, 2, wire.None)
	a.join().joined()
	f.wantAssignment(a.sync(a), "a")

	a.join().joined()
	a.client.ID = "a longer assignment"
	f.wantCode("sync", a.sync(a).get(t).ErrorCode, wire.UnknownServerError)
	a.leave(wire.None)
	f.commit(commitRequest("more", 1), wire.None)
}

func TestSmallRequestsCannotAskForHugeWork(t *testing.T) {
	f := newFixture(t, Config{})
	commit := commitRequest(testTopic, 1)
	commit.Topics[0].Partitions[0].Metadata = new(strings.Repeat("m", 4096))
	f.commit(commit, wire.None)
	const repeats = 5000

	described := f.Describe(&kmsg.DescribeGroupsRequest{Groups: slices.Repeat([]string{testGroup}, repeats)}).Groups
	f.wantCode("first description", described[0].ErrorCode, wire.None)
	f.wantCode("last description", described[repeats-1].ErrorCode, wire.InvalidRequest)

	fetched := f.fetch(&kmsg.OffsetFetchRequest{
		Version: 8, Groups: slices.Repeat([]kmsg.OffsetFetchRequestGroup{{Group: testGroup}}, repeats),
	}).Groups
	f.wantCode("first fetch", fetched[0].ErrorCode, wire.None)
	f.wantCode("last fetch", fetched[repeats-1].ErrorCode, wire.InvalidRequest)

	commit.Group = strings.Repeat("g", maxNameBytes) // every record's key repeats it
	commit.Topics[0].Partitions = make([]kmsg.OffsetCommitRequestTopicPartition, repeats)
	f.commit(commit, slices.Repeat([]wire.ErrorCode{wire.InvalidCommitOffsetSize}, repeats)...)
}

// Whatever members do, each call is answered once, and when they fall silent nothing of them remains.
func TestAnyHistoryLeavesNothingBehind(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t, Config{
			InitialRebalanceDelay: rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "delay"),
			MaxStateBytes:         rapid.SampledFrom([]int64{0, 3500}).Draw(t, "limit"),
			OffsetsRetention:      time.Minute,
		})
		members := []*consumer{f.consumer("a"), f.consumer("b"), f.consumer("c"), f.static("d"), f.static("d"), f.static("e")}
		var syncs []answer[*kmsg.SyncGroupResponse]
		var joins []answer[*kmsg.JoinGroupResponse]
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			m := members[rapid.IntRange(0, len(members)-1).Draw(t, "member")]
			if len(m.joining) > 0 {
				response := <-m.joining
				m.joining <- response
				m.request.MemberID, m.generation, m.joining = response.MemberID, response.Generation, nil
			}
			switch rapid.SampledFrom([]string{"join", "join", "sync", "sync", "change", "forget", "leave", "commit", "wait"}).Draw(t, "step") {
			case "join":
				joins = append(joins, m.send().joining)
			case "sync":
				syncs = append(syncs, m.sync(members...))
			case "change":
				m.request.Protocols = offer(rapid.SliceOfN(rapid.SampledFrom([]string{"range", "sticky"}), 1, 3).Draw(t, "protocols")...)
			case "forget":
				m.request.MemberID = ""
			case "leave":
				f.Leave(&kmsg.LeaveGroupRequest{Group: testGroup, MemberID: m.id()})
			case "commit":
				request := commitRequest(testTopic, 1)
				request.MemberID, request.Generation = m.id(), m.generation
				f.offsets.Commit(request, func(*kmsg.OffsetCommitResponse) {})
			case "wait":
				f.clock.advance(rapid.SampledFrom([]time.Duration{time.Second, session / 2, round}).Draw(t, "time"))
			}
			f.checkAccounts()
		}
		f.clock.advance(time.Hour)
		for _, join := range joins {
			join.get(t)
		}
		for _, sync := range syncs {
			sync.get(t)
		}
		same(t, "groups and bytes", fmt.Sprint(f.Stats().Groups, f.Stats().StateBytes), "0 0")
		same(t, "timers, with the one for expiry", len(f.clock.timers), 1)
	})
}

func (f *fixture) checkAccounts() {
	f.t.Helper()
	for _, g := range f.groups {
		joined := 0
		total := groupBytes(g.id) + int64(len(g.protocolType))
		for _, m := range g.members {
			total += m.size()
			if m.joinReply != nil {
				joined++
			}
		}
		for id := range g.invited {
			total += invitationBytes(id)
		}
		same(f.t, "bytes of the group", g.bytes, total)
		same(f.t, "waiting joins", g.joined, joined)
		if g.state == completing || g.state == stable {
			same(f.t, "the leader is a member", g.members[g.leader] != nil, true)
			same(f.t, "all offer the protocol", g.shares(g.protocol), true)
		}
	}
	same(f.t, "within the limit", f.budget.Used() <= f.config.MaxStateBytes, true)
}
