package reactor

import (
	"slices"
	"time"
)

// segment is a piece of output: bytes, then a region of a file.
type segment struct {
	data      []byte
	owner     *buffer // that data lies in, if it is ours
	region    *region
	cost      int  // the memory that it pins
	replyCost int  // that of the reply which it ends, pinned until its region too has left
	borrowed  bool // data is part of what is being received
}

// segmentQueue is lent to a connection for as long as it has output.
type segmentQueue struct {
	segments []segment
	head     int
}

// maxSpareSegments limits the capacity of a queue that is kept for reuse.
const maxSpareSegments = 256

// output is the sending half of a connection.
type output struct {
	queue       *segmentQueue // nil when empty
	unsent      int           // bytes queued
	taken       int64         // bytes that have left the queue, in all
	memory      int           // pinned by the queue
	charged     int           // what the pool knows of that
	sentAt      time.Duration // when the peer last took any
	undelivered int32         // while lingering, what the kernel last had of ours

	blocked            bool // bytes were left after the last attempt to send
	waited             bool // Flushed is owed
	borrowing          bool // it stands in Loop.borrowers
	closeWhenConnected bool // Close was called during the dial
	corked             bool // the kernel may be holding back a partial packet
	finishing          bool // FIN follows the queue
	finished           bool // FIN was sent, or the socket is broken
}

func (out *output) pending() []segment {
	if out.queue == nil {
		return nil
	}
	return out.queue.segments[out.queue.head:]
}

// outputFull says that an accepted connection should take its replies before
// it is read again. A dialled one is always read, or the two ends could wait for each other.
func (c *Conn) outputFull() bool {
	return c.out.blocked && c.accepted() &&
		(c.Unsent() >= c.loop.config.MaxUnsentBytes || !c.outputPool().fits(0, tierSmall))
}

// Unsent is the number of bytes that wait to be sent.
func (c *Conn) Unsent() int {
	if c.tls != nil {
		return c.out.unsent + len(c.tls.sealed)
	}
	return c.out.unsent
}

// AcceptsOutput is false once output is dropped, because the connection is closing
// or a write has failed. Unsent then reaches zero without the bytes having left.
func (c *Conn) AcceptsOutput() bool {
	return c.state < stateClosing && !c.out.finishing && !c.out.finished
}

// Write queues a copy of p. Output is sent once a turn. It may be queued while
// dialling, and is dropped once the connection is closing or broken.
func (c *Conn) Write(p []byte) {
	if len(p) == 0 || !c.AcceptsOutput() {
		return
	}
	if pending := c.out.pending(); len(pending) > 0 {
		last := &pending[len(pending)-1]
		if last.owner != nil && last.region == nil && cap(last.data)-len(last.data) >= len(p) {
			last.data = append(last.data, p...)
			c.out.unsent += len(p)
			c.wakeOutput()
			return
		}
	}
	b := c.loop.newBuffer(len(p))
	c.enqueue(segment{data: append(b.bytes[:0], p...), owner: b})
}

// WriteOwned is Write without the copy. The caller must not change p until it has been sent.
func (c *Conn) WriteOwned(p []byte) {
	if len(p) > 0 && c.AcceptsOutput() {
		c.enqueue(segment{data: p})
	}
}

// Forward is Write for a part of the data that Receive is being given. It is
// sent by the time Receive returns, and copied only if the socket will not take it.
func (c *Conn) Forward(p []byte) {
	// A small run is nearly always all that the turn has for c, and skips the queue.
	if len(p) > 0 && len(p) < minBufferBytes && c.out.queue == nil && c.sendsPlainly() {
		c.loop.pieces[0] = p
		p = p[c.writeSocket(c.loop.pieces[:1], false):]
		c.loop.pieces[0] = nil
	}
	if len(p) == 0 || !c.AcceptsOutput() {
		return
	}
	c.enqueue(segment{data: p, borrowed: true})
	if !c.out.borrowing {
		c.out.borrowing = true
		c.loop.borrowers = append(c.loop.borrowers, c)
	}
}

// sendsPlainly says that bytes may go to the socket as they are, and that it may have room.
func (c *Conn) sendsPlainly() bool {
	return c.state == stateServing && c.tls == nil && c.writable && c.AcceptsOutput()
}

// endLoans is called before the bytes that c has received are given up.
func (c *Conn) endLoans() {
	l, source := c.loop, c.loop.receiving
	l.receiving = nil
	for i, borrower := range l.borrowers {
		l.borrowers[i], borrower.out.borrowing = nil, false
		borrower.transmit()
		if source != l.slab.buffer {
			borrower.keepBorrowed(source)
		} else {
			borrower.copyBorrowed()
		}
	}
	l.borrowers = l.borrowers[:0]
}

