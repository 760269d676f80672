package storage

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"sort"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
)

// Kafka's index of the transactions whose abort markers are in a segment, big-endian and in the markers' order:
//
//	.txnindex  version 0 (2) | producer id (8) | first offset (8) | the marker's offset (8) | last stable offset after it (8)
const (
	abortIndexSuffix = ".txnindex"
	abortEntryBytes  = 34
)

type abort struct {
	producerID  int64
	first, last int64
	stable      int64 // no later entry has a first offset below it
}

func entryMarkerOffset(entry []byte) int64 { return int64(binary.BigEndian.Uint64(entry[18:])) }

func decodeAbort(entry []byte) abort {
	field := func(at int) int64 { return int64(binary.BigEndian.Uint64(entry[at:])) }
	return abort{producerID: field(2), first: field(10), last: field(18), stable: field(26)}
}

// abortRange lets a search pass over a segment without opening its index.
type abortRange struct{ First, Last int64 } // the least and the greatest offset of any entry

// abortIndex exists only for a segment that has aborted a transaction. Compaction drops it with the aborted
// records. The log's lock guards it.
type abortIndex struct {
	index
	abortRange
	verified bool // the file matches its checksum
}

// savedAborts' layout is part of the checkpoint's format.
type savedAborts struct {
	Base  int64 // of the segment
	Range abortRange
	Index indexState
}

// abortsOf returns a segment's index, which it begins if need be. It touches no file.
func (l *Log) abortsOf(s *segment) *abortIndex {
	if s.aborts == nil {
		file := l.store.pool.file(l.path(segmentName(s.Base, abortIndexSuffix)), filesystem.CreateMissing)
		s.aborts = &abortIndex{index: index{file: file, width: abortEntryBytes}, abortRange: abortRange{First: math.MaxInt64}, verified: true}
	}
	return s.aborts
}

func (x *abortIndex) add(a abort) {
	x.pending = append(x.pending, 0, 0)
	for _, field := range [...]int64{a.producerID, a.first, a.last, a.stable} {
		x.pending = binary.BigEndian.AppendUint64(x.pending, uint64(field))
	}
	x.First, x.Last = min(x.First, a.first), a.last
}

// abortSearch looks for the aborted transactions that overlap the offsets from one to just below another.
type abortSearch struct {
	from, to int64
	visit    func(abort)
}

// among reports whether later entries of the same index could match too.
func (q abortSearch) among(entries []byte) (more bool) {
	first := sort.Search(len(entries)/abortEntryBytes, func(i int) bool { return entryMarkerOffset(entries[i*abortEntryBytes:]) >= q.from })
	for entry := range slices.Chunk(entries[first*abortEntryBytes:], abortEntryBytes) {
		a := decodeAbort(entry)
		if a.first < q.to {
			q.visit(a)
		}
		if a.stable >= q.to {
			return false
		}
	}
	return true
}

// inFile is among for an index file of size bytes.
func (q abortSearch) inFile(file io.ReaderAt, size int64) (more bool, err error) {
	scratch := make([]byte, min(size, indexBufferBytes/abortEntryBytes*abortEntryBytes))
	low, high := int64(0), size/abortEntryBytes
	for (high-low)*abortEntryBytes > int64(len(scratch)) {
		middle := (low + high) / 2
		if _, err := file.ReadAt(scratch[:abortEntryBytes], middle*abortEntryBytes); err != nil {
			return false, err
		}
		if entryMarkerOffset(scratch) < q.from {
			low = middle
		} else {
			high = middle
		}
	}
	for position := low * abortEntryBytes; position < size; position += int64(len(scratch)) {
		entries := scratch[:min(int64(len(scratch)), size-position)]
		if _, err := file.ReadAt(entries, position); err != nil {
			return false, err
		}
		if !q.among(entries) {
			return false, nil
		}
	}
	return true, nil
}

// searchAborts answers for offsets of one segment. The error is errRetired if that has left the log: compaction
// goes from the oldest segment on, so until then no later one has lost its index.
func (l *Log) searchAborts(of *segment, q abortSearch) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var candidates []*segment
	for i := len(l.segments) - 1; i >= 0 && l.segments[i].Base >= of.Base; i-- {
		if x := l.segments[i].aborts; x != nil && x.Last >= q.from && x.First < q.to {
			candidates = append(candidates, l.segments[i])
		}
	}
	for _, s := range slices.Backward(candidates) {
		if err := l.searchAbortsOf(s, q); err != nil {
			return err
		}
	}
	if of.retired {
		return errRetired
	}
	return nil
}

// searchAbortsOf must be called with l.mu held, which it gives up while it reads.
func (l *Log) searchAbortsOf(s *segment, q abortSearch) error {
	x := s.aborts
	if !x.verified {
		l.mu.Unlock()
		err := l.verifyAborts(s)
		l.mu.Lock()
		if err != nil {
			return err
		}
	}
	if s.retired {
		return errRetired
	}
	size := x.written.Bytes
	if size == 0 || len(x.pending) > 0 && entryMarkerOffset(x.pending) <= q.from {
		q.among(x.pending)
		return nil
	}
	pending := slices.Clone(x.pending)
	if err := x.file.acquire(); err != nil {
		return err
	}
	l.mu.Unlock()
	more, err := q.inFile(x.file, size)
	x.file.Release()
	if more {
		q.among(pending)
	}
	l.mu.Lock()
	if errors.Is(err, io.EOF) {
		x.verified = false
		return errWrongIndex
	}
	return err
}

// verifyAborts compares an index with its checksum before its first use, and rebuilds it if they differ.
func (l *Log) verifyAborts(s *segment) error {
	l.verifying.Lock()
	defer l.verifying.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	x := s.aborts
	if s.retired || x.verified {
		return nil
	}
	state := x.written
	if err := x.file.acquire(); err != nil {
		return err
	}
	l.mu.Unlock()
	sound, err := state.matches(x.file)
	x.file.Release()
	l.mu.Lock()
	if err == nil && !sound && !s.retired {
		err = l.rebuildAborts(s)
	}
	x.verified = err == nil
	return err
}

// rebuildAborts reads from the segment in which the oldest of the transactions began, with l.mu held.
// If that fails, so do the reads that need the index: they would pass aborted records for committed.
func (l *Log) rebuildAborts(s *segment) error {
	l.store.options.Logger.Warn().Str("partition", l.name).Str("segment", segmentName(s.Base, logSuffix)).
		Msg("rebuilding a missing or damaged index of aborted transactions")
	x, last := s.aborts, slices.Index(l.segments, s)
	first := sort.Search(last, func(i int) bool { return l.segments[i].Next > x.First })
	var fresh abortIndex
	_, err := l.replayTransactions(l.segments[first:last+1], func(in *segment, a abort) {
		if in == s {
			fresh.add(a)
		}
	})
	if err != nil {
		return err
	}
	x.written, x.pending, l.changed = indexState{}, fresh.pending, true
	_ = l.store.fault("write an index of", l.name, errors.Join(x.trim(), x.flush())) // reads use the entries in memory
	return nil
}
