package reactor

import (
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

const (
	// maxCarryBytes is the largest part of a frame that is copied in front of
	// the next read, which then brings the frames after it too. A larger frame
	// is gathered in a buffer of its own.
	maxCarryBytes = 16 << 10
	// gatherGrowth is the factor by which that buffer grows when it is full.
	gatherGrowth = 4
)

// input is the receiving half of a connection.
type input struct {
	held       *buffer // unconsumed bytes are held.bytes[start:end]; nil when there are none
	start, end int
	want       int     // see Want
	pass       int     // see Pass
	waiter     *waiter // while it lacks memory

	received   int64         // from the socket, in all
	drainMark  int64         // received, once all that had arrived when draining began is read
	progressAt time.Duration // when a half-received frame last grew; zero while that clock is stopped

	paused    bool
	suspended bool // as paused, for a preparation
	unshown   bool // Receive should see the held bytes again, though none were added
	bulk      bool // the last frame was large and passed on, so the next read is kept small
	atEnd     bool // the socket has no more
	ended     bool // EndOfInput was sent
	quiet     bool // it was closed after a silence, and need not linger
}

func (in *input) bytes() []byte {
	if in.held == nil {
		return nil
	}
	return in.held.bytes[in.start:in.end]
}

func (in *input) midFrame() bool { return in.held != nil || in.pass > 0 }

func (in *input) overdraws() bool { return in.held != nil && in.held.overdraft != nil }

// Want, called in Receive, asks for no further call until there are size
// unconsumed bytes. They are gathered in a buffer that grows as they arrive and
// as the memory pool allows, and must keep arriving: see Config.FrameStallTimeout.
func (c *Conn) Want(size int) { c.in.want = size }

// Pause stops reading, and holds back Receive, EndOfInput and Drain. If there
// is unsent output, Flushed follows when it has gone.
func (c *Conn) Pause() {
	c.in.paused = true
	c.out.waited = c.out.waited || c.Unsent() > 0
}

// stopped tells whether the protocol of the moment has paused. The user's pause does not hold up a handshake.
func (c *Conn) stopped() bool {
	if c.state == statePreparing {
		return c.in.suspended
	}
	return c.in.paused
}

func (c *Conn) unsuspend() {
	c.in.suspended, c.in.unshown = false, c.in.held != nil
	c.wakeInput()
}

// Resume undoes Pause. Receive sees the unconsumed bytes again.
func (c *Conn) Resume() {
	if c.in.paused {
		c.in.paused, c.in.unshown = false, c.in.held != nil
		c.wakeInput()
	}
}

// wakeInput is called when a reason of ours for not reading has gone.
func (c *Conn) wakeInput() {
	c.in.progressAt = 0
	if c.hasInput() || c.in.midFrame() || c.in.waiter != nil || c.drain == drainBegun {
		c.listForReading()
	}
}

func (c *Conn) listForReading() {
	if c.listed&listedRead == 0 && c.state != stateClosed {
		c.listed |= listedRead
		c.loop.toRead.add(c)
	}
}

func (c *Conn) hasInput() bool {
	return c.in.unshown || !c.in.ended && (c.readable || c.in.atEnd || c.tls != nil && c.tls.buffered)
}

// mayReceive is the backpressure: what is read must have somewhere to go.
func (c *Conn) mayReceive() bool {
	switch {
	case c.stopped() || c.state != stateServing && c.state != statePreparing:
		return false
	case c.in.overdraws():
		return true // others wait for it to finish
	}
	return !c.outputFull() && (c.partner == nil || !c.partner.out.blocked)
}

// serveInput gives c its share of a turn.
func (c *Conn) serveInput() {
	c.listed &^= listedRead
	if c.state == stateClosing {
		c.discardInput()
		return
	}
	defer c.contain()
	before, starved := c.in.received, false
	for budget := c.loop.config.TurnBytes; !starved && c.hasInput() && c.mayReceive(); {
		if c.announceDrain() {
			continue
		}
		if budget <= 0 {
			c.listForReading()
			break
		}
		if len(c.loop.backlog) > 0 && c.pipeline() != nil {
			c.awaitRing()
			break
		}
		var n int
		n, starved = c.receiveOnce(budget)
		budget -= n
	}
	if !starved {
		c.stopAwaitingMemory()
	}
	c.announceDrain()
	c.watchProgress(before)
}

func (c *Conn) awaitRing() {
	if c.listed&listedRing == 0 {
		c.listed |= listedRing
		c.loop.ringWaiters.add(c)
	}
}

// receiveOnce takes one step: it returns the bytes read, or that memory is lacking.
func (c *Conn) receiveOnce(budget int) (n int, starved bool) {
	in, pool := &c.in, c.inputPool()
	switch {
	case in.unshown:
		c.showHeld()
		return 0, false
	case in.atEnd:
		in.ended = true
		c.notify(EndOfInput)
		return 0, false
	case in.held != nil && (max(in.want, in.end-in.start) > maxCarryBytes || !pool.fits(2*maxCarryBytes, tierSmall)):
		return c.gather(budget)
	case !pool.fits(minBufferBytes, tierArrived):
		c.awaitMemory(minBufferBytes, tierArrived, false)
		return 0, true
	}
	window := min(budget, pool.window())
	if c.maySplice() {
		return c.splice(window), false
	}
	if in.bulk || c.state == statePreparing {
		window = min(window, in.pass+minBufferBytes)
	}
	return c.receiveOnSlab(window), false
}

func (c *Conn) receiveOnSlab(window int) int {
	l, carried := c.loop, c.in.bytes()
	space := l.space(len(carried) + window)
	n := c.read(space[len(carried):])
	if n == 0 {
		return 0
	}
	data := space[:copy(space, carried)+n]
	l.slab.used += len(data)
	c.dropHeld()
	c.in.bulk = c.in.bulk && c.in.pass > 0
	if rest := c.show(data, l.slab.buffer); len(rest) > 0 && c.state < stateClosing {
		c.keep(rest)
	}
	return n
}

// keep copies unconsumed bytes off the slab, with room to gather more if the pool has it.
func (c *Conn) keep(rest []byte) {
	in, pool := &c.in, c.inputPool()
	if size := nextCapacity(len(rest), in.want); in.want > maxCarryBytes && pool.tryCharge(size, pool.tierOf(in.want)) {
		in.held = c.loop.newBuffer(size)
		in.held.pool = pool
		copy(in.held.bytes, rest)
	} else {
		in.held = c.loop.copyCharged(rest, pool)
	}
	in.start, in.end = 0, len(rest)
}

// nextCapacity follows the bytes received, not the length declared. It skips a
// last small step, so that the old and the new buffer together stay near the frame's size.
func nextCapacity(have, want int) int {
	if size := max(gatherGrowth*have, minBufferBytes); 2*size < want {
		return capacityFor(size)
	}
	return capacityFor(max(have, want))
}

// gather reads straight into the held buffer, and no further than is wanted.
func (c *Conn) gather(budget int) (n int, starved bool) {
	in := &c.in
	have := in.end - in.start
	goal := in.want
	if goal <= have {
		goal = have + minBufferBytes
	}
	if in.end == len(in.held.bytes) && !c.growHeld(goal) {
		return 0, true
	}
	n = c.read(in.held.bytes[in.end:min(in.start+goal, in.end+budget, len(in.held.bytes))])
	if in.end += n; n > 0 {
		c.showHeld()
	}
	return n, false
}

// growHeld moves to a new buffer. It never compacts the old one, whose earlier frames a worker may be reading.
func (c *Conn) growHeld(goal int) bool {
	in, pool := &c.in, c.inputPool()
	old, have := in.held, in.end-in.start
	size, t := nextCapacity(have, goal), pool.tierOf(goal)
	var overdraft *waiter
	switch whole := capacityFor(goal); {
	case old.overdraft != nil:
		overdraft = old.overdraft
		old.overdraft, old.pool = nil, nil // the turn passes to the new buffer
		pool.overdrawn.Add(-int64(len(old.bytes)))
	case pool.tryCharge(size, t):
	case socket.Unread(c.fd) >= goal-have && pool.tryCharge(whole, tierArrived):
		size = whole
	case in.waiter != nil && in.waiter.granted:
		overdraft = in.waiter
	default:
		c.awaitMemory(size, t, true)
		return false
	}
	if overdraft != nil {
		pool.overdrawn.Add(int64(size))
	}
	grown := c.loop.newBuffer(size)
	grown.pool, grown.overdraft = pool, overdraft
	copy(grown.bytes, in.bytes())
	in.held, in.start, in.end = grown, 0, have
	c.loop.release(old)
	c.stopAwaitingMemory()
	return true
}

func (c *Conn) showHeld() {
	in := &c.in
	in.unshown = false
	rest := c.show(in.bytes(), in.held)
	switch {
	case len(rest) == 0:
		c.dropHeld()
	case in.overdraws() && len(rest) < in.end-in.start:
		// The frame for which it overdrew is done.
		old := in.held
		in.held, in.start, in.end = c.loop.copyCharged(rest, c.inputPool()), 0, len(rest)
		c.loop.release(old)
	default:
		in.start = in.end - len(rest)
	}
}

func (c *Conn) dropHeld() {
	if c.in.held != nil {
		c.loop.release(c.in.held)
		c.in.held, c.in.start, c.in.end = nil, 0, 0
	}
}

// show gives data to the protocol, or passes it on, and returns what is left.
func (c *Conn) show(data []byte, source *buffer) []byte {
	in := &c.in
	c.loop.receiving = source
	defer c.endLoans()
	for len(data) > 0 && c.state < stateClosing {
		if in.pass > 0 {
			data = data[c.passOn(data):]
			continue
		}
		if c.stopped() {
			in.unshown = true
			break
		}
		if len(data) < in.want {
			break
		}
		in.want = 0
		preparing := c.state == statePreparing
		consumed := c.protocol.Receive(c, data)
		data = data[consumed:]
		if in.pass > 0 {
			in.bulk = consumed+min(in.pass, len(data)) >= minSpliceBytes && c.canSplice()
		} else if consumed == 0 || in.want == 0 && !preparing {
			break // what follows a PROXY header is for the next protocol, which has not seen it
		}
	}
	return data
}

// read returns the bytes that it got. With none, c is either no longer readable or at its end.
func (c *Conn) read(p []byte) int {
	var n int
	var err error
	if c.tls != nil && c.tls.established {
		n, err = c.tls.decrypt(p)
	} else {
		n, err = c.readSocket(p)
	}
	if err != nil {
		c.endInput(err)
	}
	return n
}

func (c *Conn) endInput(err error) {
	if c.in.atEnd = true; err != io.EOF && c.cause == nil { //nolint:errorlint // our own value, never wrapped
		c.cause = err
	}
}

func (c *Conn) readSocket(p []byte) (int, error) {
	for c.readable {
		n, errno := c.loop.config.calls.receive(c.fd, p)
		if errno == unix.EINTR {
			continue
		}
		// A short read has emptied the socket, and the poller will report what
		// comes next. Only an end that it has reported already needs another read.
		if errno == 0 && n < len(p) {
			c.readable = c.hungUp
		}
		return c.countReceived(n, errno)
	}
	return 0, nil
}

func (c *Conn) countReceived(n int, errno unix.Errno) (int, error) {
	switch {
	case errno == unix.EAGAIN:
		c.readable = false
		return 0, nil
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	c.in.received += int64(n)
	c.activeAt = c.loop.now
	if c.accepted() {
		c.peer.listener.traffic(c.loop).received.Add(int64(n))
	}
	return n, nil
}
