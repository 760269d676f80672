package storage_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

const partitionPath = directory + "/events-0/"

func segmentPath(base int, suffix string) string {
	return fmt.Sprintf("%s%020d%s", partitionPath, base, suffix)
}

func TestStartReadsOnlyWhatFollowsTheRecoveryPoint(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "10000"})
	r.fill(250)
	disk := r.stop()
	read := countReads(disk)
	r.openOn(disk)
	same(t, "bytes read after a clean stop", read.Load(), 0)
	r.wantOffsets(0, 250)

	records := r.fill(3)
	r.sync()
	disk = r.disk.AfterKill()
	read = countReads(disk)
	r.openOn(disk)
	same(t, "bytes read after a kill", read.Load(), 3*batchBytes)
	same(t, "records", r.records(), records)
	r.wantSilence()
}

func TestTornTailIsCutWithAWarning(t *testing.T) {
	for kept := 1; kept < batchBytes; kept += 7 {
		r := newRig(t)
		r.create(nil)
		records := r.fill(2)
		r.sync()
		r.fill(1)
		disk := r.disk.AfterKill()
		put(t, disk, firstLog, contents(t, disk, firstLog)[:2*batchBytes+kept])
		r.openOn(disk)
		r.wantLogged(`"level":"warn"`, "torn tail", firstLog, "at byte 200")
		same(t, "records", r.records(), records)
		same(t, "copies", len(tree(t, disk, directory, ".cut")), 0)
		records = r.fill(1)
		r.restart()
		same(t, "records after more were written", r.records(), records)
		r.wantSilence()
	}
}

func TestSyncedTailThatIsLostIsReportedAndKept(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	for i := range int32(3) {
		r.append(sequenced(0, i, 1))
	}
	disk := r.stop()
	whole := contents(t, disk, firstLog)
	put(t, disk, firstLog, whole[:len(whole)-5])
	r.openOn(disk)
	r.wantLogged(`"level":"error"`, "records that had been synced are missing")
	r.wantOffsets(0, 2)
	same(t, "copies", slices.Collect(maps.Values(tree(t, disk, directory, ".cut"))), []string{string(whole[len(whole)/3*2 : len(whole)-5])})

	r.cutPower()
	r.wantSilence()
	same(t, "a kept batch is a duplicate", r.append(sequenced(0, 1, 1)).Duplicate, true)
	same(t, "the lost one is not", r.append(sequenced(0, 2, 1)).Duplicate, false)
}

func TestDamageBeforeTheTailIsNeverCut(t *testing.T) {
	for name, position := range map[string]int{"base offset": 7, "length": 10, "magic": 16, "record": 80} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.create(nil)
			records := r.fill(10)
			r.sync()
			_, err := r.CreateTopic("other", 1, nil)
			check(t, err)
			disk := r.disk.AfterKill()
			flip(t, disk, firstLog, 4*batchBytes+position)
			before := tree(t, disk, directory, ".log")

			for range 2 {
				r.openOn(disk)
				r.wantLogged(`"level":"error"`, firstLog, "at byte 400")
				r.wantOffsets(0, 10)
				got, err := readAll(r.log())
				wantError(t, err, storage.ErrDamaged)
				same(t, "records before the damage", got, records[:4])
				r.wantRefusal(sequenced(0, 0, 1), storage.ErrStorage)
				wantError(t, r.Maintain(), storage.ErrDamaged)
				disk = r.stop()
				same(t, "log files", tree(t, disk, directory, ".log"), before)
			}

			// What the manual tells an operator who accepts the loss.
			check(t, disk.Remove(partitionPath+"synced"))
			r.openOn(disk)
			same(t, "records", r.fill(1)[:4], records[:4])
			same(t, "copies", slices.Collect(maps.Values(tree(t, disk, directory, ".cut"))), []string{before[firstLog][4*batchBytes:]})
		})
	}
}

