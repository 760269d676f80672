package storage_test

import (
	"errors"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

// holdSyncs makes syncs of log files wait. Started is closed when the first does.
func holdSyncs(r *rig) (started <-chan struct{}, release func()) {
	first, gate := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(first) })
	r.disk.Intercept(func(call simulated.Call) error {
		if call.Operation == simulated.SyncFile && strings.HasSuffix(call.Path, ".log") {
			announce()
			<-gate
		}
		return nil
	})
	release = sync.OnceFunc(func() { close(gate) })
	r.t.Cleanup(release)
	return first, release
}

func TestWaitersShareASyncAndFinishInOrder(t *testing.T) {
	r := newRig(t)
	log := r.create(nil)
	started, release := holdSyncs(r)
	finished := make(chan int32, 100)
	for i := range int32(100) {
		log.AfterSync(r.append(sequenced(0, i, 1)).NextOffset, func(err error) {
			if err != nil {
				t.Error(err)
			}
			finished <- i
		})
		<-started
	}
	same(t, "records readable during the sync", len(r.records()), 100)
	same(t, "finished before the sync", len(finished), 0)
	release()
	for i := range int32(100) {
		same(t, "next to finish", <-finished, i)
	}
	same(t, "syncs", r.Stats().Syncs, 2)
	r.cutPower()
	r.wantOffsets(0, 100)
}

func TestDuplicateWaitsForItsOriginal(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.append(sequenced(0, 0, 1))
	started, release := holdSyncs(r)
	done := afterSync(r.log(), r.append(sequenced(0, 0, 1)).NextOffset)
	<-started
	same(t, "finished before the sync", len(done), 0)
	release()
	check(t, <-done)
	r.cutPower()
	r.wantOffsets(0, 1)
}

func TestNeverSyncAnswersAtOnce(t *testing.T) {
	r := newRig(t, func(o *storage.Options) { o.NeverSync = true })
	r.create(nil)
	r.fill(1)
	same(t, "finished inside the call", len(afterSync(r.log(), 1)), 1)
	same(t, "syncs", r.Stats().Syncs, 0)
	r.restart()
	r.wantOffsets(0, 1)
}

func TestMoreLogsWaitThanThereAreSyncs(t *testing.T) {
	r := newRig(t)
	topic, err := r.CreateTopic("wide", 100, nil)
	check(t, err)
	_, release := holdSyncs(r)
	var waits []<-chan error
	for sequence := range int32(2) {
		for _, log := range topic.Partitions {
			appended, err := log.Append(sequenced(0, sequence, 1))
			check(t, err)
			waits = append(waits, afterSync(log, appended.NextOffset))
		}
	}
	release()
	check(t, r.Close())
	for _, done := range waits {
		same(t, "finished by the time Close returns", len(done), 1)
		check(t, <-done)
	}
}

func TestFullDiskRefusesAppendsUntilThereIsRoom(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	records := r.fill(3)
	r.disk.SetFreeSpace(batchBytes / 2)
	r.wantRefusal(sequenced(0, 0, 1), storage.ErrStorage)
	r.wantRefusal(sequenced(0, 0, 1), syscall.ENOSPC)
	r.wantLogged("cannot append to", "no space left")
	same(t, "bytes in the file", len(contents(t, r.disk, firstLog)), 3*batchBytes)
	same(t, "records", r.records(), records)

	full := r.disk.AfterKill()
	full.SetFreeSpace(0)
	r.openOn(full)
	same(t, "records after a start on the full disk", r.records(), records)
	full.SetFreeSpace(-1)
	same(t, "the retry is no duplicate", r.append(sequenced(0, 0, 1)).Duplicate, false)
	r.sync()
	r.cutPower()
	r.wantOffsets(0, 4)
}

func TestRetentionAndDeletionFreeAFullDisk(t *testing.T) {
	for name, free := range map[string]func(*rig){
		"retention": func(r *rig) { r.clock.Add(2000); r.maintain() },
		"deletion":  func(r *rig) { check(r.t, r.DeleteTopic("events")); r.create(nil) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.create(configs{"retention.ms": "1000"})
			r.fill(100)
			r.disk.SetFreeSpace(0)
			r.wantRefusal(sequenced(0, 0, 1), storage.ErrStorage)
			free(r)
			r.append(sequenced(0, 0, 1))
		})
	}
}

// After a failed sync Linux keeps the pages, calls them clean, and lets the next sync succeed.
func TestFailedSyncIsNeverTakenForSuccess(t *testing.T) {
	r := newRig(t)
	log := r.create(nil)
	r.append(sequenced(0, 0, 1))
	r.sync()
	r.append(sequenced(0, 1, 1))
	r.disk.Intercept(failing(simulated.SyncFile, ".log", syscall.EIO))
	wantError(t, syncTo(log, 2), storage.ErrStorage)
	r.disk.Intercept(nil)

	wantError(t, syncTo(log, 2), syscall.EIO)
	check(t, syncTo(log, 1))
	r.wantRefusal(sequenced(0, 1, 1), storage.ErrStorage)
	r.wantLogged("read-only until a restart")
	same(t, "readable records", len(r.records()), 2)
	same(t, "failed partitions", r.Stats().FailedPartitions, 1)

	check(t, r.Close())
	r.kill()
	same(t, "the retry is a duplicate", r.append(sequenced(0, 1, 1)).Duplicate, true)
	r.sync()
	r.cutPower()
	same(t, "records after the retry was acknowledged", len(r.records()), 2)
}

func TestRunningOutOfDescriptorsPasses(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(1)
	r.disk.Intercept(failing(simulated.SyncDirectory, "", syscall.EMFILE))
	err := syncTo(r.log(), 1)
	same(t, "a storage error", errors.Is(err, storage.ErrStorage), true)
	r.disk.Intercept(nil)
	r.sync()
	r.cutPower()
	r.wantOffsets(0, 1)
}

// No request in flight bounds the syncs that nobody waits for, so a slow disk must not let them pile up.
func TestSyncsThatNobodyAwaitsAreMerged(t *testing.T) {
	r := newRig(t)
	log := r.create(nil)
	started, release := holdSyncs(r)
	log.SyncSoon(r.append(sequenced(0, 0, 1)).NextOffset)
	<-started
	end := r.append(sequenced(0, 1, 1)).NextOffset
	log.SyncSoon(end)
	allocations := testing.AllocsPerRun(10, func() {
		for range 100_000 {
			log.SyncSoon(1)
		}
	})
	same(t, "allocations while the disk is busy", allocations, 0)
	release()
	eventually(t, "a second sync", func() bool { return r.Stats().Syncs == 2 })
	r.cutPower()
	r.wantOffsets(0, end)
}
