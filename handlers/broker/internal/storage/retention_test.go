package storage_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

func TestRetentionByTime(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "300", "retention.ms": "1000"})
	old := r.fill(3)
	r.clock.Add(500)
	r.fill(4)
	region, err := r.log().Read(0, 1000, true)
	check(t, err)
	r.clock.Add(500)
	r.maintain()
	r.wantOffsets(0, 7)
	r.clock.Add(1)
	r.maintain()
	r.wantOffsets(3, 7)
	wantRegion(t, region, old)

	r.clock.Add(500)
	r.maintain()
	r.cutPower()
	r.wantOffsets(7, 7)
	same(t, "log files", tree(t, r.disk, directory, ".log"), map[string]string{segmentPath(7, ".log"): ""})
	same(t, "the next offset", r.fill(1)[0].offset, gap+7)
	r.wantSilence()
}

func TestRecordsWithoutTimestampsAgeByTheClock(t *testing.T) {
	r := newRig(t)
	r.create(configs{"retention.ms": "1000"})
	r.append(batchOf(record{value: "v", timestamp: -1}))
	r.restart()
	r.maintain()
	r.wantOffsets(0, 1)
	r.clock.Add(1001)
	r.maintain()
	r.wantOffsets(1, 1)
}

func TestRetentionBySizeKeepsAtLeastTheLimit(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "300", "retention.bytes": "450"})
	r.fill(10)
	r.maintain()
	r.wantOffsets(3, 10)
	r.fill(1)
	r.maintain()
	r.wantOffsets(6, 11)
	same(t, "size", r.Stats().Bytes, 500)
}

func TestRetentionCanBeOff(t *testing.T) {
	for _, settings := range []configs{{"retention.ms": "-1"}, {"retention.bytes": "1", "cleanup.policy": "compact"}} {
		r := newRig(t)
		r.create(settings)
		r.fill(3)
		r.clock.Add(1 << 40)
		r.maintain()
		r.wantOffsets(0, 3)
	}
}

func TestDeleteRecords(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "300"})
	records := r.fill(8)
	for _, before := range []int64{-2, 9} {
		_, err := r.log().DeleteRecords(before)
		wantError(t, err, storage.ErrOffsetOutOfRange)
	}
	for _, before := range []int64{4, 2} {
		start, err := r.log().DeleteRecords(before)
		check(t, err)
		same(t, "start", start, 4)
	}
	r.cutPower()
	same(t, "records", r.records(), records[4:])
	r.maintain()
	same(t, "size", r.Stats().Bytes, 5*batchBytes)

	_, err := r.log().DeleteRecords(8)
	check(t, err)
	r.maintain()
	r.restart()
	r.wantOffsets(8, 8)
	same(t, "size", r.Stats().Bytes, 0)
}

func TestBackgroundWorkNeedsNoCall(t *testing.T) {
	r := newRig(t, func(o *storage.Options) { o.MaintenanceInterval = time.Millisecond })
	r.create(configs{"segment.bytes": "300", "retention.ms": "1000"})
	r.fill(4)
	eventually(t, "a roll has brought a checkpoint", func() bool {
		return len(tree(t, r.disk.AfterKill(), directory, "recovery-point")) == 1
	})
	r.clock.Add(1001)
	eventually(t, "the records have expired", func() bool { return r.Stats().Bytes == 0 })
}

// A server that was restarted every few minutes never reached its first pass.
func TestFirstPassComesSoonAfterAStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(o *storage.Options) { o.MaintenanceInterval = time.Hour })
		r.create(configs{"retention.ms": "1000"})
		for _, step := range []struct {
			wait  time.Duration
			bytes int64
		}{{time.Minute, 0}, {time.Minute, batchBytes}, {time.Hour, 0}} {
			r.fill(1)
			r.clock.Add(1001)
			time.Sleep(step.wait) // on the bubble's clock
			same(t, "bytes", r.Stats().Bytes, step.bytes)
		}
	})
}

func TestPowerCutDuringRetentionLeavesNoGap(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "200", "retention.ms": "1000"})
	records := r.fill(10)
	r.maintain()
	r.clock.Add(1001)
	var cuts []*simulated.Disk
	atEveryChange(t, r.disk, func(_ simulated.Call, number uint64) error {
		for outcome := range uint64(4) {
			cuts = append(cuts, r.disk.AfterPowerCut(number<<8|outcome))
		}
		return nil
	})
	r.maintain()
	r.wantOffsets(10, 10)
	for _, disk := range slices.Clone(cuts) {
		r.openOn(disk)
		start, _ := r.log().Offsets()
		r.wantOffsets(start, 10)
		same(t, "records", r.records(), records[start:])
	}
}

func TestRetentionIsNotTakenForLossAfterAKill(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "300", "retention.bytes": "300"})
	r.fill(12)
	r.restart()
	var killed []*simulated.Disk
	atEveryChange(t, r.disk, func(simulated.Call, uint64) error {
		killed = append(killed, r.disk.AfterKill())
		return nil
	})
	r.maintain()
	r.disk.Intercept(nil)
	r.wantOffsets(9, 12)
	for _, disk := range append(killed, r.disk.AfterKill()) {
		r.openOn(disk)
		r.wantSilence()
	}
}
