package storage

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"math"
	"slices"
)

// Neither name has a suffix that Kafka's tools would parse as theirs.
const (
	checkpointName = "recovery-point"
	syncedName     = "synced"

	checksumBytes         = 4
	syncedBytes           = 8 + checksumBytes
	checkpointBufferBytes = 64 << 10
	noSwap                = -1
)

// checkpoint is all that a log keeps in memory, as of its recovery point. On
// disk it is these structures in order, big-endian and packed, each list
// after its length, and then a CRC-32C. Changing any of them changes the format.
type checkpoint struct {
	checkpointHeader
	segments  []savedSegment
	producers []producer // each as a savedProducer; reading does not collect them
	marks     []cleanedMark
	epochs    []epochStart

	// The last two lists are there only if the log has had a transaction, and so never before format 3.
	transactional bool
	open          []openTransaction
	aborts        []savedAborts

	unsaved int64 // of the log at the time; not on disk
}

type checkpointHeader struct {
	Start, End int64 // End is the recovery point
	Cleaned    int64 // see cleanedState
	// Swap is the base of a segment that compaction has rewritten, or noSwap.
	// If files with the cleaned suffix exist for it, they are the ones described.
	Swap int64
}

type savedSegment struct {
	Summary        summary
	Offsets, Times indexState
}

type savedProducer struct {
	ID, LastSeen int64
	Epoch        int16
	NextSequence int32
	Count        uint8                         // of Batches, with the markerHistory above countBits
	Batches      [rememberedBatches]savedBatch // the first Count, oldest first
}

const countBits = 4

func (saved *savedProducer) count() uint8 { return saved.Count & (1<<countBits - 1) }

type savedBatch struct {
	FirstSequence, LastSequence          int32
	BaseOffset, NextOffset, MaxTimestamp int64
}

func (p *producer) saved() savedProducer {
	saved := savedProducer{ID: p.id, LastSeen: p.lastSeen, Epoch: p.epoch, NextSequence: p.nextSequence, Count: uint8(len(p.batches))}
	saved.Count |= uint8(p.marker) << countBits
	for i, b := range p.batches {
		saved.Batches[i] = savedBatch{b.firstSequence, b.lastSequence, b.baseOffset, b.nextOffset(), b.maxTimestamp}
	}
	return saved
}

func (saved *savedProducer) restored() *producer {
	p := &producer{id: saved.ID, lastSeen: saved.LastSeen, epoch: saved.Epoch, nextSequence: saved.NextSequence}
	p.marker, p.batches = markerHistory(saved.Count>>countBits), make([]producedBatch, saved.count())
	for i, b := range saved.Batches[:saved.count()] {
		p.batches[i] = producedBatch{b.FirstSequence, b.LastSequence, b.BaseOffset, b.MaxTimestamp}
	}
	return p
}

var errUnreadable = errors.New("its checksum or its layout is wrong")

// write and readCheckpoint stream the producers, which take more room on disk than in memory.
func (c *checkpoint) write(file io.Writer) error {
	var checksum uint32
	out := appendList(appendValue(nil, c.checkpointHeader), c.segments)
	out = binary.BigEndian.AppendUint32(out, uint32(len(c.producers)))
	for i := range c.producers {
		out = appendValue(out, c.producers[i].saved())
		if len(out) < checkpointBufferBytes {
			continue
		}
		if _, err := file.Write(out); err != nil {
			return err
		}
		checksum, out = crc32.Update(checksum, castagnoli, out), out[:0]
	}
	out = appendList(appendList(out, c.marks), c.epochs)
	if c.transactional {
		out = appendList(appendList(out, c.open), c.aborts)
	}
	_, err := file.Write(binary.BigEndian.AppendUint32(out, crc32.Update(checksum, castagnoli, out)))
	return err
}

