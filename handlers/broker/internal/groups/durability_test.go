package groups

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

// produce appends records to partition 0 of testTopic.
func (f *fixture) produce(count int, sync bool) {
	f.t.Helper()
	var builder wire.BatchBuilder
	for range count {
		builder.Add(f.nowMillis(), nil, []byte("value"), wire.Headers{})
	}
	batch, err := builder.Finish(wire.Uncompressed)
	f.must(err)
	log := f.store.Topic(testTopic).Partition(0)
	appended, err := log.Append(batch)
	f.must(err)
	if sync {
		synced := newAnswer[error]()
		log.AfterSync(appended.NextOffset, synced.set)
		f.must(synced.get(f.t))
	}
}

func TestCommitIsAnsweredAndShownOnlyAfterItsSyncAndHoldsUpNobody(t *testing.T) {
	f := newFixture(t, Config{})
	a := f.consumer("a")
	f.form(a)
	syncing, release := newAnswer[bool](), make(chan struct{})
	f.disk.Intercept(func(call simulated.Call) error {
		if call.Operation == simulated.SyncFile && syncing.waiting() {
			syncing.set(true)
			<-release
		}
		return nil
	})
	request, result := commitRequest(testTopic, 0), newAnswer[*kmsg.OffsetCommitResponse]()
	request.MemberID, request.Generation = a.id(), a.generation
	f.offsets.Commit(request, result.set)
	syncing.get(t)
	a.heartbeat(wire.None)
	fetched := newAnswer[*kmsg.OffsetFetchResponse]()
	f.offsets.Fetch(&kmsg.OffsetFetchRequest{Version: 7, Group: testGroup}, fetched.set)
	answeredEarly := !result.waiting() || !fetched.waiting()
	f.disk.Intercept(nil)
	close(release)
	same(t, "answered before the sync", answeredEarly, false)
	f.wantCode("commit", result.get(t).Topics[0].Partitions[0].ErrorCode, wire.None)
	same(t, "fetched", fetched.get(t).Topics[0].Partitions[0].Offset, 0)
}

func TestBrokenDiskAcknowledgesNothingAndGroupsStillForm(t *testing.T) {
	for _, operation := range []simulated.Operation{simulated.WriteFile, simulated.SyncFile} {
		f := newFixture(t, Config{})
		f.commit(commitRequest(testTopic, 1), wire.None)
		f.disk.Intercept(func(call simulated.Call) error {
			if call.Operation == operation {
				return syscall.EIO
			}
			return nil
		})
		f.commit(commitRequest(testTopic, 2), wire.NotCoordinator)
		f.deleteTestGroup(wire.NotCoordinator)
		f.form(f.consumer("a"), f.consumer("b"))
		f.cutPower()
		f.wantOffset(testTopic, 1)
	}
}

func TestCommitsResumeWhenTheDiskHasRoomAgain(t *testing.T) {
	f := newFixture(t, Config{})
	for offset := range int64(2) { // before and after the offsets topic exists
		f.disk.SetFreeSpace(0)
		f.commit(commitRequest(testTopic, 9), wire.NotCoordinator)
		f.wantOffset(testTopic, offset-1)
		f.disk.SetFreeSpace(-1)
		f.commit(commitRequest(testTopic, offset), wire.None)
	}
	f.cutPower()
	f.wantOffset(testTopic, 1)
}

func TestOffsetIsClampedForGoodWhenACrashTookItsRecords(t *testing.T) {
	f := newFixture(t, Config{})
	f.produce(4, true)
	f.cutPower()
	f.produce(6, false)
	request := commitRequest(testTopic, 10)
	request.Topics[0].Partitions[0].LeaderEpoch = 1
	f.commit(request, wire.None)
	f.cutPower()
	f.wantOffset(testTopic, 4)
	same(t, "epoch of the last record that is left", f.fetched(testTopic).LeaderEpoch, 0)
	f.produce(20, true)
	f.cutPower()
	f.wantOffset(testTopic, 4)
}

