// Package simulated is a file system for tests, which does the worst that the
// contract of package filesystem permits. No program imports it.
package simulated

import (
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
)

// Operation names a kind of call on a [Disk].
type Operation string

// The calls that an interceptor sees.
const (
	OpenFile      Operation = "open"
	ReadFile      Operation = "read"
	WriteFile     Operation = "write"
	TruncateFile  Operation = "truncate"
	SyncFile      Operation = "sync"
	RenameFile    Operation = "rename"
	RemoveFile    Operation = "remove"
	MakeDirectory Operation = "mkdir"
	ListDirectory Operation = "list"
	SyncDirectory Operation = "syncdir"
)

// Call is a call that is about to take effect.
type Call struct {
	Operation Operation
	Path      string // as it was when the file was opened
	Bytes     int    // of a read or a write
}

// Disk is a file system for tests. It can fail any call, fill up, and show
// what a killed process or a power cut would leave. Relative paths start at
// its root.
type Disk struct {
	mu        sync.Mutex // guards all of it, and every node
	root      *node
	intercept func(Call) error
	capacity  int64 // negative for no limit
	openFiles int
	powerCuts int // in this disk's past; never changes
}

// node is a file or a directory, both as programs see it and as the disk has it.
type node struct {
	data, durableData []byte
	writes            []write // since the last sync

	names, durableNames map[string]*node // nil for a file
	changes             []change         // since the last sync
	locked              bool
}

// change is one atomic step in a directory. A rename has both names.
type change struct {
	removed, added string
	node           *node
}

func (c change) apply(names map[string]*node) {
	delete(names, c.removed)
	if c.added != "" {
		names[c.added] = c.node
	}
}

func (n *node) change(c change) {
	c.apply(n.names)
	n.changes = append(n.changes, c)
}

func newDirectory() *node {
	return &node{names: map[string]*node{}, durableNames: map[string]*node{}}
}

// NewDisk returns an empty file system that works until told otherwise.
func NewDisk() *Disk { return &Disk{root: newDirectory(), capacity: -1} }

// Intercept has every later call shown to intercept first, with no lock held,
// so it may block or use d. An error fails the call: a write then leaves half
// of its bytes, and a sync forgets what it should have saved. Nil removes it.
func (d *Disk) Intercept(intercept func(Call) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.intercept = intercept
}

// SetFreeSpace lets files grow by that many bytes in all, plus what is freed
// later. Beyond that, writes are cut short with ENOSPC. Negative is no limit.
func (d *Disk) SetFreeSpace(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = bytes
	if bytes >= 0 {
		d.capacity += d.root.used()
	}
}

// Space implements [filesystem.FileSystem].
func (d *Disk) Space(string) (space filesystem.Space, known bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.capacity < 0 {
		return filesystem.Space{}, false
	}
	return filesystem.Space{Total: d.capacity, Free: d.capacity - d.root.used()}, true
}

// CacheID implements [filesystem.FileSystem].
func (d *Disk) CacheID(string) string { return "boot " + strconv.Itoa(d.powerCuts) }

// OpenFiles counts the files that are open now.
func (d *Disk) OpenFiles() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.openFiles
}

func (n *node) used() int64 {
	total := int64(len(n.data))
	for _, child := range n.names {
		total += child.used()
	}
	return total
}

// enter consults the interceptor, and returns with d.mu held.
func (d *Disk) enter(call Call) error {
	d.mu.Lock()
	intercept := d.intercept
	if intercept == nil {
		return nil
	}
	d.mu.Unlock()
	err := intercept(call)
	d.mu.Lock()
	return err
}

// do runs one call under the lock, unless the interceptor fails it.
func (d *Disk) do(call Call, effect func() error) error {
	err := d.enter(call)
	defer d.mu.Unlock()
	if err == nil {
		err = effect()
	}
	return call.wrap(err)
}

func (c Call) wrap(err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(c.Operation), Path: c.Path, Err: err}
}

func (d *Disk) directory(name string) (*node, error) {
	current := d.root
	for part := range strings.FieldsFuncSeq(path.Clean("/"+name), func(r rune) bool { return r == '/' }) {
		if current = current.names[part]; current == nil {
			return nil, syscall.ENOENT
		}
		if current.names == nil {
			return nil, syscall.ENOTDIR
		}
	}
	return current, nil
}

