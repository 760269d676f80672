package wire

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/headgate-kafka/headgate/wire/internal/primitive"
)

// Record is one record of a batch. Its bytes are borrowed: they are valid until
// the loop or the call that showed the record ends.
type Record struct {
	Offset    int64
	Timestamp int64  // Unix milliseconds, or -1
	Key       []byte // nil for null
	Value     []byte // nil for null: a tombstone
	Headers   Headers
}

// Headers holds a record's headers, encoded. The zero value has none.
type Headers struct {
	count   int
	encoded []byte
}

// Count returns the number of headers.
func (h Headers) Count() int { return h.count }

// Add appends a copy of a header. A nil value is null.
func (h *Headers) Add(key string, value []byte) {
	h.count++
	h.encoded = append(binary.AppendVarint(h.encoded, int64(len(key))), key...)
	h.encoded = appendField(h.encoded, value)
}

// Reset removes the headers that Add appended, and keeps their memory.
func (h *Headers) Reset() { *h = Headers{encoded: h.encoded[:0]} }

// All yields each header's key and value, in order.
func (h Headers) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		at := 0
		for range h.count {
			var key, value []byte
			key, at = readField(h.encoded, at)
			value, at = readField(h.encoded, at)
			if !yield(key, value) {
				return
			}
		}
	}
}

// Records yields the records of a whole batch, decompressing them if need be.
// If they are damaged, the last pair holds the error. It does not check the
// checksum: [Batch.Verify] does.
func (b Batch) Records() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		err := b.walk(func(record Record, _ []byte) bool { return yield(record, nil) })
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// walk shows each record and its encoding to visit, until that returns false.
func (b Batch) walk(visit func(record Record, encoded []byte) bool) error {
	data := []byte(b[BatchHeaderSize:])
	if b.Codec() != Uncompressed {
		buffer := borrowScratch()
		defer buffer.release()
		if err := buffer.decompress(b.Codec(), data); err != nil {
			return err
		}
		data = buffer.bytes
	}
	return b.walkPlain(data, visit)
}

// walkPlain is walk for the batch's records once they are decompressed.
func (b Batch) walkPlain(data []byte, visit func(record Record, encoded []byte) bool) error {
	baseOffset, baseTimestamp, logAppendTime := b.BaseOffset(), b.BaseTimestamp(), b.IsLogAppendTime()
	var record Record
	for index := range b.Count() {
		size := readRecord(data, &record)
		if size == failed {
			return Errorf(InvalidRecord, "record %d of %d is cut short or malformed", index, b.Count())
		}
		record.Offset += baseOffset
		record.Timestamp += baseTimestamp
		if logAppendTime {
			record.Timestamp = b.MaxTimestamp()
		}
		if !visit(record, data[:size]) {
			return nil
		}
		data = data[size:]
	}
	if len(data) > 0 {
		return Errorf(InvalidRecord, "%d bytes follow the %d records that the batch declares", len(data), b.Count())
	}
	return nil
}

// failed is the position after a read that went wrong. Reading at it fails
// again, so a run of reads needs one check. Records are the hottest thing that
// Headgate parses, and a position stays in a register where a reader would not.
const failed = math.MaxInt

// Java's consumer throws on a varint that is longer than its field allows, so a
// batch that holds one must not get into a log.
const shortVarint, longVarint = binary.MaxVarintLen32, binary.MaxVarintLen64

// readRecord reads the first record of data, with its offset and time relative
// to the batch, and returns its size or failed.
func readRecord(data []byte, record *Record) int {
	length, at := readVarint(data, 0, shortVarint)
	if at == failed || length < 1 || length > int64(len(data)-at) {
		return failed
	}
	data = data[:at+int(length)]
	record.Timestamp, at = readVarint(data, at+1, longVarint) // after the unused attributes
	record.Offset, at = readVarint(data, at, shortVarint)
	record.Key, at = readField(data, at)
	record.Value, at = readField(data, at)
	count, at := readVarint(data, at, shortVarint)
	if at == failed || count < 0 {
		return failed
	}
	record.Headers = Headers{count: int(count), encoded: data[at:len(data):len(data)]}
	for range count {
		var key []byte
		key, at = readField(data, at)
		if key == nil {
			return failed
		}
		_, at = readField(data, at)
	}
	if at != len(data) {
		return failed
	}
	return at
}

// readVarint reads a varint of at most maxBytes. It has no call of its own, so
// that it is inlined.
func readVarint(data []byte, at int, maxBytes uint) (value int64, next int) {
	var bits uint64
	for shift := uint(0); shift < 7*maxBytes && uint(at) < uint(len(data)); shift += 7 {
		current := data[at]
		at++
		bits |= uint64(current&0x7f) << (shift & 63)
		if current < 0x80 {
			return int64(bits>>1) ^ -int64(bits&1), at
		}
	}
	return 0, failed
}

// readField reads a key or a value, and returns nil for null.
func readField(data []byte, at int) (field []byte, next int) {
	length, at := readVarint(data, at, shortVarint)
	switch {
	case at == failed || length < -1 || length > int64(len(data)-at):
		return nil, failed
	case length == -1:
		return nil, at
	}
	end := at + int(length)
	return data[at:end:end], end
}

func appendField(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

// Null and empty both take one byte.
func fieldSize(field []byte) int { return primitive.VarintSize(int64(len(field))) + len(field) }
