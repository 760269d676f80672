package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	logSuffix       = ".log"
	indexSuffix     = ".index"
	timeIndexSuffix = ".timeindex"
	// cleanedSuffix follows one of the above while compaction writes the file.
	cleanedSuffix = ".cleaned"

	baseOffsetDigits = 20
	noTimestamp      = -1
)

// segmentSuffixes is in the order of segment.files. The log file is last: it
// is the one that makes a segment exist.
var segmentSuffixes = [...]string{indexSuffix, timeIndexSuffix, logSuffix}

// summary is what reading a whole segment would tell. Its layout is part of
// the checkpoint's format.
type summary struct {
	Base, Next int64 // it holds offsets from Base to just below Next
	Size       int64

	FirstTimestamp     int64 // the greatest of its first batch
	MaxTimestamp       int64
	MaxTimestampOffset int64 // the last offset of the first batch that has it
	Created, Modified  int64 // by our clock, for records without timestamps

	IndexedPosition  int64 // of the newest offset entry
	IndexedTimestamp int64 // of the newest time entry
}

// span is the bytes of a file from one position to just below another.
type span struct{ from, to int64 }

// segment is one log file and its indexes. The log's lock guards it.
type segment struct {
	summary
	data           *File
	offsets, times index
	aborts         *abortIndex // nil unless it has aborted a transaction
	bookmarks      *bookmarks
	reserved       int64 // the position up to which disk space was asked for

	unsynced bool // data has changed since its last sync began
	ragged   bool // data may end with part of a batch that could not be written
	sealed   bool // takes no more appends
	verified bool // the index files match their checksums
	retired  bool // no longer part of the log

	// The first inherited bytes were there at the start, and nobody has read
	// them since, except those in checked.
	inherited int64
	checked   span
}

func segmentName(base int64, suffix string) string {
	return fmt.Sprintf("%0*d%s", baseOffsetDigits, base, suffix)
}

// parseSegmentName splits a name into a base offset and all that follows it.
func parseSegmentName(name string) (base int64, suffix string, ok bool) {
	if strings.IndexByte(name, '.') != baseOffsetDigits {
		return 0, "", false
	}
	parsed, err := strconv.ParseUint(name[:baseOffsetDigits], 10, 63)
	return int64(parsed), name[baseOffsetDigits:], err == nil
}

func (l *Log) path(name string) string { return filepath.Join(l.store.options.Directory, l.name, name) }

func emptySummary(base, now int64) summary {
	return summary{
		Base: base, Next: base, Created: now, Modified: now,
		FirstTimestamp: noTimestamp, MaxTimestamp: noTimestamp, IndexedTimestamp: noTimestamp,
	}
}

// newSegment describes an empty segment, and touches no file.
func (l *Log) newSegment(base int64, extraSuffix string) *segment {
	file := func(suffix string, mode filesystem.Mode) *File {
		return l.store.pool.file(l.path(segmentName(base, suffix+extraSuffix)), mode)
	}
	return &segment{
		summary:  emptySummary(base, l.store.nowMillis()),
		data:     file(logSuffix, filesystem.Existing),
		offsets:  index{file: file(indexSuffix, filesystem.CreateMissing), width: offsetEntryBytes},
		times:    index{file: file(timeIndexSuffix, filesystem.CreateMissing), width: timeEntryBytes},
		verified: true,
	}
}

func (s *segment) files() [3]*File { return [...]*File{s.offsets.file, s.times.file, s.data} }

func (s *segment) indexes() [2]*index { return [...]*index{&s.offsets, &s.times} }

// create makes the files. An error leaves at most stray indexes, which the next start removes.
func (s *segment) create() error {
	for _, file := range s.files() {
		if err := file.openAs(filesystem.CreateEmpty); err != nil {
			return err
		}
		file.Release()
		if file != s.data {
			file.closeIfIdle() // not needed for a long while
		}
	}
	return nil
}

