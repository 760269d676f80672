package reactor

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// prefixBytes is the size of the big-endian length that stands before each frame.
const prefixBytes = 4

// admitBytes is how much of a frame Session.Admit is shown.
const admitBytes = 8

// ErrFrameTooLarge is wrapped by the error of [FrameSize] for a length above its limit.
var ErrFrameTooLarge = errors.New("above the limit")

var (
	errSawTLS   = errors.New("it sent TLS where plaintext is expected: turn TLS off there, or on here")
	errSawHTTP  = errors.New("it sent HTTP, which this port does not speak")
	errSawPROXY = errors.New("it sent a PROXY protocol header, which this listener does not expect")
)

// FrameSize returns the length in the first four bytes of prefix, if that is
// between 1 and limit. Otherwise the error says what is wrong, and names the
// protocols that are often sent to the wrong port.
func FrameSize(prefix []byte, limit int) (int, error) {
	size := int(int32(binary.BigEndian.Uint32(prefix)))
	if size > 0 && size <= limit {
		return size, nil
	}
	if looksLikeTLS(prefix) {
		return 0, errSawTLS
	}
	switch string(prefix[:prefixBytes]) {
	case "GET ", "HEAD", "POST", "PUT ", "DELE", "CONN", "OPTI", "TRAC", "PATC", "PRI ", "HTTP":
		return 0, errSawHTTP
	case "PROX", "\r\n\r\n":
		return 0, errSawPROXY
	}
	switch {
	case size < 0:
		return 0, fmt.Errorf("frame length %d is negative", size)
	case size == 0:
		return 0, errors.New("frame length is zero")
	}
	return 0, fmt.Errorf("frame length %d is %w of %d bytes", size, ErrFrameTooLarge, limit)
}

// looksLikeTLS recognises the first two bytes of an alert or handshake record.
func looksLikeTLS(p []byte) bool { return (p[0] == 0x15 || p[0] == 0x16) && p[1] == 3 }
