package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/wire"
)

// Log is one partition.
type Log struct {
	store     *Store
	name      string // of its directory: topic-partition
	createdIn int32  // a leader epoch
	config    atomic.Pointer[LogConfig]
	producers producers

	// Each is held across slow work, of which only one may run at a time.
	cleaning  sync.Mutex // retention and compaction; only its holder removes segments
	saving    sync.Mutex // writing the checkpoint
	syncing   sync.Mutex // the kernel reports a failed sync to one caller only
	verifying sync.Mutex // checking and rebuilding indexes

	// Under cleaning.
	compactionFailed bool // puts the next try off until retention has run

	// Under saving.
	bounds  bounds
	repairs []func() error // see finishRepairs

	mu           sync.Mutex // guards the rest, and the segments
	segments     []*segment // by offset; none until the first append
	start, end   int64
	next         int64          // for the next record: end, or beyond a gap
	unsaved      int64          // records since the recovery point; at offsetGap, appends wait for a checkpoint
	recoverable  int64          // the recovery point on disk
	recent       *recentBatches // of the last segment; nil until it is appended to
	epochs       epochHistory
	transactions *openTransactions // nil until the log has had one
	cleaned      cleanedState
	watchers     map[Watcher]struct{}
	appendQueue  []*QueuedAppend // at most maxQueuedAppends

	gone    error // ErrUnknownTopic or ErrClosed: nothing more is served
	failure error // nothing more is written, until a restart
	changed bool  // since the last checkpoint

	syncState
}

func newLog(store *Store, topic *Topic, index int) *Log {
	l := &Log{store: store, name: topic.Name + "-" + strconv.Itoa(index), createdIn: store.leaderEpoch}
	l.producers.budget = &store.producers
	l.config.Store(&topic.Config)
	return l
}

// Appended says where a batch is. For a duplicate, it describes the original.
type Appended struct {
	BaseOffset, NextOffset int64
	StartOffset            int64 // of the log
	MaxTimestamp           int64
	Duplicate              bool
}

// Append writes one batch that the caller has validated, and makes it readable.
// It sets the base offset and leader epoch in place, and does not keep the
// slice. After an error nothing was appended, and the call may be repeated.
func (l *Log) Append(bytes []byte) (Appended, error) { return l.appendFrom(bytes, anySequence) }

// AppendRestarting is Append for a producer that begins each transaction with a new epoch, and so at sequence 0.
func (l *Log) AppendRestarting(bytes []byte) (Appended, error) { return l.appendFrom(bytes, 0) }

// appendFrom takes the sequence with which a producer that the log does not know must begin.
func (l *Log) appendFrom(bytes []byte, firstSequence int32) (Appended, error) {
	batch, config := wire.Batch(bytes), l.config.Load()
	if !isAppendable(batch) {
		return Appended{}, ErrInvalidBatch
	}
	if int64(len(batch)) > config.SegmentBytes {
		return Appended{}, ErrBatchTooLarge
	}
	return l.appendChecked(batch, config, firstSequence)
}

func isAppendable(batch wire.Batch) bool {
	return len(batch) >= wire.BatchHeaderSize && batch.Size() == len(batch) && batch.Magic() == batchMagic &&
		batch.LastOffsetDelta() >= 0 && batch.LastOffsetDelta() < offsetGap
}

func (l *Log) appendChecked(batch wire.Batch, config *LogConfig, firstSequence int32) (Appended, error) {
	defer l.store.producers.enforce()
	for {
		appended, err := l.append(batch, config, firstSequence)
		switch {
		case errors.Is(err, errEpochUnsaved):
			err = l.store.ensureEpochSaved()
		case errors.Is(err, errCheckpointDue):
			err = l.checkpointIfChanged()
		default:
			return appended, err
		}
		if err != nil {
			return Appended{}, err
		}
	}
}

// What an append needs done first, outside the log's lock. Both are rare.
var (
	errEpochUnsaved  = errors.New("the leader epoch is not on disk")
	errCheckpointDue = errors.New("the recovery point is too far behind")
)

