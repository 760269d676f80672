package reactor

import "time"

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

	lowWater   int32 // see adjustLowWater
	paused     bool
	suspended  bool // as paused, for a preparation
	unshown    bool // Receive should see the held bytes again, though none were added
	bulk       bool // the last frame was large and passed on, so the next read is kept small
	atEnd      bool // the socket has no more
	toldHangUp bool // HungUp was sent
	ended      bool // EndOfInput was sent
	quiet      bool // it was closed after a silence, and need not linger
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
	if in := &c.in; (c.hungUp || in.atEnd) && !in.ended && !in.toldHangUp && c.state == stateServing && (starved || !c.mayReceive()) {
		in.toldHangUp = true
		c.notify(HungUp)
	}
	c.announceDrain()
	c.watchProgress(before)
	c.adjustLowWater(c.in.received > before)
}

func (c *Conn) awaitRing() {
	if c.listed&listedRing == 0 {
		c.listed |= listedRing
		c.loop.ringWaiters.add(c)
	}
}
