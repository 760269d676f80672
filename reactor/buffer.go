package reactor

import (
	"math/bits"

	"github.com/cloudwego/netpoll"
)

const (
	// minBufferBytes is the smallest node of a LinkBuffer, and so the smallest read.
	minBufferBytes = 4 << 10
	// maxRecycledBytes is the largest node that netpoll recycles. Up to it, sizes are powers of two.
	maxRecycledBytes = 8 << 20
	// maxSpares limits the smallest buffers and the output queues that a loop keeps at hand.
	maxSpares = 256
)

// buffer is one node of a netpoll LinkBuffer: contiguous, recycled and not
// zeroed. Frames are slices of it. We count the references ourselves, since
// LinkBuffer.Slice allocates and does not tell when the last one goes, which
// the memory pool must know. Only the loop counts.
type buffer struct {
	bytes      []byte // the whole capacity
	link       *netpoll.LinkBuffer
	references int

	pool      *memoryPool // that is charged its capacity, if any
	overdraft *waiter     // whose turn to overdraw lasts as long as this buffer
}

// capacityFor is the memory that a buffer of size bytes takes.
func capacityFor(size int) int {
	if size > maxRecycledBytes {
		return size
	}
	return 1 << bits.Len(uint(max(size, minBufferBytes)-1))
}

func (l *Loop) newBuffer(size int) *buffer {
	if n := len(l.spares); n > 0 && size <= minBufferBytes {
		b := l.spares[n-1]
		l.spares, b.references = l.spares[:n-1], 1
		return b
	}
	capacity := capacityFor(size)
	link := netpoll.NewLinkBuffer(capacity)
	bytes, _ := link.Malloc(capacity) // it never fails
	return &buffer{bytes: bytes, link: link, references: 1}
}

func (l *Loop) release(b *buffer) {
	if b.references--; b.references > 0 {
		return
	} else if b.references < 0 {
		panic("reactor: a buffer was released twice")
	}
	poison(b.bytes)
	if b.overdraft != nil {
		b.pool.overdrawn.Add(-int64(len(b.bytes)))
		b.pool.leave(b.overdraft)
	} else if b.pool != nil {
		b.pool.refund(len(b.bytes))
	}
	b.pool, b.overdraft = nil, nil
	if len(b.bytes) == minBufferBytes && len(l.spares) < maxSpares {
		l.spares = append(l.spares, b)
		return
	}
	_ = b.link.Close() // it never fails
	b.bytes, b.link = nil, nil
}

// copyCharged copies bytes that have been read already, so the pool cannot refuse them.
func (l *Loop) copyCharged(data []byte, pool *memoryPool) *buffer {
	b := l.newBuffer(len(data))
	copy(b.bytes, data)
	b.pool = pool
	pool.charge(len(b.bytes))
	return b
}

// slab is where a loop reads, for all its connections. Reads follow each other
// while workers still use earlier ones, and start over, on warm cache lines,
// as soon as none does. The one in use is the loop's fixed cost; one that is
// left behind is charged in full until its last frame is done.
type slab struct {
	*buffer
	used int
}

// space returns room for a read of up to size bytes.
func (l *Loop) space(size int) []byte {
	s := &l.slab
	if s.buffer != nil && s.references == 1 {
		poison(s.bytes[:s.used])
		s.used = 0
	} else if s.buffer == nil || len(s.bytes)-s.used < min(size, l.config.TurnBytes/4+maxCarryBytes) {
		if s.buffer != nil {
			s.pool = l.reactor.requestMemory
			s.pool.charge(len(s.bytes))
			l.release(s.buffer)
		}
		*s = slab{buffer: l.newBuffer(max(2*l.config.TurnBytes, 4*maxCarryBytes))}
	}
	return s.bytes[s.used:min(s.used+size, len(s.bytes))]
}
