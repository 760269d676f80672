package storage

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
)

// maxConcurrentSyncs bounds the threads that wait for the disk. Further logs
// queue, and gather more waiters meanwhile.
const maxConcurrentSyncs = 32

// syncState is the part of a Log that tracks what is durable. Log.mu guards it.
type syncState struct {
	synced     int64 // offsets below it survive a power cut; written under Log.syncing too
	syncedHint *File // see syncedFile

	directoryUnsynced bool // a segment was created
	parentUnsynced    bool // the log's directory was created
	anchored          bool // a checkpoint or the synced file is durably there
	retired           bool // the files are closed for good

	// Bounded by the requests in flight, which the reactor bounds. Neighbours
	// that stand for no request are merged.
	waiters, spareWaiters []waiter
	queued                bool // the syncer has the log, and will see new waiters
}

type waiter struct {
	nextOffset int64
	done       func(error) // nil if nobody waits
}

func (w waiter) finish(err error) {
	if w.done != nil {
		w.done(err)
	}
}

// SyncSoon makes every offset below nextOffset durable in the background. The
// log itself reports a failure.
func (l *Log) SyncSoon(nextOffset int64) { l.AfterSync(nextOffset, nil) }

// AfterSync calls done once, when every offset below nextOffset is durable or
// cannot be made so. That is inside the call, or later on another goroutine;
// for one log it is in the order of the calls. All who wait share one sync.
// Done must not block for long, and may use the log.
func (l *Log) AfterSync(nextOffset int64, done func(error)) {
	l.mu.Lock()
	var err error
	switch {
	case l.store.options.NeverSync:
	case l.queued:
		l.addWaiter(waiter{nextOffset, done})
		l.mu.Unlock()
		return
	case nextOffset <= l.synced:
	default:
		err = l.writable()
		if err == nil {
			l.waiters, l.queued = append(l.waiters, waiter{nextOffset, done}), true
			l.store.syncer.enqueue(l)
			l.mu.Unlock()
			return
		}
	}
	l.mu.Unlock()
	waiter{nextOffset, done}.finish(err)
}

// IsSynced reports whether AfterSync would have nothing to wait for, or the topic has been deleted.
func (l *Log) IsSynced(nextOffset int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.store.options.NeverSync || nextOffset <= l.synced || errors.Is(l.gone, ErrUnknownTopic)
}

func (l *Log) addWaiter(w waiter) {
	if last := len(l.waiters) - 1; w.done == nil && last >= 0 && l.waiters[last].done == nil {
		l.waiters[last].nextOffset = max(l.waiters[last].nextOffset, w.nextOffset)
		return
	}
	l.waiters = append(l.waiters, w)
}

// serveWaiters runs one sync, and reports whether more have come to wait.
func (l *Log) serveWaiters() (again bool) {
	l.mu.Lock()
	needed := l.waiters[len(l.waiters)-1].nextOffset > l.synced || l.waiters[0].nextOffset > l.synced
	l.mu.Unlock()
	var err error
	if needed {
		err = l.sync()
	}

	// Those who came during the sync are served too, if it covered their records.
	l.mu.Lock()
	synced, count := l.synced, len(l.waiters)
	if err == nil {
		uncovered := func(w waiter) bool { return w.nextOffset > synced && w.nextOffset <= l.end }
		if i := slices.IndexFunc(l.waiters, uncovered); i >= 0 {
			count = i
		}
		err = ErrOffsetOutOfRange // for whoever waits beyond the end
	}
	served := l.waiters[:count]
	l.waiters = append(l.spareWaiters, l.waiters[count:]...)
	l.mu.Unlock()

	for _, w := range served {
		if w.nextOffset <= synced {
			w.finish(nil)
		} else {
			w.finish(err)
		}
	}
	clear(served[:cap(served)])

	l.mu.Lock()
	defer l.mu.Unlock()
	l.spareWaiters, l.queued = served[:0], len(l.waiters) > 0
	return l.queued
}

// sync makes everything durable that was appended before the call.
func (l *Log) sync() error {
	l.syncing.Lock()
	defer l.syncing.Unlock()

	l.mu.Lock()
	if l.retired || l.failure != nil {
		defer l.mu.Unlock()
		return l.writable()
	}
	end, advances := l.end, l.end > l.synced
	segments := make([]*segment, 0, 2)
	for i := len(l.segments) - 1; i >= 0 && l.segments[i].Next >= l.synced; i-- {
		if l.segments[i].unsynced {
			segments = append(segments, l.segments[i])
		}
	}
	directory, parent := l.directoryUnsynced, l.parentUnsynced
	l.directoryUnsynced, l.parentUnsynced = false, false
	l.mu.Unlock()

	err := l.syncFiles(segments, directory, parent)
	if errors.Is(err, errSyncFailed) || err != nil && !isPassing(err) {
		l.store.setCacheID(unknownCache) // the kernel may drop the pages, so even a kill can lose them
		return l.fail("sync", err)
	}
	if err == nil && advances {
		_ = l.writeSyncedHint(end, false) // an old value is still a true one
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.directoryUnsynced, l.parentUnsynced = l.directoryUnsynced || directory, l.parentUnsynced || parent
		return l.store.fault("sync", l.name, err)
	}
	l.synced = end
	return nil
}

