package storage_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

var crashSeeds = flag.Uint64("crash-seeds", 1, "how many seeds the crash and fault tests run")

func eachSeed(t *testing.T, test func(t *testing.T, seed uint64)) {
	for seed := range *crashSeeds {
		t.Run(fmt.Sprint("seed ", seed+1), func(t *testing.T) { test(t, seed+1) })
	}
}

// atEveryChange calls visit before each call that changes or syncs the disk, until it fails.
func atEveryChange(t *testing.T, disk *simulated.Disk, visit func(call simulated.Call, number uint64) error) {
	var mu sync.Mutex
	var number uint64
	disk.Intercept(func(call simulated.Call) error {
		mu.Lock()
		defer mu.Unlock()
		if call.Operation == simulated.ReadFile || call.Operation == simulated.ListDirectory || call.Operation == simulated.OpenFile || t.Failed() {
			return nil
		}
		number++
		if err := visit(call, number); err != nil {
			t.Errorf("before call %d, %s %s: %v", number, call.Operation, call.Path, err)
		}
		return nil
	})
}

func TestPowerCutAtEveryWriteAndSync(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		w := newWorkload(seed)
		var cuts int
		swapped := map[string]bool{}
		atEveryChange(t, w.disk, func(call simulated.Call, number uint64) error {
			if call.Operation == simulated.RenameFile && strings.HasSuffix(call.Path, ".log.cleaned") {
				swapped[strings.Split(call.Path, "/")[2]] = true
			}
			cuts++
			known := w.promises()
			// Several names may be waiting for a directory's sync, and only some mixes of them are telling.
			outcomes := uint64(1)
			if call.Operation == simulated.SyncDirectory {
				outcomes = 12
			}
			err := w.audit(w.disk.AfterPowerCut(0), known)
			for outcome := range outcomes {
				err = cmp.Or(err, w.audit(w.disk.AfterPowerCut(seed<<32|number<<8|outcome), known))
			}
			return err
		})
		check(t, w.run(12))
		check(t, w.audit(w.disk.AfterPowerCut(0), w.promises()))
		same(t, "logs that were compacted", slices.Sorted(maps.Keys(swapped)), []string{"__consumer_offsets-0", "compacted-0"})
		t.Logf("cut the power at %d calls", cuts)
	})
}

// A restart builds on what it sees, which after a kill need not be durable, and
// may itself be cut short.
func TestPowerCutWhileRecovering(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		w := newWorkload(seed)
		atEveryChange(t, w.disk, func(_ simulated.Call, number uint64) error {
			known, disk := w.promises(), w.disk.AfterKill()
			if number%2 == 0 {
				disk = w.disk.AfterPowerCut(seed<<32 | number)
			}
			var cut *simulated.Disk
			atEveryChange(t, disk, func(_ simulated.Call, inner uint64) error {
				if inner <= 1+(seed+number/2)%30 {
					cut = disk.AfterPowerCut(seed<<32 | number<<8 | inner)
				}
				return nil
			})
			return errors.Join(w.audit(disk, known), w.audit(cut, known))
		})
		check(t, w.run(6))
	})
}

func TestFaultAtEveryCall(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		for target := int64(1); ; target++ {
			w := newWorkload(seed)
			var calls atomic.Int64
			var failed simulated.Call
			w.disk.Intercept(func(call simulated.Call) error {
				if calls.Add(1) != target {
					return nil
				}
				failed = call
				return syscall.EIO
			})
			err := w.run(4)
			if calls.Load() < target {
				t.Logf("failed each of %d calls", calls.Load())
				return
			}
			if err = cmp.Or(err, w.audit(w.disk.AfterPowerCut(seed<<32|uint64(target)), w.promises())); err != nil {
				t.Fatalf("after call %d, %s %s, failed: %v", target, failed.Operation, failed.Path, err)
			}
		}
	})
}

// audit starts on what a crash left, and holds it to what clients were promised.
func (w *workload) audit(disk *simulated.Disk, known promises) error {
	var output logBuffer
	store, err := storage.Open(w.options(disk, zerolog.New(&output)))
	if err != nil {
		return err
	}
	err = errors.Join(auditLeftovers(disk, store), auditCatalogue(store, known), auditCommits(store, known))
	for name, h := range known.histories {
		if topic := store.Topic(name); topic != nil {
			err = errors.Join(err, auditLog(topic, h), auditEpochs(topic.Partition(0)))
			if topic.Partition(0).LeaderEpoch() <= known.stamped {
				err = errors.Join(err, fmt.Errorf("leader epoch %d was used before", topic.Partition(0).LeaderEpoch()))
			}
		}
	}
	if strings.Contains(output.String(), `"level":"error"`) || strings.Contains(output.String(), "belongs to no topic") {
		err = errors.Join(err, errors.New("the crash was taken for damage"))
	}
	if err = errors.Join(err, store.Close()); err != nil {
		return fmt.Errorf("%w\n%s", err, output.String())
	}
	return nil
}

