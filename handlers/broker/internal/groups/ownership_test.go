package groups

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/headgate-kafka/headgate/wire"
)

// A veteran plays a classic member that reads testTopic. Each step takes it as far as it can go without waiting.
type veteran struct {
	*consumer
	cooperative bool
	held        []int32
	mustJoin    bool
	syncing     answer[*kmsg.SyncGroupResponse]
}

func (v *veteran) step() {
	switch {
	case v.joining != nil && v.joining.waiting(), v.syncing != nil && v.syncing.waiting():
	case v.joining != nil:
		response := <-v.joining
		v.joining = nil
		if code := wire.ErrorCode(response.ErrorCode); code == wire.MemberIDRequired || v.survives(code) {
			v.request.MemberID, v.generation = response.MemberID, response.Generation
		}
		if response.ErrorCode == 0 {
			request := v.syncRequest()
			request.GroupAssignment, v.syncing = leadRound(response.Members), newAnswer[*kmsg.SyncGroupResponse]()
			v.f.Sync(request, v.syncing.set)
		}
	case v.syncing != nil:
		response := <-v.syncing
		v.syncing = nil
		if v.survives(wire.ErrorCode(response.ErrorCode)) {
			assignment, _ := readAssignment(response.MemberAssignment)
			before := v.held
			v.held = nil
			for _, topic := range assignment.Topics {
				v.held = topic.Partitions
			}
			v.mustJoin = slices.ContainsFunc(before, func(index int32) bool { return !slices.Contains(v.held, index) })
		}
	case v.mustJoin:
		if !v.cooperative {
			v.held = nil
		}
		v.request.Protocols[0].Metadata = (&kmsg.ConsumerMemberMetadata{
			Version: 3, Topics: []string{testTopic}, Generation: v.generation,
			OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: testTopic, Partitions: v.held}},
		}).AppendTo(nil)
		v.send()
	default:
		v.survives(wire.ErrorCode(v.f.Heartbeat(&kmsg.HeartbeatRequest{Group: testGroup, Generation: v.generation, MemberID: v.id()}).ErrorCode))
	}
}

func (v *veteran) survives(code wire.ErrorCode) bool {
	if code == wire.UnknownMemberID {
		v.request.MemberID = ""
	}
	if code == wire.UnknownMemberID || code == wire.IllegalGeneration {
		v.held = nil
	}
	v.mustJoin = v.mustJoin || code != wire.None
	return code == wire.None
}

// leadRound deals out testTopic in turn, and withholds a partition that another member still reads.
func leadRound(members []kmsg.JoinGroupResponseMember) (assignments []kmsg.SyncGroupRequestGroupAssignment) {
	holders := make(map[int32]string)
	for _, m := range members {
		subscription, _ := readSubscription(m.ProtocolMetadata)
		for _, index := range subscription.OwnedPartitions[0].Partitions {
			holders[index] = m.MemberID
		}
	}
	for place, m := range members {
		share := kmsg.ConsumerMemberAssignmentTopic{Topic: testTopic}
		for index := int32(place); index < 3; index += int32(len(members)) {
			if holders[index] == "" || holders[index] == m.MemberID {
				share.Partitions = append(share.Partitions, index)
			}
		}
		assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{share}}
		assignments = append(assignments, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: assignment.AppendTo(nil)})
	}
	return assignments
}

// A flock is the members that are running. A nil place has none.
type flock struct {
	*fixture
	t        *rapid.T
	readers  [4]*reader // the last two places are static
	veterans [3]*veteran
	started  int
}

// Members of both protocols come, go, die, resubscribe and miss responses, while topics change and the power is cut. By
// what the members themselves believe, no partition ever has two readers, and in the end each has one.
//
// https://github.com/apache/kafka/pull/15212: a partition that went back to a member still revoking it had two owners.
func TestNoPartitionEverHasTwoOwners(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k := &flock{t: t, fixture: newFixture(t, Config{
			ConsumerAssignmentInterval: rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "interval"),
			OffsetsRetention:           time.Minute,
		})}
		steps := []func(){
			k.stepReader, k.stepReader, k.stepReader, k.stepReader, k.stepReader, k.endReader, k.resubscribe, k.changeTopic, k.crash, k.wait,
		}
		if rapid.Bool().Draw(t, "mixed") {
			steps = append(steps, k.stepVeteran, k.stepVeteran, k.stepVeteran, k.stepVeteran, k.stepVeteran, k.stepVeteran, k.endVeteran, k.endReader)
		}
		for range 120 {
			steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")]()
			k.check()
		}
		k.pass(4 * round)
		k.checkAllAreRead()

		k.clock.advance(time.Hour)
		same(t, "groups and bytes", fmt.Sprint(k.Stats().Groups, k.Stats().StateBytes), "0 0")
		same(t, "timers, with the one for expiry", len(k.clock.timers), 1)
		k.restart()
		same(t, "groups after a restart", k.Stats().Groups, 0)
	})
}

