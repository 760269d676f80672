package wire

import (
	"encoding/binary"

	"github.com/headgate-kafka/headgate/wire/internal/primitive"
)

// BatchBuilder encodes records into a batch. The zero value is ready to use.
type BatchBuilder struct {
	bytes         []byte // room for the header, then the records; empty before the first
	count         int
	baseTimestamp int64
	maxTimestamp  int64
}

// Reset starts an empty batch, which overwrites buffer and grows beyond it if
// need be. Buffer may be nil.
func (b *BatchBuilder) Reset(buffer []byte) { *b = BatchBuilder{bytes: buffer[:0]} }

// Count returns the number of records so far.
func (b *BatchBuilder) Count() int { return b.count }

// Size returns the size of the batch so far, before compression.
func (b *BatchBuilder) Size() int { return max(len(b.bytes), BatchHeaderSize) }

// SizeWith returns what Size would be after the same call to Add.
func (b *BatchBuilder) SizeWith(timestamp int64, key, value []byte, headers Headers) int {
	length := b.recordLength(timestamp, key, value, headers)
	return b.Size() + primitive.VarintSize(int64(length)) + length
}

// Add appends a copy of a record. Its time is in Unix milliseconds, and a nil
// key or value is null.
func (b *BatchBuilder) Add(timestamp int64, key, value []byte, headers Headers) {
	if b.count == 0 {
		b.bytes = append(b.bytes[:0], make([]byte, BatchHeaderSize)...)
		b.baseTimestamp, b.maxTimestamp = timestamp, timestamp
	}
	bytes := binary.AppendVarint(b.bytes, int64(b.recordLength(timestamp, key, value, headers)))
	bytes = append(bytes, 0) // attributes
	bytes = binary.AppendVarint(bytes, timestamp-b.baseTimestamp)
	bytes = binary.AppendVarint(bytes, int64(b.count))
	bytes = appendField(appendField(bytes, key), value)
	bytes = binary.AppendVarint(bytes, int64(headers.count))
	b.bytes = append(bytes, headers.encoded...)
	b.count++
	b.maxTimestamp = max(b.maxTimestamp, timestamp)
}

func (b *BatchBuilder) recordLength(timestamp int64, key, value []byte, headers Headers) int {
	var timestampDelta int64
	if b.count > 0 {
		timestampDelta = timestamp - b.baseTimestamp
	}
	return 1 + primitive.VarintSize(timestampDelta) + primitive.VarintSize(int64(b.count)) +
		fieldSize(key) + fieldSize(value) + primitive.VarintSize(int64(headers.count)) + len(headers.encoded)
}

// Finish compresses the records and returns the batch, at offset 0 and without
// a producer id. The batch takes the buffer with it, and the builder is empty
// again. A batch needs at least one record.
func (b *BatchBuilder) Finish(codec Codec) (Batch, error) {
	if b.count == 0 {
		return nil, Errorf(InvalidRecord, "a batch needs at least one record")
	}
	bytes, err := compressTail(b.bytes, BatchHeaderSize, codec)
	if err != nil {
		return nil, err
	}
	batch := Batch(bytes)
	batch.SetLeaderEpoch(-1)
	batch[magicAt] = batchMagic
	batch.setAttributes(uint16(codec))
	batch.putInt32(lastOffsetDeltaAt, int32(b.count-1))
	batch.putInt64(baseTimestampAt, b.baseTimestamp)
	batch.putInt64(maxTimestampAt, b.maxTimestamp)
	batch.putProducer(-1, -1, -1)
	batch.putInt32(countAt, int32(b.count))
	batch.seal()
	b.Reset(nil)
	return batch, nil
}

// Filter appends to dst a copy of the batch that holds only the records for
// which keep returns true, and returns how many those are. Offsets, the
// producer and its sequence numbers stay as they were. With no record left it
// appends a bare header, as Kafka's log cleaner does.
func (b Batch) Filter(dst []byte, keep func(Record) bool) (extended []byte, kept int, err error) {
	start := len(dst)
	dst = append(dst, b[:BatchHeaderSize]...)
	maxTimestamp := b.MaxTimestamp()
	err = b.walk(func(record Record, encoded []byte) bool {
		if keep(record) {
			if kept == 0 || record.Timestamp > maxTimestamp {
				maxTimestamp = record.Timestamp
			}
			kept++
			dst = append(dst, encoded...)
		}
		return true
	})
	if err != nil {
		return dst[:start], 0, err
	}
	if kept == int(b.Count()) {
		return append(dst[:start], b...), kept, nil
	}
	codec := b.Codec()
	if kept == 0 {
		codec = Uncompressed
	}
	dst, err = compressTail(dst, start+BatchHeaderSize, codec)
	if err != nil {
		return dst[:start], 0, err
	}
	filtered := Batch(dst[start:])
	filtered.setAttributes(b.attributes()&^codecBits | uint16(codec))
	filtered.putInt64(maxTimestampAt, maxTimestamp)
	filtered.putInt32(countAt, int32(kept))
	filtered.seal()
	return dst, kept, nil
}
