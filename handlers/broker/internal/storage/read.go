package storage

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/headgate-kafka/headgate/wire"
)

// maxWalkBytes is the size up to which reading a range, to find its last whole batch, is cheaper than the index.
const maxWalkBytes = 32 << 10

// Region is whole batches in a log file.
type Region struct {
	// File is nil if Length is 0. Otherwise the caller must release it once.
	File             *File
	Position, Length int64
	// These are the log's, at the time of the read.
	StartOffset, StableOffset, EndOffset int64
	// More says that batches follow the region, so waiting would gain nothing.
	More bool
}

// AppendTo appends the region's bytes to dst. It does not release the file.
func (r Region) AppendTo(dst []byte) ([]byte, error) {
	if r.Length == 0 {
		return dst, nil
	}
	grown := slices.Grow(dst, int(r.Length))[:len(dst)+int(r.Length)]
	if n, err := r.File.ReadAt(grown[len(dst):], r.Position); int64(n) < r.Length {
		return dst, fmt.Errorf("%w: cannot read %s: %w", ErrStorage, r.File.name(), err)
	}
	return grown, nil
}

// view is a segment as it was at one moment, to be read without the log's
// lock. It holds a reference to the log file.
type view struct {
	summary
	log       *Log
	segment   *segment
	inherited int64
	checked   span
}

// viewOf must be called with l.mu held.
func (l *Log) viewOf(s *segment) (view, error) {
	return view{summary: s.summary, log: l, segment: s, inherited: s.inherited, checked: s.checked}, s.data.acquire()
}

func (v *view) release() { v.segment.data.Release() }

func (v *view) scanner() *scanner { return newScanner(v.segment.data, &v.summary) }

// segmentFrom returns the first segment with records at or after offset, or nil.
func (l *Log) segmentFrom(offset int64) *segment {
	first := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].Next > offset })
	for _, s := range l.segments[first:] {
		if s.Next > s.Base {
			return s
		}
	}
	return nil
}

// Read returns batches from one segment, starting with the one that holds
// offset, or the next if compaction removed it. They fit in maxBytes, but with
// atLeastOne the first is returned whatever its size. At the end of the log
// the region is empty. The offsets are set even with ErrOffsetOutOfRange.
func (l *Log) Read(offset int64, maxBytes int, atLeastOne bool) (Region, error) {
	return l.ReadCommitted(offset, maxBytes, atLeastOne, nil)
}

// ReadCommitted is Read for a log that ends at its last stable offset. It sets aborted, whose memory it
// reuses, to the aborted transactions that overlap the region. If aborted is nil, it is the same as Read.
func (l *Log) ReadCommitted(offset int64, maxBytes int, atLeastOne bool, aborted *[]wire.AbortedTransaction) (Region, error) {
	for rebuilt := false; ; {
		if aborted != nil {
			*aborted = (*aborted)[:0]
		}
		region, err := l.read(offset, int64(maxBytes), atLeastOne, aborted)
		switch {
		case err == nil || errors.Is(err, ErrOffsetOutOfRange):
			return region, err
		case errors.Is(err, errRetired):
		case errors.Is(err, errWrongIndex) && !rebuilt:
			rebuilt = true
		default:
			return region, l.store.fault("read", l.name, err)
		}
	}
}

// CaughtUp reports whether a Read from offset would find neither a batch nor an error. It touches no file.
func (l *Log) CaughtUp(offset int64) bool { return l.caughtUp(offset, false) }

// CaughtUpCommitted is CaughtUp for ReadCommitted.
func (l *Log) CaughtUpCommitted(offset int64) bool { return l.caughtUp(offset, true) }

func (l *Log) caughtUp(offset int64, committed bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, _, err := l.segmentToRead(offset, committed)
	return s == nil && err == nil
}

// segmentToRead also returns the position at which reading must stop. It must be called with l.mu held.
func (l *Log) segmentToRead(offset int64, committed bool) (s *segment, limit int64, err error) {
	switch {
	case l.gone != nil:
		return nil, 0, l.gone
	case offset < l.start || offset > l.next:
		return nil, 0, ErrOffsetOutOfRange
	}
	s = l.segmentFrom(offset)
	switch open := l.transactions.oldest(); {
	case s == nil:
		return nil, 0, nil
	case !committed || open == nil || s.Next <= open.FirstOffset:
		return s, s.Size, nil
	case offset >= open.After || s.Base > open.FirstOffset || open.Position == 0:
		return nil, 0, nil
	default:
		return s, min(open.Position, s.Size), nil
	}
}

func (l *Log) read(offset, maxBytes int64, atLeastOne bool, aborted *[]wire.AbortedTransaction) (Region, error) {
	committed := aborted != nil
	l.mu.Lock()
	region := Region{StartOffset: l.start, StableOffset: l.stableOffset(), EndOffset: l.end}
	s, limit, err := l.segmentToRead(offset, committed)
	if s == nil || maxBytes == 0 && !atLeastOne { // A response that is full opens no more files.
		l.mu.Unlock()
		region.More = s != nil
		return region, err
	}
	from, known := s.bookmarks.find(offset)
	if !known && l.recent != nil && s == l.active() {
		from, known = l.recent.find(offset)
	}
	v, err := l.viewOf(s)
	transactional := l.transactions != nil
	l.mu.Unlock()
	if err != nil {
		return region, err
	}

	end := region.EndOffset
	if committed {
		end = region.StableOffset
	}
	found, next := span{from.position, limit}, min(v.Next, end)
	if !known || found.from < v.inherited || found.to-found.from > maxBytes {
		found, next, err = v.locate(from, known, offset, limit, maxBytes, atLeastOne)
	}
	region.More = found.to < limit || v.Next < end
	if err == nil && found.from < found.to && committed && transactional {
		err = l.searchAborts(s, abortSearch{offset, next, func(a abort) {
			*aborted = append(*aborted, wire.AbortedTransaction{ProducerID: a.producerID, FirstOffset: a.first})
		}})
	}
	if err != nil || found.from >= found.to {
		v.release()
		return region, err
	}
	region.File, region.Position, region.Length = s.data, found.from, found.to-found.from
	return region, nil
}

