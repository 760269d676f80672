package rewrite

import (
	"encoding/binary"
	"errors"
	"math"
)

var (
	// ErrShort means that the bytes given end before the addresses do.
	ErrShort = errors.New("the response ends before its addresses do")
	// ErrMalformed means that a response does not follow its version's layout.
	ErrMalformed = errors.New("the response does not follow the layout of its version")
)

// A Scanner follows a response, piece by piece, to where its addresses begin.
// It holds no bytes and never looks at records.
type Scanner struct {
	layout    layout
	remaining int32 // bytes of the response not yet stepped over
	tagsLeft  uint32
	elements  [maxArrayDepth]uint32 // left in each open array
	depth     uint8
	next      uint8 // index into layout
}

// NewScanner returns a scanner for a response of the given size. [Needed] must
// hold for the key and version.
func NewScanner(key, version int16, size int) Scanner {
	return Scanner{layout: rules[key].layouts[version], remaining: int32(size)}
}

// Done reports whether the scanner has reached the addresses.
func (s *Scanner) Done() bool { return int(s.next) == len(s.layout) }

// Remaining returns how many bytes of the response have not been stepped over.
func (s *Scanner) Remaining() int { return int(s.remaining) }

// Scan steps over what it can, and returns how many bytes that is. The next
// call must start at that offset, which lies beyond data if a field does: the
// caller relays the difference unseen. Data may run past the response's end.
func (s *Scanner) Scan(data []byte) (int, error) {
	limit := int(s.remaining)
	data = data[:min(len(data), limit)]
	offset := 0
	for !s.Done() {
		size, ok, err := s.step(data[min(offset, len(data)):])
		if err != nil {
			return 0, err
		}
		if !ok {
			if len(data) == limit {
				return 0, ErrMalformed
			}
			break
		}
		if size > int64(limit-offset) {
			return 0, ErrMalformed
		}
		offset += int(size)
	}
	s.remaining -= int32(offset)
	return offset, nil
}

// step takes one step and returns its size, or false if it needs more data.
func (s *Scanner) step(data []byte) (size int64, ok bool, err error) {
	current := s.layout[s.next]
	switch current.kind {
	case stepFixed:
		s.next++
		return int64(current.argument), true, nil
	case stepArrayEnd:
		if s.elements[s.depth-1]--; s.elements[s.depth-1] > 0 {
			s.next = current.argument
		} else {
			s.depth--
			s.next++
		}
		return 0, true, nil
	}

	value, width, err := uvarint(data)
	if width == 0 {
		return 0, false, err
	}
	size = int64(width)
	switch {
	case current.kind == stepBytes:
		size += int64(max(value, 1) - 1)
		s.next++
	case current.kind == stepArray && value <= 1:
		s.next = current.argument
	case current.kind == stepArray:
		s.elements[s.depth] = value - 1
		s.depth++
		s.next++
	case s.tagsLeft == 0: // value is the number of tags
		if s.tagsLeft = value; value == 0 {
			s.next++
		}
	default: // value is a tag, and its length follows
		length, lengthWidth, err := uvarint(data[width:])
		if lengthWidth == 0 {
			return 0, false, err
		}
		size += int64(lengthWidth) + int64(length)
		if s.tagsLeft--; s.tagsLeft == 0 {
			s.next++
		}
	}
	return size, true, nil
}

// uvarint reads a number. The width is 0 if data is too short, or on an error.
func uvarint(data []byte) (value uint32, width int, err error) {
	if len(data) > 0 && data[0] < 0x80 {
		return uint32(data[0]), 1, nil
	}
	wide, width := binary.Uvarint(data[:min(len(data), binary.MaxVarintLen32)])
	if wide > math.MaxInt32 || width == 0 && len(data) >= binary.MaxVarintLen32 {
		return 0, 0, ErrMalformed
	}
	return uint32(wide), width, nil
}
