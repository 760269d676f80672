package compression

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

const (
	lz4Magic       = "\x04\x22\x4d\x18"
	lz4HeaderBytes = len(lz4Magic) + 3 // the flags, the block size and a checksum
	lz4WordBytes   = 4                 // a block's length, or a checksum
	lz4Stored      = 1 << 31           // in a block's length: it is not compressed

	// The flags of a frame.
	lz4Version1           = 0x40
	lz4Independent        = 0x20
	lz4HasBlockChecksums  = 0x10
	lz4HasContentSize     = 0x08
	lz4HasContentChecksum = 0x04
)

var (
	errLZ4Magic  = errors.New("it does not begin with a frame of the current format")
	errLZ4Linked = errors.New("its blocks are linked, and Kafka reads only independent ones")
	errLZ4Header = errors.New("its frame has a dictionary, or a version, flag or block size that Kafka does not read")
	errLZ4Block  = errors.New("a block is too large, or does not end in literals as the format demands")
)

// An lz4Frame is the part of some data that Java reads.
type lz4Frame struct {
	end       int
	endsEarly bool // at an empty block, which is not the format's end mark
	portable  bool
}

// scanLZ4Frame checks the rules that Java has and the library lacks. The checksums and the matches are left to it.
func scanLZ4Frame(data []byte) (lz4Frame, error) {
	if len(data) < lz4HeaderBytes || !bytes.HasPrefix(data, []byte(lz4Magic)) {
		return lz4Frame{}, errLZ4Magic
	}
	flags, sizeCode := data[len(lz4Magic)], data[len(lz4Magic)+1]
	switch {
	case flags&^(lz4Independent|lz4HasBlockChecksums|lz4HasContentSize|lz4HasContentChecksum) != lz4Version1, sizeCode&^0x30 != 0x40:
		return lz4Frame{}, errLZ4Header
	case flags&lz4Independent == 0:
		return lz4Frame{}, errLZ4Linked
	}
	optional := func(flag byte, size int) int { return size * int(min(flags&flag, 1)) }
	maxBlockBytes := 1 << (8 + 2*(sizeCode>>4))
	portable := true
	for at := lz4HeaderBytes + optional(lz4HasContentSize, 8); len(data)-at >= lz4WordBytes; {
		word := binary.LittleEndian.Uint32(data[at:])
		start, size := at+lz4WordBytes, int(word&^lz4Stored)
		end := start + size + optional(lz4HasBlockChecksums, lz4WordBytes)
		if size == 0 {
			end = start + optional(lz4HasContentChecksum, lz4WordBytes)
		}
		switch {
		case size > maxBlockBytes:
			return lz4Frame{}, errLZ4Block
		case end > len(data):
			return lz4Frame{}, io.ErrUnexpectedEOF
		case word == 0:
			return lz4Frame{end: end, portable: portable && end == len(data)}, nil
		case size == 0, word == 1 && data[start] == 0:
			return lz4Frame{end: at, endsEarly: true}, nil
		case word&lz4Stored == 0:
			regular, err := scanLZ4Block(data[start:start+size], maxBlockBytes)
			if err != nil {
				return lz4Frame{}, err
			}
			portable = portable && regular
		}
		at = end
	}
	return lz4Frame{}, io.ErrUnexpectedEOF
}

// scanLZ4Block checks that a block ends as the C library beneath Java demands: it copies eight bytes at a time, so no
// match may lie near the end of its input or its output. The format itself asks for five last literals, and regular
// says whether they are there.
func scanLZ4Block(block []byte, maxPlainBytes int) (regular bool, err error) {
	const shortestMatch, offsetBytes, inputMargin, outputMargin, lastLiterals = 4, 2, 8, 12, 5
	for at, plainBytes := 0, 0; at < len(block); {
		token := block[at]
		var literals, match int
		literals, at = readLZ4Length(block, at+1, token>>4)
		at += literals
		plainBytes += literals
		if at == len(block) {
			return literals >= lastLiterals || literals == plainBytes, nil
		}
		if at > len(block)-inputMargin || plainBytes > maxPlainBytes-outputMargin {
			break
		}
		match, at = readLZ4Length(block, at+offsetBytes, token&0xf)
		plainBytes += shortestMatch + match
		if plainBytes > maxPlainBytes-lastLiterals {
			break
		}
	}
	return false, errLZ4Block
}

// readLZ4Length completes a length from its half of a token. If that is full, bytes add to it, up to one that is not.
func readLZ4Length(block []byte, at int, half byte) (length, next int) {
	length = int(half)
	for more := half == 0xf; more && at < len(block); at++ {
		length += int(block[at])
		more = block[at] == 0xff
	}
	return length, at
}
