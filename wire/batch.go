package wire

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// BatchHeaderSize is the size of a batch without its records.
const BatchHeaderSize = 61

// Where each field of a batch's header starts.
const (
	baseOffsetAt      = 0
	lengthAt          = 8 // counts what follows it
	leaderEpochAt     = 12
	magicAt           = 16
	checksumAt        = 17 // covers what follows it
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	baseTimestampAt   = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	baseSequenceAt    = 53
	countAt           = 57
)

// The bits of a batch's attributes.
const (
	codecBits        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

const batchMagic = 2

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is a record batch of format 2, in the bytes that both the network and
// the log carry. Its getters need only the first [BatchHeaderSize] bytes, and
// panic with fewer. Its setters change the bytes in place.
type Batch []byte

// NextBatch splits the first batch from data, without checking its checksum.
// The error is [ErrTruncated] if data holds only a part of it, as the end of a
// Fetch response may.
func NextBatch(data []byte) (batch Batch, rest []byte, err error) {
	if len(data) <= magicAt {
		return nil, data, ErrTruncated
	}
	if magic := Batch(data).Magic(); magic != batchMagic {
		return nil, data, Errorf(CorruptMessage, "record format %d is not supported, only format %d", magic, batchMagic)
	}
	size := Batch(data).Size()
	if size < BatchHeaderSize {
		return nil, data, Errorf(CorruptMessage, "a batch of %d bytes is smaller than its header", size)
	}
	if size > len(data) {
		return nil, data, ErrTruncated
	}
	return Batch(data[:size:size]), data[size:], nil
}

// Verify checks that b is exactly one whole batch with a correct checksum. The
// error carries [CorruptMessage].
func (b Batch) Verify() error {
	switch {
	case len(b) < BatchHeaderSize:
		return Errorf(CorruptMessage, "a batch of %d bytes is smaller than its header", len(b))
	case b.Magic() != batchMagic:
		return Errorf(CorruptMessage, "record format %d is not supported, only format %d", b.Magic(), batchMagic)
	case b.Size() != len(b):
		return Errorf(CorruptMessage, "a batch of %d bytes declares %d", len(b), b.Size())
	}
	if stored, computed := uint32(b.int32At(checksumAt)), b.checksum(); stored != computed {
		return Errorf(CorruptMessage, "the batch's checksum is %08x, but its bytes give %08x", stored, computed)
	}
	return nil
}

// Size returns the size that the batch declares, header included.
func (b Batch) Size() int { return leaderEpochAt + int(b.int32At(lengthAt)) }

// Magic returns the number of the record format.
func (b Batch) Magic() int8 { return int8(b[magicAt]) }

// BaseOffset returns the first offset of the batch's range.
func (b Batch) BaseOffset() int64 { return b.int64At(baseOffsetAt) }

// LastOffsetDelta returns LastOffset less BaseOffset.
func (b Batch) LastOffsetDelta() int32 { return b.int32At(lastOffsetDeltaAt) }

// LastOffset returns the last offset of the batch's range. After compaction no
// record may have it.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.LastOffsetDelta()) }

// NextOffset returns the offset that follows the batch.
func (b Batch) NextOffset() int64 { return b.LastOffset() + 1 }

// LeaderEpoch returns the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() int32 { return b.int32At(leaderEpochAt) }

// Codec returns how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecBits) }

// IsLogAppendTime reports whether all records take their time from MaxTimestamp.
func (b Batch) IsLogAppendTime() bool { return b.attributes()&logAppendTimeBit != 0 }

// IsTransactional reports whether the batch is part of a transaction.
func (b Batch) IsTransactional() bool { return b.attributes()&transactionalBit != 0 }

// IsControl reports whether the batch holds a marker and no user's records.
func (b Batch) IsControl() bool { return b.attributes()&controlBit != 0 }

// BaseTimestamp returns the time that the records' times are relative to.
func (b Batch) BaseTimestamp() int64 { return b.int64At(baseTimestampAt) }

// MaxTimestamp returns the greatest time of a record, in Unix milliseconds.
func (b Batch) MaxTimestamp() int64 { return b.int64At(maxTimestampAt) }

// ProducerID returns the id of an idempotent producer, or -1.
func (b Batch) ProducerID() int64 { return b.int64At(producerIDAt) }

// ProducerEpoch returns the epoch of an idempotent producer, or -1.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[producerEpochAt:])) }

// BaseSequence returns the sequence number at BaseOffset, or -1.
func (b Batch) BaseSequence() int32 { return b.int32At(baseSequenceAt) }

// LastSequence returns the sequence number at LastOffset, or -1. Sequence
// numbers wrap from the largest int32 to 0, also inside a batch.
func (b Batch) LastSequence() int32 {
	if b.BaseSequence() < 0 {
		return -1
	}
	return (b.BaseSequence() + b.LastOffsetDelta()) & math.MaxInt32
}

// Count returns the number of records.
func (b Batch) Count() int32 { return b.int32At(countAt) }

// SetBaseOffset moves the batch to an offset. The checksum does not cover it.
func (b Batch) SetBaseOffset(offset int64) { b.putInt64(baseOffsetAt, offset) }

// SetLeaderEpoch sets the leader's epoch. The checksum does not cover it.
func (b Batch) SetLeaderEpoch(epoch int32) { b.putInt32(leaderEpochAt, epoch) }

// SetLogAppendTime gives every record the broker's time, and redoes the checksum.
func (b Batch) SetLogAppendTime(timestamp int64) {
	b.setAttributes(b.attributes() | logAppendTimeBit)
	b.putInt64(maxTimestampAt, timestamp)
	b.seal()
}

// SetProducer marks the batch as an idempotent producer's, and redoes the checksum.
func (b Batch) SetProducer(id int64, epoch int16, baseSequence int32) {
	b.putProducer(id, epoch, baseSequence)
	b.seal()
}

func (b Batch) putProducer(id int64, epoch int16, baseSequence int32) {
	b.putInt64(producerIDAt, id)
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(epoch))
	b.putInt32(baseSequenceAt, baseSequence)
}

// seal makes the length and the checksum agree with the bytes.
func (b Batch) seal() {
	b.putInt32(lengthAt, int32(len(b)-leaderEpochAt))
	b.putInt32(checksumAt, int32(b.checksum()))
}

func (b Batch) checksum() uint32 { return crc32.Checksum(b[attributesAt:], castagnoli) }

func (b Batch) attributes() uint16        { return binary.BigEndian.Uint16(b[attributesAt:]) }
func (b Batch) setAttributes(bits uint16) { binary.BigEndian.PutUint16(b[attributesAt:], bits) }

func (b Batch) int32At(at int) int32         { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64         { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) putInt32(at int, value int32) { binary.BigEndian.PutUint32(b[at:], uint32(value)) }
func (b Batch) putInt64(at int, value int64) { binary.BigEndian.PutUint64(b[at:], uint64(value)) }
