// Package primitive reads and appends the basic types of the Kafka protocol:
// big-endian integers, varints, and strings, bytes and arrays in their classic
// and compact forms.
//
// franz-go's kbin does not serve here: it cannot tell a message that is still
// arriving from a malformed one, and it returns strings as copies or unsafely.
package primitive

import (
	"encoding/binary"
	"errors"
	"math"
)

// The two ways in which reading fails.
var (
	ErrTruncated = errors.New("the bytes end before the message does")
	ErrMalformed = errors.New("a length or count is out of range")
)

// Reader walks a byte slice. After its first failure every method returns zero,
// so callers check Err once, at the end. Slices that it returns borrow from the
// input.
type Reader struct {
	data     []byte
	err      error
	flexible bool
}

// NewReader returns a reader of data. Flexible selects compact lengths and tags.
func NewReader(data []byte, flexible bool) Reader { return Reader{data: data, flexible: flexible} }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Rest returns what has not been read.
func (r *Reader) Rest() []byte { return r.data }

func (r *Reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.data = nil
}

// Span returns the next n bytes.
func (r *Reader) Span(n int) []byte {
	if n < 0 {
		r.fail(ErrMalformed)
		return nil
	}
	if n > len(r.data) {
		r.fail(ErrTruncated)
		return nil
	}
	span := r.data[:n:n]
	r.data = r.data[n:]
	return span
}

// Int8 reads one byte.
func (r *Reader) Int8() int8 {
	if len(r.data) < 1 {
		r.fail(ErrTruncated)
		return 0
	}
	value := r.data[0]
	r.data = r.data[1:]
	return int8(value)
}

// Int16 reads two bytes.
func (r *Reader) Int16() int16 {
	if len(r.data) < 2 {
		r.fail(ErrTruncated)
		return 0
	}
	value := binary.BigEndian.Uint16(r.data)
	r.data = r.data[2:]
	return int16(value)
}

// Int32 reads four bytes.
func (r *Reader) Int32() int32 {
	if len(r.data) < 4 {
		r.fail(ErrTruncated)
		return 0
	}
	value := binary.BigEndian.Uint32(r.data)
	r.data = r.data[4:]
	return int32(value)
}

// Int64 reads eight bytes.
func (r *Reader) Int64() int64 {
	if len(r.data) < 8 {
		r.fail(ErrTruncated)
		return 0
	}
	value := binary.BigEndian.Uint64(r.data)
	r.data = r.data[8:]
	return int64(value)
}

// UUID reads sixteen bytes.
func (r *Reader) UUID() (id [16]byte) {
	copy(id[:], r.Span(len(id)))
	return id
}

// Uvarint reads an unsigned varint of at most 32 bits.
func (r *Reader) Uvarint() uint32 {
	value, size := binary.Uvarint(r.data)
	switch {
	case size == 0:
		r.fail(ErrTruncated)
		return 0
	case size < 0 || size > binary.MaxVarintLen32 || value > math.MaxUint32:
		r.fail(ErrMalformed)
		return 0
	}
	r.data = r.data[size:]
	return uint32(value)
}

// String reads a string that may not be null.
func (r *Reader) String() []byte { return r.Span(r.stringLength()) }

// NullableString reads a string, and returns nil for null.
func (r *Reader) NullableString() []byte { return r.nullable(r.stringLength()) }

// NullableBytes reads a byte field, and returns nil for null.
func (r *Reader) NullableBytes() []byte { return r.nullable(r.length()) }

// ArrayLength reads the length of an array that may not be null. Every element
// takes at least a byte, so a count above the bytes left fails here, before a
// caller loops over it.
func (r *Reader) ArrayLength() int {
	count := r.length()
	switch {
	case count < 0:
		r.fail(ErrMalformed)
		return 0
	case count > len(r.data):
		r.fail(ErrTruncated)
		return 0
	}
	return count
}

// TagCount reads how many tagged fields follow: none in a classic version.
func (r *Reader) TagCount() int {
	if !r.flexible {
		return 0
	}
	count := int(r.Uvarint())
	if count > len(r.data) {
		r.fail(ErrTruncated)
		return 0
	}
	return count
}

// Tag reads one tagged field.
func (r *Reader) Tag() (tag uint32, value []byte) {
	tag = r.Uvarint()
	return tag, r.Span(int(r.Uvarint()))
}

// SkipTags steps over the tagged fields that end a structure.
func (r *Reader) SkipTags() {
	for range r.TagCount() {
		r.Tag()
	}
}

func (r *Reader) stringLength() int {
	if !r.flexible {
		return int(r.Int16())
	}
	length := int(r.Uvarint()) - 1
	if length > math.MaxInt16 {
		r.fail(ErrMalformed)
		return 0
	}
	return length
}

func (r *Reader) length() int {
	if r.flexible {
		return int(r.Uvarint()) - 1
	}
	return int(r.Int32())
}

func (r *Reader) nullable(length int) []byte {
	if length < 0 {
		return nil
	}
	return r.Span(length)
}
