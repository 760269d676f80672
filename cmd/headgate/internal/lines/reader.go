// Package lines splits input into lines as editors and shells leave them: ended by LF or CRLF, the last perhaps by
// nothing, and perhaps after a byte-order mark. Input marked as UTF-16 becomes UTF-8. Other bytes pass unchanged.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const bufferBytes = 64 << 10

var (
	// ErrTooLong stands for one line over the limit. It has been skipped, and reading may go on.
	ErrTooLong = errors.New("line too long")
	// ErrCarriageReturns refuses to guess whether such input is one line or many.
	ErrCarriageReturns = errors.New(`the input has carriage returns and no line feed; if they end its lines, pass it through tr '\r' '\n'`)
)

// A Reader reads lines of at most a limit, in memory bounded by that limit.
type Reader struct {
	input  *bufio.Reader
	limit  int
	number int
	long   []byte // gathers a line that is longer than the input's buffer
}

// NewReader returns a reader of lines of at most limit bytes, not counting their ending.
func NewReader(input io.Reader, limit int) *Reader {
	return &Reader{input: bufio.NewReaderSize(input, bufferBytes), limit: limit}
}

// Number returns the number of the line last read, counting from 1.
func (r *Reader) Number() int { return r.number }

// Next returns the next line without its ending, valid until the next call, or [io.EOF]. A line that a read error
// cuts short is not returned.
func (r *Reader) Next() ([]byte, error) {
	if r.number == 0 {
		if err := r.decode(); err != nil {
			return nil, err
		}
	}
	line, err := r.input.ReadSlice('\n')
	size := len(line)
	if errors.Is(err, bufio.ErrBufferFull) {
		r.long = append(r.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) {
			line, err = r.input.ReadSlice('\n')
			size += len(line)
			if size <= r.limit+len("\r\n") {
				r.long = append(r.long, line...)
			}
		}
		line = r.long
	}
	if err != nil && (size == 0 || !errors.Is(err, io.EOF)) {
		return nil, err
	}
	r.number++
	skipped := size > len(line)
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	switch {
	case r.number == 1 && err != nil && bytes.IndexByte(line, '\r') >= 0:
		return nil, ErrCarriageReturns
	case skipped || len(line) > r.limit:
		return nil, ErrTooLong
	}
	return line, nil
}

// decode lets a byte-order mark decide the encoding. The decoder holds back its input until it has three bytes, so it
// is left out where no mark can begin: a short first line typed at a terminal would wait for the second.
func (r *Reader) decode() error {
	first, err := r.input.Peek(1)
	if err == nil && first[0] >= 0xEF {
		r.input = bufio.NewReaderSize(transform.NewReader(r.input, unicode.BOMOverride(transform.Nop)), bufferBytes)
	}
	return err
}
