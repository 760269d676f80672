package wire

import "encoding/binary"

// The types of control record that end a transaction.
const (
	abortMarker  = 0
	commitMarker = 1
)

// MarkerSize is the size of a batch that holds a [Marker].
const MarkerSize = BatchHeaderSize + 17

// Marker ends a producer's transaction in one partition. It is the one record of a control batch.
type Marker struct {
	ProducerID       int64
	ProducerEpoch    int16
	Commit           bool // false aborts
	CoordinatorEpoch int32
}

// Batch returns the marker as a batch at offset 0, which overwrites buffer and grows beyond it if need be. Its time is
// in Unix milliseconds.
func (m Marker) Batch(buffer []byte, timestamp int64) Batch {
	var key [4]byte   // version 0, and the type
	var value [6]byte // version 0, and the coordinator's epoch
	if m.Commit {
		binary.BigEndian.PutUint16(key[2:], commitMarker)
	}
	binary.BigEndian.PutUint32(value[2:], uint32(m.CoordinatorEpoch))
	var builder BatchBuilder
	builder.Reset(buffer)
	builder.Add(timestamp, key[:], value[:], Headers{})
	batch, _ := builder.Finish(Uncompressed) // only an empty or a compressed batch can fail
	batch.setAttributes(transactionalBit | controlBit)
	batch.SetProducer(m.ProducerID, m.ProducerEpoch, -1)
	return batch
}

// Marker returns the marker that a whole batch holds. It reports false for any other batch, including a control batch
// that compaction has emptied.
func (b Batch) Marker() (marker Marker, ok bool) {
	if !b.IsControl() || b.Codec() != Uncompressed {
		return Marker{}, false
	}
	err := b.walkPlain(b[BatchHeaderSize:], func(record Record, _ []byte) bool {
		if len(record.Key) >= 4 && len(record.Value) >= 6 {
			kind := binary.BigEndian.Uint16(record.Key[2:])
			marker = Marker{b.ProducerID(), b.ProducerEpoch(), kind == commitMarker, int32(binary.BigEndian.Uint32(record.Value[2:]))}
			ok = kind == commitMarker || kind == abortMarker
		}
		return false
	})
	return marker, ok && err == nil
}

// SetTransactional makes the batch part of its producer's transaction, and redoes the checksum.
func (b Batch) SetTransactional() {
	b.setAttributes(b.attributes() | transactionalBit)
	b.seal()
}

// AbortedTransaction tells a read_committed consumer to drop a producer's batches, from an offset to its next marker.
type AbortedTransaction struct {
	ProducerID  int64
	FirstOffset int64
}