// keepBorrowed makes a gathered frame's buffer, and its charge or overdraft,
// last until its bytes are sent. A copy would be outside the pool's rules, and
// readers that stall could fill the pool without limit.
func (c *Conn) keepBorrowed(source *buffer) {
	pending := c.out.pending()
	for i := range pending {
		if s := &pending[i]; s.borrowed {
			s.data, s.owner, s.borrowed = slices.Clip(s.data), source, false
			source.references++
		}
	}
}

// copyBorrowed puts the last run of segments, from the first borrowed one on, into one buffer.
func (c *Conn) copyBorrowed() {
	out := &c.out
	pending := out.pending()
	first := slices.IndexFunc(pending, func(s segment) bool { return s.borrowed })
	if first < 0 {
		return
	}
	size := 0
	for _, s := range pending[first:] {
		size += len(s.data)
	}
	b := c.loop.newBuffer(size)
	data := b.bytes[:0]
	for i := first; i < len(pending); i++ {
		data = append(data, pending[i].data...)
		c.releaseSegment(&pending[i])
	}
	out.queue.segments = out.queue.segments[:out.queue.head+first]
	out.unsent -= size
	c.enqueue(segment{data: data, owner: b})
	c.chargeOutput()
}

func (c *Conn) enqueue(s segment) {
	l, out := c.loop, &c.out
	if out.queue == nil {
		if n := len(l.queues); n > 0 {
			out.queue, l.queues = l.queues[n-1], l.queues[:n-1]
		} else {
			out.queue = new(segmentQueue)
		}
	}
	q := out.queue
	if len(q.segments) == cap(q.segments) && q.head > len(q.segments)/2 {
		q.segments, q.head = slices.Delete(q.segments, 0, q.head), 0
	}
	if s.cost = len(s.data); s.owner != nil {
		s.cost = len(s.owner.bytes)
	} else if s.borrowed {
		s.cost = 0
	}
	q.segments = append(q.segments, s)
	out.memory += s.cost
	out.unsent += len(s.data)
	if s.region != nil {
		out.unsent += s.region.length
	}
	c.wakeOutput()
}

// enqueueReply keeps all of a reply charged until its end has left: its parts may
// share an array, and its loans are returned together.
func (c *Conn) enqueueReply(segments []segment) {
	for _, s := range segments {
		c.enqueue(s)
	}
	if len(segments) > 1 {
		pending := c.out.pending()
		queued, last := pending[len(pending)-len(segments):], &pending[len(pending)-1]
		for i := range queued {
			last.replyCost += queued[i].cost
			queued[i].cost = 0
		}
	}
}

// take removes n bytes from the front of the queue.
func (c *Conn) take(n int) {
	out := &c.out
	out.unsent -= n
	out.taken += int64(n)
	q := out.queue
	for q.head < len(q.segments) {
		s := &q.segments[q.head]
		if n < len(s.data) {
			s.data = s.data[n:]
			return
		}
		n -= len(s.data)
		if s.data = nil; s.region != nil {
			if n = s.region.advance(n); s.region.length > 0 {
				c.releaseBytes(s)
				return
			}
		}
		c.releaseSegment(s)
		q.head++
	}
	c.returnQueue()
}

func (c *Conn) releaseBytes(s *segment) {
	if s.owner != nil {
		c.loop.release(s.owner)
	}
	c.out.memory -= s.cost
	s.data, s.owner, s.cost = nil, nil, 0
}

func (c *Conn) releaseSegment(s *segment) {
	c.releaseBytes(s)
	c.out.memory -= s.replyCost
	if s.region != nil {
		s.region.release()
	}
	*s = segment{}
}

func (c *Conn) returnQueue() {
	l, q := c.loop, c.out.queue
	if c.out.queue = nil; len(l.queues) < maxSpares && cap(q.segments) <= maxSpareSegments {
		q.segments, q.head = q.segments[:0], 0
		l.queues = append(l.queues, q)
	}
}

// dropOutput forgets what is queued, and all that comes later.
func (c *Conn) dropOutput() {
	out := &c.out
	if pending := out.pending(); out.queue != nil {
		for i := range pending {
			c.releaseSegment(&pending[i])
		}
		c.returnQueue()
	}
	if c.tls != nil {
		c.tls.sealed = nil
	}
	out.taken += int64(out.unsent)
	out.unsent, out.finished = 0, true
	c.chargeOutput()
}

// chargeOutput tells the pool what is left after an attempt to send. Output
// that leaves within its turn never touches the pool's shared counter.
func (c *Conn) chargeOutput() {
	out, memory := &c.out, c.out.memory
	if c.tls != nil {
		memory += cap(c.tls.sealed)
	}
	if change := memory - out.charged; change > 0 {
		c.outputPool().charge(change)
	} else if change < 0 {
		c.outputPool().refund(-change)
	}
	out.charged = memory
}