// A member on another machine outlives the power cut, and still holds the position that was lost.
func TestMembersOfAClampedGroupMustJoinAgain(t *testing.T) {
	f := newFixture(t, Config{})
	a := f.consumer("a")
	f.form(a)
	f.produce(4, true)
	f.produce(6, false)
	a.commit(testTopic, 10, wire.None)
	for range 2 {
		f.cutPower()
		f.produce(20, true)
		a.commit(testTopic, 10, wire.UnknownMemberID)
		a.heartbeat(wire.UnknownMemberID)
	}
	f.form(f.consumer("a"))
	f.wantOffset(testTopic, 4)
}

func TestOffsetBeyondAnIntactLogIsKept(t *testing.T) {
	f := newFixture(t, Config{})
	f.produce(4, true)
	f.commit(commitRequest(testTopic, 1000), wire.None)
	f.cutPower()
	f.wantOffset(testTopic, 1000)
}

func TestCompactionKeepsTheNewestState(t *testing.T) {
	f := newFixture(t, Config{})
	f.createTopic("dropped")
	f.commit(commitRequest("dropped", 1), wire.None)
	_, err := f.store.SetConfigs(journal.Topic, map[string]string{"cleanup.policy": "compact", "segment.bytes": "2048"})
	f.must(err)
	a := f.consumer("a")
	f.form(a)
	f.wantCode("delete", f.deleteOffsetsOf("dropped").ErrorCode, wire.None)
	for offset := range int64(200) {
		a.commit(testTopic, offset, wire.None)
	}
	before := f.store.Stats().Bytes
	f.clock.advance(time.Second)
	f.must(f.store.Maintain())
	same(t, "the log shrank", f.store.Stats().Bytes < before/4, true)
	f.cutPower()
	f.wantOffset(testTopic, 199)
	f.wantOffset("dropped", -1)
	a.heartbeat(wire.None)
}

// Every start reads the whole journal, so its size must follow the state and not the history.
func TestJournalDoesNotGrowWithCommitsOrPassingGroups(t *testing.T) {
	const segmentBytes = 2048
	f := newFixture(t, Config{})
	f.commit(commitRequest(testTopic, 0), wire.None)
	_, err := f.store.SetConfigs(journal.Topic, map[string]string{"cleanup.policy": "compact", "segment.bytes": strconv.Itoa(segmentBytes)})
	f.must(err)
	for day := range 40 {
		for i := range 20 {
			f.commit(commitRequest(testTopic, int64(i)), wire.None)
			passing := commitRequest(testTopic, 1)
			passing.Group = fmt.Sprint("passing ", day, i%2)
			f.commit(passing, wire.None)
		}
		f.clock.advance(24 * time.Hour)
		f.must(f.store.Maintain())
		if stats := f.store.Stats(); stats.Bytes > 4*segmentBytes || stats.Segments > 10 {
			t.Fatalf("on day %d the journal has %d bytes in %d segments", day, stats.Bytes, stats.Segments)
		}
	}
	f.restart()
	f.wantOffset(testTopic, 19)
}

func TestUnknownRecordStopsTheStart(t *testing.T) {
	f := newFixture(t, Config{})
	f.must(f.journal.Write(journal.Record{Key: []byte{0, 99}, Value: []byte{0}}))
	err := f.load(f.store)
	if !errors.Is(err, journal.ErrUnknownRecord) || !strings.Contains(err.Error(), "__consumer_offsets: batch at offset 0") {
		t.Fatalf("got %v", err)
	}
}

func FuzzReplay(fuzz *testing.F) {
	members := groupRecord(&group{id: testGroup, protocol: "range"},
		[]*member{{id: "a", profile: profile{protocols: []protocol{{"range", subscribe(testTopic)}}}}})
	fuzz.Add(members.Key, members.Value)
	fuzz.Add([]byte{0}, subscribe(testTopic))
	fuzz.Fuzz(func(t *testing.T, key, value []byte) {
		if topics := make(map[string]bool); addSubscribedTopics(topics, value) && len(topics) > len(value) {
			t.Fatalf("%d topics from %d bytes", len(topics), len(value))
		}
		if f := newFixture(t, Config{}); f.journal.Write(journal.Record{Key: key, Value: value}) == nil && f.load(f.store) == nil {
			f.described()
		}
	})
}
