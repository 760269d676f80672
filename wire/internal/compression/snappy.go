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

// Decompress implements [Codec]. Like Java, it reads one xerial stream after another, and ignores last bytes that are
// too few for a length.
func (Snappy) Decompress(buffer, compressed []byte, limit int) (plain []byte, portable bool, err error) {
	plain = buffer[:0]
	if !hasXerialHeader(compressed) {
		plain, err = appendSnappyBlock(plain, compressed, limit)
		return plain, true, err
	}
	portable = xerialVersion(compressed) > 0
	rest := compressed[xerialHeaderSize:]
	for err == nil && len(rest) >= xerialLengthSize {
		if hasXerialHeader(rest) && xerialVersion(rest) > 0 {
			rest, portable = rest[xerialHeaderSize:], false
			continue
		}
		end := xerialLengthSize + int(binary.BigEndian.Uint32(rest))
		if end > len(rest) {
			return plain, false, io.ErrUnexpectedEOF
		}
		plain, err = appendSnappyBlock(plain, rest[xerialLengthSize:end], limit)
		rest = rest[end:]
	}
	return plain, portable && len(rest) == 0, err
}

func hasXerialHeader(data []byte) bool {
	return len(data) >= xerialHeaderSize && bytes.HasPrefix(data, []byte(xerialMagic))
}

func xerialVersion(header []byte) int32 {
	return int32(binary.BigEndian.Uint32(header[len(xerialMagic):]))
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
