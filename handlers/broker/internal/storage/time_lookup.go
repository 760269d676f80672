package storage

import (
	"errors"
	"math"

	"github.com/headgate-kafka/headgate/wire"
)

// stamped is a record's place in the log and in time.
type stamped struct{ offset, timestamp int64 }

var noRecord = stamped{-1, noTimestamp}

// OffsetForTime finds the first record whose timestamp is at least the one
// given. Timestamps need not ascend. It returns -1 twice if there is none.
func (l *Log) OffsetForTime(timestamp int64) (offset, recordTimestamp int64, err error) {
	found := noRecord
	err = l.searchSegments(
		func(s *segment) bool { return found == noRecord && s.MaxTimestamp >= timestamp },
		func(v *view, from int64) (err error) {
			found, err = v.firstAtOrAfter(timestamp, from)
			return err
		})
	return found.offset, found.timestamp, err
}

// MaxTimestamp finds the first record with the greatest timestamp. It returns
// -1 twice if no record has one.
func (l *Log) MaxTimestamp() (offset, recordTimestamp int64, err error) {
	// The summaries nearly always name the answer. They are wrong only if
	// that record lies before the start, and then all candidates are read.
	greatest := int64(noTimestamp)
	l.mu.Lock()
	for _, s := range l.segments {
		if s.Next > l.start {
			greatest = max(greatest, s.MaxTimestamp)
		}
	}
	l.mu.Unlock()
	offset, recordTimestamp, err = l.OffsetForTime(max(greatest, 0))
	if err != nil || offset >= 0 || greatest == noTimestamp {
		return offset, recordTimestamp, err
	}

	best := noRecord
	err = l.searchSegments(
		func(s *segment) bool { return s.MaxTimestamp > best.timestamp },
		func(v *view, from int64) error {
			return v.records(from, from, best.timestamp+1, func(record stamped) int64 {
				best = record
				return min(best.timestamp, math.MaxInt64-1) + 1
			})
		})
	return best.offset, best.timestamp, err
}

// searchSegments visits in order the segments that are wanted, from the start
// of the log. Wanted runs under the log's lock.
func (l *Log) searchSegments(wanted func(*segment) bool, visit func(v *view, from int64) error) error {
	for from, rebuilt := int64(0), false; ; {
		l.mu.Lock()
		from = max(from, l.start)
		s := l.segmentFrom(from)
		for s != nil && !wanted(s) {
			s = l.segmentFrom(s.Next)
		}
		if l.gone != nil || s == nil {
			defer l.mu.Unlock()
			return l.gone
		}
		v, err := l.viewOf(s)
		l.mu.Unlock()
		if err == nil {
			err = visit(&v, from)
			v.release()
		}
		switch {
		case err == nil:
			from = v.Next
		case errors.Is(err, errRetired):
		case errors.Is(err, errWrongIndex) && !rebuilt:
			rebuilt = true
		default:
			return l.store.fault("search", l.name, err)
		}
	}
}

func (v *view) firstAtOrAfter(timestamp, from int64) (stamped, error) {
	// Nothing before this entry's batch is late enough.
	entry, err := v.floor(&v.segment.times, entryTimestamp, timestamp, make([]byte, indexBufferBytes))
	if err != nil {
		return noRecord, err
	}
	batchOffset := from
	if entry != nil {
		batchOffset = max(from, v.Base+entryTimeOffset(entry))
	}
	found := noRecord
	err = v.records(batchOffset, from, timestamp, func(record stamped) int64 {
		found = record
		return stopSearch
	})
	return found, err
}

// stopSearch is what a visitor of records returns when it has seen enough.
const stopSearch = math.MinInt64

// records starts at the batch that holds batchOffset, and visits the records
// from an offset on whose timestamps are at least threshold. Visit returns the
// next threshold. Only batches that may hold such a record are decompressed.
func (v *view) records(batchOffset, from, threshold int64, visit func(stamped) int64) error {
	if batchOffset >= v.Next {
		return nil // the index has grown since the view was taken
	}
	s := v.scanner()
	defer s.close()
	if err := v.seek(s, batchOffset); err != nil {
		return err
	}
	for s.more() {
		batch, err := s.header()
		if err != nil {
			return err
		}
		if batch.MaxTimestamp() >= threshold {
			if batch, err = s.batch(); err != nil {
				return err
			}
			if threshold, err = v.visitBatch(batch, from, threshold, visit); err != nil {
				return s.damage(err)
			}
			if threshold == stopSearch {
				return nil
			}
		}
		s.skip(batch)
	}
	return nil
}

// visitBatch does the work of records for one batch, and returns the next threshold.
func (v *view) visitBatch(batch wire.Batch, from, threshold int64, visit func(stamped) int64) (int64, error) {
	if batch.Codec() != wire.Uncompressed {
		v.log.store.searching.Lock()
		defer v.log.store.searching.Unlock()
	}
	for record, err := range batch.Records() {
		if err != nil {
			return 0, err
		}
		if record.Offset < from || record.Timestamp < threshold {
			continue
		}
		if threshold = visit(stamped{record.Offset, record.Timestamp}); threshold == stopSearch {
			break
		}
	}
	return threshold, nil
}
