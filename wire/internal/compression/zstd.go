package compression

import (
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Zstd is the zstd codec.
type Zstd struct{}

// zstdDecoder keeps its limit, because the library fixes that at construction.
type zstdDecoder struct {
	decoder *zstd.Decoder
	limit   int
}

var zstdEncoders, zstdDecoders sync.Pool

// Compress implements [Codec].
func (Zstd) Compress(buffer, plain []byte) ([]byte, error) {
	const windowBytes = 1 << 20 // a batch is rarely larger, and each encoder holds a window
	encoder, ok := zstdEncoders.Get().(*zstd.Encoder)
	if !ok {
		var err error
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes), zstd.WithEncoderCRC(false))
		if err != nil {
			return buffer, err
		}
	}
	defer zstdEncoders.Put(encoder)
	return encoder.EncodeAll(plain, buffer[:0]), nil
}

// Decompress implements [Codec]. A frame that asks for a window above the limit
// counts as too large.
func (Zstd) Decompress(buffer, compressed []byte, limit int) ([]byte, error) {
	state, ok := zstdDecoders.Get().(*zstdDecoder)
	if !ok || state.limit != limit {
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(limit)))
		if err != nil {
			return buffer, err
		}
		state = &zstdDecoder{decoder: decoder, limit: limit}
	}
	defer zstdDecoders.Put(state)
	plain, err := state.decoder.DecodeAll(compressed, buffer[:0])
	if len(plain) > limit || errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return plain, ErrTooLarge
	}
	return plain, err
}
