package storage_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// sequenced is a batch of count records from producer 7.
func sequenced(producerEpoch int16, sequence int32, count int) wire.Batch {
	records := make([]record, count)
	for i := range records {
		records[i] = record{key: "key", value: "v", timestamp: epoch}
	}
	batch := batchOf(records...)
	batch.SetProducer(7, producerEpoch, sequence)
	return batch
}

func (r *rig) wantRefusal(batch wire.Batch, want error) {
	r.t.Helper()
	_, before := r.log().Offsets()
	_, err := r.log().Append(batch)
	wantError(r.t, err, want)
	_, after := r.log().Offsets()
	same(r.t, "the end after a refusal", after, before)
}

func TestMalformedBatchesAreRefused(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "200"})
	batch := batchOf(record{value: "v"})
	r.wantRefusal(nil, storage.ErrInvalidBatch)
	r.wantRefusal(batch[:len(batch)-1], storage.ErrInvalidBatch)
	r.wantRefusal(append(batch, batch...), storage.ErrInvalidBatch)
	r.wantRefusal(batchOf(record{value: strings.Repeat("v", 200)}), storage.ErrBatchTooLarge)
}

func TestSequencesAndEpochs(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	for i := range int32(6) {
		r.append(sequenced(1, 2*i, 2))
	}
	same(t, "the fifth last again", r.append(sequenced(1, 2, 2)), storage.Appended{BaseOffset: 2, NextOffset: 4, MaxTimestamp: epoch, Duplicate: true})
	r.wantRefusal(sequenced(1, 0, 2), storage.ErrOutOfOrderSequence)  // the sixth last
	r.wantRefusal(sequenced(1, 10, 1), storage.ErrOutOfOrderSequence) // part of the last
	r.wantRefusal(sequenced(1, 13, 1), storage.ErrOutOfOrderSequence) // a gap
	r.wantRefusal(sequenced(0, 12, 1), storage.ErrStaleProducerEpoch)
	r.wantRefusal(sequenced(2, 12, 1), storage.ErrOutOfOrderSequence)
	same(t, "a new epoch", r.append(sequenced(2, 0, 2)).BaseOffset, 12)
	same(t, "is no duplicate of the old", r.append(sequenced(2, 2, 2)).Duplicate, false)
	r.wantRefusal(sequenced(1, 10, 2), storage.ErrStaleProducerEpoch)
}

func TestSequencesWrapToZero(t *testing.T) {
	for count, next := range map[int]int32{2: 0, 4: 2} {
		r := newRig(t)
		r.create(nil)
		r.fill(1)
		r.append(sequenced(0, math.MaxInt32-1, count))
		r.wantRefusal(sequenced(0, next+1, 1), storage.ErrOutOfOrderSequence)
		r.append(sequenced(0, next, 1))
		same(t, "duplicate", r.append(sequenced(0, math.MaxInt32-1, count)).Duplicate, true)
	}
}

func TestProducerStateSurvives(t *testing.T) {
	for name, event := range map[string]func(*rig){
		"a clean stop": (*rig).restart,
		"a kill":       (*rig).kill,
		"a power cut":  func(r *rig) { r.sync(); r.cutPower() },
		"compaction":   func(r *rig) { r.fill(10); r.maintain(); r.kill() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.create(configs{"segment.bytes": "200", "cleanup.policy": "compact"})
			r.append(sequenced(3, 0, 2))
			r.maintain() // one batch is in the checkpoint, and one after it
			r.append(sequenced(3, 2, 2))
			event(r)
			for _, sequence := range []int32{0, 2} {
				got := r.append(sequenced(3, sequence, 2))
				same(t, "retry", got, storage.Appended{BaseOffset: int64(sequence), NextOffset: int64(sequence) + 2, MaxTimestamp: epoch, Duplicate: true})
			}
			r.wantRefusal(sequenced(3, 5, 1), storage.ErrOutOfOrderSequence)
			r.wantRefusal(sequenced(2, 4, 1), storage.ErrStaleProducerEpoch)
			r.append(sequenced(3, 4, 1))
		})
	}
}

func TestExpiredProducerMayGoOn(t *testing.T) {
	r := newRig(t, func(o *storage.Options) { o.ProducerExpiration = time.Second })
	r.create(nil)
	r.append(sequenced(0, 0, 1))
	r.clock.Add(999)
	r.maintain()
	r.wantRefusal(sequenced(0, 7, 1), storage.ErrOutOfOrderSequence)
	r.clock.Add(1)
	r.maintain()
	r.append(sequenced(0, 7, 1))
}

func TestFailedFirstBatchIsNotOvertaken(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(1)
	r.disk.SetFreeSpace(batchBytes)
	r.wantRefusal(sequenced(0, 0, 20), storage.ErrStorage)
	r.wantRefusal(sequenced(0, 20, 1), storage.ErrOutOfOrderSequence)
	r.disk.SetFreeSpace(-1)
	r.append(sequenced(0, 0, 20))
	r.append(sequenced(0, 20, 1))
}

func TestRollsBySizeAndByTime(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "300", "segment.ms": "1000"})
	r.fill(4)
	r.clock.Add(1000)
	r.fill(1)
	r.clock.Add(1)
	r.fill(1)
	sizes := map[string]int{}
	for name, text := range tree(t, r.disk, directory, ".log") {
		sizes[strings.TrimPrefix(name, directory+"/events-0/0000000000000000000")] = len(text)
	}
	same(t, "segments", sizes, map[string]int{"0.log": 300, "3.log": 200, "5.log": 100})
}

func TestAppendIsOneCall(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.append(sequenced(0, 0, 1))
	calls := map[simulated.Operation]int{}
	r.disk.Intercept(func(call simulated.Call) error { calls[call.Operation]++; return nil })
	for i := range int32(1000) {
		r.append(sequenced(0, i+1, 1))
		region, err := r.log().Read(int64(i), 1<<20, true) // a consumer that keeps up costs none
		check(t, err)
		region.File.Release()
	}
	r.disk.Intercept(nil)
	same(t, "calls", calls, map[simulated.Operation]int{simulated.WriteFile: 1000})
}

func realLog(t testing.TB) (*storage.Store, *storage.Log) {
	store, err := storage.Open(storage.Options{Directory: t.TempDir()})
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	topic, err := store.CreateTopic(strings.Repeat("long", 20), 1, nil)
	check(t, err)
	return store, topic.Partition(0)
}

func TestHotPathDoesNotAllocate(t *testing.T) {
	store, log := realLog(t)
	log.Watch(&wakeCounter{})
	name, id := []byte(store.Topics()[0].Name), store.Topics()[0].ID
	batch := batchOf(record{value: strings.Repeat("v", 5000)})
	var sequence int32
	round := func() {
		for range 600 { // through a flush of the index
			batch.SetProducer(7, 0, sequence)
			sequence++
			appended, err := store.TopicByBytes(name).Partition(0).Append(batch)
			if err != nil {
				t.Fatal(err)
			}
			region, err := store.TopicByID(id).Partition(0).Read(appended.BaseOffset, 1<<20, true)
			if err != nil {
				t.Fatal(err)
			}
			region.File.Release()
		}
	}
	same(t, "allocations", testing.AllocsPerRun(3, round), 0)
}

func BenchmarkAppend(b *testing.B) {
	_, log := realLog(b)
	batch := batchOf(record{value: strings.Repeat("v", 100)})
	b.SetBytes(int64(len(batch)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := log.Append(batch); err != nil {
			b.Fatal(err)
		}
	}
}
