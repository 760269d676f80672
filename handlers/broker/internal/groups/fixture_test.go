package groups

import (
	"slices"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	testGroup = "readers"
	testTopic = "events" // has three partitions
	session   = 10 * time.Second
	round     = time.Minute // the rebalance timeout
	patience  = time.Minute
)

// testClock moves only in advance, which runs the timers that fall due.
type testClock struct {
	now    time.Time
	timers []*testTimer
}

type testTimer struct {
	due  time.Time
	fire func()
}

func (c *testClock) Now() time.Time { return c.now }

func (c *testClock) AfterFunc(delay time.Duration, fire func()) func() bool {
	timer := &testTimer{c.now.Add(delay), fire}
	c.timers = append(c.timers, timer)
	return func() bool { return c.remove(timer) }
}

func (c *testClock) remove(timer *testTimer) bool {
	before := len(c.timers)
	c.timers = slices.DeleteFunc(c.timers, func(other *testTimer) bool { return other == timer })
	return len(c.timers) < before
}

func (c *testClock) advance(by time.Duration) {
	end := c.now.Add(by)
	for len(c.timers) > 0 {
		next := slices.MinFunc(c.timers, func(a, b *testTimer) int { return a.due.Compare(b.due) })
		if next.due.After(end) {
			break
		}
		c.remove(next)
		c.now = next.due
		next.fire()
	}
	c.now = end
}

// reporter is what testing.T and rapid.T share.
type reporter interface {
	Helper()
	Fatalf(format string, arguments ...any)
	Cleanup(func())
}

type fixture struct {
	*Coordinator
	t        reporter
	settings Config
	clock    *testClock
	disk     *simulated.Disk
}

func newFixture(t reporter, settings Config) *fixture {
	t.Helper()
	f := &fixture{t: t, settings: settings, clock: &testClock{now: time.Unix(1_800_000_000, 0)}}
	f.open(simulated.NewDisk())
	f.createTopic(testTopic)
	t.Cleanup(f.shutDown)
	return f
}

func (f *fixture) open(disk *simulated.Disk) {
	f.t.Helper()
	store, err := storage.Open(storage.Options{Directory: "data", FileSystem: disk, MaintenanceInterval: -1, Now: f.clock.Now})
	f.must(err)
	f.disk = disk
	f.must(f.load(store))
}

func (f *fixture) load(store *storage.Store) error {
	f.Coordinator = newCoordinator(store, journal.Open(store, f.clock.Now, zerolog.Nop()), f.settings, zerolog.Nop(), f.clock)
	if err := f.journal.Replay(f.Readers(), f.offsets.Readers()); err != nil {
		return err
	}
	return f.Start()
}

func (f *fixture) shutDown() {
	f.Close()
	_ = f.store.Close() // some tests have broken the disk
}

// cutPower starts again with only what had been synced.
func (f *fixture) cutPower() {
	f.t.Helper()
	disk := f.disk.AfterPowerCut(0)
	f.shutDown()
	f.open(disk)
}

func (f *fixture) restart() {
	f.t.Helper()
	f.Close()
	f.must(f.store.Close())
	f.open(f.disk)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v", err)
	}
}

func (f *fixture) createTopic(name string) {
	f.t.Helper()
	_, err := f.store.CreateTopic(name, 3, nil)
	f.must(err)
}

func (f *fixture) wantCode(what string, got int16, want wire.ErrorCode) {
	f.t.Helper()
	same(f.t, what, wire.ErrorCode(got), want)
}

func (f *fixture) described() kmsg.DescribeGroupsResponseGroup {
	return f.Describe(&kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{testGroup}}).Groups[0]
}

func (f *fixture) wantGroup(want state, members int) {
	f.t.Helper()
	same(f.t, "state", f.described().State, string(want))
	same(f.t, "members", len(f.described().Members), members)
}

