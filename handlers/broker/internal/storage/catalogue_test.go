package storage_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

func TestTopicChangesAreDurableOnReturn(t *testing.T) {
	r := newRig(t)
	log := r.create(configs{"cleanup.policy": "compact"})
	id := r.Topic("events").ID
	r.fill(1)
	r.sync()
	_, err := r.AddPartitions("events", 3)
	check(t, err)
	topic, err := r.SetConfigs("events", configs{"retention.ms": "5", "max.message.bytes": "7"})
	check(t, err)
	same(t, "the log was kept", topic.Partition(0) == log, true)

	r.cutPower()
	topic = r.TopicByID(id)
	want := storage.DefaultLogConfig()
	want.RetentionMillis = 5
	same(t, "partitions", len(topic.Partitions), 3)
	same(t, "configs", topic.Configs, configs{"retention.ms": "5", "max.message.bytes": "7"})
	same(t, "config in effect", topic.Config, want)
	same(t, "partitions out of range", topic.Partition(3) == nil && topic.Partition(-1) == nil, true)
	r.wantOffsets(0, 1)
}

func TestInvalidTopicsAreRefused(t *testing.T) {
	r := newRig(t)
	_, err := r.CreateTopic("a.b", 2, nil)
	check(t, err)
	for _, name := range []string{"", ".", "..", "../up", "a/b", "é", "a b", strings.Repeat("x", 250), "a_b"} {
		_, err = r.CreateTopic(name, 1, nil)
		wantError(t, err, storage.ErrInvalidTopic)
	}
	_, err = r.CreateTopic("a.b", 1, nil)
	wantError(t, err, storage.ErrTopicExists)
	for _, count := range []int{-1, 0, storage.MaxPartitions + 1} {
		_, err = r.CreateTopic("c", count, nil)
		wantError(t, err, storage.ErrInvalidPartitions)
	}
	for _, settings := range []configs{{"segment.bytes": "2147483648"}, {"retention.ms": "soon"}, {"cleanup.policy": "shred"}} {
		_, err = r.CreateTopic("c", 1, settings)
		wantError(t, err, storage.ErrInvalidConfig)
	}
	_, err = r.AddPartitions("a.b", 2)
	wantError(t, err, storage.ErrInvalidPartitions)
	wantError(t, r.DeleteTopic("c"), storage.ErrUnknownTopic)
	r.restart()
	same(t, "topics", len(r.Topics()), 1)
}

func TestLongestNamesFitARealFileSystem(t *testing.T) {
	store, err := storage.Open(storage.Options{Directory: t.TempDir()})
	check(t, err)
	name := strings.Repeat("x", 249)
	topic, err := store.CreateTopic(name, storage.MaxPartitions, nil)
	check(t, err)
	_, err = topic.Partition(storage.MaxPartitions - 1).Append(batchOf(record{value: "v"}))
	check(t, err)
	check(t, store.DeleteTopic(name))
	check(t, store.Close())
}

type wakeCounter struct{ count int }

func (w *wakeCounter) Wake() { w.count++ }

func TestDeletedTopicIsGoneButReadsInProgressFinish(t *testing.T) {
	r := newRig(t)
	log := r.create(nil)
	id, records := r.Topic("events").ID, r.fill(3)
	neighbour, err := r.CreateTopic("events-0", 1, nil)
	check(t, err)
	_, err = neighbour.Partition(0).Append(batchOf(record{value: "stays"}))
	check(t, err)
	region, err := log.Read(0, 1000, true)
	check(t, err)
	var watcher wakeCounter
	log.Watch(&watcher)

	check(t, r.DeleteTopic("events"))
	same(t, "wake-ups", watcher.count, 1)
	same(t, "found by id or name", r.TopicByID(id) != nil || r.Topic("events") != nil, false)
	_, err = log.Append(batchOf(record{value: "late"}))
	wantError(t, err, storage.ErrUnknownTopic)
	wantError(t, syncTo(log, 3), storage.ErrUnknownTopic)
	same(t, "log files", len(tree(t, r.disk, directory, ".log")), 1)
	wantRegion(t, region, records)
	eventually(t, "the deleted file is closed", func() bool { return r.disk.OpenFiles() == 1 })

	r.create(nil)
	same(t, "the id is new", r.Topic("events").ID != id, true)
	r.cutPower()
	r.wantOffsets(0, 0)
}

// wantRegion reads a region and releases it.
func wantRegion(t *testing.T, region storage.Region, want []record) {
	t.Helper()
	defer region.File.Release()
	bytes, err := region.AppendTo(nil)
	check(t, err)
	got, err := parse(bytes)
	check(t, err)
	same(t, "the region", got, want)
}

func TestNameIsNotReusedUntilTheOldFilesAreGone(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(3)
	r.disk.Intercept(failing(simulated.RemoveFile, ".log", syscall.EIO))
	wantError(t, r.DeleteTopic("events"), storage.ErrStorage)
	_, err := r.CreateTopic("events", 1, nil)
	wantError(t, err, storage.ErrStorage)

	r.disk.Intercept(nil)
	r.create(nil)
	r.kill()
	r.wantOffsets(0, 0)
}

func TestPartitionsOutliveALostTopicFile(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	records := r.fill(3)
	disk := r.stop()
	check(t, disk.Remove(directory+"/topics/events.json"))
	r.openOn(disk)
	r.wantLogged("belongs to no topic", "events-0")
	r.create(nil)
	same(t, "records", r.records(), records)
}

func TestDamagedTopicFileStopsTheStart(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	disk := r.stop()
	put(t, disk, directory+"/topics/events.json", []byte("{"))
	_, err := storage.Open(storage.Options{Directory: directory, FileSystem: disk})
	if err == nil || !strings.Contains(err.Error(), "topics/events.json: it is damaged") {
		t.Fatalf("got %v", err)
	}
}

// A listing for each topic would make the deletion of all take quadratic time.
func TestDeletingATopicDoesNotListTheDataDirectory(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(1)
	r.disk.Intercept(failing(simulated.ListDirectory, directory, syscall.EIO))
	check(t, r.DeleteTopic("events"))
	r.disk.Intercept(nil)
	same(t, "log files", len(tree(t, r.disk, directory, ".log")), 0)
	r.wantSilence()
}
