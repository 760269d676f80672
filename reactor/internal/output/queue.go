// Package output queues what a connection has yet to send: copies, slices that it was given, and regions of files.
package output

import (
	"slices"
	"sync"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
	"github.com/headgate-kafka/headgate/reactor/internal/transport"
)

// Segment is a piece of output: bytes, then a region of a file.
type Segment struct {
	Data   []byte
	Region *Region

	owner     *memory.Buffer // that Data lies in, if it is ours
	cost      int            // the memory that it pins
	replyCost int            // that of the reply which it ends, pinned until its region too has left
	packed    bool           // owner is shared with other connections of the loop; only a queue's first segment can be
	borrowed  bool           // Data is part of what is being received
}

// list belongs to a Queue only while that has segments, so that an idle connection has none.
type list struct {
	segments []Segment
	head     int
}

// maxSpareSegments limits the capacity of a list that is kept for reuse.
const maxSpareSegments = 256

var spareLists = sync.Pool{New: func() any { return new(list) }}

// Queue is for its connection's loop only. Its exported fields are for reading.
type Queue struct {
	Unsent int   // bytes queued
	Taken  int64 // bytes that have left the queue, in all

	list    *list
	pinned  int // memory
	charged int // what the pool knows of that
}

func (q *Queue) pending() []Segment {
	if q.list == nil {
		return nil
	}
	return q.list.segments[q.list.head:]
}

// Copy queues a copy of p.
func (q *Queue) Copy(p []byte, packer *Packer) {
	if pending := q.pending(); len(pending) > 0 {
		last := &pending[len(pending)-1]
		if last.owner != nil && last.Region == nil && cap(last.Data)-len(last.Data) >= len(p) {
			last.Data = append(last.Data, p...)
			q.Unsent += len(p)
			return
		}
		if last.owner != nil && last.Region == nil && packer.extend(last, p) {
			q.Unsent += len(p)
			return
		}
	} else if len(p) <= MaxPackedBytes {
		q.add(packer.pack(p))
		return
	}
	b := memory.NewBuffer(len(p))
	q.AddBuffer(b, copy(b.Bytes, p))
}

// AddBuffer queues the first n bytes of b, and takes over the caller's reference.
func (q *Queue) AddBuffer(b *memory.Buffer, n int) {
	q.add(Segment{Data: b.Bytes[:n], owner: b, cost: len(b.Bytes)})
}

// Add queues the parts of one reply. All stay charged until the last has left: they may share an array.
func (q *Queue) Add(reply ...Segment) {
	cost := 0
	for i, s := range reply {
		cost += len(s.Data)
		if len(reply) == 1 {
			s.cost = cost
		} else if i == len(reply)-1 {
			s.replyCost = cost
		}
		q.add(s)
	}
}

// Borrow queues p for a moment. Return must be called before p changes.
func (q *Queue) Borrow(p []byte) { q.add(Segment{Data: p, borrowed: true}) }

// Return ends the borrowing of bytes that lie in source. If a pool is charged for that buffer, it is kept until they
// are sent: a copy would be outside the pool's rules, and readers that stall could fill the pool without limit.
// Otherwise all from the first borrowed segment on is copied into one buffer.
func (q *Queue) Return(source *memory.Buffer) {
	pending := q.pending()
	first := slices.IndexFunc(pending, func(s Segment) bool { return s.borrowed })
	if first < 0 {
		return
	}
	pending = pending[first:]
	size := 0
	for i := range pending {
		s := &pending[i]
		size += len(s.Data)
		if s.borrowed && source.Charged() {
			s.Data, s.owner, s.borrowed = slices.Clip(s.Data), source.Retain(), false
		}
	}
	if source.Charged() {
		return
	}
	b, n := memory.NewBuffer(size), 0
	for i := range pending {
		n += copy(b.Bytes[n:], pending[i].Data)
		q.release(&pending[i])
	}
	q.list.segments = q.list.segments[:q.list.head+first]
	q.Unsent -= size
	q.AddBuffer(b, size)
}

