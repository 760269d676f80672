package storage_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// within appends a record to a producer's transaction. It has no sequence number, like a coordinator's.
func (r *rig) within(producer int64, key, value string) int64 {
	r.t.Helper()
	return r.append(inTransaction(producer, 0, -1, record{key: key, value: value, timestamp: r.clock.Load()})).BaseOffset
}

func (r *rig) mark(producer int64, commit bool) {
	r.t.Helper()
	_, err := r.log().AppendMarker(wire.Marker{ProducerID: producer, Commit: commit})
	check(r.t, err)
}

func (r *rig) wantCommitted(want ...string) {
	r.t.Helper()
	for _, maxBytes := range []int{1, 1 << 20} {
		start, _ := r.log().Offsets()
		records, err := readCommitted(r.log(), start, maxBytes)
		check(r.t, err)
		var got []string
		for _, each := range records {
			if each.key != "filler" {
				got = append(got, each.value)
			}
		}
		same(r.t, "committed records", got, want)
	}
}

// pad makes a log with small segments roll.
func (r *rig) pad() {
	r.t.Helper()
	for range 4 {
		r.append(batchOf(record{key: "filler", value: strings.Repeat("f", 30), timestamp: r.clock.Load()}))
	}
}

func (r *rig) markers() (count int) {
	check(r.t, r.log().Scan(0, func(batch []byte) error {
		if wire.Batch(batch).IsControl() {
			count++
		}
		return nil
	}))
	return count
}

func TestReadsOfCommittedRecordsAgreeWithAModel(t *testing.T) {
	type written struct {
		record
		producer int64
		fate     fate
	}
	for seed := range uint64(12) {
		r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
		r.create(configs{"segment.bytes": fmt.Sprint([]int{300, 2000, 1 << 20}[seed%3]), "index.interval.bytes": "200"})
		var all []written
		for step := range 900 {
			producer, value := random.Int64N(4), fmt.Sprint(step)
			switch choice := random.IntN(100); {
			case choice < 50:
				all = append(all, written{record{offset: r.within(producer, "", value), timestamp: epoch, value: value}, producer, open})
			case choice < 55:
				plain := record{timestamp: epoch, value: value}
				plain.offset = r.append(batchOf(plain)).BaseOffset
				all = append(all, written{plain, -1, committed})
			case choice < 97:
				outcome := []fate{committed, aborting, aborting}[random.IntN(3)]
				r.mark(producer, outcome == committed)
				for i := range all {
					if all[i].producer == producer && all[i].fate == open {
						all[i].fate = outcome
					}
				}
			default:
				r.sync()
				[]func(){r.restart, r.kill, r.cutPower, r.maintain}[random.IntN(4)]()
			}
			if len(all) == 0 || step%10 != 0 {
				continue
			}
			from := all[random.IntN(len(all))].offset
			var want []record
			for _, each := range all {
				if each.fate == open {
					same(t, "the stable offset is not beyond an open record", r.log().StableOffset() <= each.offset, true)
					break
				}
				if each.fate == committed && each.offset >= from {
					want = append(want, each.record)
				}
			}
			got, err := readCommitted(r.log(), from, []int{1, 400, 1 << 20}[random.IntN(3)])
			check(t, err)
			same(t, fmt.Sprint("seed ", seed, ", step ", step, ", from ", from), got, want)
			same(t, "a consumer at the stable offset waits", r.log().CaughtUpCommitted(r.log().StableOffset()), true)
		}
		r.wantSilence()
	}
}

func TestALongAbortIndexIsSearchedExactly(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	for range 1000 {
		r.within(1, "", "aborted")
		r.mark(1, false)
	}
	for range 2 {
		for _, offset := range []int64{0, 239, 240, 1001, 1998} {
			var aborted []wire.AbortedTransaction
			region, err := r.log().ReadCommitted(offset, 1, true, &aborted)
			check(t, err)
			region.File.Release()
			same(t, fmt.Sprint("aborts at ", offset), aborted, []wire.AbortedTransaction{{ProducerID: 1, FirstOffset: offset &^ 1}})
		}
		r.restart()
	}
}

func TestAConsumerWaitsBeforeAnOpenTransactionThatFollowsAGap(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(1)
	r.sync()
	r.cutPower()
	same(t, "offset", r.within(1, "", "open"), gap+1)
	for range 2 {
		same(t, "stable offset", r.log().StableOffset(), 1)
		same(t, "it waits", r.log().CaughtUpCommitted(1), true)
		r.kill()
	}
}

func TestOnlyTheTransactionsBatchesMayFollowItsFirst(t *testing.T) {
	r := newRig(t)
	log := r.create(nil)
	_, err := log.AppendRestarting(inTransaction(1, 0, 1, record{}))
	wantError(t, err, storage.ErrOutOfOrderSequence)
	r.append(inTransaction(1, 0, 0, record{}))
	outside := batchOf(record{})
	outside.SetProducer(1, 0, 1)
	_, err = log.Append(outside)
	wantError(t, err, storage.ErrOpenTransaction)

	_, err = log.AppendMarker(wire.Marker{ProducerID: 1, ProducerEpoch: 1})
	check(t, err)
	r.restart()
	same(t, "producers", r.log().Producers(), []storage.ProducerState{{ID: 1, Epoch: 1, LastSequence: -1, LastTimestamp: epoch, HasMarker: true, FirstOffset: -1}})
	_, err = r.log().Append(inTransaction(1, 0, 1, record{}))
	wantError(t, err, storage.ErrStaleProducerEpoch)
}

