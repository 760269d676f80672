package simulated

import (
	"io"
	"io/fs"
	"slices"
	"syscall"
)

// write is bytes put at an offset, or a truncation to it. It is never changed.
type write struct {
	offset   int64
	data     []byte
	truncate bool
}

func (w write) apply(contents []byte) []byte {
	end := int(w.offset) + len(w.data)
	if end > len(contents) {
		contents = append(contents, make([]byte, end-len(contents))...)
	}
	if w.truncate {
		return contents[:end]
	}
	copy(contents[w.offset:], w.data)
	return contents
}

func (n *node) write(w write) {
	n.data = w.apply(n.data)
	n.writes = append(n.writes, w)
}

type openFile struct {
	disk   *Disk
	node   *node
	path   string
	closed bool // guarded by disk.mu
}

// enter is Disk.enter for a call that needs the file to be open.
func (f *openFile) enter(call Call) error {
	err := f.disk.enter(call)
	if f.closed {
		return fs.ErrClosed
	}
	return err
}

func (f *openFile) ReadAt(p []byte, offset int64) (int, error) {
	call := Call{Operation: ReadFile, Path: f.path, Bytes: len(p)}
	err := f.enter(call)
	defer f.disk.mu.Unlock()
	if err != nil {
		return 0, call.wrap(err)
	}
	n := copy(p, f.node.data[min(offset, int64(len(f.node.data))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *openFile) WriteAt(p []byte, offset int64) (int, error) {
	call := Call{Operation: WriteFile, Path: f.path, Bytes: len(p)}
	err := f.enter(call)
	defer f.disk.mu.Unlock()
	if f.closed {
		return 0, call.wrap(err)
	}
	if err != nil {
		p = p[:len(p)/2]
	}
	if capacity := f.disk.capacity; capacity >= 0 {
		room := int64(len(f.node.data)) + max(capacity-f.disk.root.used(), 0) - offset
		if room < int64(len(p)) {
			p, err = p[:max(room, 0)], syscall.ENOSPC
		}
	}
	if len(p) > 0 {
		f.node.write(write{offset: offset, data: slices.Clone(p)})
	}
	return len(p), call.wrap(err)
}

func (f *openFile) Truncate(size int64) error {
	call := Call{Operation: TruncateFile, Path: f.path}
	err := f.enter(call)
	defer f.disk.mu.Unlock()
	if err == nil {
		f.node.write(write{offset: size, truncate: true})
	}
	return call.wrap(err)
}

func (f *openFile) Sync() error {
	call := Call{Operation: SyncFile, Path: f.path}
	err := f.enter(call)
	defer f.disk.mu.Unlock()
	for _, w := range f.node.writes {
		// Linux marks pages clean even when it could not write them. They
		// stay readable, and the disk keeps what it had.
		if err == nil || w.truncate {
			f.node.durableData = w.apply(f.node.durableData)
		}
	}
	f.node.writes = nil
	return call.wrap(err)
}

func (f *openFile) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.closed {
		return fs.ErrClosed
	}
	f.closed = true
	f.disk.openFiles--
	return nil
}

func (*openFile) Descriptor() (int, bool) { return -1, false }

func (*openFile) Reserve(_, _ int64) {}