// readCheckpoint passes each producer to restore. Damage gives errUnreadable, perhaps after some of them.
func readCheckpoint(file io.ReaderAt, size int64, restore func(*producer)) (*checkpoint, error) {
	size -= checksumBytes
	if size < 0 {
		return nil, errUnreadable
	}
	var checksum [checksumBytes]byte
	if _, err := file.ReadAt(checksum[:], size); err != nil {
		return nil, err
	}
	intact, err := indexState{Bytes: size, Checksum: binary.BigEndian.Uint32(checksum[:])}.matches(file)
	if err != nil {
		return nil, err
	}
	if !intact {
		return nil, errUnreadable
	}

	c := &checkpoint{}
	d := decoder{reader: bufio.NewReaderSize(io.NewSectionReader(file, 0, size), int(min(size, checkpointBufferBytes)))}
	c.checkpointHeader = decode[checkpointHeader](&d)
	c.segments = slices.Collect(decodeList[savedSegment](&d))
	for saved := range decodeList[savedProducer](&d) {
		if saved.count() > rememberedBatches {
			return nil, errUnreadable
		}
		restore(saved.restored())
	}
	c.marks = slices.Collect(decodeList[cleanedMark](&d))
	c.epochs = slices.Collect(decodeList[epochStart](&d))
	if more, _ := d.reader.Peek(1); len(more) > 0 {
		c.transactional = true
		c.open = slices.Collect(decodeList[openTransaction](&d))
		c.aborts = slices.Collect(decodeList[savedAborts](&d))
	}
	if d.err != nil && !errors.Is(d.err, io.EOF) && !errors.Is(d.err, io.ErrUnexpectedEOF) {
		return nil, d.err
	}
	rest, _ := d.reader.Peek(1)
	if d.err != nil || len(rest) > 0 || !c.consistent() {
		return nil, errUnreadable
	}
	return c, nil
}

// consistent checks what the rest of the package relies on without looking.
func (c *checkpoint) consistent() bool {
	var floor int64
	for _, saved := range c.segments {
		s := saved.Summary
		if s.Base < floor || s.Next < s.Base || s.Size < 0 || s.Size > math.MaxInt32 || saved.Offsets.Bytes < 0 || saved.Times.Bytes < 0 {
			return false
		}
		floor = s.Next
	}
	previous := epochStart{noEpoch, -1}
	for _, e := range c.epochs {
		if e.Epoch <= previous.Epoch || e.Offset <= previous.Offset || e.Offset >= c.End {
			return false
		}
		previous = e
	}
	opened, producers := int64(-1), map[int64]bool{}
	for _, open := range c.open {
		if open.FirstOffset <= opened || open.FirstOffset >= c.End || open.After > open.FirstOffset || open.Position < 0 || producers[open.ProducerID] {
			return false
		}
		opened, producers[open.ProducerID] = open.FirstOffset, true
	}
	for _, saved := range c.aborts {
		if saved.Index.Bytes < 0 || saved.Index.Bytes%abortEntryBytes != 0 {
			return false
		}
	}
	return c.Start >= 0 && c.Start <= c.End && floor <= c.End
}

func appendValue[T any](out []byte, value T) []byte {
	out, err := binary.Append(out, binary.BigEndian, value)
	if err != nil {
		panic("storage: a checkpoint structure has no fixed size: " + err.Error())
	}
	return out
}

func appendList[T any](out []byte, list []T) []byte {
	return appendValue(binary.BigEndian.AppendUint32(out, uint32(len(list))), list)
}

// decoder reads nothing more after its first error.
type decoder struct {
	reader *bufio.Reader
	err    error
}

func decode[T any](d *decoder) (value T) {
	if d.err == nil {
		d.err = binary.Read(d.reader, binary.BigEndian, &value)
	}
	return value
}

func decodeList[T any](d *decoder) iter.Seq[T] {
	return func(yield func(T) bool) {
		for range decode[uint32](d) {
			element := decode[T](d)
			if d.err != nil || !yield(element) {
				return
			}
		}
	}
}

func appendChecksum(body []byte) []byte {
	return binary.BigEndian.AppendUint32(body, crc32.Checksum(body, castagnoli))
}

func stripChecksum(contents []byte) (body []byte, ok bool) {
	if len(contents) < checksumBytes {
		return nil, false
	}
	body = contents[:len(contents)-checksumBytes]
	return body, crc32.Checksum(body, castagnoli) == binary.BigEndian.Uint32(contents[len(body):])
}

func encodeSynced(offset int64) []byte {
	return appendChecksum(binary.BigEndian.AppendUint64(make([]byte, 0, syncedBytes), uint64(offset)))
}

// decodeSynced takes a torn file for zero, which is always true.
func decodeSynced(contents []byte) int64 {
	if body, ok := stripChecksum(contents); ok && len(body) == 8 {
		return max(int64(binary.BigEndian.Uint64(body)), 0)
	}
	return 0
}
