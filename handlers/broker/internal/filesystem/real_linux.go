package filesystem

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Sync uses fdatasync, which saves the size but not the times. On macOS the
// embedded os.File's Sync is used, which asks for F_FULLFSYNC.
func (f *realFile) Sync() error {
	for {
		err := unix.Fdatasync(f.descriptor)
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}
