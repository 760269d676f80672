package reactor

import (
	"fmt"
	"slices"
	"time"
)

// One timer per connection serves all its deadlines. Traffic only stamps a
// field; the timer fires at the earliest moment at which a deadline could have
// passed, and looks.

// While others wait for memory, the connection that overdraws has less time,
// and a trickle does not count as progress.
const (
	overdraftStallDivisor  = 10
	overdraftProgressBytes = 64 << 10
)

// watchProgress runs the stall clock while a frame is half received and only the peer holds it up.
func (c *Conn) watchProgress(receivedBefore int64) {
	in := &c.in
	if !in.midFrame() || in.ended || !c.waitsForPeer() {
		in.progressAt = 0
		return
	}
	step := int64(1)
	if c.delaysOthers() {
		step = overdraftProgressBytes
	}
	if in.progressAt == 0 || in.received/step != receivedBefore/step {
		in.progressAt = c.loop.now
	}
	c.scheduleHousekeeping()
}

func (c *Conn) waitsForPeer() bool {
	return c.mayReceive() && c.in.waiter == nil && c.listed&listedRing == 0
}

func (c *Conn) delaysOthers() bool { return c.in.overdraws() && c.inputPool().waiting.Load() > 0 }

func (c *Conn) stallDeadline() time.Duration {
	timeout := c.loop.config.FrameStallTimeout
	switch {
	case c.state == stateClosing && !c.out.finished:
		return after(c.out.sentAt, timeout)
	case c.in.progressAt == 0 || !c.waitsForPeer():
		return never
	case c.delaysOthers():
		timeout /= overdraftStallDivisor
	}
	return after(c.in.progressAt, timeout)
}

// readerDeadline is when a client that takes none of its replies is closed. That
// is harmless, and allowed, for as long as others do not lack the memory that it holds.
func (c *Conn) readerDeadline() time.Duration {
	if !c.out.blocked || c.writable || !c.accepted() || c.state != stateServing {
		return never
	}
	timeout := c.loop.config.FrameStallTimeout
	due := after(c.out.sentAt, timeout)
	if due <= c.loop.now && !c.holdsScarceMemory() {
		return after(c.loop.now, timeout/overdraftStallDivisor) // nobody tells it when memory runs out
	}
	return due
}

func (c *Conn) holdsScarceMemory() bool {
	p := c.pipeline()
	holdsInput := c.in.held != nil || p != nil && p.source != nil
	holdsOutput := c.out.charged > 0 || slices.ContainsFunc(c.out.pending(), func(s segment) bool { return s.owner != nil })
	return holdsInput && c.inputPool().scarce() || holdsOutput && c.outputPool().scarce()
}

func (c *Conn) idleDeadline() time.Duration {
	timeout := time.Duration(c.loop.reactor.idleTimeout.Load())
	switch {
	case timeout <= 0 || !c.accepted() || c.state != stateServing:
		return never
	case c.owed && !c.out.blocked || c.in.waiter != nil || c.listed != 0:
		return after(c.loop.now, timeout) // it waits for us, if only until the end of this turn
	}
	return after(c.activeAt, timeout)
}

func (c *Conn) loginDeadline() time.Duration {
	if !c.accepted() || c.state >= stateClosing || c.peer.listener.config.LoginTimeout <= 0 || c.peer.loggedIn.Load() {
		return never
	}
	return after(c.openedAt, c.peer.listener.config.LoginTimeout)
}

// scheduleHousekeeping is called when a deadline may have come closer.
func (c *Conn) scheduleHousekeeping() {
	next := min(c.stallDeadline(), c.readerDeadline(), c.idleDeadline(), c.loginDeadline(), c.lowWaterDeadline())
	if c.deadline != 0 {
		next = min(next, c.deadline)
	}
	if c.in.overdraws() { // nobody tells it when others begin to wait
		next = min(next, c.loop.now+c.loop.config.FrameStallTimeout/overdraftStallDivisor)
	}
	if t := &c.housekeeping; c.state != stateClosed && next < never && (!t.Scheduled() || next+time.Millisecond < t.Due()) {
		c.loop.timers.Schedule(t, next)
	}
}

func (c *Conn) expire() {
	switch now := c.loop.now; {
	case c.state == stateClosed:
	case c.lowWaterDeadline() <= now:
		c.setLowWater(0)
	case c.deadline != 0 && c.deadline <= now:
		c.deadline = 0
		c.passDeadline()
	case c.stallDeadline() <= now && c.state == stateClosing:
		c.drop(dropStalled, nil)
	case c.stallDeadline() <= now && c.delaysOthers():
		c.turnAway(dropStalled, fmt.Errorf("it sent part of a frame and no more for %v, and others lack the memory that it holds", (now-c.in.progressAt).Round(time.Millisecond)))
	case c.stallDeadline() <= now:
		c.drop(dropStalled, fmt.Errorf("it sent part of a frame and no more for %v", (now-c.in.progressAt).Round(time.Millisecond)))
	case c.readerDeadline() <= now:
		c.drop(dropStalled, fmt.Errorf("it took none of its replies for %v, and others lack the memory that it holds", (now-c.out.sentAt).Round(time.Millisecond)))
	case c.loginDeadline() <= now:
		c.drop(dropLoginTimeout, fmt.Errorf("it did not log in within %v", c.peer.listener.config.LoginTimeout))
	case c.idleDeadline() <= now:
		c.drop(dropIdle, nil)
	}
	c.scheduleHousekeeping()
}

func (c *Conn) passDeadline() {
	switch c.state {
	case stateDialling, statePreparing:
		if c.drain == drainDeferred {
			c.Reset(nil)
		} else {
			c.protocol.(preparation).timeOut(c)
		}
	case stateServing:
		c.countDrop(dropAge)
		c.beginDrain()
	default:
		c.endLinger()
	}
}
