// Package memory has the buffers that connections read into and write from, the pools that
// limit them, and the queues in which connections wait for a pool. It knows no sockets.
package memory

import (
	"math/bits"
	"sync"

	"github.com/cloudwego/netpoll"
)

const (
	// MinBufferBytes is the smallest node of a LinkBuffer, and so the smallest read.
	MinBufferBytes = 4 << 10
	// maxRecycledBytes is the largest node that netpoll recycles. Up to it, sizes are powers of two.
	maxRecycledBytes = 8 << 20
)

// Buffer is one node of a netpoll LinkBuffer: contiguous, recycled and not zeroed. Frames are slices of it.
// We count the references ourselves, since LinkBuffer.Slice allocates and does not tell when the last
// one goes, which the pool must know. Only one loop at a time may count them.
type Buffer struct {
	Bytes      []byte // the whole capacity
	link       *netpoll.LinkBuffer
	references int
	pool       *Pool   // that is charged its capacity, if any
	exemption  *Waiter // whose exemption from the pool's limit lasts as long as this buffer
}

// spares keeps the smallest buffers whole, which saves the allocations of a LinkBuffer.
var spares sync.Pool

// CapacityFor is the memory that a buffer of size bytes takes.
func CapacityFor(size int) int {
	if size > maxRecycledBytes {
		return size
	}
	return 1 << bits.Len(uint(max(size, MinBufferBytes)-1))
}

// NewBuffer returns a buffer with one reference, which no pool is charged for.
func NewBuffer(size int) *Buffer {
	if size <= MinBufferBytes {
		if b, ok := spares.Get().(*Buffer); ok {
			return b.Retain()
		}
	}
	link := netpoll.NewLinkBuffer(CapacityFor(size))
	bytes, _ := link.Malloc(CapacityFor(size)) // it never fails
	return &Buffer{Bytes: bytes, link: link, references: 1}
}

// ChargeTo charges a pool even if that is full, so it is for bytes that can no longer be refused.
func (b *Buffer) ChargeTo(p *Pool) *Buffer {
	b.pool = p
	p.Charge(len(b.Bytes))
	return b
}

func (b *Buffer) Charged() bool { return b.pool != nil }
func (b *Buffer) Exempt() bool  { return b.exemption != nil }
func (b *Buffer) Shared() bool  { return b.references > 1 }

func (b *Buffer) Retain() *Buffer {
	b.references++
	return b
}

func (b *Buffer) Release() {
	b.references--
	if b.references > 0 {
		return
	} else if b.references < 0 {
		panic("reactor: a buffer was released twice")
	}
	Poison(b.Bytes)
	if b.exemption != nil {
		b.pool.exempt.Add(-int64(len(b.Bytes)))
		b.pool.leave(b.exemption)
	} else if b.pool != nil {
		b.pool.Refund(len(b.Bytes))
	}
	b.pool, b.exemption = nil, nil
	if len(b.Bytes) == MinBufferBytes {
		spares.Put(b)
		return
	}
	_ = b.link.Close() // it never fails
	b.Bytes, b.link = nil, nil
}
