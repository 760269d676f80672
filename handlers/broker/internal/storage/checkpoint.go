package storage

import (
	"errors"
	"slices"
)

// checkpointIfChanged moves the recovery point to the end of the log.
func (l *Log) checkpointIfChanged() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	wanted := l.changed && l.failure == nil && !l.retired
	l.mu.Unlock()
	if !wanted {
		return nil
	}
	return l.save(nil)
}

// IsCheckpointed is IsSynced for the recovery point. Only below that is a start sure to tell damage from a torn write.
func (l *Log) IsCheckpointed(nextOffset int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.store.options.NeverSync || nextOffset <= l.recoverable || errors.Is(l.gone, ErrUnknownTopic)
}

// CheckpointSoon moves the recovery point in the background.
func (l *Log) CheckpointSoon() { l.store.chores.checkpointSoon(l) }

// save writes a checkpoint, after making durable all that it describes. A
// change that must be durable before it is seen passes an amendment, and
// applies it to the log afterwards. The caller holds l.saving throughout.
func (l *Log) save(amend func(*checkpoint)) error {
	if err := l.finishRepairs(); err != nil {
		return err
	}
	c, segments, err := l.snapshot()
	if err != nil {
		return err
	}
	if amend != nil {
		amend(c)
	}
	err = l.sync()
	if err == nil {
		err = l.store.fault("write the recovery point of", l.name, l.writeCheckpoint(c, segments))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.changed = true
		return err
	}
	l.anchored, l.recoverable = true, c.End
	l.unsaved -= c.unsaved
	return nil
}

// finishRepairs completes the changes to files that recovery or compaction has
// decided on. Until then no checkpoint may be written, because the one on disk
// is what would tell the next start to make them. A step that meets a shortage
// is tried again by the next call, so each must be safe to repeat. The caller
// holds l.saving.
func (l *Log) finishRepairs() error {
	for len(l.repairs) > 0 {
		err := l.repairs[0]()
		switch {
		case err == nil:
			l.repairs = slices.Delete(l.repairs, 0, 1)
		case isPassing(err) && !errors.Is(err, errSyncFailed):
			return l.store.fault("bring up to date the files of", l.name, err)
		default:
			l.repairs = append(l.repairs[:0], func() error { return err })
			return l.fail("bring its files up to date", err)
		}
	}
	return nil
}

func (l *Log) snapshot() (*checkpoint, []*segment, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.retired || l.failure != nil {
		return nil, nil, l.writable()
	}
	c := &checkpoint{
		checkpointHeader: checkpointHeader{Start: l.start, End: l.end, Cleaned: l.cleaned.offset, Swap: noSwap},
		marks:            slices.Clone(l.cleaned.marks),
		epochs:           slices.Clone(l.epochs),
		unsaved:          l.unsaved,
	}
	for _, s := range l.segments {
		err := s.trimRagged()
		if err == nil {
			err = s.flushIndexes()
		}
		if err != nil {
			return nil, nil, l.store.fault("write the recovery point of", l.name, err)
		}
		c.segments = append(c.segments, s.saved())
		if s.aborts != nil {
			c.aborts = append(c.aborts, savedAborts{s.Base, s.aborts.abortRange, s.aborts.written})
		}
	}
	c.transactional, c.open = l.transactions != nil, l.transactions.snapshot()
	c.producers = l.producers.snapshot()
	l.changed = false
	return c, slices.Clone(l.segments), nil
}

func (s *segment) saved() savedSegment {
	return savedSegment{Summary: s.summary, Offsets: s.offsets.written, Times: s.times.written}
}

func (l *Log) writeCheckpoint(c *checkpoint, segments []*segment) error {
	for _, s := range segments {
		for _, x := range s.indexes() {
			// If this fails, the checksum will say so and the index is rebuilt.
			if err := l.syncFile(s, x.file, &x.unsynced); err != nil {
				return err
			}
		}
		l.mu.Lock()
		aborts := s.aborts
		l.mu.Unlock()
		if aborts != nil {
			if err := l.syncFile(s, aborts.file, &aborts.unsynced); err != nil {
				return err
			}
		}
	}
	if err := l.syncSyncedHint(); err != nil {
		return err
	}
	path := l.path(checkpointName)
	return replaceFile(l.store.files, path, path+temporarySuffix, c.write)
}
