package storage

import (
	"errors"
	"io"

	"github.com/headgate-kafka/headgate/wire"
)

// errWrongIndex says that an index led astray. It is checked before its next use.
var errWrongIndex = errors.New("the index does not match the log")

// jump moves a scanner forward to the last indexed batch whose key is at most target.
func (v *view) jump(s *scanner, key entryKey, target int64) error {
	entry, err := v.floor(&v.segment.offsets, key, target, s.scratch())
	if err != nil || entry == nil || entryPosition(entry) <= s.position {
		return err
	}
	lastOffset, from := v.Base+entryOffset(entry), s.position
	s.position = entryPosition(entry)
	header, err := s.header()
	if err == nil && header.LastOffset() == lastOffset {
		s.floor = header.BaseOffset()
		return nil
	}
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	// One of the two files is damaged. If it is not the index, walking the log finds out where.
	s.position = from
	if rebuilt, err := v.log.verifyIndexes(v.segment, true); err != nil || !rebuilt {
		return err
	}
	return errWrongIndex
}

// floor returns the last entry of an index whose key is at most target, or
// nil. The entry lies in scratch.
func (v *view) floor(x *index, key entryKey, target int64, scratch []byte) ([]byte, error) {
	l := v.log
	l.mu.Lock()
	if !v.segment.verified {
		l.mu.Unlock()
		if _, err := l.verifyIndexes(v.segment, false); err != nil {
			return nil, err
		}
		l.mu.Lock()
	}
	if v.segment.retired {
		l.mu.Unlock()
		return nil, errRetired
	}
	size := x.written.Bytes
	if entry := floorEntry(x.pending, x.width, key, target); entry != nil || size == 0 || target <= 0 {
		defer l.mu.Unlock()
		if entry == nil {
			return nil, nil
		}
		return append(scratch[:0], entry...), nil
	}
	err := x.file.acquire()
	l.mu.Unlock()
	if err != nil {
		return nil, err
	}
	defer x.file.Release()
	entry, err := floorEntryInFile(x.file, size, x.width, key, target, scratch)
	if errors.Is(err, io.EOF) {
		_, err = l.verifyIndexes(v.segment, true)
		return nil, errors.Join(err, errWrongIndex)
	}
	return entry, err
}

// verifyIndexes compares a segment's indexes with their checksums, and
// rebuilds them if they differ. It happens on first use rather than at the
// start, which would have to read every index.
func (l *Log) verifyIndexes(s *segment, again bool) (rebuilt bool, err error) {
	l.verifying.Lock()
	defer l.verifying.Unlock()
	sound := true
	for _, x := range s.indexes() {
		l.mu.Lock()
		if s.retired || s.verified && !again {
			l.mu.Unlock()
			return false, nil
		}
		if x.written.Bytes == 0 {
			l.mu.Unlock()
			continue
		}
		state, err := x.written, x.file.acquire()
		l.mu.Unlock()
		if err != nil {
			return false, err
		}
		matches, err := state.matches(x.file)
		x.file.Release()
		if err != nil {
			return false, err
		}
		sound = sound && matches
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if !sound && !s.retired {
		if err := l.rebuildIndexes(s); err != nil {
			return false, err
		}
	}
	s.verified = true
	return !sound, nil
}

// rebuildIndexes reads a whole segment with l.mu held. Appends wait for it,
// which is the price of a repair that is rare and has no races.
func (l *Log) rebuildIndexes(s *segment) error {
	logger := l.store.options.Logger.With().Str("partition", l.name).Str("segment", segmentName(s.Base, logSuffix)).Logger()
	logger.Warn().Msg("rebuilding a missing or damaged index")
	v, err := l.viewOf(s)
	if err != nil {
		return err
	}
	defer v.release()
	reader := v.scanner()
	defer reader.close()

	fresh := segment{summary: emptySummary(s.Base, 0), offsets: s.offsets, times: s.times}
	for _, x := range fresh.indexes() {
		x.written, x.pending = indexState{}, nil
	}
	interval := l.config.Load().IndexIntervalBytes
	err = reader.each(func(batch wire.Batch) error {
		fresh.track(batch, interval)
		return nil
	})
	if errors.Is(err, ErrDamaged) {
		logger.Error().Err(err).Msg("the segment is damaged, and is indexed only up to the damage")
	} else if err != nil {
		return err
	} else if s.sealed {
		fresh.indexTimestamp()
	}

	s.IndexedPosition, s.IndexedTimestamp = fresh.IndexedPosition, fresh.IndexedTimestamp
	s.offsets.written, s.offsets.pending = indexState{}, fresh.offsets.pending
	s.times.written, s.times.pending = indexState{}, fresh.times.pending
	s.verified, l.changed = true, true
	if err := errors.Join(s.offsets.trim(), s.times.trim(), s.flushIndexes()); err != nil {
		_ = l.store.fault("write an index of", l.name, err) // reads use the entries in memory
		return nil
	}
	s.offsets.pending, s.times.pending = nil, nil
	return nil
}
