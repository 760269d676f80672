package compression

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// Gzip is the gzip codec.
type Gzip struct{}

type gzipWriter struct {
	output sink
	writer *gzip.Writer
}

type gzipReader struct {
	input  bytes.Reader
	reader gzip.Reader
}

var (
	gzipWriters = sync.Pool{New: func() any { return &gzipWriter{writer: gzip.NewWriter(nil)} }}
	gzipReaders = sync.Pool{New: func() any { return new(gzipReader) }}
)

// Compress implements [Codec].
func (Gzip) Compress(buffer, plain []byte) ([]byte, error) {
	state := gzipWriters.Get().(*gzipWriter)
	defer gzipWriters.Put(state)
	state.output.bytes = buffer[:0]
	state.writer.Reset(&state.output)
	return state.output.collect(state.writer, plain)
}

// Decompress implements [Codec].
func (Gzip) Decompress(buffer, compressed []byte, limit int) ([]byte, error) {
	state := gzipReaders.Get().(*gzipReader)
	defer gzipReaders.Put(state)
	state.input.Reset(compressed)
	defer state.input.Reset(nil)
	if err := state.reader.Reset(&state.input); err != nil {
		return buffer, err
	}
	return readAll(buffer, &state.reader, limit)
}
