package storage

import (
	"container/list"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
)

const (
	// closed is the reference count of a File that has no descriptor.
	closed = -1
	// maxHeldSkips bounds the search for a file to close when most are held.
	// The pool then runs over its limit, and files close as they are released.
	maxHeldSkips = 64
	// In a full pool, a newly opened file is the next to be closed, except for one in this many. Otherwise
	// a round over more files than the pool holds would close each just before its turn comes again.
	settlerInterval = 32
)

// File is a file that is open while somebody holds a reference to it, and
// afterwards for as long as the pool has room. It satisfies reactor.File.
type File struct {
	pool *filePool
	mode filesystem.Mode

	references atomic.Int32 // closed, or the number of holders
	used       atomic.Bool  // since the pool last looked for a file to close
	retired    atomic.Bool  // nobody will ask for it again
	cached     cachedRun

	// Written under pool.mu. A holder may use handle without the lock.
	handle  filesystem.File
	path    string
	element *list.Element
}

// filePool bounds the open files. Taking and releasing an open one costs an
// atomic operation and no lock; the price is that the pool knows only whether
// a file was used lately, not which was used last.
type filePool struct {
	files filesystem.FileSystem
	own   int64 // the limit without what is lent

	lent  atomic.Int64
	count atomic.Int64 // of open files

	mu       sync.Mutex
	open     list.List // of *File, next to be considered for closing first
	openings int
}

func (p *filePool) limit() int64 { return p.own + p.lent.Load() }

// LendFiles lets the store keep this many files open beyond MaxOpenFiles, and closes those that an earlier call allowed beyond that.
func (s *Store) LendFiles(count int) {
	p := &s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lent.Store(int64(count))
	p.shrinkTo(p.limit())
}

func (p *filePool) file(path string, mode filesystem.Mode) *File {
	f := &File{pool: p, path: path, mode: mode}
	f.references.Store(closed)
	return f
}

// acquire takes a reference. It must not race with retire, so a log's files
// are acquired under the log's lock, or by whoever alone may retire them.
func (f *File) acquire() error {
	if f.share() {
		return nil
	}
	return f.openAs(f.mode)
}

func (f *File) share() bool {
	for {
		count := f.references.Load()
		if count == closed {
			return false
		}
		if f.references.CompareAndSwap(count, count+1) {
			if !f.used.Load() {
				f.used.Store(true)
			}
			return true
		}
	}
}

func (f *File) openAs(mode filesystem.Mode) error {
	p := f.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.share() {
		return nil
	}
	p.shrinkTo(p.limit() - 1)
	handle, err := p.files.Open(f.path, mode)
	if outOfDescriptors(err) {
		p.shrinkTo(p.count.Load() / 2)
		handle, err = p.files.Open(f.path, mode)
	}
	if err != nil {
		return err
	}
	f.handle, f.element = handle, p.open.PushBack(f)
	count := p.count.Add(1)
	p.openings++
	if count >= p.limit() && p.openings%settlerInterval != 0 {
		p.open.MoveToFront(f.element)
	}
	f.references.Store(1)
	return nil
}

func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// ReadAt reads from the file, even if it has been deleted since.
func (f *File) ReadAt(p []byte, position int64) (int, error) { return f.handle.ReadAt(p, position) }

// Descriptor is for sendfile, and is valid until Release.
func (f *File) Descriptor() (fd int, ok bool) { return f.handle.Descriptor() }

// Release gives a reference back. It never blocks: closing a deleted file
// frees its blocks, which can take long, so that is left to another goroutine.
func (f *File) Release() {
	count := f.references.Add(-1)
	if count < 0 {
		panic("storage: a file was released more often than it was acquired")
	}
	if count == 0 && (f.retired.Load() || f.pool.count.Load() > f.pool.limit()) {
		go f.closeIfIdle()
	}
}

// use runs an action while holding a reference.
func (f *File) use(action func(filesystem.File) error) error {
	if err := f.acquire(); err != nil {
		return err
	}
	defer f.Release()
	return action(f.handle)
}

// retire closes the file now, or when its last holder lets go.
func (f *File) retire() {
	f.retired.Store(true)
	f.closeIfIdle()
}

func (f *File) closeIfIdle() {
	f.pool.mu.Lock()
	handle := f.detach()
	f.pool.mu.Unlock()
	closeQuietly(handle)
}

// detach takes the descriptor of a file that has no holder. The caller holds pool.mu.
func (f *File) detach() filesystem.File {
	if !f.references.CompareAndSwap(0, closed) {
		return nil
	}
	handle := f.handle
	f.pool.open.Remove(f.element)
	f.pool.count.Add(-1)
	f.handle, f.element = nil, nil
	return handle
}

// closeQuietly drops the error: nothing counts as durable before a sync, and
// a sync through a later descriptor reports what could not be written.
func closeQuietly(handle filesystem.File) {
	if handle != nil {
		_ = handle.Close()
	}
}

// rename keeps the file open meanwhile, so that no reader opens a stale path.
func (f *File) rename(path string) error {
	if f.name() == path {
		return nil
	}
	return f.use(func(filesystem.File) error {
		if err := f.pool.files.Rename(f.name(), path); err != nil {
			return err
		}
		f.pool.mu.Lock()
		defer f.pool.mu.Unlock()
		f.path = path
		return nil
	})
}

func (f *File) name() string {
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	return f.path
}

// shrinkTo closes idle files, giving a second chance to those used lately.
// The caller holds p.mu.
func (p *filePool) shrinkTo(target int64) {
	for steps, held := 2*p.open.Len(), 0; steps > 0 && held < maxHeldSkips && p.count.Load() > target; steps-- {
		element := p.open.Front()
		p.open.MoveToBack(element)
		if f, _ := element.Value.(*File); f.references.Load() > 0 {
			held++
		} else if !f.used.Swap(false) {
			closeQuietly(f.detach())
		}
	}
}