// track accounts for a batch that now ends the file. It needs only the header.
func (s *segment) track(batch wire.Batch, indexInterval int64) {
	if s.Size == 0 {
		s.FirstTimestamp = batch.MaxTimestamp()
	}
	if batch.MaxTimestamp() > s.MaxTimestamp && batch.Count() > 0 {
		s.MaxTimestamp, s.MaxTimestampOffset = batch.MaxTimestamp(), batch.LastOffset()
	}
	if s.Size-s.IndexedPosition > indexInterval {
		s.offsets.pending = binary.BigEndian.AppendUint32(s.offsets.pending, uint32(batch.LastOffset()-s.Base))
		s.offsets.pending = binary.BigEndian.AppendUint32(s.offsets.pending, uint32(s.Size))
		s.IndexedPosition = s.Size
		s.indexTimestamp()
	}
	s.Size += int64(batch.Size())
	s.Next = batch.NextOffset()
}

func (s *segment) indexTimestamp() {
	if s.MaxTimestamp > s.IndexedTimestamp {
		s.times.pending = binary.BigEndian.AppendUint64(s.times.pending, uint64(s.MaxTimestamp))
		s.times.pending = binary.BigEndian.AppendUint32(s.times.pending, uint32(s.MaxTimestampOffset-s.Base))
		s.IndexedTimestamp = s.MaxTimestamp
	}
}

func (s *segment) flushIndexes() error {
	err := errors.Join(s.offsets.flush(), s.times.flush())
	if s.aborts != nil {
		err = errors.Join(err, s.aborts.flush())
	}
	return err
}

// flushFullIndexes keeps the entries in memory within their limit.
func (s *segment) flushFullIndexes() error {
	if len(s.offsets.pending) < indexBufferBytes && (s.aborts == nil || len(s.aborts.pending) < indexBufferBytes) {
		return nil
	}
	return s.flushIndexes()
}

// seal ends the time index with the greatest timestamp, where Kafka looks for it.
func (s *segment) seal() error {
	s.sealed = true
	s.indexTimestamp()
	if err := s.flushIndexes(); err != nil {
		return err
	}
	s.offsets.pending, s.times.pending = nil, nil
	if s.aborts != nil {
		s.aborts.pending = nil
	}
	return nil
}

// write puts a batch at the end of the file, with one system call. After an error the segment is as it was.
func (s *segment) write(batch []byte) error {
	err := s.put(batch)
	if err != nil {
		_ = s.trimRagged() // tried again before anything else is written
	}
	return err
}

// put is write for one batch or several, and leaves the file ragged if it fails.
func (s *segment) put(batches []byte) error {
	if err := s.trimRagged(); err != nil {
		return err
	}
	if err := s.flushFullIndexes(); err != nil {
		return err
	}
	if err := s.data.acquire(); err != nil {
		return err
	}
	defer s.data.Release()
	s.unsynced = true
	s.reserve(int64(len(batches)))
	_, err := s.data.handle.WriteAt(batches, s.Size)
	if err != nil {
		s.ragged = true
	} else if len(batches) >= minNotedBatchBytes {
		s.data.NoteCached(s.Size, int64(len(batches)))
	}
	return err
}

func (s *segment) trimRagged() error {
	if !s.ragged {
		return nil
	}
	err := s.data.use(func(file filesystem.File) error { return file.Truncate(s.Size) })
	s.ragged, s.unsynced = err != nil, true
	return err
}

// newest is the time by which retention judges the segment.
func (s *summary) newest() int64 {
	if s.MaxTimestamp >= 0 {
		return s.MaxTimestamp
	}
	return s.Modified
}

// oldest is the time by which max.compaction.lag.ms judges the segment.
func (s *summary) oldest() int64 {
	if s.FirstTimestamp >= 0 {
		return s.FirstTimestamp
	}
	return s.Created
}

// closeFiles is for a segment that no reader can find any more.
func (s *segment) closeFiles() {
	for _, file := range s.files() {
		file.retire()
	}
	if s.aborts != nil {
		s.aborts.file.retire()
	}
}

// removeSegmentFiles removes the log file first, so a failure leaves only stray indexes.
func (l *Log) removeSegmentFiles(base int64, extraSuffix string) error {
	for _, suffix := range []string{logSuffix, indexSuffix, timeIndexSuffix, abortIndexSuffix} {
		if err := removeFile(l.store.files, l.path(segmentName(base, suffix+extraSuffix))); err != nil {
			return err
		}
	}
	return nil
}

func totalSize(segments []*segment) (size int64) {
	for _, s := range segments {
		size += s.Size
	}
	return size
}
