package rewrite

import "encoding/binary"

// An editor reads a response from left to right and builds its new head. Bytes
// that were read but not replaced are copied only when a later replacement
// needs them, so a response with nothing to change costs no copy. It reads
// Kafka's basic types itself, because wire's reader is not exported.
type editor struct {
	directory Directory
	version   int16
	flexible  bool

	input  []byte // borrowed
	offset int    // how much of input has been read
	err    error  // the first failure; reads after it return zeros

	output []byte
	copied int // how much of input output stands for
}

// replace puts the replacement where input[from:to] was. Calls go from left to
// right.
func (e *editor) replace(from, to int, replacement []byte) {
	if e.err != nil {
		return
	}
	e.output = append(e.output, e.input[e.copied:from]...)
	e.output = append(e.output, replacement...)
	e.copied = to
}

// since returns what has been read from an earlier offset on.
func (e *editor) since(from int) []byte { return e.input[from:e.offset] }

func (e *editor) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *editor) take(size int) []byte {
	if size > len(e.input)-e.offset {
		e.fail(ErrShort)
	}
	if e.err != nil {
		return nil
	}
	e.offset += size
	return e.input[e.offset-size : e.offset]
}

func (e *editor) int16() int16 {
	if field := e.take(2); field != nil {
		return int16(binary.BigEndian.Uint16(field))
	}
	return 0
}

func (e *editor) int32() int32 {
	if field := e.take(4); field != nil {
		return int32(binary.BigEndian.Uint32(field))
	}
	return 0
}

func (e *editor) uvarint() int {
	value, width, err := uvarint(e.input[e.offset:])
	if err != nil {
		e.fail(err)
	} else if width == 0 {
		e.fail(ErrShort)
	}
	if e.take(width) == nil {
		return 0
	}
	return int(value)
}

// string reads a string, taking null for empty.
func (e *editor) string() []byte {
	if e.flexible {
		return e.take(max(e.uvarint()-1, 0))
	}
	return e.take(max(int(e.int16()), 0))
}

// arrayLength reads an array's length, taking null for empty.
func (e *editor) arrayLength() int {
	if e.flexible {
		return max(e.uvarint()-1, 0)
	}
	return max(int(e.int32()), 0)
}

func (e *editor) skipTags() {
	if !e.flexible {
		return
	}
	for count := e.uvarint(); count > 0 && e.err == nil; count-- {
		e.uvarint()
		e.take(e.uvarint())
	}
}

func (e *editor) appendArrayLength(to []byte, length int) []byte {
	if e.flexible {
		return binary.AppendUvarint(to, uint64(length)+1)
	}
	return binary.BigEndian.AppendUint32(to, uint32(length))
}

func (e *editor) appendEndpoint(to []byte, endpoint Endpoint) []byte {
	to = binary.BigEndian.AppendUint32(to, uint32(endpoint.Node))
	if e.flexible {
		to = binary.AppendUvarint(to, uint64(len(endpoint.Host))+1)
	} else {
		to = binary.BigEndian.AppendUint16(to, uint16(len(endpoint.Host)))
	}
	to = append(to, endpoint.Host...)
	return binary.BigEndian.AppendUint32(to, uint32(endpoint.Port))
}

func (e *editor) endpoint() Endpoint {
	return Endpoint{Node: e.int32(), Host: string(e.string()), Port: e.int32()}
}
