package filesystem

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Records are private to the server's user and its group.
const (
	filePermissions      = 0o640
	directoryPermissions = 0o750
)

// Real is the operating system's file system.
type Real struct{}

type realFile struct {
	*os.File
	descriptor int
}

// Open implements [FileSystem].
func (Real) Open(path string, mode Mode) (File, error) {
	flags := os.O_RDWR
	switch mode {
	case CreateMissing:
		flags |= os.O_CREATE
	case CreateEmpty:
		flags |= os.O_CREATE | os.O_TRUNC
	case Existing:
	}
	// os.OpenFile would spend five more system calls on finding that the file cannot be polled.
	descriptor, err := unix.Open(path, flags|unix.O_CLOEXEC, filePermissions)
	for errors.Is(err, unix.EINTR) {
		descriptor, err = unix.Open(path, flags|unix.O_CLOEXEC, filePermissions)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &realFile{File: os.NewFile(uintptr(descriptor), path), descriptor: descriptor}, nil
}

func (f *realFile) Descriptor() (int, bool) { return f.descriptor, true }

// Rename implements [FileSystem].
func (Real) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements [FileSystem].
func (Real) Remove(path string) error { return os.Remove(path) }

// MakeDirectory implements [FileSystem].
func (Real) MakeDirectory(path string) error { return os.Mkdir(path, directoryPermissions) }

// List implements [FileSystem]. It follows symbolic links, so that a
// partition may live on another disk.
func (Real) List(directory string) ([]Entry, error) {
	found, err := os.ReadDir(directory)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(found))
	for _, entry := range found {
		if entry.IsDir() {
			entries = append(entries, Entry{Name: entry.Name(), Directory: true})
			continue
		}
		info, err := os.Stat(directory + "/" + entry.Name())
		if errors.Is(err, fs.ErrNotExist) && entry.Type().IsRegular() {
			continue // removed meanwhile
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, Entry{Name: entry.Name(), Directory: info.IsDir(), Size: info.Size()})
	}
	return entries, nil
}

// SyncDirectory implements [FileSystem].
func (Real) SyncDirectory(path string) error {
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}

// Space implements [FileSystem].
func (Real) Space(directory string) (space Space, known bool) {
	var status unix.Statfs_t
	if unix.Statfs(directory, &status) != nil || status.Blocks == 0 {
		return Space{}, false
	}
	return Space{Total: int64(status.Blocks * uint64(status.Bsize)), Free: int64(status.Bavail * uint64(status.Bsize))}, true
}

// Lock implements [FileSystem] with flock on the directory itself.
func (Real) Lock(directory string) (io.Closer, error) { return lock(directory, os.O_RDONLY) }

// LockFile implements [FileSystem]. An NFS client turns flock on a file that is
// open for writing into a lock on the server.
func (Real) LockFile(path string) (io.Closer, error) { return lock(path, os.O_RDWR|os.O_CREATE) }

func lock(path string, flags int) (io.Closer, error) {
	file, err := os.OpenFile(path, flags, filePermissions)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = file.Close() // nothing was written
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return realLock{file}, nil
}

type realLock struct{ file *os.File }

// Close unlocks explicitly: a child between fork and exec shares the
// descriptor, and would otherwise keep the lock for that moment.
func (l realLock) Close() error {
	return errors.Join(unix.Flock(int(l.file.Fd()), unix.LOCK_UN), l.file.Close())
}