// Markers all have the same key. Were they compacted by it, the first abort would go and its records come back.
func TestTwoAbortsAcrossSegmentsStayAbortedThroughCompactionAndARestart(t *testing.T) {
	r := newRig(t)
	r.create(compacted(configs{"delete.retention.ms": "1000"}))
	r.within(1, "key", "committed")
	r.mark(1, true)
	for _, key := range []string{"key", "other"} {
		r.within(1, key, "aborted")
		r.pad()
		r.mark(1, false)
		r.pad()
	}
	r.wantCommitted("committed")
	r.maintain()
	same(t, "an aborted record is still in the log", slices.ContainsFunc(r.records(), func(r record) bool { return r.value == "aborted" }), false)
	same(t, "indexes of aborts", len(tree(t, r.disk, directory, ".txnindex")), 0)
	for _, next := range []func(){r.restart, r.kill, r.maintain} {
		next()
		r.wantCommitted("committed")
		same(t, "markers before delete.retention.ms has passed", r.markers(), 3)
	}

	r.clock.Add(1000)
	r.maintain()
	same(t, "markers afterwards", r.markers(), 1)
	disk := r.stop()
	check(t, disk.Remove(directory+"/events-0/recovery-point"))
	r.openOn(disk)
	r.wantCommitted("committed")
	_, end := r.log().Offsets()
	same(t, "stable offset", r.log().StableOffset(), end)

	r.put("key", "newer")
	r.pad()
	r.maintain()
	same(t, "a commit marker whose records have just gone", r.markers(), 1)
	r.clock.Add(1000)
	r.maintain()
	same(t, "and later", r.markers(), 0)
}

func TestCompactionStopsAtTheStableOffset(t *testing.T) {
	for _, commit := range []bool{true, false} {
		r := newRig(t)
		r.create(compacted(nil))
		r.put("key", "old")
		r.pad()
		r.within(1, "key", "undecided")
		r.pad()
		r.maintain()
		r.wantCommitted("old")
		r.mark(1, commit)
		r.pad()
		r.maintain()
		r.wantCommitted(map[bool]string{true: "undecided", false: "old"}[commit])
	}
}

func TestAReaderNeverSeesAbortedRecordsWhileCompactionDropsTheirIndex(t *testing.T) {
	r := newRig(t)
	r.create(compacted(nil))
	r.within(1, "key", "aborted")
	r.pad()
	r.mark(1, false)
	r.pad()
	r.restart() // so that the read must look at its segment, and can be held there
	log := r.log()
	var once sync.Once
	reading, compactedMeanwhile := make(chan struct{}), make(chan struct{})
	r.disk.Intercept(func(call simulated.Call) error {
		if call.Operation == simulated.ReadFile && call.Path == firstLog {
			first := false
			if once.Do(func() { first = true }); first {
				close(reading)
				<-compactedMeanwhile
			}
		}
		return nil
	})
	go func() {
		defer close(compactedMeanwhile)
		<-reading
		if err := r.Maintain(); err != nil {
			t.Error(err)
		}
	}()
	records, err := readCommitted(log, 0, 1<<20)
	check(t, err)
	same(t, "an aborted record was read", slices.ContainsFunc(records, func(r record) bool { return r.value == "aborted" }), false)
}

func TestRetentionLeavesTheRestOfATransactionAsItWas(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "300"})
	r.within(1, "", "aborted, and deleted")
	r.within(2, "", "open, and deleted")
	r.pad()
	start := r.within(1, "", "aborted")
	r.within(2, "", "open")
	r.mark(1, false)
	_, err := r.log().DeleteRecords(start)
	check(t, err)
	r.maintain()
	same(t, "the first segment is gone", tree(t, r.disk, directory, ".log")[firstLog], "")
	r.restart()
	same(t, "stable offset", r.log().StableOffset(), start)
	r.wantCommitted()
	r.mark(2, true)
	r.wantCommitted("open")

	r.clock.Add(8 * 24 * 3600 * 1000)
	r.maintain()
	same(t, "indexes of aborts", len(tree(t, r.disk, directory, ".txnindex")), 0)
}

func TestNoDamageBringsAnAbortedRecordBack(t *testing.T) {
	last := func(disk *simulated.Disk, suffix string) string {
		return slices.Max(slices.Collect(maps.Keys(tree(t, disk, directory, suffix))))
	}
	for name, damage := range map[string]func(*simulated.Disk){
		"a missing index": func(disk *simulated.Disk) { check(t, disk.Remove(last(disk, ".txnindex"))) },
		"a flipped index": func(disk *simulated.Disk) { flip(t, disk, last(disk, ".txnindex"), 9) },
		"an empty index":  func(disk *simulated.Disk) { put(t, disk, last(disk, ".txnindex"), nil) },
		"no checkpoint":   func(disk *simulated.Disk) { check(t, disk.Remove(directory+"/events-0/recovery-point")) },
		"a short last segment": func(disk *simulated.Disk) {
			bytes := contents(t, disk, last(disk, ".log"))
			put(t, disk, last(disk, ".log"), bytes[:len(bytes)-1])
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.create(configs{"segment.bytes": "400"})
			r.within(1, "", "aborted")
			r.within(2, "", "committed")
			r.pad()
			r.append(batchOf(record{key: "filler", value: strings.Repeat("f", 300), timestamp: epoch}))
			r.mark(1, false)
			r.mark(2, true)
			r.append(batchOf(record{key: "filler", timestamp: epoch}))
			disk := r.stop()
			same(t, "the abort is in the last segment", strings.TrimSuffix(last(disk, ".txnindex"), ".txnindex"), strings.TrimSuffix(last(disk, ".log"), ".log"))
			damage(disk)
			r.openOn(disk)
			r.wantCommitted("committed")
			r.restart()
			r.wantCommitted("committed")
			r.wantSilence()
		})
	}
}