func (l *Log) append(batch wire.Batch, config *LogConfig, firstSequence int32) (Appended, error) {
	now := l.store.nowMillis()
	l.mu.Lock()
	defer l.mu.Unlock()
	if original, err := l.admit(batch, firstSequence, 0, now); err != nil || original.Duplicate {
		return original, err
	}
	previousEnd := l.end // which a roll may move
	l.stamp(batch, l.next)
	if err := l.write(batch, config, now); err != nil {
		return Appended{}, l.store.fault("append to", l.name, err)
	}
	defer l.wakeWatchers()
	return l.noteWritten(batch, previousEnd, config, now), nil
}

// admit judges a batch that would follow so many offsets that are not yet written. For a duplicate it returns the original.
func (l *Log) admit(batch wire.Batch, firstSequence int32, offsetsAhead, now int64) (Appended, error) {
	if err := l.writable(); err != nil {
		return Appended{}, err
	}
	if open := l.transactions.of(batch.ProducerID()); open != nil {
		// A consumer would take any other batch of the producer's for part of the transaction.
		if !batch.IsTransactional() && batch.ProducerEpoch() >= open.ProducerEpoch {
			return Appended{}, fmt.Errorf("%w: producer %d sent a batch that is not part of it", ErrOpenTransaction, open.ProducerID)
		}
		firstSequence = anySequence // its sequence numbers may have been evicted
	}
	original, err := l.producers.admit(batch, firstSequence, now)
	switch {
	case err != nil:
		return Appended{}, err
	case !l.store.epochSaved.Load():
		return Appended{}, errEpochUnsaved
	case l.unsaved+offsetsAhead+offsetsIn(batch) > offsetGap:
		return Appended{}, errCheckpointDue
	case original.Duplicate:
		original.StartOffset = l.start
	}
	return original, nil
}

func (l *Log) stamp(batch wire.Batch, baseOffset int64) {
	batch.SetBaseOffset(baseOffset)
	batch.SetLeaderEpoch(l.LeaderEpoch())
}

// noteWritten makes the next batch in the active segment's file part of the log.
func (l *Log) noteWritten(batch wire.Batch, previousEnd int64, config *LogConfig, now int64) Appended {
	s := l.active()
	if l.recent == nil {
		l.recent = new(recentBatches)
	}
	l.recent.add(batch.BaseOffset(), s.Size)
	s.track(batch, config.IndexIntervalBytes)
	s.Modified = now
	l.producers.record(batch, now)
	l.followTransactions(s, batch, previousEnd)
	l.epochs.record(l.LeaderEpoch(), previousEnd)
	l.end, l.next, l.changed = batch.NextOffset(), batch.NextOffset(), true
	l.unsaved += offsetsIn(batch)
	return Appended{batch.BaseOffset(), l.end, l.start, batch.MaxTimestamp(), false}
}

func offsetsIn(batch wire.Batch) int64 { return int64(batch.LastOffsetDelta()) + 1 }

func (l *Log) writable() error {
	if l.gone != nil {
		return l.gone
	}
	return l.failure
}

func (l *Log) active() *segment { return l.segments[len(l.segments)-1] }

func (l *Log) write(batch wire.Batch, config *LogConfig, now int64) error {
	if len(l.segments) == 0 || l.active().tooFullFor(batch, 0, config, now) {
		if err := l.roll(l.end); err != nil {
			return err
		}
	}
	if !l.active().canIndex(batch) { // after several gaps in a row
		if err := l.roll(l.next); err != nil {
			return err
		}
	}
	return l.active().write(batch)
}

// tooFullFor decides to roll as Kafka does: age is measured between the
// records' own timestamps, and by the clock only if they have none.
func (s *segment) tooFullFor(batch wire.Batch, bytesAhead int, config *LogConfig, now int64) bool {
	if s.Size == 0 {
		return false
	}
	age := now - s.Created
	if s.FirstTimestamp >= 0 && batch.MaxTimestamp() >= 0 {
		age = batch.MaxTimestamp() - s.FirstTimestamp
	}
	maxAge := config.SegmentMillis
	if config.Compact {
		maxAge = min(maxAge, config.MaxCompactionLagMillis)
	}
	return s.sealed || age > maxAge || s.Size+int64(bytesAhead+len(batch)) > config.SegmentBytes || !s.canIndex(batch)
}

