package compression

import (
	"bytes"
	"sync"

	"github.com/pierrec/lz4/v4"
)

// LZ4 is the lz4 codec, in the frame format.
type LZ4 struct{}

type lz4Writer struct {
	output sink
	writer *lz4.Writer
}

type lz4Reader struct {
	input  bytes.Reader
	reader *lz4.Reader
}

// Java's block size, and no checksum of lz4's own: the batch has one.
var lz4Options = []lz4.Option{lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)}

var (
	lz4Writers = sync.Pool{New: func() any { return &lz4Writer{writer: lz4.NewWriter(nil)} }}
	lz4Readers = sync.Pool{New: func() any { return &lz4Reader{reader: lz4.NewReader(nil)} }}
)

// Compress implements [Codec].
func (LZ4) Compress(buffer, plain []byte) ([]byte, error) {
	state := lz4Writers.Get().(*lz4Writer)
	defer lz4Writers.Put(state)
	state.writer.Reset(&state.output)
	if err := state.writer.Apply(lz4Options...); err != nil {
		return buffer, err
	}
	state.output.bytes = buffer[:0]
	return state.output.collect(state.writer, plain)
}

// Decompress implements [Codec].
func (LZ4) Decompress(buffer, compressed []byte, limit int) ([]byte, error) {
	state := lz4Readers.Get().(*lz4Reader)
	defer lz4Readers.Put(state)
	state.input.Reset(compressed)
	defer state.input.Reset(nil)
	state.reader.Reset(&state.input)
	return readAll(buffer, state.reader, limit)
}
