package storage_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

type outcome struct {
	storage.Appended
	err error
}

// appendTogether queues all the batches before it finishes any.
func (r *rig) appendTogether(batches ...wire.Batch) []outcome {
	queued, outcomes := make([]storage.QueuedAppend, len(batches)), make([]outcome, len(batches))
	for i, batch := range batches {
		r.log().Queue(&queued[i], slices.Clone(batch))
	}
	for i := range queued {
		outcomes[i].Appended, outcomes[i].err = queued[i].Finish()
	}
	return outcomes
}

func plainBatches(count int) (batches []wire.Batch) {
	for i := range count {
		batches = append(batches, batchOf(record{key: "key", value: fmt.Sprintf("%029d", i), timestamp: epoch}))
	}
	return batches
}

func TestQueuedAppendsShareAWrite(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(1)
	var sizes []int
	r.disk.Intercept(func(call simulated.Call) error { sizes = append(sizes, call.Bytes/batchBytes); return nil })
	outcomes := r.appendTogether(plainBatches(150)...)
	r.disk.Intercept(nil)
	same(t, "batches in each call", sizes, []int{64, 64, 22})
	r.kill()
	for i, stored := range r.records()[1:] {
		check(t, outcomes[i].err)
		same(t, "record", stored, record{outcomes[i].BaseOffset, epoch, "key", fmt.Sprintf("%029d", i)})
	}
	r.wantOffsets(0, 151)
}

func TestAFailedSharedWriteFailsOnlyWhatDoesNotFit(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(1)
	r.disk.SetFreeSpace(2*batchBytes + batchBytes/2)
	outcomes := r.appendTogether(append(plainBatches(3), sequenced(0, 0, 1))...)
	same(t, "those that fit", outcomes[:2], []outcome{{Appended: storage.Appended{BaseOffset: 1, NextOffset: 2, MaxTimestamp: epoch}}, {Appended: storage.Appended{BaseOffset: 2, NextOffset: 3, MaxTimestamp: epoch}}})
	wantError(t, outcomes[2].err, syscall.ENOSPC)
	wantError(t, outcomes[3].err, syscall.ENOSPC)
	same(t, "bytes in the file", len(contents(t, r.disk, firstLog)), 3*batchBytes)
	r.disk.SetFreeSpace(-1)
	same(t, "the retry is no duplicate", r.append(sequenced(0, 0, 1)).Duplicate, false)
}

func TestACrashAfterAFailedSharedWriteShowsOnlyWhatWasAppended(t *testing.T) {
	for seed := range uint64(200) {
		r := newRig(t)
		log := r.create(nil)
		want := r.fill(1)
		r.sync()
		r.disk.SetFreeSpace(2*batchBytes + batchBytes/2)
		if seed%2 == 0 {
			r.disk.Intercept(failing(simulated.TruncateFile, ".log", syscall.EIO))
		}
		var queued [3]storage.QueuedAppend
		for i, batch := range plainBatches(len(queued)) {
			log.Queue(&queued[i], batch)
		}
		for _, i := range []int{1, 2, 0} {
			if appended, err := queued[i].Finish(); err == nil {
				want = append(want, record{appended.BaseOffset, epoch, "key", fmt.Sprintf("%029d", i)})
			}
		}
		remains := r.disk.AfterPowerCut(seed)
		remains.SetFreeSpace(-1)
		r.openOn(remains)
		for _, stored := range r.records() {
			same(t, fmt.Sprintf("seed %d: %v was appended", seed, stored), slices.Contains(want, stored), true)
		}
	}
}

func TestQueuedAppendsToADeletedTopicFail(t *testing.T) {
	r := newRig(t)
	log := r.create(nil)
	r.fill(1)
	var queued [2]storage.QueuedAppend
	for i, batch := range plainBatches(len(queued)) {
		log.Queue(&queued[i], batch)
	}
	check(t, r.DeleteTopic("events"))
	for i := range queued {
		_, err := queued[i].Finish()
		wantError(t, err, storage.ErrUnknownTopic)
	}
}

// A twin appends the batches that were taken one at a time, in the order of their offsets, and must end with the same files.
// Among them are retries, two batches of one producer, gaps in sequences, large batches and the ends of segments.
func TestQueuedAppendsAreSingleOnesInSomeOrder(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		r, twin := newRig(t), newRig(t)
		for _, each := range []*rig{r, twin} {
			each.create(configs{"segment.bytes": "9000", "index.interval.bytes": "300", "segment.ms": "900"})
		}
		var sequences [4]int32
		for range 30 {
			batches := make([]wire.Batch, 1+random.IntN(12))
			for i := range batches {
				batches[i] = batchOf(slices.Repeat([]record{{value: strings.Repeat("v", 2500>>random.IntN(9)), timestamp: epoch + random.Int64N(1000)}}, 1+random.IntN(2))...)
				if id := random.IntN(2 * len(sequences)); id < len(sequences) {
					batches[i].SetProducer(int64(id), 0, sequences[id]+[]int32{0, 0, 0, 1, 9}[random.IntN(5)])
				}
			}
			outcomes, taken := r.appendTogether(batches...), map[int64]int{}
			for i, got := range outcomes {
				if got.err != nil && !errors.Is(got.err, storage.ErrOutOfOrderSequence) {
					t.Fatal(got.err)
				} else if got.err == nil && !got.Duplicate {
					taken[got.BaseOffset] = i
				}
			}
			for _, end := twin.log().Offsets(); len(taken) > 0; _, end = twin.log().Offsets() {
				i, found := taken[end]
				same(t, fmt.Sprintf("seed %d has a batch at %d", seed, end), found, true)
				delete(taken, end)
				same(t, "outcome", outcomes[i].Appended, twin.append(batches[i]))
				if id := batches[i].ProducerID(); id >= 0 {
					sequences[id] = batches[i].LastSequence() + 1
				}
			}
		}
		disk, twinDisk := r.stop(), twin.stop()
		for _, suffix := range []string{".log", ".index", ".timeindex"} {
			if fmt.Sprint(tree(t, disk, directory, suffix)) != fmt.Sprint(tree(t, twinDisk, directory, suffix)) {
				t.Fatalf("seed %d: the %s files differ", seed, suffix)
			}
		}
	}
}
