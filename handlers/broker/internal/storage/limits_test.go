package storage_test

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

func TestIdlestProducersAreForgottenAtTheLimit(t *testing.T) {
	const limit = 1 << 16
	r := newRig(t)
	r.create(nil)
	batch := sequenced(0, 0, 1)
	for id := range int64(limit + 1) {
		if id == limit { // All are still remembered.
			batch.SetProducer(0, 0, 9)
			r.wantRefusal(batch, storage.ErrOutOfOrderSequence)
		}
		batch.SetProducer(id, 0, 0)
		r.append(batch)
		r.clock.Add(1)
	}
	batch.SetProducer(limit/4, 0, 9)
	r.wantRefusal(batch, storage.ErrOutOfOrderSequence)
	batch.SetProducer(limit/4-1, 0, 9)
	r.append(batch)
}

func TestSyncsBeyondTheLimitWait(t *testing.T) {
	const limit = 32
	r := newRig(t)
	topic, err := r.CreateTopic("wide", limit+1, nil)
	check(t, err)
	var syncing atomic.Int32
	gate := make(chan struct{})
	release := sync.OnceFunc(func() { close(gate) })
	defer release()
	r.disk.Intercept(func(call simulated.Call) error {
		if call.Operation == simulated.SyncFile && strings.HasSuffix(call.Path, ".log") {
			syncing.Add(1)
			<-gate
		}
		return nil
	})
	var waits []<-chan error
	for _, log := range topic.Partitions {
		appended, err := log.Append(batchOf(record{value: "v"}))
		check(t, err)
		waits = append(waits, afterSync(log, appended.NextOffset))
	}
	eventually(t, "the syncs begin", func() bool { return syncing.Load() >= limit })
	time.Sleep(50 * time.Millisecond) // No event says "not yet". A slow machine cannot make this fail.
	same(t, "syncs at once", syncing.Load(), limit)
	release()
	for _, done := range waits {
		check(t, <-done)
	}
}

func TestCompactionTakesMorePassesForMoreKeys(t *testing.T) {
	const keys = 1<<19 + 100 // the first pass stops in the middle of a batch
	r := newRig(t)
	r.create(compacted(configs{"segment.bytes": "2000000", "max.compaction.lag.ms": "1"}))
	var builder wire.BatchBuilder
	for key := range keys {
		if builder.Add(epoch, strconv.AppendInt(nil, int64(key), 36), []byte{1}, wire.Headers{}); builder.Count() == 10_000 || key == keys-1 {
			batch, err := builder.Finish(wire.Uncompressed)
			check(t, err)
			r.append(batch)
		}
	}
	r.put("0", "again")
	r.put(strconv.FormatInt(keys-1, 36), "again")
	r.compactAll()
	var count int32
	check(t, r.log().Scan(0, func(batch []byte) error { count += wire.Batch(batch).Count(); return nil }))
	same(t, "records", count, keys)
}
