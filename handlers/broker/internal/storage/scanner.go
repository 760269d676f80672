package storage

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	// headerWindowBytes is read at a time when skipping from header to header.
	// It covers the default distance between index entries in one call.
	headerWindowBytes = 4096 + 2*wire.BatchHeaderSize
	// scanWindowBytes is read at a time when every byte is wanted. A larger
	// batch is read whole.
	scanWindowBytes = 256 << 10
	// maxPooledBytes keeps the buffer of an unusually large batch out of the pool.
	maxPooledBytes = 2 << 20

	batchMagic = 2
)

// The kinds of damage.
var (
	errIncomplete = errors.New("the batch is incomplete")
	errShortFile  = errors.New("the file ends too soon")
	errNoBatch    = errors.New("no batch starts here")
	errOutOfOrder = errors.New("the batch's offsets are out of order")
	errWrongCRC   = errors.New("the batch's CRC is wrong")
	errWrongBase  = errors.New("the batch's base offset is wrong")
)

// scanner walks the batches of a segment. It trusts nothing that it reads.
type scanner struct {
	file     *File // borrowed
	position int64 // of the current batch
	limit    int64 // where the last batch must end
	// The current batch must hold offsets from floor to just below ceiling.
	// This is the only check on a base offset, which the CRC does not cover.
	floor, ceiling int64

	buffer []byte
	window span // what buffer holds
}

var scanners = sync.Pool{New: func() any { return &scanner{buffer: make([]byte, headerWindowBytes)} }}

// newScanner starts at the beginning of a segment. The caller keeps a
// reference to file, and must close the scanner.
func newScanner(file *File, segment *summary) *scanner {
	s, _ := scanners.Get().(*scanner)
	*s = scanner{file: file, limit: segment.Size, floor: segment.Base, ceiling: segment.Next, buffer: s.buffer}
	return s
}

func (s *scanner) close() {
	s.file = nil
	if len(s.buffer) <= maxPooledBytes {
		scanners.Put(s)
	}
}

func (s *scanner) more() bool { return s.position < s.limit }

// scratch lends the buffer for other reading.
func (s *scanner) scratch() []byte {
	s.window = span{}
	return s.buffer[:headerWindowBytes]
}

func (s *scanner) damage(reason error) error {
	return fmt.Errorf("%w in %s at byte %d: %w", ErrDamaged, s.file.name(), s.position, reason)
}

// peek returns count bytes at the position, reading ahead if it has to read.
func (s *scanner) peek(count, readAhead int64) ([]byte, error) {
	if s.position+count > s.limit {
		return nil, s.damage(errIncomplete)
	}
	if s.position < s.window.from || s.position+count > s.window.to {
		size := min(max(count, readAhead), s.limit-s.position)
		if int64(len(s.buffer)) < size {
			s.buffer = make([]byte, size)
		}
		n, err := s.file.ReadAt(s.buffer[:size], s.position)
		s.window = span{s.position, s.position + int64(n)}
		if int64(n) < count {
			if errors.Is(err, io.EOF) {
				return nil, s.damage(errShortFile)
			}
			return nil, err
		}
	}
	return s.buffer[s.position-s.window.from:][:count], nil
}

// header returns the header of the current batch, valid until the next read.
func (s *scanner) header() (wire.Batch, error) { return s.readHeader(headerWindowBytes) }

func (s *scanner) readHeader(readAhead int64) (wire.Batch, error) {
	bytes, err := s.peek(wire.BatchHeaderSize, readAhead)
	if err != nil {
		return nil, err
	}
	switch header := wire.Batch(bytes); {
	case header.Magic() != batchMagic || header.Size() < wire.BatchHeaderSize:
		return nil, s.damage(errNoBatch)
	case s.position+int64(header.Size()) > s.limit:
		return nil, s.damage(errIncomplete)
	case header.BaseOffset() < s.floor || header.LastOffsetDelta() < 0 || header.BaseOffset() >= s.ceiling-int64(header.LastOffsetDelta()):
		return nil, s.damage(errOutOfOrder)
	default:
		return header, nil
	}
}

// batch returns the current batch with its CRC checked, valid until the next read.
func (s *scanner) batch() (wire.Batch, error) { return s.readBatch(scanWindowBytes) }

func (s *scanner) readBatch(readAhead int64) (wire.Batch, error) {
	header, err := s.readHeader(readAhead)
	if err != nil {
		return nil, err
	}
	// Compaction leaves gaps, but so does a damaged base offset. The next batch tells which it is.
	size, extra := int64(header.Size()), int64(0)
	if header.BaseOffset() > s.floor && s.position+size+wire.BatchHeaderSize <= s.limit {
		extra = wire.BatchHeaderSize
	}
	bytes, err := s.peek(size+extra, readAhead)
	if err != nil {
		return nil, err
	}
	batch, next := wire.Batch(bytes[:size]), wire.Batch(bytes[size:])
	if batch.Verify() != nil {
		return nil, s.damage(errWrongCRC)
	}
	if extra > 0 && next.Magic() == batchMagic && next.BaseOffset() == s.floor+int64(batch.LastOffsetDelta())+1 {
		return nil, s.damage(errWrongBase)
	}
	return batch, nil
}

// skip moves past the current batch, given its header.
func (s *scanner) skip(header wire.Batch) {
	s.position += int64(header.Size())
	s.floor = header.NextOffset()
}

// each visits the remaining batches, and stops at the first error.
func (s *scanner) each(visit func(wire.Batch) error) error {
	for s.more() {
		batch, err := s.batch()
		if err != nil {
			return err
		}
		if err := visit(batch); err != nil {
			return err
		}
		s.skip(batch)
	}
	return nil
}
