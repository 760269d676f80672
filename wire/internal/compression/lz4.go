package compression

import (
	"bytes"
	"errors"
	"io"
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

// Decompress implements [Codec]. Like Java, it reads one frame of independent blocks and ignores what follows. It
// also ignores a wrong size or checksum of the whole content, though not of the header or of a block.
func (LZ4) Decompress(buffer, compressed []byte, limit int) (plain []byte, portable bool, err error) {
	frame, err := scanLZ4Frame(compressed)
	if err != nil {
		return buffer, false, err
	}
	plain, err = readLZ4(buffer, compressed[:frame.end], limit)
	if errors.Is(err, lz4.ErrInvalidFrameChecksum) || errors.Is(err, lz4.ErrInvalidContentSize) || frame.endsEarly && errors.Is(err, io.ErrUnexpectedEOF) {
		return plain, false, nil
	}
	return plain, frame.portable, err
}

// AnyLZ4 is LZ4 for reading what is already stored. It also takes what the format allows and Java does not, such as
// linked blocks and several frames, which older data directories may hold.
type AnyLZ4 struct{ LZ4 }

// Decompress implements [Codec].
func (AnyLZ4) Decompress(buffer, compressed []byte, limit int) (plain []byte, portable bool, err error) {
	plain, err = readLZ4(buffer, compressed, limit)
	if err == nil || errors.Is(err, ErrTooLarge) {
		return plain, false, err
	}
	return LZ4{}.Decompress(plain, compressed, limit)
}

func readLZ4(buffer, compressed []byte, limit int) ([]byte, error) {
	state := lz4Readers.Get().(*lz4Reader)
	defer lz4Readers.Put(state)
	state.input.Reset(compressed)
	defer state.input.Reset(nil)
	state.reader.Reset(&state.input)
	return appendAll(buffer[:0], state.reader, limit)
}
