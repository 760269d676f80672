package storage_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/wire"
)

func compacted(more configs) configs {
	settings := configs{"cleanup.policy": "compact", "segment.bytes": "300", "min.cleanable.dirty.ratio": "0"}
	for key, value := range more {
		settings[key] = value
	}
	return settings
}

func (r *rig) put(key, value string) {
	r.t.Helper()
	r.append(batchOf(record{key: key, value: value, timestamp: r.clock.Load()}))
}

// compactAll lets max.compaction.lag.ms=1 bring the active segment in.
func (r *rig) compactAll() {
	r.t.Helper()
	r.clock.Add(2)
	r.maintain()
}

func (r *rig) wantPairs(want ...string) {
	r.t.Helper()
	var got []string
	for _, each := range r.records() {
		got = append(got, fmt.Sprintf("%d:%s=%s", each.offset, each.key, each.value))
	}
	same(r.t, "records", got, want)
}

func TestCompactionKeepsExactlyTheNewestOfEachKey(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	r := newRig(t)
	r.create(compacted(configs{"segment.bytes": "2000", "index.interval.bytes": "100", "max.compaction.lag.ms": "1"}))
	var want []record
	for range 5 {
		for i := range 60 {
			records := make([]record, 1+random.IntN(4))
			_, end := r.log().Offsets()
			for j := range records {
				records[j] = record{end + int64(j), r.clock.Load(), strconv.Itoa(random.IntN(80)), strconv.Itoa(random.Int())}
				want = append(slices.DeleteFunc(want, func(old record) bool { return old.key == records[j].key }), records[j])
			}
			r.append(compressed(codecs[i%len(codecs)], records...))
		}
		_, end := r.log().Offsets()
		r.compactAll()
		same(t, "records", r.records(), want)
		r.restart()
		same(t, "records after a restart", r.records(), want)
		r.wantOffsets(0, end)

		// A read from a removed offset begins with a batch that reaches past it.
		for offset := range end {
			bytes, err := fetch(r.log(), offset, 1, true)
			check(t, err)
			next := want[slices.IndexFunc(want, func(r record) bool { return r.offset >= offset })].offset
			if batch := wire.Batch(bytes); batch.LastOffset() < offset || batch.BaseOffset() > next {
				t.Fatalf("a read at %d gave offsets %d to %d; the next record is %d", offset, batch.BaseOffset(), batch.LastOffset(), next)
			}
		}
	}
	if segments := r.Stats().Segments; segments > 12 {
		t.Fatalf("%d segments are left of more than 20: small ones are not merged", segments)
	}
	same(t, "unfinished files", len(tree(t, r.disk, directory, ".cleaned")), 0)
	r.wantSilence()
}

func TestTombstonesStayForDeleteRetention(t *testing.T) {
	r := newRig(t)
	r.create(compacted(configs{"delete.retention.ms": "1000", "max.compaction.lag.ms": "1"}))
	r.put("a", "1")
	r.put("b", "1")
	r.put("a", "")
	r.clock.Add(5000) // the time runs from the first compaction, not from the record
	r.maintain()
	r.restart()
	r.clock.Add(999)
	r.maintain()
	r.wantPairs("1:b=1", "2:a=")
	r.clock.Add(1)
	r.maintain()
	r.wantPairs("1:b=1")

	bytes, err := fetch(r.log(), 2, 1000, true)
	check(t, err)
	same(t, "an empty batch leads consumers to the end", [2]int64{int64(wire.Batch(bytes).Count()), wire.Batch(bytes).NextOffset()}, [2]int64{0, 3})
	r.put("c", "1")
	r.compactAll()
	bytes, err = fetch(r.log(), 2, 1000, true)
	check(t, err)
	same(t, "and goes once records follow it", wire.Batch(bytes).BaseOffset(), 3)
}

func TestCompactionWaitsForLagAndRatio(t *testing.T) {
	r := newRig(t)
	r.create(compacted(configs{"min.compaction.lag.ms": "1000", "min.cleanable.dirty.ratio": "0.8"}))
	r.fill(7)
	r.clock.Add(999)
	r.maintain()
	same(t, "records while they are too young", len(r.records()), 7)
	r.clock.Add(1)
	r.maintain()
	same(t, "records, with the active segment's", len(r.records()), 2)

	r.fill(3)
	r.clock.Add(1000)
	r.maintain()
	same(t, "records while 3 of 4 are dirty", len(r.records()), 5)
	r.fill(3)
	r.clock.Add(1000)
	r.maintain()
	same(t, "records once 6 of 7 were dirty", len(r.records()), 2)
}

func TestReadInProgressOutlivesCompaction(t *testing.T) {
	r := newRig(t)
	r.create(compacted(nil))
	records := r.fill(7)
	region, err := r.log().Read(0, 1000, true)
	check(t, err)
	r.maintain()
	same(t, "records", r.records(), records[5:])
	wantRegion(t, region, records[:3])
}

func TestCompactionOnAFullDiskLosesNothing(t *testing.T) {
	r := newRig(t)
	r.create(compacted(nil))
	for i := range 20 {
		r.put(strconv.Itoa(i%15), "value")
	}
	records := r.records()
	for free := int64(0); ; free += 50 {
		r.disk.SetFreeSpace(free)
		if r.Maintain() == nil {
			break
		}
		same(t, "state", latest(r.records()), latest(records))
	}
	r.cutPower()
	same(t, "state", latest(r.records()), latest(records))
	same(t, "records", len(r.records()), 19)
}

func TestCompactionRecoversFromALackOfDescriptors(t *testing.T) {
	for target := 1; ; target++ {
		r := newRig(t)
		r.create(compacted(nil))
		for i := range 20 {
			r.put(strconv.Itoa(i%5), "value")
		}
		want := latest(r.records())
		var opens atomic.Int64
		r.disk.Intercept(func(call simulated.Call) error {
			opening := call.Operation == simulated.OpenFile || call.Operation == simulated.SyncDirectory || call.Operation == simulated.ListDirectory
			if opening && opens.Add(1) >= int64(target) {
				return syscall.EMFILE
			}
			return nil
		})
		if r.Maintain() == nil && opens.Load() < int64(target) {
			same(t, "compaction opens files", target > 5, true)
			return
		}
		r.disk.Intercept(nil)
		r.put("0", "value")
		r.sync()
		r.maintain()
		same(t, "failed partitions", r.Stats().FailedPartitions, 0)
		r.cutPower()
		same(t, "state", latest(r.records()), want)
	}
}

// latest is the table that a consumer builds from a compacted log.
func latest(records []record) map[string]string {
	table := map[string]string{}
	for _, r := range records {
		if table[r.key] = r.value; r.value == "" {
			delete(table, r.key)
		}
	}
	return table
}
