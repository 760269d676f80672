package filesystem

import (
	"io/fs"
	"syscall"
	_ "unsafe" // for go:linkname
)

// Sync uses fdatasync, which saves the size but not the times. On macOS the
// embedded os.File's Sync is used, which asks for F_FULLFSYNC.
func (f *realFile) Sync() error {
	errno := syscall.EINTR
	for errno == syscall.EINTR {
		errno = fdatasync(uintptr(f.descriptor))
	}
	if errno != 0 {
		return &fs.PathError{Op: "sync", Path: f.Name(), Err: errno}
	}
	return nil
}

// fdatasync tells Go's scheduler that it will block. An ordinary system call keeps its CPU's share of the scheduler
// until the runtime notices, and meanwhile a loop stands still and the syncs of other logs do not start.
// The stack must not grow between the two calls into the runtime.
//
//go:nosplit
//go:norace
func fdatasync(descriptor uintptr) syscall.Errno {
	enterBlockingSystemCall()
	_, _, errno := syscall.RawSyscall6(syscall.SYS_FDATASYNC, descriptor, 0, 0, 0, 0, 0)
	exitSystemCall()
	return errno
}

// The runtime keeps these two for outside use: see go.dev/issue/67401.

//go:linkname enterBlockingSystemCall runtime.entersyscallblock
func enterBlockingSystemCall()

//go:linkname exitSystemCall runtime.exitsyscall
func exitSystemCall()
