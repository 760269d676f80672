package storage_test

import (
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
)

// gap is how many offsets are skipped after a start that may have lost records.
const gap = 1_000_000_000

func (r *rig) nextOffset() int64 {
	r.t.Helper()
	return r.append(batchOf(record{value: "new", timestamp: epoch})).BaseOffset
}

func TestOffsetsAreSkippedOnlyWhenRecordsMayBeLost(t *testing.T) {
	for name, test := range map[string]struct {
		end  func(*rig)
		want int64
	}{
		"a clean stop":       {(*rig).restart, 5},
		"a kill":             {(*rig).kill, 5},
		"a power cut":        {(*rig).cutPower, 3 + gap},
		"a kill, then a cut": {func(r *rig) { r.kill(); r.sync(); r.fill(1); r.cutPower() }, 5 + gap},
		"a cut, then a stop": {func(r *rig) { r.cutPower(); r.restart() }, 3 + gap},
		"two cuts":           {func(r *rig) { r.cutPower(); r.fill(1); r.cutPower() }, 3 + 2*gap},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.create(nil)
			r.fill(3)
			r.sync()
			r.fill(2)
			test.end(r)
			same(t, "the next offset", r.nextOffset(), test.want)
			records := r.records()
			r.restart()
			same(t, "records after a restart", r.records(), records)
			same(t, "the offset after that", r.nextOffset(), test.want+1)
		})
	}
}

func TestAPartitionThatLostAllItsRecordsSkipsThem(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(2)
	r.cutPower()
	r.wantOffsets(0, 0)
	same(t, "the next offset", r.nextOffset(), gap)
}

func TestATopicMadeAfterAPowerCutStartsAtZero(t *testing.T) {
	r := newRig(t)
	r.cutPower()
	r.create(nil)
	r.restart()
	same(t, "the first offset", r.nextOffset(), 0)
}

func TestAConsumerBeyondTheEndWaitsForTheRecordsAfterTheGap(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(3)
	r.sync()
	r.fill(2)
	r.cutPower()
	r.wantOffsets(0, 3) // so that nobody sees a lag
	got, err := fetch(r.log(), 5, 1<<20, true)
	check(t, err)
	same(t, "bytes before a new record", len(got), 0)

	r.nextOffset()
	region, err := r.log().Read(5, 1<<20, true)
	check(t, err)
	wantRegion(t, region, []record{{offset: 3 + gap, timestamp: epoch, value: "new"}})
}

func TestSeveralGapsOutgrowASegmentsIndex(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(1)
	r.sync()
	for range 5 {
		r.cutPower()
	}
	same(t, "the next offset", r.nextOffset(), 1+5*gap)
	r.sync()
	records := r.records()
	for _, end := range []func(){r.kill, r.restart} {
		end()
		same(t, "records", r.records(), records)
	}
}

func TestOffsetsOfDamagedRecordsAreNotUsedAgain(t *testing.T) {
	for name, damage := range map[string]func(*simulated.Disk){
		"a short file":   func(disk *simulated.Disk) { put(t, disk, firstLog, contents(t, disk, firstLog)[:4*batchBytes+7]) },
		"a missing file": func(disk *simulated.Disk) { check(t, disk.Remove(firstLog)) },
		"a loss that the operator accepts": func(disk *simulated.Disk) {
			flip(t, disk, firstLog, 4*batchBytes+80)
			check(t, disk.Remove(partitionPath+"recovery-point"))
			check(t, disk.Remove(partitionPath+"synced"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.create(nil)
			r.fill(10)
			r.sync()
			disk := r.stop()
			damage(disk)
			r.openOn(disk)
			r.restart() // The evidence is gone by now.
			if next := r.nextOffset(); next < 10 {
				t.Fatalf("offset %d is used again", next)
			}
		})
	}
}

func TestDeletedRecordsOutliveNoRecoveryPoint(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	records := r.fill(10)
	_, err := r.log().DeleteRecords(6)
	check(t, err)
	sound := r.stop()
	for _, damage := range []func(*simulated.Disk){
		func(disk *simulated.Disk) { flip(t, disk, partitionPath+"recovery-point", 3) },
		func(disk *simulated.Disk) { check(t, disk.Remove(partitionPath+"recovery-point")) },
		func(disk *simulated.Disk) { flip(t, disk, partitionPath+"bounds", 3) },
	} {
		disk := sound.AfterKill()
		damage(disk)
		r.openOn(disk)
		r.wantOffsets(6, 10)
		same(t, "records", r.records(), records[6:])
	}
}