// auditLeftovers checks that the start removed the files of every change that the crash cut short.
func auditLeftovers(disk *simulated.Disk, store *storage.Store) error {
	for _, topic := range store.Topics() {
		entries, err := disk.List(path.Join(directory, topic.Name+"-0"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			base, kind, _ := strings.Cut(entry.Name, ".")
			isItsLog := func(other filesystem.Entry) bool { return other.Name == base+".log" }
			if strings.HasSuffix(kind, ".cleaned") || strings.HasSuffix(kind, "index") && !slices.ContainsFunc(entries, isItsLog) {
				return fmt.Errorf("%s: the start left %s", topic.Name, entry.Name)
			}
		}
	}
	return nil
}

func auditCatalogue(store *storage.Store, known promises) error {
	if known.clusterID != "" && store.ClusterID() != known.clusterID {
		return errors.New("the cluster id changed")
	}
	if id, err := store.NewProducerID(); err != nil || id <= known.producerID {
		return errors.Join(err, fmt.Errorf("producer id %d came after %d", id, known.producerID))
	}
	for name, id := range known.topicIDs {
		if store.TopicByID(id) == nil {
			return fmt.Errorf("topic %s is lost", name)
		}
	}
	if topic := store.Topic(passingTopic); topic != nil {
		records, err := readAll(topic.Partition(0))
		foreign := func(r record) bool { return r.value != string(topic.ID[:]) }
		if err != nil || slices.Contains(known.deletedIDs, topic.ID) || slices.ContainsFunc(records, foreign) {
			return errors.Join(err, errors.New("a deleted topic or its records came back"))
		}
	}
	return nil
}

func auditCommits(store *storage.Store, known promises) error {
	coordinator, err := openCoordinators(store, time.Now, zerolog.Nop())
	if err != nil {
		return err
	}
	defer coordinator.Close()
	for group, want := range known.commits {
		if got := max(committedOffset(coordinator, group, plainTopic), 0); !want.admit(got) {
			return fmt.Errorf("%s is at offset %d, want %+v", group, got, want)
		}
	}
	return nil
}

// auditLog checks the log, has the producer retry all that may have been in flight, and checks it again.
func auditLog(topic *storage.Topic, h history) error {
	if err := auditRecords(topic, h); err != nil {
		return fmt.Errorf("%s: %w", topic.Name, err)
	}
	for i := max(len(h.batches)-5, 0); i < len(h.batches); i++ {
		appended, err := topic.Partition(0).Append(h.batch(i))
		if want := h.batches[i][0].offset; err != nil || withoutGaps(appended.BaseOffset) != want {
			return errors.Join(err, fmt.Errorf("%s: the retry of offset %d got %+v", topic.Name, want, appended))
		}
		if !appended.Duplicate && appended.BaseOffset < h.readable {
			return fmt.Errorf("%s: offset %d is used again, though all below %d could be read", topic.Name, appended.BaseOffset, h.readable)
		}
	}
	h.end.acknowledged = h.end.attempted
	if err := auditRecords(topic, h); err != nil {
		return fmt.Errorf("%s, after the retries: %w", topic.Name, err)
	}
	return nil
}

// auditEpochs checks that the history agrees with the stamp of every batch.
func auditEpochs(log *storage.Log) error {
	return log.Scan(0, func(bytes []byte) error {
		batch := wire.Batch(bytes)
		_, end := log.EndOfEpoch(batch.LeaderEpoch())
		_, earlierEnd := log.EndOfEpoch(batch.LeaderEpoch() - 1)
		if log.EpochAt(batch.BaseOffset()) != batch.LeaderEpoch() || end < batch.NextOffset() || earlierEnd > batch.BaseOffset() {
			return fmt.Errorf("offset %d has epoch %d, which spans %d to %d", batch.BaseOffset(), batch.LeaderEpoch(), earlierEnd, end)
		}
		return nil
	})
}

func auditRecords(topic *storage.Topic, h history) error {
	log, sent := topic.Partition(0), slices.Concat(h.batches...)
	start, end := log.Offsets()
	start, end = withoutGaps(start), withoutGaps(end)
	if !h.start.admit(start) || !h.end.admit(end) {
		return fmt.Errorf("it spans %d to %d, want %+v to %+v", start, end, h.start, h.end)
	}
	got, err := readAll(log)
	if err != nil {
		return err
	}
	for i := range got {
		got[i].offset = withoutGaps(got[i].offset)
		if r := got[i]; r != sent[r.offset] || i > 0 && r.offset <= got[i-1].offset {
			return fmt.Errorf("record %v is wrong or doubled", r)
		}
	}
	if topic.Config.Compact && !maps.Equal(latest(got), latest(sent[:end])) || !topic.Config.Compact && len(got) != int(end-start) {
		return fmt.Errorf("records are lost or back: got %v of %v", got, sent[start:end])
	}
	if len(got) > 0 {
		want := got[len(got)/2]
		if offset, _, err := log.OffsetForTime(want.timestamp); err != nil || withoutGaps(offset) != want.offset {
			return errors.Join(err, fmt.Errorf("the time of offset %d led to %d", want.offset, offset))
		}
	}
	return nil
}
