// Package journal keeps the state of the broker's coordinators in the compacted topic __consumer_offsets.
//
// They share it, so their records have one order and share their syncs, and one batch can change the state of several:
// a crash keeps all of a batch or none of it, and never keeps a batch without those before it.
//
// A coordinator holds its state in memory, and writes each change under its own lock, so that the records are in the
// order in which they took effect. A start replays them. Compaction keeps the newest record of each key, so a record
// must hold all that there is to say of its key.
//
// Everything is safe for concurrent use. The journal's lock is taken after any of a coordinator's.
package journal

import (
	"errors"
	"iter"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// Topic holds the journal. Clients may only read it.
const Topic = "__consumer_offsets"

const (
	// segmentBytes is small, because the active segment is never compacted and every start reads it.
	segmentBytes = 32 << 20
	// MaxBatchBytes bounds what can be written atomically.
	MaxBatchBytes = segmentBytes / 2
	// maxKeptBufferBytes bounds the scratch space that is kept between writes.
	maxKeptBufferBytes = 64 << 10
)

// Unavailable answers for a coordinator that is closed or cannot write. It is what Kafka says for a failed disk, and
// every client retries it.
const Unavailable = wire.NotCoordinator

// Code is what a client is told of a write or a sync.
func Code(err error) wire.ErrorCode {
	if err != nil {
		return Unavailable
	}
	return wire.None
}

// ErrClosed refuses a write after Close.
var ErrClosed = errors.New("the journal is closed")

// Journal writes Topic. Like Kafka, it creates the topic when it is first needed.
type Journal struct {
	store    *storage.Store
	now      func() time.Time
	warnings zerolog.Logger // sampled, because clients can cause them

	mu      sync.Mutex   // guards all below
	log     *storage.Log // nil while the topic does not exist
	end     int64        // the offset after the last record
	builder wire.BatchBuilder
	buffer  []byte
	closed  bool
}

// Open finds the journal in a store. Replay it before writing to it, and close it before the store.
func Open(store *storage.Store, now func() time.Time, logger zerolog.Logger) *Journal {
	j := &Journal{store: store, now: now, warnings: logger.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute})}
	if topic := store.Topic(Topic); topic != nil {
		j.log = topic.Partition(0)
		_, j.end = j.log.Offsets() // what a killed process wrote may not be synced yet
	}
	return j
}

// Close refuses further writes.
func (j *Journal) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
}

// Create makes the topic now, if it does not exist.
func (j *Journal) Create() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.report(j.create())
}

func (j *Journal) create() error {
	if j.log != nil {
		return nil
	}
	topic, err := j.store.CreateTopic(Topic, 1, map[string]string{
		"cleanup.policy": "compact",
		"segment.bytes":  strconv.Itoa(segmentBytes),
	})
	if err == nil {
		j.log = topic.Partition(0)
	}
	return err
}

// Write appends records as one batch, without waiting for the disk. The caller keeps them within MaxBatchBytes. After
// an error, which is logged, nothing was written.
func (j *Journal) Write(records ...Record) error {
	return j.write(slices.Values(records), math.MaxInt, nil)
}

// WriteMany is Write for any number of records that need not be atomic. After an error some may have been written.
func (j *Journal) WriteMany(records iter.Seq[Record]) error {
	return j.write(records, MaxBatchBytes, nil)
}

// WriteInTransaction is Write for records that count only if a marker commits the producer's transaction.
func (j *Journal) WriteInTransaction(producerID int64, epoch int16, records []Record) error {
	return j.write(slices.Values(records), math.MaxInt, func(batch wire.Batch) {
		batch.SetProducer(producerID, epoch, -1)
		batch.SetTransactional()
	})
}

// WriteMarker ends such a transaction, and returns the offset after the marker.
func (j *Journal) WriteMarker(marker wire.Marker) (end int64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return 0, ErrClosed
	}
	if err := j.create(); err != nil {
		return 0, j.report(err)
	}
	appended, err := j.log.AppendMarker(marker)
	if err == nil {
		j.end = appended.NextOffset
	}
	return appended.NextOffset, j.report(err)
}

// write passes each batch to stamp, unless that is nil.
func (j *Journal) write(records iter.Seq[Record], splitBytes int, stamp func(wire.Batch)) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return ErrClosed
	}
	nowMillis := j.now().UnixMilli()
	j.builder.Reset(j.buffer[:0])
	for r := range records {
		if j.builder.Count() > 0 && j.builder.Size()+r.Size() > splitBytes {
			if err := j.flush(stamp); err != nil {
				return j.report(err)
			}
		}
		j.builder.Add(nowMillis, r.Key, r.Value, wire.Headers{})
	}
	return j.report(j.flush(stamp))
}

func (j *Journal) flush(stamp func(wire.Batch)) error {
	if j.builder.Count() == 0 {
		return nil
	}
	defer func() { j.builder.Reset(j.buffer[:0]) }()
	if err := j.create(); err != nil {
		return err
	}
	batch, err := j.builder.Finish(wire.Uncompressed)
	if err != nil {
		return err
	}
	if cap(batch) <= maxKeptBufferBytes {
		j.buffer = batch
	}
	if stamp != nil {
		stamp(batch)
	}
	appended, err := j.log.Append(batch)
	if err == nil {
		j.end = appended.NextOffset
	}
	return err
}

// AfterSync calls done once all that has been written so far is on disk or cannot be. That may be inside the call, so
// hold no lock that done takes. Done must not block.
func (j *Journal) AfterSync(done func(error)) {
	j.mu.Lock()
	log, end := j.log, j.end
	j.mu.Unlock()
	if end == 0 {
		done(nil)
		return
	}
	log.AfterSync(end, func(err error) { done(j.report(err)) })
}

// Sync waits for AfterSync. It is for a start, when no worker is held up.
func (j *Journal) Sync() error {
	synced := make(chan error, 1)
	j.AfterSync(func(err error) { synced <- err })
	return <-synced
}

func (j *Journal) report(err error) error {
	if err != nil {
		j.warnings.Error().Err(err).Msg("cannot write " + Topic)
	}
	return err
}