func TestDamageBelowTheRecoveryPointIsFoundByTheFirstRead(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "1000", "cleanup.policy": "compact"})
	records := r.fill(25)
	disk := r.stop()
	flip(t, disk, firstLog, 4*batchBytes+80)
	before := tree(t, disk, directory, ".log")
	r.openOn(disk)

	got, err := fetch(r.log(), 0, 1<<20, true)
	check(t, err)
	same(t, "bytes before the damage", len(got), 4*batchBytes)
	_, err = fetch(r.log(), 4, 1<<20, true)
	wantError(t, err, storage.ErrDamaged)
	r.wantLogged(firstLog, "at byte 400", "CRC")
	region, err := r.log().Read(5, 1<<20, true)
	check(t, err)
	wantRegion(t, region, records[5:10])

	wantError(t, r.Maintain(), storage.ErrDamaged)
	same(t, "log files after compaction gave up", tree(t, disk, directory, ".log"), before)
	r.append(sequenced(0, 0, 1))
}

func TestMissingOrShortSegmentIsReported(t *testing.T) {
	for _, test := range []struct{ base, keptBytes int }{{10, -1}, {10, 300}, {20, -1}} {
		r := newRig(t)
		r.create(configs{"segment.bytes": "1000"})
		r.fill(25)
		disk, name := r.stop(), segmentPath(test.base, ".log")
		if test.keptBytes < 0 {
			check(t, disk.Remove(name))
		} else {
			put(t, disk, name, contents(t, disk, name)[:test.keptBytes])
		}
		r.openOn(disk)
		r.wantLogged("a segment is missing or damaged", strings.TrimPrefix(name, partitionPath))
		got, err := readAll(r.log())
		wantError(t, err, storage.ErrStorage)
		same(t, "records before the loss", len(got), test.base+max(test.keptBytes, 0)/batchBytes)
		same(t, "the next offset", withoutGaps(r.append(sequenced(0, 0, 1)).BaseOffset), 25)

		_, err = r.log().DeleteRecords(25)
		check(t, err)
		same(t, "records after deleting past the loss", len(r.records()), 1)
	}
}

func TestOldestSegmentsMayBeRemovedByHand(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "1000"})
	records := r.fill(25)
	disk := r.stop()
	check(t, disk.Remove(firstLog))
	r.openOn(disk)
	r.wantLogged("the oldest segments are gone")
	same(t, "records", r.records(), records[10:])
}

func TestIndexesAreRebuilt(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "1000", "index.interval.bytes": "150"})
	for range 28 {
		r.fill(1)
		r.clock.Add(1)
	}
	records, sound := r.records(), r.stop()
	indexes := tree(t, sound, directory, "index")
	same(t, "indexes", len(indexes), 6)
	for name, text := range indexes {
		for _, damaged := range []string{"missing", "", text[:len(text)-3], "\x01" + text[1:], text[:len(text)-1] + "\xff"} {
			disk := sound.AfterKill()
			if put(t, disk, name, []byte(damaged)); damaged == "missing" {
				check(t, disk.Remove(name))
			}
			r.openOn(disk)
			for _, want := range records {
				offset, _, err := r.log().OffsetForTime(want.timestamp)
				check(t, err)
				region, err := r.log().Read(offset, 1, true)
				check(t, err)
				wantRegion(t, region, []record{want})
			}
			r.wantLogged("rebuilding")
			same(t, "indexes", tree(t, r.stop(), directory, "index"), indexes)
		}
	}
}

func TestIndexDamagedWhileRunningIsRebuilt(t *testing.T) {
	for _, damage := range []func(string) string{
		func(string) string { return "" },
		func(text string) string { return text[:7] + "\x01" + text[8:] },
	} {
		r := newRig(t)
		r.create(configs{"segment.bytes": "1000", "index.interval.bytes": "150"})
		records := r.fill(15)
		name := segmentPath(0, ".index")
		sound := string(contents(t, r.disk, name))
		put(t, r.disk, name, []byte(damage(sound)))
		region, err := r.log().Read(3, 1, true)
		check(t, err)
		wantRegion(t, region, records[3:4])
		same(t, "index", string(contents(t, r.disk, name)), sound)
	}
}

