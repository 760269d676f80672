package storage_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/groups"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/topicconfig"
)

// Each testdata/format-N holds one data directory that format N wrote, twice:
// as a clean stop left it, and as a crash did. contents.txt says what was in it.
// Users have such directories, so these are never changed or written again.
// Package e2e/storage serves them with the real binary.

// fixtureEpochs is how many starts a fixture has seen.
const fixtureEpochs = 4

func TestEveryFormatOpensWhole(t *testing.T) {
	fixtures, err := filepath.Glob("testdata/format-*")
	check(t, err)
	same(t, "there are fixtures", len(fixtures) > 0, true)
	for _, fixture := range fixtures {
		want, err := os.ReadFile(filepath.Join(fixture, "contents.txt"))
		check(t, err)
		for ending, warnings := range map[string]int{"stopped": 0, "crashed": 1} {
			t.Run(filepath.Base(fixture)+" "+ending, func(t *testing.T) {
				root := filepath.Join(t.TempDir(), "data")
				check(t, os.CopyFS(root, os.DirFS(filepath.Join(fixture, ending))))
				var output logBuffer
				store := openFixture(t, root, &output, time.Second)
				same(t, "contents", describe(t, store), string(want))
				continueFixture(t, store)
				if store.Topic("ledger") != nil { // from format 3
					continueTransactions(t, store)
				}
				check(t, store.Close())

				// The tombstone's time in the compacted log was kept too.
				store = openFixture(t, root, &output, 25*time.Hour)
				check(t, store.Maintain())
				records, err := readAll(store.Topic("table").Partition(0))
				check(t, errors.Join(err, store.Close()))
				same(t, "offsets around the tombstone, a day later", [2]int64{records[0].offset, records[1].offset}, [2]int64{3, 5})
				same(t, "torn tails", strings.Count(output.String(), "cutting a torn tail"), warnings)
				same(t, "lines in "+output.String(), strings.Count(output.String(), "\n"), warnings)
			})
		}
	}
}

// continueFixture checks what shows only when the directory is written to.
func continueFixture(t *testing.T, store *storage.Store) {
	events := store.Topic("events").Partition(0)
	same(t, "leader epoch", events.LeaderEpoch(), fixtureEpochs)
	for _, sequence := range []int32{0, 2, 4} { // after a crash, the first is in the checkpoint and the second after it
		appended, err := events.Append(sequenced(1, sequence, 2))
		check(t, err)
		same(t, "offset of the producer's batch", withoutGaps(appended.BaseOffset), 10+int64(sequence))
		same(t, "it is a duplicate", appended.Duplicate, sequence < 4)
	}
	id, err := store.NewProducerID()
	check(t, err)
	same(t, "the producer id is new", id > 7, true)
}

// continueTransactions checks what a consumer that reads uncommitted records cannot tell.
func continueTransactions(t *testing.T, store *storage.Store) {
	values := func() (values []string) {
		records, err := readCommitted(store.Topic("ledger").Partition(0), 0, 1000)
		check(t, err)
		for _, r := range records {
			values = append(values, r.value)
		}
		return values
	}
	same(t, "committed records", values(), []string{"committed early", "committed late"})
	withCoordinator(t, store, func(c *coordinators) {
		described := c.transactions.Describe("unfinished")
		same(t, "state", described.State, "Ongoing")
		p := newTransactor("unfinished", 2)
		p.ProducerID, p.Epoch = described.ProducerID, described.ProducerEpoch
		check(t, p.end(c, true))
		same(t, "the offset that was pending", committedOffset(c, "readers", "gapped"), 1)
	})
	same(t, "committed records", values(), []string{"committed early", "committed late", "open", "outside"})
}

// fillLedger commits one transaction and aborts another.
func fillLedger(t *testing.T, r *rig, c *coordinators, version int, when string) {
	p := newTransactor(when, version)
	check(t, p.takeOver(c))
	for offset, outcome := range []string{"committed ", "aborted "} {
		check(t, p.send(c, r.Topic("ledger"), true, record{value: outcome + when, timestamp: epoch}))
		check(t, p.sendOffset(c, r.Store, "readers", "ledger", int64(version+offset)))
		check(t, p.end(c, offset == 0))
	}
}

// TestCurrentFormatHasAFixture writes the fixture for a new format, and fails until it is there.
func TestCurrentFormatHasAFixture(t *testing.T) {
	r := newRig(t)
	var marker struct{ Format int }
	check(t, json.Unmarshal(contents(t, r.disk, directory+"/headgate.json"), &marker))
	fixture := fmt.Sprint("testdata/format-", marker.Format)
	if _, err := os.Stat(fixture); !errors.Is(err, fs.ErrNotExist) {
		check(t, err)
		return
	}
	fillFixture(t, r)
	crashed, stopped := crashFixture(t, r), r.stop()
	r.openOn(stopped.AfterKill()) // on a copy, since loading the coordinators writes to it
	description := describe(t, r.Store)
	for ending, disk := range map[string]*simulated.Disk{"crashed": crashed, "stopped": stopped} {
		for name, text := range tree(t, disk, directory, "") {
			name = filepath.Join(fixture, ending, strings.TrimPrefix(name, directory))
			check(t, os.MkdirAll(filepath.Dir(name), 0o750))
			check(t, os.WriteFile(name, []byte(text), 0o600))
		}
	}
	check(t, os.WriteFile(filepath.Join(fixture, "contents.txt"), []byte(description), 0o600))
	t.Fatalf("wrote %s: commit it", fixture)
}

