package storage_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

var codecs = []wire.Codec{wire.Uncompressed, wire.Gzip, wire.Snappy, wire.LZ4, wire.Zstd}

// Reads find their place through recent batches, bookmarks, index entries in memory,
// index files, and checked or unchecked old bytes. All must agree with a plain list.
func TestReadsAgreeWithAList(t *testing.T) {
	for _, interval := range []string{"0", "4096"} {
		random := rand.New(rand.NewPCG(1, 1))
		r := newRig(t)
		r.create(configs{"index.interval.bytes": interval, "segment.bytes": "400000"})
		var batches []wire.Batch
		for range 3 {
			for range 900 {
				records := make([]record, 1+random.IntN(3))
				for i := range records {
					records[i].value = strings.Repeat("v", 1+random.IntN(150))
				}
				batches = append(batches, batchOf(records...))
				r.append(batches[len(batches)-1])
			}
			compareReads(t, r, batches, random)
			r.restart()
			compareReads(t, r, batches, random)
		}
		same(t, "segments", r.Stats().Segments, 2)
		r.wantSilence()
	}
}

func compareReads(t *testing.T, r *rig, batches []wire.Batch, random *rand.Rand) {
	t.Helper()
	segments := tree(t, r.disk, directory, ".log")
	startsSegment := func(b wire.Batch) bool {
		return segments[fmt.Sprintf("%s/events-0/%020d.log", directory, b.BaseOffset())] != ""
	}
	previous, next := 0, len(batches)
	for range 600 {
		first := len(batches) - 1 - random.IntN(min(len(batches), 1<<random.IntN(13)))
		offset := batches[first].BaseOffset() + random.Int64N(int64(batches[first].Count()))
		if next < len(batches) && random.IntN(3) > 0 { // as a consumer goes on, having used all or only the first batch
			first = min(next, []int{next, previous + 1}[random.IntN(2)])
			offset = batches[first].BaseOffset()
		}
		previous = first
		maxBytes, atLeastOne := random.IntN(1<<random.IntN(19)), random.IntN(2) == 0
		var want []byte
		for next = first; next < len(batches) && (next == first || !startsSegment(batches[next])); next++ {
			if len(want)+len(batches[next]) > maxBytes && (next > first || !atLeastOne) {
				break
			}
			want = append(want, batches[next]...)
		}
		region, err := r.log().Read(offset, maxBytes, atLeastOne)
		check(t, err)
		got, err := region.AppendTo(nil)
		check(t, err)
		if !bytes.Equal(got, want) || region.More != (next < len(batches)) || (region.File == nil) != (len(want) == 0) {
			t.Fatalf("Read(%d, %d, %v) = %+v, want %d bytes", offset, maxBytes, atLeastOne, region, len(want))
		}
		if region.File != nil {
			region.File.Release()
		}
	}
}

func TestReadsAtTheEdges(t *testing.T) {
	r := newRig(t)
	log := r.create(nil)
	region, err := log.Read(0, 1000, true)
	check(t, err)
	same(t, "an empty log", region, storage.Region{})
	r.fill(5)
	_, err = log.DeleteRecords(2)
	check(t, err)
	for offset, want := range map[int64]error{-1: storage.ErrOffsetOutOfRange, 1: storage.ErrOffsetOutOfRange, 5: nil, 6: storage.ErrOffsetOutOfRange} {
		region, err := log.Read(offset, 1000, true)
		wantError(t, err, want)
		same(t, "region", region, storage.Region{StartOffset: 2, StableOffset: 5, EndOffset: 5})
	}
	got, err := fetch(log, 2, -1, true)
	check(t, err)
	same(t, "bytes under a negative limit", len(got), batchBytes)
}

func TestWatchersAreWokenUntilTheyLeave(t *testing.T) {
	r := newRig(t)
	var watcher wakeCounter
	r.create(nil).Watch(&watcher)
	r.fill(2)
	r.log().Unwatch(&watcher)
	r.fill(1)
	same(t, "wake-ups", watcher.count, 2)
}

func TestTimeLookupsAgreeWithAList(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	r := newRig(t)
	r.create(configs{"index.interval.bytes": "200", "segment.bytes": "3000"})
	wantTimes(t, r, nil)
	for i := range 120 {
		records := make([]record, 1+random.IntN(5))
		for j := range records {
			records[j] = record{value: "v", timestamp: int64(i*5 + random.IntN(200))}
		}
		if i == 70 {
			records[0].timestamp = 5000
		}
		r.append(compressed(codecs[i%len(codecs)], records...))
	}
	all := r.records()
	wantTimes(t, r, all)
	r.restart()
	wantTimes(t, r, all)

	// The greatest timestamp is still in the segment, but before the start.
	start := slices.IndexFunc(all, func(r record) bool { return r.timestamp == 5000 }) + 1
	_, err := r.log().DeleteRecords(int64(start))
	check(t, err)
	wantTimes(t, r, all[start:])
}

func wantTimes(t *testing.T, r *rig, all []record) {
	t.Helper()
	none := record{offset: -1, timestamp: -1}
	for target := int64(0); target < 6000; target += 7 + target/100 {
		want := none
		if i := slices.IndexFunc(all, func(r record) bool { return r.timestamp >= target }); i >= 0 {
			want = all[i]
		}
		offset, timestamp, err := r.log().OffsetForTime(target)
		check(t, err)
		same(t, fmt.Sprint("first at or after ", target), [2]int64{offset, timestamp}, [2]int64{want.offset, want.timestamp})
	}
	want := none
	for _, r := range all {
		if r.timestamp > want.timestamp {
			want = r
		}
	}
	offset, timestamp, err := r.log().MaxTimestamp()
	check(t, err)
	same(t, "greatest timestamp", [2]int64{offset, timestamp}, [2]int64{want.offset, want.timestamp})
}
