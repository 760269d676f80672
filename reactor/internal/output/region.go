package output

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
	"github.com/headgate-kafka/headgate/reactor/internal/socket"
	"github.com/headgate-kafka/headgate/reactor/internal/transport"
)

// File and cacheMemo are reactor.File and reactor.CacheMemo.
type File interface {
	io.ReaderAt
	Descriptor() (fd int, ok bool)
	Release()
}

type cacheMemo interface {
	Cached(offset, length int64) bool
	NoteCached(offset, length int64)
}

// WarmWindowBytes limits what a worker brings into the page cache at a time,
// so that the pages are still there when the loop sends them.
const WarmWindowBytes = 2 << 20

// ErrNotLoaded is an answer of Queue.Send.
var ErrNotLoaded = errors.New("the region is not in memory")

// Region is the unsent rest of a range of a file. The loop never touches the disk: it sends
// only what a worker has just warmed, which is to bring it into the page cache, or read into a buffer.
type Region struct {
	file   File
	fd     int // -1: it must be read
	offset int64
	length int
	warm   int // bytes from offset that were found in the page cache

	loading  bool // a worker is using the file
	released bool // so the file's release must wait for that worker
}

// NewRegion takes over the caller's reference to the file.
func NewRegion(file File, offset, length int64) *Region {
	r := &Region{file: file, fd: -1, offset: offset, length: int(length)}
	if fd, ok := file.Descriptor(); ok {
		r.fd = fd
	}
	return r
}

func (r *Region) Release() {
	r.released = true
	if !r.loading {
		r.file.Release()
	}
}

func (r *Region) send(to *transport.Transport) (int, error) {
	if r.warm <= 0 {
		return 0, ErrNotLoaded
	}
	n, err := to.SendFile(r.fd, r.offset, r.warm)
	if n == 0 && err == nil && to.Writable() {
		err = readError(io.ErrUnexpectedEOF)
	}
	return n, err
}

// advance counts up to n bytes as sent, and returns the remainder of n.
func (r *Region) advance(n int) int {
	sent := min(n, r.length)
	r.offset, r.length, r.warm = r.offset+int64(sent), r.length-sent, r.warm-sent
	return n - sent
}

func readError(err error) error { return fmt.Errorf("reading a file for its reply: %w", err) }

func (r *Region) warmUp(offset int64, size int) error {
	memo, remembers := r.file.(cacheMemo)
	if remembers && memo.Cached(offset, int64(size)) {
		return nil
	}
	err := socket.Warm(r.fd, offset, size)
	if remembers && err == nil {
		memo.NoteCached(offset, int64(size))
	}
	return err
}

// Warm is called by the worker that made a plaintext reply, which saves the loop
// from sending it back. A failure shows again when the loop asks.
func Warm(reply []Segment) {
	budget := WarmWindowBytes
	for _, s := range reply {
		r := s.Region
		if r == nil || r.fd < 0 || budget == 0 {
			continue
		}
		size := min(r.length, budget)
		if err := r.warmUp(r.offset, size); err == nil {
			r.warm, budget = size, budget-size
		}
	}
}

// Load answers ErrNotLoaded. It returns work for a worker, or nil if that is under way, and what the loop must
// then call with the work's result. Bytes that sendfile cannot send are read into a buffer of at most limit bytes.
func (q *Queue) Load(to *transport.Transport, pool *memory.Pool, limit int) (work func() error, done func(error) error) {
	r := q.pending()[0].Region
	if r.loading {
		return nil, nil
	}
	r.loading = true
	offset, size := r.offset, min(r.length, WarmWindowBytes)
	var into *memory.Buffer
	if r.fd < 0 || !to.Plain() {
		size = min(size, pool.Window(limit))
		into = memory.NewBuffer(size).ChargeTo(pool)
	}
	work = func() error {
		if into == nil {
			return r.warmUp(offset, size)
		}
		if n, err := r.file.ReadAt(into.Bytes[:size], offset); n < size {
			return cmp.Or(err, io.ErrUnexpectedEOF) // the rest of the buffer is someone else's old bytes
		}
		return nil
	}
	return work, func(err error) error {
		r.loading = false
		switch {
		case into == nil:
			r.warm = size
		case r.released || err != nil:
			into.Release()
		default:
			first := &q.pending()[0]
			first.Data, first.owner = into.Bytes[:size], into
			r.offset, r.length = offset+int64(size), r.length-size
		}
		if r.released {
			r.Release()
		} else if err != nil {
			return readError(err)
		}
		return nil
	}
}
