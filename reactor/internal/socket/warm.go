package socket

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// warmStepBytes is the scratch space of warmByReading.
const warmStepBytes = 32 << 10

// warmByReading is Warm for any platform and file system, at the price of a copy.
func warmByReading(file int, offset int64, length int) error {
	var scratch [warmStepBytes]byte
	for length > 0 {
		n, err := unix.Pread(file, scratch[:min(length, len(scratch))], offset)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return os.NewSyscallError("pread", err)
		case n == 0:
			return io.ErrUnexpectedEOF
		default:
			offset, length = offset+int64(n), length-n
		}
	}
	return nil
}
