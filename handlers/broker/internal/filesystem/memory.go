package filesystem

import (
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Operation names a kind of call on a [Memory].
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

// Memory is a file system for tests. It can fail any call, fill up, and show
// what a killed process or a power cut would leave. Relative paths start at
// its root.
type Memory struct {
	mu        sync.Mutex // guards all of it, and every node
	root      *node
	intercept func(Call) error
	capacity  int64 // negative for no limit
	openFiles int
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

// NewMemory returns an empty file system that works until told otherwise.
func NewMemory() *Memory { return &Memory{root: newDirectory(), capacity: -1} }

// Intercept has every later call shown to intercept first, with no lock held,
// so it may block or use m. An error fails the call: a write then leaves half
// of its bytes, and a sync forgets what it should have saved. Nil removes it.
func (m *Memory) Intercept(intercept func(Call) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.intercept = intercept
}

// SetFreeSpace lets files grow by that many bytes in all, plus what is freed
// later. Beyond that, writes are cut short with ENOSPC. Negative is no limit.
func (m *Memory) SetFreeSpace(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
	if bytes >= 0 {
		m.capacity += m.root.used()
	}
}

// OpenFiles counts the files that are open now.
func (m *Memory) OpenFiles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.openFiles
}

func (n *node) used() int64 {
	total := int64(len(n.data))
	for _, child := range n.names {
		total += child.used()
	}
	return total
}

// enter consults the interceptor, and returns with m.mu held.
func (m *Memory) enter(call Call) error {
	m.mu.Lock()
	intercept := m.intercept
	if intercept == nil {
		return nil
	}
	m.mu.Unlock()
	err := intercept(call)
	m.mu.Lock()
	return err
}

// do runs one call under the lock, unless the interceptor fails it.
func (m *Memory) do(call Call, effect func() error) error {
	err := m.enter(call)
	defer m.mu.Unlock()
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

func (m *Memory) directory(name string) (*node, error) {
	current := m.root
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
func (m *Memory) inParent(operation Operation, name string, effect func(parent *node, base string) error) error {
	return m.do(Call{Operation: operation, Path: name}, func() error {
		parent, err := m.directory(path.Dir(name))
		if err != nil {
			return err
		}
		return effect(parent, path.Base(name))
	})
}

// Open implements [FileSystem].
func (m *Memory) Open(name string, mode Mode) (File, error) {
	var file File
	err := m.inParent(OpenFile, name, func(parent *node, base string) error {
		found := parent.names[base]
		switch {
		case found == nil && mode == Existing:
			return syscall.ENOENT
		case found == nil:
			found = &node{}
			parent.change(change{added: base, node: found})
		case found.names != nil:
			return syscall.EISDIR
		case mode == CreateEmpty:
			found.write(write{truncate: true})
		}
		m.openFiles++
		file = &memoryFile{memory: m, node: found, path: name}
		return nil
	})
	return file, err
}

// Rename implements [FileSystem].
func (m *Memory) Rename(from, to string) error {
	return m.inParent(RenameFile, from, func(parent *node, base string) error {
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

// Remove implements [FileSystem].
func (m *Memory) Remove(name string) error {
	return m.inParent(RemoveFile, name, func(parent *node, base string) error {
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

// MakeDirectory implements [FileSystem].
func (m *Memory) MakeDirectory(name string) error {
	return m.inParent(MakeDirectory, name, func(parent *node, base string) error {
		if parent.names[base] != nil || base == "/" || base == "." {
			return syscall.EEXIST
		}
		parent.change(change{added: base, node: newDirectory()})
		return nil
	})
}

// List implements [FileSystem].
func (m *Memory) List(name string) ([]Entry, error) {
	var entries []Entry
	err := m.do(Call{Operation: ListDirectory, Path: name}, func() error {
		directory, err := m.directory(name)
		if err != nil {
			return err
		}
		for _, base := range slices.Sorted(maps.Keys(directory.names)) {
			child := directory.names[base]
			entries = append(entries, Entry{Name: base, Directory: child.names != nil, Size: int64(len(child.data))})
		}
		return nil
	})
	return entries, err
}

// SyncDirectory implements [FileSystem].
func (m *Memory) SyncDirectory(name string) error {
	return m.do(Call{Operation: SyncDirectory, Path: name}, func() error {
		directory, err := m.directory(name)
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

// Lock implements [FileSystem].
func (m *Memory) Lock(name string) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	directory, err := m.directory(name)
	if err != nil {
		return nil, &fs.PathError{Op: "lock", Path: name, Err: err}
	}
	if directory.locked {
		return nil, ErrLocked
	}
	directory.locked = true
	return memoryLock{m, directory}, nil
}

type memoryLock struct {
	memory    *Memory
	directory *node
}

func (l memoryLock) Close() error {
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	l.directory.locked = false
	return nil
}
