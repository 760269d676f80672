package storage

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sort"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
)

// Kafka's index entries, big-endian, with offsets relative to the segment's base:
//
//	.index      last offset of a batch (4) | position of that batch (4)
//	.timeindex  greatest timestamp so far (8) | last offset of the batch that has it (4)
const (
	offsetEntryBytes = 8
	timeEntryBytes   = 12

	// indexBufferBytes is how much of an index gathers in memory before it is
	// written: 512 offset entries, so at least 2 MiB of log by default. Readers
	// near the end find their entry there, without a system call.
	indexBufferBytes = 4096
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// indexState describes an index file. The checkpoint holds it, because
// Kafka's format has no room for a checksum.
type indexState struct {
	Bytes    int64
	Checksum uint32
}

// index is a sorted list of entries: a file, then what is still in memory.
// The log's lock guards it.
type index struct {
	file     *File
	width    int
	written  indexState
	pending  []byte
	unsynced bool
}

// entryKey extracts what a search compares. It rises from entry to entry.
type entryKey func(entry []byte) int64

func entryOffset(entry []byte) int64    { return int64(binary.BigEndian.Uint32(entry)) }
func entryPosition(entry []byte) int64  { return int64(binary.BigEndian.Uint32(entry[4:])) }
func entryTimestamp(entry []byte) int64 { return int64(binary.BigEndian.Uint64(entry)) }
func entryTimeOffset(entry []byte) int64 {
	return int64(binary.BigEndian.Uint32(entry[8:]))
}

func (x *index) flush() error {
	if len(x.pending) == 0 {
		return nil
	}
	return x.file.use(func(file filesystem.File) error {
		if _, err := file.WriteAt(x.pending, x.written.Bytes); err != nil {
			// Best effort: the next flush overwrites a partial entry, and a start cuts it.
			_ = file.Truncate(x.written.Bytes)
			return err
		}
		x.written.Bytes += int64(len(x.pending))
		x.written.Checksum = crc32.Update(x.written.Checksum, castagnoli, x.pending)
		x.pending, x.unsynced = x.pending[:0], true
		return nil
	})
}

// trim cuts the file to what is known to be in it, and creates it if it is missing.
func (x *index) trim() error {
	x.unsynced = true
	return x.file.use(func(file filesystem.File) error { return file.Truncate(x.written.Bytes) })
}

// floorEntry returns the last entry whose key is at most target, or nil.
func floorEntry(entries []byte, width int, key entryKey, target int64) []byte {
	count := sort.Search(len(entries)/width, func(i int) bool { return key(entries[i*width:]) > target })
	if count == 0 {
		return nil
	}
	return entries[(count-1)*width : count*width]
}

// floorEntryInFile is floorEntry for a file of size bytes. It reads single
// entries until the rest of the range fits in scratch, where the result lies.
func floorEntryInFile(file io.ReaderAt, size int64, width int, key entryKey, target int64, scratch []byte) ([]byte, error) {
	step := int64(width)
	low, high := int64(0), size/step
	for (high-low)*step > int64(len(scratch)) {
		middle := (low + high) / 2
		if _, err := file.ReadAt(scratch[:width], middle*step); err != nil {
			return nil, err
		}
		if key(scratch) <= target {
			low = middle
		} else {
			high = middle
		}
	}
	entries := scratch[:(high-low)*step]
	if _, err := file.ReadAt(entries, low*step); err != nil {
		return nil, err
	}
	return floorEntry(entries, width, key, target), nil
}

// matches reports whether a file begins with the bytes that state describes.
func (state indexState) matches(file io.ReaderAt) (bool, error) {
	sum := crc32.New(castagnoli)
	_, err := io.CopyN(sum, io.NewSectionReader(file, 0, state.Bytes), state.Bytes)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return sum.Sum32() == state.Checksum, err
}
