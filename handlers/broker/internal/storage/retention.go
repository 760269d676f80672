package storage

import (
	"fmt"
	"slices"
)

// DeleteRecords moves the start of the log up to an offset, durably, and
// returns the start. Maintenance removes the segments that this leaves empty.
func (l *Log) DeleteRecords(before int64) (start int64, err error) {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	start, end, err := l.start, l.end, l.writable()
	l.mu.Unlock()
	switch {
	case err != nil:
		return start, err
	case before < 0 || before > end:
		return start, fmt.Errorf("%w: %s ends at %d, so %d cannot be its start", ErrOffsetOutOfRange, l.name, end, before)
	case before <= start:
		return start, nil
	}
	if err := l.save(func(c *checkpoint) { c.Start = before }); err != nil {
		return start, err
	}
	l.bounds.Start = max(l.bounds.Start, before)
	if err := l.saveBounds(); err != nil {
		return start, l.store.fault("write the bounds of", l.name, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start = before
	l.wakeWatchers() // a waiting fetch may now be out of range
	return before, nil
}

// expiredSegments counts the segments, oldest first, that retention no longer keeps.
func (l *Log) expiredSegments(config *LogConfig, now int64) (count int) {
	size := totalSize(l.segments)
	for _, s := range l.segments {
		size -= s.Size
		tooOld := config.RetentionMillis >= 0 && now-s.newest() > config.RetentionMillis
		tooMuch := config.RetentionBytes >= 0 && size >= config.RetentionBytes
		// An empty segment that compaction left still stands for its offsets.
		deleted := s.Next <= l.start && s.Base < l.start
		expired := deleted || config.Delete && (tooOld || tooMuch)
		if !expired || s == l.active() && s.Size == 0 {
			break
		}
		count++
	}
	return count
}

// applyRetention removes expired segments. The caller holds l.cleaning.
func (l *Log) applyRetention(config *LogConfig, now int64) error {
	l.saving.Lock()
	err := l.finishRepairs()
	l.saving.Unlock()
	if err != nil {
		return err
	}

	l.mu.Lock()
	count := l.expiredSegments(config, now)
	// The name of an empty segment keeps the end offset when all records are gone.
	if count > 0 && count == len(l.segments) {
		if err := l.roll(l.end); err != nil {
			_ = l.store.fault("roll", l.name, err) // removing the others may make room for it
			count--
		}
	}
	l.mu.Unlock()
	if count == 0 {
		return nil
	}
	if err := l.sync(); err != nil {
		return err
	}

	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	expired := l.takeSegments(0, count)
	l.start = max(l.start, expired[count-1].Next) // a consumer there has missed nothing
	l.wakeWatchers()
	l.mu.Unlock()
	for _, s := range expired {
		s.closeFiles()
	}
	// The checkpoint goes first, so that a start can tell retention from loss. If a
	// full disk prevents it, the files go all the same: one by one, so that a power
	// cut leaves no hole.
	saved := l.save(nil) == nil
	for _, s := range expired {
		err := l.removeSegmentFiles(s.Base, "")
		if err == nil {
			err = l.store.files.SyncDirectory(l.path(""))
		}
		if err != nil {
			// The checkpoint will list neither it nor the rest, and the next start removes them.
			_ = l.store.fault("remove a segment of", l.name, err)
			break
		}
	}
	if saved {
		return nil
	}
	return l.save(nil)
}

// takeSegments replaces a range of the segments, and returns those that it took out.
func (l *Log) takeSegments(from, to int, replacements ...*segment) []*segment {
	taken := slices.Clone(l.segments[from:to])
	for _, s := range taken {
		s.retired = true
	}
	l.segments, l.changed = slices.Replace(l.segments, from, to, replacements...), true
	return taken
}