func (s *segment) canIndex(batch wire.Batch) bool { return batch.LastOffset()-s.Base <= math.MaxInt32 }

// roll starts a new segment, with which the log then ends. The old one is synced
// in the background, so that appends do not wait for it.
func (l *Log) roll(base int64) error {
	prepare := l.createDirectory
	if len(l.segments) > 0 {
		prepare = l.sealActive
	}
	if err := prepare(); err != nil {
		return err
	}
	next := l.newSegment(base, "")
	if err := next.create(); err != nil {
		return err
	}
	l.segments, l.recent, l.end = append(l.segments, next), nil, base
	l.directoryUnsynced, l.changed = true, true
	if len(l.segments) > 1 {
		l.store.chores.checkpointSoon(l)
	}
	return nil
}

func (l *Log) createDirectory() error {
	l.parentUnsynced = true
	return ignore(l.store.files.MakeDirectory(l.path("")), fs.ErrExist)
}

func (l *Log) sealActive() error {
	if !l.anchored {
		// Recovery takes a gap between segments for a power cut only if it
		// finds a checkpoint or this file. Otherwise it cannot rule out compaction.
		if err := l.syncedFile().use(func(filesystem.File) error { return nil }); err != nil {
			return err
		}
		if err := l.store.files.SyncDirectory(l.path("")); err != nil {
			return err
		}
		l.anchored = true
	}
	if err := l.active().trimRagged(); err != nil {
		return err
	}
	l.active().releaseReserved()
	// On a full disk the entries stay in memory, and retention can still roll.
	_ = l.store.fault("write an index of", l.name, l.active().seal())
	return nil
}

// Offsets returns the first offset that can be read, and the next to be written.
func (l *Log) Offsets() (start, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.start, l.end
}

// Watcher is told of each append, of every other change to what a read reports,
// and when the log is deleted or closed. Wake
// runs under the log's lock, so it must neither block nor call the log.
type Watcher interface{ Wake() }

// Watch adds a watcher, which must be comparable. Look at the log again
// afterwards: an append may have come in between.
func (l *Log) Watch(w Watcher) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watchers == nil {
		l.watchers = map[Watcher]struct{}{}
	}
	l.watchers[w] = struct{}{}
	if l.gone != nil {
		w.Wake()
	}
}

// Unwatch removes a watcher. It is not woken after the call returns.
func (l *Log) Unwatch(w Watcher) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.watchers, w)
}

func (l *Log) wakeWatchers() {
	for w := range l.watchers {
		w.Wake()
	}
}

// fail makes the log read-only, because what is on the disk is no longer known.
func (l *Log) fail(action string, cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure == nil {
		l.failure = fmt.Errorf("%w: %s takes no writes until a restart: cannot %s: %w", ErrStorage, l.name, action, cause)
		l.store.failures.Add(1)
		l.store.options.Logger.Error().Str("partition", l.name).Err(cause).
			Msg("cannot " + action + "; the partition is read-only until a restart")
	}
	return l.failure
}

// shut turns away new calls, and tells slow work to stop.
func (l *Log) shut(reason error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gone = reason
	l.wakeWatchers()
}

// retire waits for slow work to stop, and closes the files.
func (l *Log) retire() {
	for _, lock := range []*sync.Mutex{&l.cleaning, &l.saving, &l.syncing, &l.verifying, &l.mu} {
		lock.Lock()
		defer lock.Unlock()
	}
	for _, s := range l.segments {
		s.retired = true
		s.closeFiles()
	}
	if l.syncedHint != nil {
		l.syncedHint.retire()
	}
	l.producers.clear()
	l.segments, l.repairs, l.retired = nil, nil, true
}
