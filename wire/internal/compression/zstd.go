package compression

import (
	"errors"
	"io"
	"strings"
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

// Decompress implements [Codec]. Like Java, it reads one frame after another, and ignores a last one that is cut short.
func (Zstd) Decompress(buffer, compressed []byte, limit int) (plain []byte, portable bool, err error) {
	frames, end := 0, 0
	for end < len(compressed) {
		size, err := zstdFrameSize(compressed[end:])
		if frames > 0 && errors.Is(err, io.ErrUnexpectedEOF) {
			break
		}
		if err != nil {
			frames, end = frames+1, len(compressed) // the library says what is wrong
			break
		}
		frames, end = frames+1, end+size
	}
	plain, err = decodeZstd(buffer, compressed[:end], limit)
	return plain, frames == 1 && end == len(compressed), err
}

// zstdFrameSize finds the end of the first frame, from its header and those of its blocks.
func zstdFrameSize(data []byte) (int, error) {
	const magic, blockHeaderBytes, checksumBytes, repeatedByte = "\x28\xb5\x2f\xfd", 3, 4, 1
	if len(data) < len(magic) && !strings.HasPrefix(magic, string(data)) {
		return 0, zstd.ErrMagicMismatch
	}
	var header zstd.Header
	if err := header.Decode(data); err != nil {
		return 0, err
	}
	end := header.HeaderSize + int(header.SkippableSize)
	for last := header.Skippable; !last; {
		if len(data)-end < blockHeaderBytes {
			return 0, io.ErrUnexpectedEOF
		}
		block := int(data[end]) | int(data[end+1])<<8 | int(data[end+2])<<16
		kind, size := block>>1&3, block>>3
		if kind == repeatedByte {
			size = 1
		}
		end += blockHeaderBytes + size
		last = block&1 != 0
	}
	if header.HasCheckSum {
		end += checksumBytes
	}
	if end > len(data) {
		return 0, io.ErrUnexpectedEOF
	}
	return end, nil
}

// decodeZstd does without the library's own limit, which would also refuse a small frame that asks for a large window,
// as every stream of Java's does. The decoder is held to the buffer's capacity, and starts again in a larger one if
// that is too small.
func decodeZstd(buffer, compressed []byte, limit int) ([]byte, error) {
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
