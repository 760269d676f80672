package storage_test

import (
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

func inBackground(o *storage.Options) { o.MaintenanceInterval = storage.DefaultMaintenanceInterval }

// The sleeps in this file are on the bubble's clock.

func TestReadinessFollowsTheDiskWithoutAnyClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, inBackground)
		r.disk.Intercept(func(call simulated.Call) error { t.Errorf("a sound disk was probed: %v", call); return nil })
		time.Sleep(10 * time.Second)
		check(t, r.Ready())
		r.disk.Intercept(nil)

		r.disk.SetFreeSpace(100)
		time.Sleep(2 * time.Second)
		wantError(t, r.Ready(), syscall.ENOSPC)
		full := r.disk.AfterKill()
		full.SetFreeSpace(0)
		r.openOn(full)
		wantError(t, r.Ready(), syscall.ENOSPC)

		full.SetFreeSpace(2 << 20)
		time.Sleep(2 * time.Second)
		check(t, r.Ready())
		same(t, "files left by the probe", len(tree(t, full, directory, ".tmp")), 0)
	})
}

func TestFailedDiskIsNotReadyWhileNoPartitionTakesWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, inBackground)
		r.create(nil)
		r.fill(1)
		r.disk.Intercept(failing(simulated.SyncFile, "", syscall.EIO))
		wantError(t, syncTo(r.log(), 1), syscall.EIO)
		time.Sleep(2 * time.Second)
		wantError(t, r.Ready(), syscall.EIO)

		r.disk.Intercept(nil)
		time.Sleep(2 * time.Second)
		wantError(t, r.Ready(), syscall.EIO)
		_, err := r.CreateTopic("sound", 1, nil)
		check(t, err)
		time.Sleep(2 * time.Second)
		check(t, r.Ready())
	})
}

func TestCompactionDoesNotWaitForRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, inBackground)
		r.create(configs{"cleanup.policy": "compact", "max.compaction.lag.ms": "1000"})
		time.Sleep(time.Second)
		for range 4 {
			r.fill(3)
			r.clock.Add(1001)
			time.Sleep(15 * time.Second)
			same(t, "records", len(r.records()), 1)
		}
	})
}