func openFixture(t *testing.T, root string, output *logBuffer, age time.Duration) *storage.Store {
	store, err := storage.Open(storage.Options{
		Directory: root, FileSystem: filesystem.Real{}, MaintenanceInterval: -1, Logger: zerolog.New(output).Level(zerolog.WarnLevel),
		Now: func() time.Time { return time.UnixMilli(epoch).Add(age) },
	})
	check(t, err)
	return store
}

// fillFixture uses every kind of file and record, and leaves some of them after the recovery points.
func fillFixture(t *testing.T, r *rig) {
	for range 8 {
		_, err := r.NewProducerID()
		check(t, err)
	}
	_, err := r.CreateTopic("gapped", 1, nil)
	check(t, err)
	for _, value := range []string{"before the power cut", "after it"} {
		log := r.Topic("gapped").Partition(0)
		appended, err := log.Append(batchOf(record{value: value, timestamp: epoch}))
		check(t, err)
		check(t, syncTo(log, appended.NextOffset))
		if appended.BaseOffset == 0 {
			r.cutPower()
		}
	}
	_, err = r.CreateTopic("events", 2, configs{"segment.bytes": "400", "index.interval.bytes": "100", "max.message.bytes": "400"})
	check(t, err)
	_, err = r.CreateTopic("table", 1, compacted(nil))
	check(t, err)
	_, err = r.CreateTopic("ledger", 1, configs{"retention.ms": "-1"})
	check(t, err)
	for i := range 10 {
		if i == 6 {
			r.restart()
		}
		r.append(compressed(codecs[i%len(codecs)], record{key: "k", value: fmt.Sprint("event ", i), timestamp: epoch + int64(i)}))
		value := strings.Repeat("v", i%4)
		_, err := r.Topic("table").Partition(0).Append(batchOf(record{key: fmt.Sprint(i % 5), value: value, timestamp: epoch}))
		check(t, err)
	}
	r.append(sequenced(1, 0, 2))
	_, err = r.log().DeleteRecords(1)
	check(t, err)
	withCoordinator(t, r.Store, func(coordinator *coordinators) {
		check(t, commitOffset(coordinator, "readers", "events", 3))
		check(t, commitOffset(coordinator, "readers", "table", 99)) // beyond the end
		check(t, commitOffset(coordinator, "deleted", "table", 1))
		fillLedger(t, r, coordinator, 1, "early")
	})
	r.maintain()
	r.restart()

	r.append(sequenced(1, 2, 2))
	withCoordinator(t, r.Store, func(coordinator *coordinators) {
		await(coordinator.DeleteGroups, &kmsg.DeleteGroupsRequest{Groups: []string{"deleted"}})
		await(coordinator.Offsets().Commit, &kmsg.OffsetCommitRequest{
			Version: 8, Group: "readers", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
				{Topic: "events", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 11, LeaderEpoch: 2, Metadata: new("a note")}}},
			},
		})
		fillLedger(t, r, coordinator, 2, "late")
		unfinished := newTransactor("unfinished", 2)
		check(t, unfinished.takeOver(coordinator))
		check(t, unfinished.send(coordinator, r.Topic("ledger"), true, record{value: "open", timestamp: epoch}))
		check(t, unfinished.sendOffset(coordinator, r.Store, "readers", "gapped", 1))
		_, err := r.Topic("ledger").Partition(0).Append(batchOf(record{value: "outside", timestamp: epoch}))
		check(t, err)
		formGroup(coordinator)
	})
	r.sync()

	// The broker would refuse such small segments. Every key is set, so that no later check can turn one away unnoticed.
	every := configs{}
	for _, key := range topicconfig.Keys {
		every[key.Name] = key.Default
	}
	every["retention.ms"], every["index.interval.bytes"] = "-1", "100"
	_, err = r.SetConfigs("events", every)
	check(t, err)
	_, err = r.SetConfigs("table", configs{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0.0"})
	check(t, err)
}

// crashFixture kills the store in the middle of an append, and of a topic's deletion.
func crashFixture(t *testing.T, r *rig) *simulated.Disk {
	doomed, err := r.CreateTopic("doomed", 1, nil)
	check(t, err)
	_, err = doomed.Partition(0).Append(batchOf(record{value: "deleted"}))
	check(t, err)
	crashed := r.disk.AfterKill()
	check(t, r.DeleteTopic("doomed"))
	check(t, crashed.Rename(directory+"/topics/doomed.json", directory+"/topics/doomed.gone"))
	const lastLog = directory + "/table-0/00000000000000000008.log"
	put(t, crashed, lastLog, append(contents(t, crashed, lastLog), batchOf(record{key: "torn"})[:40]...))
	return crashed
}

func withCoordinator(t *testing.T, store *storage.Store, use func(*coordinators)) {
	coordinator, err := openCoordinators(store, time.Now, zerolog.Nop())
	check(t, err)
	defer coordinator.Close()
	use(coordinator)
}

func formGroup(coordinator *coordinators) {
	join := func(request *kmsg.JoinGroupRequest, reply func(*kmsg.JoinGroupResponse)) {
		coordinator.Join(request, groups.Client{ID: "client", Host: "/127.0.0.1"}, reply)
	}
	joined := await(join, &kmsg.JoinGroupRequest{
		Version: 5, Group: "readers", InstanceID: new("instance"), SessionTimeoutMillis: 600_000, RebalanceTimeoutMillis: 600_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: []byte("subscription")}},
	})
	await(coordinator.Sync, &kmsg.SyncGroupRequest{
		Group: "readers", MemberID: joined.MemberID, Generation: joined.Generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte("assignment")}},
	})
}

