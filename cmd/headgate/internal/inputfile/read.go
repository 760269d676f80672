// Package inputfile reads the small files that a user names: settings, certificates
// and passwords. A wrong path, such as a log segment, a device or a pipe that nobody
// writes to, gives an error and costs neither much memory nor much time.
package inputfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// pipePatience is how long a pipe or a device may take to deliver its content.
const pipePatience = 30 * time.Second

// Read returns the content of the file at path, which may have up to limit bytes.
func Read(path string, limit int) ([]byte, error) { return read(path, limit, pipePatience) }

func read(path string, limit int, patience time.Duration) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe waits for a writer for ever.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	tooLarge := fmt.Errorf("%s is too large: the limit for such a file is %d KiB", path, limit>>10)
	if info.Size() > int64(limit) && !info.IsDir() {
		return nil, tooLarge
	}
	var source io.Reader = file
	if !info.Mode().IsRegular() {
		source = stream{file, time.Now().Add(patience)}
	}
	content, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	if len(content) > limit {
		return nil, tooLarge
	}
	return content, err
}

// stream reads a pipe or a device until a deadline. It polls first, because a read
// would take a named pipe whose writer has not come yet for an empty one.
type stream struct {
	file     *os.File
	deadline time.Time
}

func (s stream) Read(p []byte) (int, error) {
	for {
		wait := max(time.Until(s.deadline), 0)
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(s.file.Fd()), Events: unix.POLLIN}}, int(wait.Milliseconds()))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, &os.PathError{Op: "poll", Path: s.file.Name(), Err: err}
		case ready == 0:
			return 0, fmt.Errorf("%s is a pipe or a device, and its content did not arrive in time", s.file.Name())
		default:
			return s.file.Read(p)
		}
	}
}

// Text returns content as UTF-8, without its byte-order mark. Bytes that are not
// valid in the file's encoding remain as U+FFFD, which CheckText finds.
func Text(content []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content) // These decoders replace what is invalid.
	return string(text)
}

// CheckText refuses a part of what Text returned if that part could not be decoded.
func CheckText(text string) error {
	for _, character := range text {
		if character == '\uFFFD' || character == 0 {
			return errors.New("it is not UTF-8 text; save the file as UTF-8")
		}
	}
	return nil
}
