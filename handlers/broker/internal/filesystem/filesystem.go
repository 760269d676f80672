// Package filesystem is the little of a file system that the log needs, so
// that tests can stand a faulty one in its place.
//
// Its contract is the weakest that POSIX allows. What was written to a file
// is durable only after [File.Sync]. A name that was created, renamed or
// removed is durable only after [FileSystem.SyncDirectory] on its parent.
// Until then a power cut may keep any part of it, in any order; only a rename
// is atomic. [Real] is the operating system's, and package simulated does
// the worst that the contract permits.
package filesystem

import (
	"errors"
	"io"
)

// ErrLocked says that somebody else holds a directory's lock.
var ErrLocked = errors.New("in use by another process")

// Mode says what Open does about a file that is missing or present.
type Mode int

// Files are always open for both reading and writing.
const (
	Existing      Mode = iota // fail if it is missing
	CreateMissing             // create it if it is missing
	CreateEmpty               // create it, or empty it
)

// Entry is one name in a directory.
type Entry struct {
	Name      string
	Directory bool
	Size      int64 // of a file, in bytes
}

// Space is a volume's, in bytes.
type Space struct{ Total, Free int64 }

// FileSystem is safe for concurrent use. Its errors match those of io/fs.
type FileSystem interface {
	Open(path string, mode Mode) (File, error)
	// Rename replaces to, which must be in the same directory as from.
	Rename(from, to string) error
	// Remove takes a file or an empty directory. An open file stays usable.
	Remove(path string) error
	// MakeDirectory makes one level.
	MakeDirectory(path string) error
	// List is sorted by name.
	List(directory string) ([]Entry, error)
	SyncDirectory(path string) error
	// Space estimates the size of a directory's volume, and the room for writing there.
	Space(directory string) (space Space, known bool)
	// CacheID names the page cache that holds a file's file system, and the file
	// itself. If two processes get the same for a file that never changes, the
	// second sees all that the first wrote beside it, synced or not. It differs
	// after a reboot, on another mount and in a copy. It is empty if it is not known.
	CacheID(path string) string
	// Lock excludes other callers until it is closed or the process ends. It
	// writes nothing, so a directory can be locked before it is known to be ours.
	// On NFS it excludes only the processes of this host.
	Lock(directory string) (io.Closer, error)
	// LockFile is Lock for a file, which it creates if need be. NFS shares such a lock between hosts.
	LockFile(path string) (io.Closer, error)
}

// File is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	// Reserve is a hint that a range past the end is about to be written. It changes neither
	// the size nor the contents. Truncate gives back what lies past the new end.
	Reserve(position, length int64)
	// Sync makes the contents and the size durable. After a failure, what it
	// should have saved may still be readable and yet never reach the disk,
	// however many later calls succeed. Only writing it again helps.
	Sync() error
	// Descriptor is for sendfile, and is valid until Close.
	Descriptor() (fd int, ok bool)
}