func same[T comparable](t reporter, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// An answer receives the reply to one call.
type answer[Response any] chan Response

func newAnswer[Response any]() answer[Response] { return make(answer[Response], 1) }

func (a answer[Response]) set(response Response) { a <- response }

func (a answer[Response]) waiting() bool { return len(a) == 0 }

func (a answer[Response]) get(t reporter) Response {
	t.Helper()
	select {
	case response := <-a:
		return response
	case <-time.After(patience):
		t.Fatalf("the call was never answered")
		panic("unreachable")
	}
}

// A consumer plays one member of testGroup.
type consumer struct {
	f          *fixture
	client     Client
	request    kmsg.JoinGroupRequest
	generation int32
	joining    answer[*kmsg.JoinGroupResponse]
}

func subscribe(topics ...string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Version: 3, Topics: topics}).AppendTo(nil)
}

func offer(names ...string) []kmsg.JoinGroupRequestProtocol {
	var protocols []kmsg.JoinGroupRequestProtocol
	for _, name := range names {
		protocols = append(protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscribe(testTopic)})
	}
	return protocols
}

func (f *fixture) consumer(name string) *consumer {
	return &consumer{f: f, client: Client{ID: name, Host: "/127.0.0.1"}, request: kmsg.JoinGroupRequest{
		Version: 9, Group: testGroup, ProtocolType: "consumer", Protocols: offer("range"),
		SessionTimeoutMillis: int32(session.Milliseconds()), RebalanceTimeoutMillis: int32(round.Milliseconds()),
	}}
}

func (f *fixture) static(name string) *consumer {
	c := f.consumer(name)
	c.request.InstanceID = &name
	return c
}

func (c *consumer) id() string { return c.request.MemberID }

// send sends one JoinGroup.
func (c *consumer) send() *consumer {
	c.joining = newAnswer[*kmsg.JoinGroupResponse]()
	c.f.Join(&c.request, c.client, c.joining.set)
	return c
}

// join is send, after fetching a member ID if the version calls for one.
func (c *consumer) join() *consumer {
	c.f.t.Helper()
	if c.id() == "" && c.request.InstanceID == nil && c.request.Version >= 4 {
		c.request.MemberID = c.send().refused(wire.MemberIDRequired).MemberID
	}
	return c.send()
}

func (c *consumer) refused(code wire.ErrorCode) *kmsg.JoinGroupResponse {
	c.f.t.Helper()
	same(c.f.t, c.client.ID+"'s join is waiting", c.joining.waiting(), false)
	response := <-c.joining
	c.f.wantCode(c.client.ID+"'s join", response.ErrorCode, code)
	same(c.f.t, "generation of a refusal", response.Generation, -1)
	return response
}

func (c *consumer) joined() *kmsg.JoinGroupResponse {
	c.f.t.Helper()
	response := c.joining.get(c.f.t)
	c.f.wantCode(c.client.ID+"'s join", response.ErrorCode, wire.None)
	c.request.MemberID, c.generation = response.MemberID, response.Generation
	return response
}

// syncRequest assigns each of the members its client ID.
func (c *consumer) syncRequest(members ...*consumer) *kmsg.SyncGroupRequest {
	request := &kmsg.SyncGroupRequest{Version: 4, Group: testGroup, Generation: c.generation, MemberID: c.id(), InstanceID: c.request.InstanceID}
	for _, m := range members {
		request.GroupAssignment = append(request.GroupAssignment,
			kmsg.SyncGroupRequestGroupAssignment{MemberID: m.id(), MemberAssignment: []byte(m.client.ID)})
	}
	return request
}

func (c *consumer) sync(members ...*consumer) answer[*kmsg.SyncGroupResponse] {
	result := newAnswer[*kmsg.SyncGroupResponse]()
	c.f.Sync(c.syncRequest(members...), result.set)
	return result
}

