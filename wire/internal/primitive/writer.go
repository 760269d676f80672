package primitive

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Writer appends to Bytes. Flexible selects compact lengths and tags.
type Writer struct {
	Bytes    []byte
	Flexible bool
}

// Int16 appends two bytes.
func (w *Writer) Int16(value int16) { w.Bytes = binary.BigEndian.AppendUint16(w.Bytes, uint16(value)) }

// Int32 appends four bytes.
func (w *Writer) Int32(value int32) { w.Bytes = binary.BigEndian.AppendUint32(w.Bytes, uint32(value)) }

// Int64 appends eight bytes.
func (w *Writer) Int64(value int64) { w.Bytes = binary.BigEndian.AppendUint64(w.Bytes, uint64(value)) }

// Length appends the length of an array or a byte field; -1 is null.
func (w *Writer) Length(length int) {
	if w.Flexible {
		w.Bytes = binary.AppendUvarint(w.Bytes, uint64(length+1))
		return
	}
	w.Int32(int32(length))
}

// NullString appends a null string.
func (w *Writer) NullString() { w.stringLength(-1) }

// NoTags ends a structure that has no tagged fields.
func (w *Writer) NoTags() {
	if w.Flexible {
		w.Bytes = append(w.Bytes, 0)
	}
}

func (w *Writer) stringLength(length int) {
	if w.Flexible {
		w.Length(length)
		return
	}
	w.Int16(int16(length))
}

// WriteString appends a string, cut to the longest that the protocol allows.
func WriteString[Text string | []byte](w *Writer, text Text) {
	text = text[:min(len(text), math.MaxInt16)]
	w.stringLength(len(text))
	w.Bytes = append(w.Bytes, text...)
}

// VarintSize returns how many bytes binary.AppendVarint appends for value.
func VarintSize(value int64) int {
	zigzag := uint64(value<<1) ^ uint64(value>>63)
	return (bits.Len64(zigzag|1) + 6) / 7
}