func TestLogFilesAloneAreEnough(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "300", "cleanup.policy": "compact"})
	r.append(batchOf(record{key: "first", value: "v", timestamp: epoch}))
	r.fill(10)
	r.append(sequenced(0, 0, 1))
	r.maintain() // leaves gaps, which must not be taken for a power cut
	records, sound := r.records(), r.stop()
	for _, removed := range [][]string{nil, {"recovery-point"}, {"recovery-point", "synced"}} {
		disk := sound.AfterKill()
		flip(t, disk, partitionPath+"recovery-point", 20)
		for _, name := range removed {
			check(t, disk.Remove(partitionPath+name))
		}
		r.openOn(disk)
		same(t, "records", r.records(), records)
		same(t, "duplicate", r.append(sequenced(0, 0, 1)).Duplicate, true)
	}
}

// With thousands of partitions, a sync for each would keep the server down for seconds.
func TestAStartAfterAKillSyncsNoPartition(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	records := r.fill(3)
	disk := r.disk.AfterKill()
	disk.Intercept(func(call simulated.Call) error {
		if (call.Operation == simulated.SyncFile || call.Operation == simulated.SyncDirectory) && strings.Contains(call.Path, "events-0") {
			t.Errorf("%s %s", call.Operation, call.Path)
		}
		return nil
	})
	r.openOn(disk)
	disk.Intercept(nil)
	same(t, "records", r.records(), records)
}

// repairable returns a stopped disk on which an operator has accepted damage in the first of three segments, and what must stay.
func repairable(r *rig) (*simulated.Disk, []record) {
	r.create(configs{"segment.bytes": "1000"})
	records := r.fill(25)
	disk := r.stop()
	flip(r.t, disk, firstLog, 4*batchBytes+80)
	check(r.t, disk.Remove(partitionPath+"recovery-point"))
	check(r.t, disk.Remove(partitionPath+"synced"))
	check(r.t, disk.SyncDirectory(directory+"/events-0"))
	return disk, slices.Delete(records, 4, 10)
}

func TestARepairOutlivesItsRecoveryPoint(t *testing.T) {
	r := newRig(t)
	disk, records := repairable(r)
	r.openOn(disk)
	r.cutPower()
	disk = r.stop()
	check(t, disk.Remove(partitionPath+"recovery-point"))
	r.openOn(disk)
	same(t, "records", r.records(), records)
}

func TestDeletingOnlyTheRecoveryPointCutsNothing(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "1000"})
	r.fill(25)
	disk := r.stop().AfterPowerCut(0)
	flip(t, disk, firstLog, 4*batchBytes+80)
	check(t, disk.Remove(partitionPath+"recovery-point"))
	before := tree(t, disk, directory, ".log")
	r.openOn(disk)
	r.wantOffsets(0, 25)
	r.wantRefusal(sequenced(0, 0, 1), storage.ErrStorage)
	same(t, "log files", tree(t, r.stop(), directory, ".log"), before)
}

func TestAPowerCutDuringARepairKeepsTheLaterSegments(t *testing.T) {
	r := newRig(t)
	disk, records := repairable(r)
	var moments []*simulated.Disk
	disk.Intercept(func(call simulated.Call) error {
		if call.Operation == simulated.SyncFile || call.Operation == simulated.SyncDirectory {
			for seed := range uint64(8) {
				moments = append(moments, disk.AfterPowerCut(seed))
			}
		}
		return nil
	})
	r.openOn(disk)
	disk.Intercept(nil)
	for _, moment := range moments {
		r.openOn(moment)
		same(t, "records", r.records(), records)
	}
}
