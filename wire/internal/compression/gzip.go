package compression

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
)

// Gzip is the gzip codec.
type Gzip struct{}

const (
	gzipMagic        = "\x1f\x8b\x08" // and the method, deflate
	gzipHeaderBytes  = 10
	gzipTrailerBytes = 8

	// The flags of a member's header.
	gzipHasChecksum = 0x02
	gzipHasExtra    = 0x04
	gzipHasName     = 0x08
	gzipHasComment  = 0x10
)

type gzipWriter struct {
	output sink
	writer *gzip.Writer
}

type gzipReader struct {
	input    bytes.Reader
	inflater io.Reader
}

var (
	gzipWriters = sync.Pool{New: func() any { return &gzipWriter{writer: gzip.NewWriter(nil)} }}
	gzipReaders = sync.Pool{New: func() any { return &gzipReader{inflater: flate.NewReader(nil)} }}
)

// Compress implements [Codec].
func (Gzip) Compress(buffer, plain []byte) ([]byte, error) {
	state := gzipWriters.Get().(*gzipWriter)
	defer gzipWriters.Put(state)
	state.output.bytes = buffer[:0]
	state.writer.Reset(&state.output)
	return state.output.collect(state.writer, plain)
}

// Decompress implements [Codec]. Like Java, it reads one member after another, and ignores what follows the last.
func (Gzip) Decompress(buffer, compressed []byte, limit int) (plain []byte, portable bool, err error) {
	state := gzipReaders.Get().(*gzipReader)
	defer gzipReaders.Put(state)
	body, ok := skipGzipHeader(compressed)
	if !ok {
		return buffer, false, gzip.ErrHeader
	}
	plain, rest, err := state.appendMember(buffer[:0], body, limit)
	portable = len(rest) == 0 && compressed[len(gzipMagic)] == 0
	for err == nil && len(rest) > gzipHeaderBytes+gzipTrailerBytes {
		body, ok = skipGzipHeader(rest)
		if !ok {
			break
		}
		plain, rest, err = state.appendMember(plain, body, limit)
	}
	return plain, portable, err
}

// skipGzipHeader returns what follows a member's header, if data begins with one.
func skipGzipHeader(data []byte) (rest []byte, ok bool) {
	if len(data) < gzipHeaderBytes || !bytes.HasPrefix(data, []byte(gzipMagic)) {
		return nil, false
	}
	flags, rest := data[len(gzipMagic)], data[gzipHeaderBytes:]
	if flags&gzipHasExtra != 0 {
		if len(rest) < 2 || len(rest) < 2+int(binary.LittleEndian.Uint16(rest)) {
			return nil, false
		}
		rest = rest[2+int(binary.LittleEndian.Uint16(rest)):]
	}
	for _, text := range [...]byte{gzipHasName, gzipHasComment} {
		if flags&text == 0 {
			continue
		}
		_, rest, ok = bytes.Cut(rest, []byte{0})
		if !ok {
			return nil, false
		}
	}
	if flags&gzipHasChecksum == 0 {
		return rest, true
	}
	if len(rest) < 2 || binary.LittleEndian.Uint16(rest) != uint16(crc32.ChecksumIEEE(data[:len(data)-len(rest)])) {
		return nil, false
	}
	return rest[2:], true
}

// appendMember inflates the member whose body starts data, and checks its trailer.
func (r *gzipReader) appendMember(dst, data []byte, limit int) (extended, rest []byte, err error) {
	r.input.Reset(data)
	defer r.input.Reset(nil)
	if err := r.inflater.(flate.Resetter).Reset(&r.input, nil); err != nil {
		return dst, nil, err
	}
	extended, err = appendAll(dst, r.inflater, limit)
	member, trailer := extended[len(dst):], data[len(data)-r.input.Len():]
	switch {
	case err != nil:
		return extended, nil, err
	case len(trailer) < gzipTrailerBytes:
		return extended, nil, io.ErrUnexpectedEOF
	case binary.LittleEndian.Uint32(trailer) != crc32.ChecksumIEEE(member), binary.LittleEndian.Uint32(trailer[4:]) != uint32(len(member)):
		return extended, nil, gzip.ErrChecksum
	}
	return extended, trailer[gzipTrailerBytes:], nil
}