func (f *fixture) wantAssignment(result answer[*kmsg.SyncGroupResponse], want string) {
	f.t.Helper()
	response := result.get(f.t)
	f.wantCode("sync", response.ErrorCode, wire.None)
	same(f.t, "assignment", string(response.MemberAssignment), want)
}

func (c *consumer) heartbeat(want wire.ErrorCode) {
	c.f.t.Helper()
	request := &kmsg.HeartbeatRequest{Version: 4, Group: testGroup, Generation: c.generation, MemberID: c.id(), InstanceID: c.request.InstanceID}
	c.f.wantCode(c.client.ID+"'s heartbeat", c.f.Heartbeat(request).ErrorCode, want)
}

func (c *consumer) leave(want wire.ErrorCode) {
	c.f.t.Helper()
	c.f.wantCode(c.client.ID+"'s leave", c.f.Leave(&kmsg.LeaveGroupRequest{Group: testGroup, MemberID: c.id()}).ErrorCode, want)
}

// gather brings new members to the point where all wait for the assignment of the first, who leads.
func (f *fixture) gather(members ...*consumer) {
	f.t.Helper()
	members[0].join().joined()
	if len(members) == 1 {
		return
	}
	for _, m := range members[1:] {
		m.join()
	}
	members[0].join()
	for _, m := range members {
		m.joined()
	}
}

// form makes a stable group of new members.
func (f *fixture) form(members ...*consumer) {
	f.t.Helper()
	f.gather(members...)
	for _, m := range members {
		f.wantAssignment(m.sync(members...), m.client.ID)
	}
}

// pass lets time go by while the members send heartbeats that get the given answer.
func (f *fixture) pass(duration time.Duration, want wire.ErrorCode, members ...*consumer) {
	f.t.Helper()
	for ; duration > 0; duration -= session / 2 {
		for _, m := range members {
			m.heartbeat(want)
		}
		f.clock.advance(min(duration, session/2))
	}
}

// commitRequest commits partition 0 from outside the group.
func commitRequest(topic string, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: 8, Group: testGroup, Generation: -1, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
		}},
	}
}

func (f *fixture) commit(request *kmsg.OffsetCommitRequest, want ...wire.ErrorCode) {
	f.t.Helper()
	result := newAnswer[*kmsg.OffsetCommitResponse]()
	f.offsets.Commit(request, result.set)
	var got []wire.ErrorCode
	for _, topic := range result.get(f.t).Topics {
		for _, p := range topic.Partitions {
			got = append(got, wire.ErrorCode(p.ErrorCode))
		}
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("commit: got %v, want %v", got, want)
	}
}

func (c *consumer) commit(topic string, offset int64, want wire.ErrorCode) {
	c.f.t.Helper()
	request := commitRequest(topic, offset)
	request.Generation, request.MemberID, request.InstanceID = c.generation, c.id(), c.request.InstanceID
	c.f.commit(request, want)
}

func (f *fixture) fetch(request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	result := newAnswer[*kmsg.OffsetFetchResponse]()
	f.offsets.Fetch(request, result.set)
	return result.get(f.t)
}

func (f *fixture) fetched(topic string) kmsg.OffsetFetchResponseTopicPartition {
	return f.fetch(&kmsg.OffsetFetchRequest{
		Version: 7, Group: testGroup, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	}).Topics[0].Partitions[0]
}

func (f *fixture) wantOffset(topic string, want int64) {
	f.t.Helper()
	f.wantCode("fetch", f.fetched(topic).ErrorCode, wire.None)
	same(f.t, "offset of "+topic, f.fetched(topic).Offset, want)
}

func (f *fixture) deleteTestGroup(want wire.ErrorCode) {
	f.t.Helper()
	result := newAnswer[*kmsg.DeleteGroupsResponse]()
	f.DeleteGroups(&kmsg.DeleteGroupsRequest{Groups: []string{testGroup}}, result.set)
	f.wantCode("delete", result.get(f.t).Groups[0].ErrorCode, want)
}