// inParent runs a call on the directory that holds name, and its last element.
func (d *Disk) inParent(operation Operation, name string, effect func(parent *node, base string) error) error {
	return d.do(Call{Operation: operation, Path: name}, func() error {
		parent, err := d.directory(path.Dir(name))
		if err != nil {
			return err
		}
		return effect(parent, path.Base(name))
	})
}

// Open implements [filesystem.FileSystem].
func (d *Disk) Open(name string, mode filesystem.Mode) (filesystem.File, error) {
	var file filesystem.File
	err := d.inParent(OpenFile, name, func(parent *node, base string) error {
		found := parent.names[base]
		switch {
		case found == nil && mode == filesystem.Existing:
			return syscall.ENOENT
		case found == nil:
			found = &node{}
			parent.change(change{added: base, node: found})
		case found.names != nil:
			return syscall.EISDIR
		case mode == filesystem.CreateEmpty:
			found.write(write{truncate: true})
		}
		d.openFiles++
		file = &openFile{disk: d, node: found, path: name}
		return nil
	})
	return file, err
}

// Rename implements [filesystem.FileSystem].
func (d *Disk) Rename(from, to string) error {
	return d.inParent(RenameFile, from, func(parent *node, base string) error {
		if path.Dir(from) != path.Dir(to) {
			return syscall.EXDEV
		}
		if parent.names[base] == nil {
			return syscall.ENOENT
		}
		parent.change(change{removed: base, added: path.Base(to), node: parent.names[base]})
		return nil
	})
}

// Remove implements [filesystem.FileSystem].
func (d *Disk) Remove(name string) error {
	return d.inParent(RemoveFile, name, func(parent *node, base string) error {
		found := parent.names[base]
		if found == nil {
			return syscall.ENOENT
		}
		if len(found.names) > 0 {
			return syscall.ENOTEMPTY
		}
		parent.change(change{removed: base})
		return nil
	})
}

// MakeDirectory implements [filesystem.FileSystem].
func (d *Disk) MakeDirectory(name string) error {
	return d.inParent(MakeDirectory, name, func(parent *node, base string) error {
		if parent.names[base] != nil || base == "/" || base == "." {
			return syscall.EEXIST
		}
		parent.change(change{added: base, node: newDirectory()})
		return nil
	})
}

// List implements [filesystem.FileSystem].
func (d *Disk) List(name string) ([]filesystem.Entry, error) {
	var entries []filesystem.Entry
	err := d.do(Call{Operation: ListDirectory, Path: name}, func() error {
		directory, err := d.directory(name)
		if err != nil {
			return err
		}
		for _, base := range slices.Sorted(maps.Keys(directory.names)) {
			child := directory.names[base]
			entries = append(entries, filesystem.Entry{Name: base, Directory: child.names != nil, Size: int64(len(child.data))})
		}
		return nil
	})
	return entries, err
}

// SyncDirectory implements [filesystem.FileSystem].
func (d *Disk) SyncDirectory(name string) error {
	return d.do(Call{Operation: SyncDirectory, Path: name}, func() error {
		directory, err := d.directory(name)
		if err != nil {
			return err
		}
		for _, change := range directory.changes {
			change.apply(directory.durableNames)
		}
		directory.changes = nil
		return nil
	})
}

// Lock implements [filesystem.FileSystem].
func (d *Disk) Lock(name string) (io.Closer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	directory, err := d.directory(name)
	if err != nil {
		return nil, &fs.PathError{Op: "lock", Path: name, Err: err}
	}
	return d.lock(directory)
}

// LockFile implements [filesystem.FileSystem].
func (d *Disk) LockFile(name string) (io.Closer, error) {
	file, err := d.Open(name, filesystem.CreateMissing)
	if err != nil {
		return nil, err
	}
	_ = file.Close() // it cannot fail the first time
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lock(file.(*openFile).node)
}

func (d *Disk) lock(n *node) (io.Closer, error) {
	if n.locked {
		return nil, filesystem.ErrLocked
	}
	n.locked = true
	return lock{d, n}, nil
}

type lock struct {
	disk *Disk
	node *node
}

func (l lock) Close() error {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	l.node.locked = false
	return nil
}