func (q *Queue) add(s Segment) {
	if q.list == nil {
		q.list = spareLists.Get().(*list)
	}
	l := q.list
	if len(l.segments) == cap(l.segments) && l.head > len(l.segments)/2 {
		l.segments, l.head = slices.Delete(l.segments, 0, l.head), 0
	}
	l.segments = append(l.segments, s)
	q.pinned += s.cost + s.replyCost
	q.Unsent += len(s.Data)
	if s.Region != nil {
		q.Unsent += s.Region.length
	}
}

// Send makes one system call, and returns the bytes that the socket got. The transport must say that it CanWrite.
// ErrNotLoaded means that the next bytes are in a file, and need Load first.
func (q *Queue) Send(to *transport.Transport) (sent int, err error) {
	pending := q.pending()
	if to.Unsent() == 0 && len(pending[0].Data) == 0 {
		sent, err = pending[0].Region.send(to)
		q.Take(sent)
		return sent, err
	}
	pieces, more := to.Shared.Pieces[:0], false
	for i := 0; i < len(pending) && len(pieces) < cap(pieces); i++ {
		s := &pending[i]
		if len(s.Data) > 0 {
			pieces = append(pieces, s.Data)
		}
		if s.Region != nil && s.Region.length > 0 {
			more = s.Region.warm > 0
			break
		}
	}
	taken, sent, err := to.Write(pieces, more)
	q.Take(taken)
	return sent, err
}

// SmallRun returns the queue's bytes if they are one small run, and otherwise nil.
func (q *Queue) SmallRun() []byte {
	if pending := q.pending(); len(pending) == 1 && len(pending[0].Data) == q.Unsent && q.Unsent > 0 && q.Unsent <= memory.MinBufferBytes {
		return pending[0].Data
	}
	return nil
}

// Take removes n bytes from the front.
func (q *Queue) Take(n int) {
	if n == 0 {
		return
	}
	q.Unsent -= n
	q.Taken += int64(n)
	for l := q.list; l.head < len(l.segments); l.head++ {
		s := &l.segments[l.head]
		if n < len(s.Data) {
			s.Data = s.Data[n:]
			return
		}
		n -= len(s.Data)
		if s.Region != nil {
			n = s.Region.advance(n)
			if s.Region.length > 0 {
				q.releaseData(s)
				return
			}
		}
		q.release(s)
	}
	if l := q.list; cap(l.segments) <= maxSpareSegments {
		l.segments, l.head = l.segments[:0], 0
		spareLists.Put(l)
	}
	q.list = nil
}

func (q *Queue) releaseData(s *Segment) {
	if s.owner != nil {
		s.owner.Release()
	}
	q.pinned -= s.cost
	s.Data, s.owner, s.cost = nil, nil, 0
}

func (q *Queue) release(s *Segment) {
	q.releaseData(s)
	q.pinned -= s.replyCost
	if s.Region != nil {
		s.Region.Release()
	}
	*s = Segment{}
}

// Drop forgets what is queued, as if it had been sent.
func (q *Queue) Drop() { q.Take(q.Unsent) }

// Charge tells the pool what is pinned, with extra bytes beside it. It is called after an
// attempt to send, so output that leaves within its turn never touches the pool's shared counter.
func (q *Queue) Charge(pool *memory.Pool, extra int) {
	if change := q.pinned + extra - q.charged; change > 0 {
		pool.Charge(change)
	} else if change < 0 {
		pool.Refund(-change)
	}
	q.charged = q.pinned + extra
}

// HoldsMemory says that a pool is charged for some of the queue.
func (q *Queue) HoldsMemory() bool {
	return q.charged > 0 || slices.ContainsFunc(q.pending(), func(s Segment) bool { return s.owner != nil })
}