// locate finds the batches for a read, below the position limit, and the offset that follows them. They start at
// from, if that is known.
func (v *view) locate(from place, known bool, offset, limit, maxBytes int64, atLeastOne bool) (found span, next int64, err error) {
	s := v.scanner()
	defer s.close()
	if known {
		s.floor, s.position = max(s.floor, from.offset), from.position
	} else if err := v.seek(s, offset); err != nil {
		return span{}, 0, err
	}
	if limit < v.Size && s.position >= limit {
		return span{limit, limit}, 0, nil
	}
	found, err = v.take(s, min(maxBytes, limit-s.position), atLeastOne)
	if err != nil || found.from == found.to || found.to != s.position || !s.more() {
		return found, v.Next, err
	}
	v.log.mu.Lock()
	defer v.log.mu.Unlock()
	if v.segment.bookmarks == nil {
		v.segment.bookmarks = new(bookmarks)
	}
	v.segment.bookmarks.move(offset, place{s.floor, s.position})
	return found, s.floor, nil
}

// take returns the whole batches that fit, from the scanner's position on. Unless they end the segment, it leaves
// the scanner after them.
func (v *view) take(s *scanner, maxBytes int64, atLeastOne bool) (span, error) {
	readAhead := int64(headerWindowBytes)
	if maxBytes <= maxWalkBytes {
		readAhead = maxBytes + wire.BatchHeaderSize
	}
	first, err := s.readHeader(readAhead)
	if err != nil {
		return span{}, err
	}
	found := span{s.position, s.position + min(maxBytes, v.Size-s.position)}
	if size := int64(first.Size()); size > maxBytes {
		if !atLeastOne {
			return span{s.position, s.position}, nil
		}
		found.to = s.position + size
	}
	if found.from < v.inherited && (found.from < v.checked.from || min(found.to, v.inherited) > v.checked.to) {
		return v.check(s, found)
	}
	if found.to == v.Size {
		return found, nil
	}
	if s.skip(first); found.to-s.position > maxWalkBytes {
		if err := v.jump(s, entryPosition, found.to); err != nil {
			return span{}, err
		}
	}
	for s.position < found.to {
		header, err := s.header()
		if err != nil || s.position+int64(header.Size()) > found.to {
			break // The first header was sound. Damage after it is reported by the read that starts there.
		}
		s.skip(header)
	}
	return span{found.from, s.position}, nil
}

// check returns the intact batches with which wanted begins. A start does not
// read old segments, and few clients check CRCs, so this is where damage that
// happened while the server was down is found. It is done once per range.
func (v *view) check(s *scanner, wanted span) (span, error) {
	for s.position < wanted.to {
		header, err := s.header()
		if err == nil && s.position+int64(header.Size()) > wanted.to {
			break
		}
		if err == nil {
			header, err = s.readBatch(min(wanted.to-s.position, scanWindowBytes))
		}
		if err != nil && s.position == wanted.from {
			return span{}, err
		}
		if err != nil {
			break
		}
		s.skip(header)
	}
	found := span{wanted.from, s.position}

	v.log.mu.Lock()
	defer v.log.mu.Unlock()
	if old := &v.segment.checked; found.from <= old.to && found.to >= old.from {
		*old = span{min(old.from, found.from), max(old.to, found.to)}
	} else {
		*old = found
	}
	return found, nil
}

// seek moves a scanner to the first batch that ends at or after offset.
func (v *view) seek(s *scanner, offset int64) error {
	if err := v.jump(s, entryOffset, offset-v.Base); err != nil {
		return err
	}
	for {
		header, err := s.header()
		if err != nil || header.LastOffset() >= offset {
			return err
		}
		s.skip(header)
	}
}

// Scan visits every batch from an offset, or from the start if that is later,
// to the end as it was at the call. CRCs are checked. The batch is borrowed.
// An error from visit ends the scan and is returned as it is.
func (l *Log) Scan(from int64, visit func(batch []byte) error) error {
	_, end := l.Offsets()
	for from < end {
		region, err := l.Read(from, scanWindowBytes, true)
		if errors.Is(err, ErrOffsetOutOfRange) && from < region.StartOffset {
			from = region.StartOffset
			continue
		}
		if err != nil || region.Length == 0 {
			return err
		}
		if from, err = l.scanRegion(region, end, visit); err != nil {
			return err
		}
	}
	return nil
}

// scanRegion releases the region, and returns the offset that follows it.
func (l *Log) scanRegion(region Region, end int64, visit func([]byte) error) (int64, error) {
	defer region.File.Release()
	s := newScanner(region.File, &summary{Next: region.EndOffset, Size: region.Position + region.Length})
	defer s.close()
	for s.position = region.Position; s.more() && s.floor < end; {
		batch, err := s.batch()
		if err != nil {
			return 0, l.store.fault("read", l.name, err)
		}
		s.skip(batch)
		if err := visit(batch); err != nil {
			return 0, err
		}
	}
	return s.floor, nil
}
