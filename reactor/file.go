package reactor

import (
	"cmp"
	"fmt"
	"io"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// File is a file from which a reply is sent.
type File interface {
	io.ReaderAt
	// Descriptor returns the open file, if there is one for sendfile to use.
	Descriptor() (fd int, ok bool)
	// Release is called once for each Part, when it is no longer needed. It must not block.
	Release()
}

// CacheMemo may be implemented by a File. Before a region is sent, a worker makes sure that it is in the page cache,
// which adds about a sixth to its cost. A memo spares bytes that were just written or sent. It is for any goroutine.
type CacheMemo interface {
	// Cached reports whether a range was in the page cache a moment ago. If it errs, a loop waits for the disk.
	Cached(offset, length int64) bool
	// NoteCached is told of a range that is there now.
	NoteCached(offset, length int64)
}

// Part is a piece of a reply: Bytes, and then, if File is set, Length bytes of it from Offset.
type Part struct {
	Bytes          []byte
	File           File
	Offset, Length int64
}

// warmWindowBytes limits what a worker brings into the page cache at a time,
// so that the pages are still there when the loop sends them.
const warmWindowBytes = 2 << 20

// region is the unsent rest of a Part's file. The loop never touches the disk:
// it sends only what a worker has just warmed, or read into a buffer.
type region struct {
	file   File
	fd     int // -1: it must be read
	offset int64
	length int
	warm   int // bytes from offset that were found in the page cache

	preparing bool // a worker is using the file
	dropped   bool // and must release it
}

func newRegion(part Part) *region {
	r := &region{file: part.File, fd: -1, offset: part.Offset, length: int(part.Length)}
	if fd, ok := part.File.Descriptor(); ok {
		r.fd = fd
	}
	return r
}

// advance counts up to n bytes as sent, and returns the remainder of n.
func (r *region) advance(n int) int {
	sent := min(n, r.length)
	r.offset, r.length, r.warm = r.offset+int64(sent), r.length-sent, r.warm-sent
	return n - sent
}

func (r *region) release() {
	if r.dropped = true; !r.preparing {
		r.file.Release()
	}
}

func regionError(err error) error { return fmt.Errorf("reading a file for its reply: %w", err) }

// warmUp runs on a worker.
func (r *region) warmUp(offset int64, size int) error {
	memo, remembers := r.file.(CacheMemo)
	if remembers && memo.Cached(offset, int64(size)) {
		return nil
	}
	err := socket.Warm(r.fd, offset, size)
	if remembers && err == nil {
		memo.NoteCached(offset, int64(size))
	}
	return err
}

// warmRegions is called by the worker that made a reply, which saves the loop
// from sending it back. A failure shows again when the loop asks.
func warmRegions(segments []segment) {
	budget := warmWindowBytes
	for _, s := range segments {
		if r := s.region; r != nil && r.fd >= 0 && budget > 0 {
			if size := min(r.length, budget); r.warmUp(r.offset, size) == nil {
				r.warm, budget = size, budget-size
			}
		}
	}
}

// prepareRegion has a worker ready the next window of r, which is first in the queue.
func (c *Conn) prepareRegion(r *region) {
	if r.preparing {
		return
	}
	r.preparing = true
	offset, size := r.offset, min(r.length, warmWindowBytes)
	var into *buffer
	if r.fd < 0 || c.tls != nil {
		size = min(size, c.loop.config.TurnBytes, c.outputPool().window())
		into = c.loop.newBuffer(size)
		into.pool = c.outputPool()
		into.pool.charge(len(into.bytes))
	}
	var err error
	reactor := c.loop.reactor
	c.Offload(func() {
		defer func() { // Offload would skip what follows, which frees the file and the buffer
			if value := recover(); value != nil {
				err = reactor.reportPanic(fmt.Sprint(value))
			}
		}()
		if into == nil {
			err = r.warmUp(offset, size)
		} else if n, readErr := r.file.ReadAt(into.bytes[:size], offset); n < size {
			err = cmp.Or(readErr, io.ErrUnexpectedEOF) // the rest of the buffer is someone else's old bytes
		}
	}, func() {
		if r.preparing = false; r.dropped {
			r.release()
		} else if err != nil {
			c.Abort(regionError(err))
		}
		switch {
		case r.dropped && into != nil:
			c.loop.release(into)
		case into != nil:
			first := &c.out.pending()[0]
			first.data, first.owner = into.bytes[:size], into
			r.offset, r.length = offset+int64(size), r.length-size
		default:
			r.warm = size
		}
		c.wakeOutput()
	})
}
