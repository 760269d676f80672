package compression

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

// Snappy is the snappy codec. It reads both framings that clients send: one
// bare block (librdkafka), and the xerial stream of blocks (Java). It writes a
// bare block, which every client reads.
type Snappy struct{}

const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = len(xerialMagic) + 8 // two version numbers follow the magic
	xerialLengthSize = 4

	// No element of a block yields more than 64 bytes from 3.
	maxSnappyExpansion = 22
)

// Compress implements [Codec].
func (Snappy) Compress(buffer, plain []byte) ([]byte, error) {
	size := s2.MaxEncodedLen(len(plain))
	if size < 0 {
		return buffer, snappy.ErrTooLarge
	}
	return s2.EncodeSnappy(slices.Grow(buffer[:0], size)[:size], plain), nil
}

// Decompress implements [Codec].
func (Snappy) Decompress(buffer, compressed []byte, limit int) ([]byte, error) {
	buffer = buffer[:0]
	if len(compressed) < xerialHeaderSize || !bytes.HasPrefix(compressed, []byte(xerialMagic)) {
		return appendSnappyBlock(buffer, compressed, limit)
	}
	for rest := compressed[xerialHeaderSize:]; len(rest) > 0; {
		if len(rest) < xerialLengthSize {
			return buffer, io.ErrUnexpectedEOF
		}
		end := xerialLengthSize + int(binary.BigEndian.Uint32(rest))
		if end > len(rest) {
			return buffer, io.ErrUnexpectedEOF
		}
		var err error
		if buffer, err = appendSnappyBlock(buffer, rest[xerialLengthSize:end], limit); err != nil {
			return buffer, err
		}
		rest = rest[end:]
	}
	return buffer, nil
}

func appendSnappyBlock(dst, block []byte, limit int) ([]byte, error) {
	size, err := snappy.DecodedLen(block)
	switch {
	case err != nil:
		return dst, err
	case size > maxSnappyExpansion*len(block):
		return dst, snappy.ErrCorrupt
	case len(dst)+size > limit:
		return dst, ErrTooLarge
	}
	start := len(dst)
	dst = slices.Grow(dst, size)[:start+size]
	// Decode would also take S2's extensions, which no Kafka client can read.
	_, err = snappy.DecodeStrict(dst[start:], block)
	return dst, err
}
