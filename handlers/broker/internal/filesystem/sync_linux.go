package filesystem

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync uses fdatasync, which saves the size but not the times. On macOS the
// embedded os.File's Sync is used, which asks for F_FULLFSYNC.
func (f *realFile) Sync() error {
	err := syscall.Fdatasync(f.descriptor)
	for errors.Is(err, syscall.EINTR) {
		err = syscall.Fdatasync(f.descriptor)
	}
	if err != nil {
		return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
	}
	return nil
}
