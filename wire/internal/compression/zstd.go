package compression

import (
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Zstd is the zstd codec.
type Zstd struct{}

// maxZstdWindowBytes is the window that zstd's highest level asks for. It costs
// nothing here, because the output is its own window.
const maxZstdWindowBytes = 128 << 20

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

// Decompress implements [Codec]. The library's own limit would also refuse a small
// frame that asks for a large window, as every stream of Java's does. So it is held
// to the buffer's capacity, and starts again in a larger one if that is too small.
func (Zstd) Decompress(buffer, compressed []byte, limit int) ([]byte, error) {
	const growth = 4
	decoder, ok := zstdDecoders.Get().(*zstd.Decoder)
	if !ok {
		var err error
		decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindowBytes), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return buffer, err
		}
	}
	defer zstdDecoders.Put(decoder)

	size := max(firstBytes, growth*len(compressed), cap(buffer))
	if header := (zstd.Header{}); header.Decode(compressed) == nil && header.HasFCS {
		if header.FrameContentSize > uint64(limit) {
			return buffer, ErrTooLarge
		}
		size = max(int(header.FrameContentSize), cap(buffer), 1)
	}
	for ; ; size *= growth {
		size = min(size, limit)
		if cap(buffer) < size {
			buffer = make([]byte, 0, size)
		}
		plain, err := decoder.DecodeAll(compressed, buffer[:0:size])
		switch full := errors.Is(err, zstd.ErrDecoderSizeExceeded); {
		case full && size == limit, errors.Is(err, zstd.ErrWindowSizeExceeded):
			return buffer, ErrTooLarge
		case !full:
			return append(buffer[:0], plain...), err // in place: this only restores the capacity
		}
	}
}