func (l *Log) syncFiles(newestFirst []*segment, directory, parent bool) error {
	for _, s := range slices.Backward(newestFirst) {
		if err := l.syncFile(s, s.data, &s.unsynced); err != nil {
			return err
		}
		l.store.syncs.Add(1)
	}
	if directory {
		if err := l.store.files.SyncDirectory(l.path("")); err != nil {
			return err
		}
	}
	if parent {
		return l.store.files.SyncDirectory(l.store.options.Directory)
	}
	return nil
}

// syncFile syncs one of a segment's files without holding the log's lock. It
// clears the file's flag first, so that a write during the sync sets it again.
func (l *Log) syncFile(s *segment, file *File, unsynced *bool) error {
	l.mu.Lock()
	err := errRetired
	if !s.retired && *unsynced {
		err = file.acquire()
		if err == nil {
			*unsynced = false
		}
	}
	l.mu.Unlock()
	if err != nil {
		return ignore(err, errRetired)
	}
	defer file.Release()
	return syncData(file.handle)
}

// errSyncFailed is final, whatever its cause. A second try would prove nothing: see filesystem.File.Sync.
var errSyncFailed = errors.New("written data may not be on the disk")

func syncData(file filesystem.File) error {
	if err := file.Sync(); err != nil {
		return fmt.Errorf("%w: %w", errSyncFailed, err)
	}
	return nil
}

// hasUnsynced reports whether a power cut could still change the log.
func (l *Log) hasUnsynced() bool {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.synced < l.end || len(l.repairs) > 0
}

// errRetired says that a segment left the log while the lock was not held.
var errRetired = errors.New("the segment was removed")

// syncedFile holds an offset below which the log was once synced. It is
// written after each sync, and synced only for a checkpoint: it may lag, but is never
// ahead. It lets recovery tell damage from a write that a power cut tore.
// The caller holds l.mu.
func (l *Log) syncedFile() *File {
	if l.syncedHint == nil {
		l.syncedHint = l.store.pool.file(l.path(syncedName), filesystem.CreateMissing)
	}
	return l.syncedHint
}

func (l *Log) writeSyncedHint(offset int64, durably bool) error {
	l.mu.Lock()
	hint := l.syncedFile()
	l.mu.Unlock()
	return hint.use(func(file filesystem.File) error {
		if _, err := file.WriteAt(encodeSynced(offset), 0); err != nil || !durably {
			return err
		}
		return file.Sync()
	})
}

// syncSyncedHint comes before each checkpoint. Should that be lost, a start that found an older
// offset here would take the holes of compaction or of a repair for a torn tail, and cut it.
func (l *Log) syncSyncedHint() error {
	l.syncing.Lock()
	err := l.writeSyncedHint(l.synced, false)
	l.syncing.Unlock()
	if err != nil {
		return err
	}
	l.mu.Lock()
	hint := l.syncedFile()
	l.mu.Unlock()
	return hint.use(filesystem.File.Sync) // without holding up the log's own syncs
}

// createSyncedHint is the last repair of a log that had no such file. Left to the first
// sync, the file could be empty after a power cut, and so say that nothing had been synced.
func (l *Log) createSyncedHint() error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.mu.Lock()
	segments, end, inUse := slices.Clone(l.segments), l.end, l.syncedHint != nil
	l.mu.Unlock()
	if inUse {
		return nil
	}
	if err := l.syncFiles(segments, true, false); err != nil {
		return err
	}
	path := l.path(syncedName)
	return replaceFile(l.store.files, path, path+temporarySuffix, writing(encodeSynced(end)))
}

// syncer gives logs with waiters their turns. It has goroutines only while it has work.
type syncer struct {
	running sync.WaitGroup

	mu      sync.Mutex
	queue   []*Log // each log at most once
	workers int
}

func (s *syncer) enqueue(l *Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.workers == maxConcurrentSyncs {
		s.queue = append(s.queue, l)
		return
	}
	s.workers++
	s.running.Add(1)
	go s.work(l)
}

func (s *syncer) work(l *Log) {
	defer s.running.Done()
	for l != nil {
		l = s.next(l, l.serveWaiters())
	}
}

// next picks a worker's next log. A busy log goes behind those that are waiting.
func (s *syncer) next(last *Log, again bool) *Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		if again {
			return last
		}
		s.workers--
		return nil
	}
	if again {
		s.queue = append(s.queue, last)
	}
	next := s.queue[0]
	s.queue[0], s.queue = nil, s.queue[1:]
	return next
}
