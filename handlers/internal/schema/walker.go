package schema

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/headgate-kafka/headgate/wire"
)

// ErrUnknownVersion means that the table lacks the API, or this version of it.
var ErrUnknownVersion = errors.New("the layout of this API and version is not known")

// A step skips some bytes, reads at most one number, and acts on it. It takes
// effect whole or not at all, which is why a walk can stop anywhere.
type step struct {
	report Kind // End, if the step reports nothing
	skip   uint16
	size   uint16 // of an item or a value; or a tag
	jump   uint16 // the index of a step
	reads  encoding
	action action
}

type encoding uint8

const (
	nothing         encoding = iota
	asCompactLength          // a varint that is one too high, so that 0 is null
	asVarint
	asInt8
	asInt16
	asUint16
	asInt32
)

type action uint8

const (
	proceed        action = iota
	skipItems             // steps over that many items, unseen
	takeValue             // takes a string of that length, or a value of the step's size
	beginList             // opens an array or the tagged fields; jumps if there are none
	repeat                // jumps back while the list has more
	readTag               // keeps the number for the next steps, which read nothing
	jumpIfOtherTag        // jumps unless that was the step's tag
	beginTag              // notes where a tagged field of that size must end
	endTag                // checks that it did, and jumps
	jumpIfNull            // jumps past a structure that is null
	jumpIfRefused         // jumps on UNSUPPORTED_VERSION, and leaves the code unread
	finish
	fail
)

var unknownVersion = []step{{action: fail}}

// maxDepth is the deepest nesting of lists in the table, which a test checks.
const maxDepth = 5

// A list is an array, or a structure's tagged fields, that the walker is inside.
type list struct {
	left int32
	edge int32 // where the current element began, or where the current tag ends
}

// A Walker goes once through a message, from left to right. A copy of it keeps
// its position.
type Walker struct {
	steps  []step // shared with the query
	size   int32
	offset int32
	next   uint16 // index into steps
	depth  uint8
	lists  [maxDepth]list
}

// Offset returns how far into the message the walker is. That lies beyond the
// bytes that it has seen if it has stepped over the rest.
func (w *Walker) Offset() int { return int(w.offset) }

// Remaining returns how many bytes of the message follow the offset.
func (w *Walker) Remaining() int { return int(w.size - w.offset) }

// SkipToFirstField is for a caller that has only the end of a message, from the
// first field that the query finds. That field must be outside any array or tag.
// Offsets, and the size given to [Query.Walk], then count from there.
func (w *Walker) SkipToFirstField() {
	first := slices.IndexFunc(w.steps, func(s step) bool { return s.report != End })
	w.next, w.offset = uint16(first), -int32(w.steps[first].skip)
}

// Next returns the next wanted field. Once no more can follow, it returns one of
// the kind [End], and leaves the rest of the message unchecked.
//
// Data holds bytes of the message from offset at, which must not be beyond
// [Walker.Offset]. It may run past the message's end. [wire.ErrTruncated] asks
// for another call with more bytes, and never comes once data reaches the end.
// [wire.ErrMalformed] means that no bytes could help.
func (w *Walker) Next(data []byte, at int) (Field, error) {
	data = data[:min(len(data), int(w.size)-at)]
	tag := 0
	for {
		step := &w.steps[w.next]
		next := w.next + 1
		start := int(w.offset) + int(step.skip)
		end, number := start, 0

		if step.reads != nothing {
			if i := start - at; step.reads <= asVarint && uint(i) < uint(len(data)) && data[i] < 0x80 {
				number, end = int(data[i]), start+1
			} else {
				var width int
				number, width = readNumber(step.reads, data[min(i, len(data)):])
				if width < 0 {
					return Field{}, wire.ErrMalformed
				}
				if width == 0 {
					return Field{}, w.short(start+1, at+len(data))
				}
				end += width
			}
			if step.reads == asCompactLength {
				number--
			}
		}

		switch step.action {
		case proceed:
		case skipItems:
			end += max(number, 0) * int(step.size)
		case takeValue:
			return w.take(step, data, at, start, end, number)
		case beginList:
			if number <= 0 {
				next = step.jump
				break
			}
			if number > int(w.size)-end { // every element takes a byte or more
				return Field{}, wire.ErrMalformed
			}
			w.lists[w.depth] = list{left: int32(number), edge: int32(end)}
			w.depth++
		case repeat:
			if end > int(w.size) {
				return Field{}, wire.ErrMalformed
			}
			list := &w.lists[w.depth-1]
			start, list.edge = int(list.edge), int32(end)
			list.left--
			if list.left > 0 {
				next = step.jump
			} else {
				w.depth--
			}
		case readTag:
			tag = number
		case jumpIfOtherTag:
			if tag != int(step.size) {
				next = step.jump
			}
		case beginTag:
			if number > int(w.size)-end {
				return Field{}, wire.ErrMalformed
			}
			w.lists[w.depth-1].edge = int32(end + number)
		case endTag:
			if end != int(w.lists[w.depth-1].edge) {
				return Field{}, wire.ErrMalformed
			}
			next = step.jump
		case jumpIfNull:
			if number < -1 { // null to Kafka, but not to kmsg
				return Field{}, wire.ErrMalformed
			}
			if number == -1 {
				next = step.jump
			}
		case jumpIfRefused:
			end = start
			if number == int(wire.UnsupportedVersion) {
				next = step.jump
			}
		case finish:
			if end > int(w.size) {
				return Field{}, wire.ErrMalformed
			}
			return Field{Start: end, End: end}, nil
		case fail:
			return Field{}, ErrUnknownVersion
		}

		if end > int(w.size) {
			return Field{}, wire.ErrMalformed
		}
		w.offset, w.next = int32(end), next
		if step.report != End {
			return Field{Kind: step.report, Start: start, End: end, Number: number}, nil
		}
	}
}

// take finishes a step whose value begins at content.
func (w *Walker) take(step *step, data []byte, at, start, content, length int) (Field, error) {
	length += int(step.size)
	end := content + max(length, 0)
	if length > math.MaxInt16 { // Kafka's limit, which also bounds what a caller must gather
		return Field{}, wire.ErrMalformed
	}
	if end > at+len(data) {
		return Field{}, w.short(end, at+len(data))
	}
	field := Field{Kind: step.report, Start: start, End: end, Number: max(length, -1)}
	if length >= 0 {
		field.Value = data[content-at : end-at : end-at]
	}
	w.offset = int32(end)
	w.next++
	return field, nil
}

// short returns the error for needing bytes up to an offset, but having fewer.
func (w *Walker) short(needed, arrived int) error {
	if needed > int(w.size) || arrived == int(w.size) {
		return wire.ErrMalformed
	}
	return wire.ErrTruncated
}

// readNumber returns a width of 0 if data is too short, and one below 0 for a
// varint that is too large.
func readNumber(reads encoding, data []byte) (number, width int) {
	switch {
	case reads <= asVarint:
		value, width := kbin.Uvarint(data)
		if value > math.MaxInt32 {
			return 0, -1
		}
		return int(value), width
	case reads == asInt8 && len(data) >= 1:
		return int(int8(data[0])), 1
	case reads == asInt16 && len(data) >= 2:
		return int(int16(binary.BigEndian.Uint16(data))), 2
	case reads == asUint16 && len(data) >= 2:
		return int(binary.BigEndian.Uint16(data)), 2
	case reads == asInt32 && len(data) >= 4:
		return int(int32(binary.BigEndian.Uint32(data))), 4
	}
	return 0, 0
}