func (k *flock) holders() map[partition]string {
	holders := make(map[partition]string)
	hold := func(p partition, name string) {
		if other, held := holders[p]; held {
			k.t.Fatalf("%s and %s both read %v\n%s", other, name, p, k.dump())
		}
		holders[p] = name
	}
	for _, r := range k.readers {
		for i := 0; r != nil && i < len(r.held); i++ {
			hold(r.held[i], r.id)
		}
	}
	for _, v := range k.veterans {
		for i := 0; v != nil && i < len(v.held); i++ {
			hold(partition{Topic: k.store.Topic(testTopic).ID, Index: v.held[i]}, v.client.ID)
		}
	}
	return holders
}

func (k *flock) check() {
	k.must(k.journal.Sync()) // which brings every reply that waits for the disk
	k.holders()
	k.checkAccounts()
	k.checkConsumerAccounts()
}

func (k *flock) checkAllAreRead() {
	wanted := make(map[string]bool)
	for _, r := range k.readers {
		if r != nil {
			for _, name := range r.topics {
				wanted[name] = true
			}
			wanted["fickle"] = wanted["fickle"] || r.pattern != ""
		}
	}
	wanted[testTopic] = wanted[testTopic] || k.veterans != [3]*veteran{}
	want := 0
	for name := range wanted {
		if topic := k.store.Topic(name); topic != nil && wanted[name] {
			want += len(topic.Partitions)
		}
	}
	same(k.t, "partitions that are read in the end\n"+k.dump(), len(k.holders()), want)
}

func (k *flock) stepReader() {
	place := rapid.IntRange(0, len(k.readers)-1).Draw(k.t, "reader")
	if k.readers[place] == nil {
		k.started++
		r := k.reader(fmt.Sprint("reader-", k.started))
		r.assignor = rapid.SampledFrom([]*string{nil, nil, new("range")}).Draw(k.t, "assignor")
		if place >= 2 {
			r.instance = new(fmt.Sprint("instance-", place))
		}
		k.readers[place] = r
	}
	r := k.readers[place]
	if rapid.Bool().Draw(k.t, "lets go") {
		r.letGo()
	}
	if response := r.send(r.request()).get(k.t); rapid.IntRange(0, 4).Draw(k.t, "gets the response") > 0 {
		r.note(response)
	}
}

func (k *flock) endReader() {
	place := rapid.IntRange(0, len(k.readers)-1).Draw(k.t, "reader")
	if epoch := rapid.SampledFrom([]int32{leaveEpoch, leaveEpoch, awayEpoch, 0}).Draw(k.t, "farewell"); epoch < 0 && k.readers[place] != nil {
		k.readers[place].leave(epoch)
	}
	k.readers[place] = nil
}

func (k *flock) resubscribe() {
	if r := k.readers[rapid.IntRange(0, len(k.readers)-1).Draw(k.t, "reader")]; r != nil {
		r.topics = rapid.SliceOfN(rapid.SampledFrom([]string{testTopic, "fickle"}), 0, 2).Draw(k.t, "topics")
		r.pattern = rapid.SampledFrom([]string{"", "", "f.*", "fick.e"}).Draw(k.t, "pattern")
	}
}

func (k *flock) stepVeteran() {
	place := rapid.IntRange(0, len(k.veterans)-1).Draw(k.t, "veteran")
	if k.veterans[place] == nil {
		k.started++
		k.veterans[place] = &veteran{consumer: k.consumer(fmt.Sprint("veteran-", k.started)), cooperative: place > 0, mustJoin: true}
	}
	for range rapid.IntRange(1, 5).Draw(k.t, "steps") {
		k.veterans[place].step()
		k.check()
	}
}

func (k *flock) endVeteran() {
	place := rapid.IntRange(0, len(k.veterans)-1).Draw(k.t, "veteran")
	if v := k.veterans[place]; v != nil && rapid.Bool().Draw(k.t, "says so") {
		k.Leave(&kmsg.LeaveGroupRequest{Group: testGroup, MemberID: v.id()})
	}
	k.veterans[place] = nil
}

func (k *flock) changeTopic() {
	switch topic := k.store.Topic("fickle"); {
	case topic == nil:
		k.createTopic("fickle")
	case len(topic.Partitions) == 3:
		_, err := k.store.AddPartitions("fickle", 5)
		k.must(err)
	default:
		k.must(k.store.DeleteTopic("fickle"))
	}
	k.TopicsChanged()
}

func (k *flock) crash() {
	g := k.consumerGroups[testGroup]
	before, current := k.dump(), g != nil && g.topicsVersion == k.topicsVersion.Load()
	k.cutPower()
	if current { // else the start notices the topics, and raises the epoch
		same(k.t, "the group after a power cut", k.dump(), before)
	}
}

func (k *flock) wait() {
	k.pass(rapid.SampledFrom([]time.Duration{time.Second, time.Second, session, round}).Draw(k.t, "time"))
}

// pass lets time go by, while the members that are running keep their sessions and deadlines.
func (k *flock) pass(duration time.Duration) {
	for ; duration > 0; duration -= session / 3 {
		for _, r := range k.readers {
			if r != nil {
				r.note(r.letGo().send(r.request()).get(k.t))
				k.check()
			}
		}
		for _, v := range k.veterans {
			for i := 0; v != nil && i < 3; i++ {
				v.step()
				k.check()
			}
		}
		k.clock.advance(min(duration, session/3))
	}
}