func describe(t *testing.T, store *storage.Store) string {
	var text strings.Builder
	fmt.Fprintf(&text, "cluster %s\n", store.ClusterID())
	for _, topic := range store.Topics() {
		fmt.Fprintf(&text, "topic %s, id %x, configs %v\n", topic.Name, topic.ID, topic.Configs)
		if topic.Name == journal.Topic {
			withCoordinator(t, store, func(coordinator *coordinators) { describeGroups(&text, coordinator) })
			continue
		}
		for index, log := range topic.Partitions {
			describeLog(t, &text, index, log)
		}
	}
	return text.String()
}

func describeLog(t *testing.T, text *strings.Builder, index int, log *storage.Log) {
	start, end := log.Offsets()
	latestOffset, _, err := log.MaxTimestamp()
	check(t, err)
	fmt.Fprintf(text, "  partition %d spans %d to %d, latest timestamp at %d\n", index, start, end, latestOffset)
	for asked := range int32(fixtureEpochs) {
		_, end := log.EndOfEpoch(asked)
		fmt.Fprintf(text, "    epoch %d ends at %d\n", asked, end)
	}
	records, err := readAll(log)
	check(t, err)
	for _, r := range records {
		fmt.Fprintf(text, "    %d at %d in epoch %d: %q = %q\n", r.offset, r.timestamp, log.EpochAt(r.offset), r.key, r.value)
	}
}

func describeGroups(text *strings.Builder, coordinator *coordinators) {
	for _, listed := range coordinator.List(&kmsg.ListGroupsRequest{}).Groups {
		g := coordinator.Describe(&kmsg.DescribeGroupsRequest{Groups: []string{listed.Group}}).Groups[0]
		fmt.Fprintf(text, "  group %s is %s, %s, %s\n", g.Group, g.State, g.ProtocolType, g.Protocol)
		for _, m := range g.Members {
			fmt.Fprintf(text, "    member %s, %s, %s at %s: %q, %q\n", m.MemberID, *m.InstanceID, m.ClientID, m.ClientHost, m.ProtocolMetadata, m.MemberAssignment)
		}
		for _, topic := range await(coordinator.Offsets().Fetch, &kmsg.OffsetFetchRequest{Version: 7, Group: g.Group}).Topics {
			for _, p := range topic.Partitions {
				fmt.Fprintf(text, "    %s-%d is at %d in epoch %d: %q\n", topic.Topic, p.Partition, p.Offset, p.LeaderEpoch, *p.Metadata)
			}
		}
	}
}

// A start on an older format raises its number, and may have a crash to repair as well.
func TestPowerCutWhileOpeningAnOlderFormat(t *testing.T) {
	for _, fixture := range []string{"testdata/format-1", "testdata/format-2"} {
		want, err := os.ReadFile(filepath.Join(fixture, "contents.txt"))
		check(t, err)
		for _, ending := range []string{"stopped", "crashed"} {
			r := newRig(t)
			disk := simulatedCopy(t, filepath.Join(fixture, ending))
			var cuts []*simulated.Disk
			atEveryChange(t, disk, func(_ simulated.Call, number uint64) error {
				cuts = append(cuts, disk.AfterPowerCut(0), disk.AfterPowerCut(number))
				return nil
			})
			r.openOn(disk)
			check(t, r.Close())
			same(t, "the start wrote something", len(cuts) > 0, true)
			for _, cut := range cuts {
				r.openOn(cut)
				same(t, "contents", describe(t, r.Store), string(want))
				same(t, "the format is raised", strings.Contains(string(contents(t, cut, directory+"/headgate.json")), `"format": 3`), true)
			}
		}
	}
}

func simulatedCopy(t *testing.T, root string) *simulated.Disk {
	disk := simulated.NewDisk()
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		target := filepath.Join(directory, name)
		if err != nil || entry.IsDir() {
			return errors.Join(err, disk.MakeDirectory(target), disk.SyncDirectory(filepath.Dir(target)))
		}
		bytes, err := os.ReadFile(filepath.Join(root, name))
		put(t, disk, target, bytes)
		return err
	}))
	return disk
}
