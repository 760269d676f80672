package reactor

import (
	"errors"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
	"github.com/headgate-kafka/headgate/reactor/internal/transport"
)

// readingFlags are independent of each other.
type readingFlags uint8

const (
	paused   readingFlags = 1 << iota
	unshown               // Receive should see the unconsumed bytes again, though none were added
	bulk                  // the last frame was large and passed on, so the next read is kept small
	sizeable              // its last read was too large for a batch
)

// Want, called in Receive, asks for no further call until there are size
// unconsumed bytes. They are gathered in a buffer that grows as they arrive and
// as the memory pool allows, and must keep arriving: see Config.FrameStallTimeout.
func (c *Conn) Want(size int) { c.in.Want = size }

// Pause stops reading, and holds back Receive, EndOfInput and Drain. If there
// is unsent output, Flushed follows when it has gone.
func (c *Conn) Pause() {
	c.reading |= paused
	c.AwaitFlush()
}

// Resume undoes Pause. Receive sees the unconsumed bytes again.
func (c *Conn) Resume() {
	if c.reading&paused != 0 {
		c.reading &^= paused
		c.showAgain()
	}
}

func (c *Conn) showAgain() {
	if c.in.Buffer != nil {
		c.reading |= unshown
	}
	c.wakeInput()
}

// stopped tells whether the driver has paused. The user's pause does not hold up a handshake.
func (c *Conn) stopped() bool {
	if c.phase < serving {
		return c.driver.suspended()
	}
	return c.reading&paused != 0
}

// wakeInput is called when a reason of ours for not reading has gone.
func (c *Conn) wakeInput() {
	c.watchdog.progressAt = 0
	if c.hasInput() || c.in.MidFrame() || c.in.Waiter != nil || c.phase == draining {
		c.list(toRead)
	}
}

func (c *Conn) hasInput() bool {
	return c.reading&unshown != 0 || !c.told.has(EndOfInput) && (c.transport.Readable() || c.transport.AtEnd())
}

// mayReceive is the backpressure: what is read must have somewhere to go.
func (c *Conn) mayReceive() bool {
	switch {
	case c.phase == dialling || c.phase >= closing || c.stopped():
		return false
	case c.in.Exempt():
		return true // others wait for it to finish
	}
	return !c.outputFull() && (c.partner == nil || c.partner.backlog != blocked)
}

// inputPool is charged for what c has received, and for what its partner has not yet sent of that.
func (c *Conn) inputPool() *memory.Pool {
	if c.accepted() {
		return &c.loop.reactor.requestMemory.Pool
	}
	return &c.loop.reactor.responseMemory.Pool
}

// serveInput gives c its share of a turn.
func (c *Conn) serveInput() {
	if c.phase >= closing {
		c.discardInput()
		return
	}
	defer c.contain()
	before := c.transport.Received
	var refused memory.Claim
	for budget := c.loop.config.TurnBytes; refused.Pool == nil && c.hasInput() && c.mayReceive(); {
		if c.drainIsDue() {
			c.announceDrain()
			continue
		}
		if budget <= 0 {
			c.list(toRead)
			break
		}
		if len(c.loop.backlog) > 0 && c.driver.usesRing() {
			c.list(awaitingRing)
			break
		}
		var n int
		n, refused = c.receiveOnce(budget)
		budget -= n
	}
	if refused.Pool == nil {
		c.in.StopWaiting()
	} else {
		c.in.Waiter = c.loop.memoryWaiters.Await(c.in.Waiter, refused, c.wakeInput)
	}
	if c.transport.HungUp() && c.phase.isServing() && !c.told.has(EndOfInput) && (c.in.Waiter != nil || !c.mayReceive()) {
		c.notifyOnce(HungUp)
	}
	if c.drainIsDue() {
		c.announceDrain()
	}
	c.watchdog.afterReading(before)
}

// receiveOnce takes one step. It returns the bytes read, or the memory that is lacking.
func (c *Conn) receiveOnce(budget int) (n int, refused memory.Claim) {
	if !c.transport.Plain() {
		refused = c.loop.reactor.tlsMemory.reserve(c)
	}
	if c.phase < serving && refused.Pool == nil {
		refused = c.driver.reserve()
	}
	pool := c.inputPool()
	switch {
	case refused.Pool != nil || c.stopped():
		return 0, refused
	case c.reading&unshown != 0:
		c.showInput()
		return 0, refused
	case c.transport.AtEnd():
		c.in.Drop() // it can never be completed, and others may be waiting for its memory
		c.notifyOnce(EndOfInput)
		return 0, refused
	case c.maySplice() && pool.Fits(memory.MinBufferBytes, memory.Arrived):
		n = c.splice(pool.Window(uncopiedTurns * budget))
		return (n + uncopiedTurns - 1) / uncopiedTurns, refused
	}
	window := pool.Window(budget)
	if c.reading&bulk != 0 || c.phase < serving {
		window = min(window, c.in.Pass+memory.MinBufferBytes)
	}
	before := c.transport.Received
	n, refused, err := c.in.Read(&c.transport, &c.loop.slab, pool, budget, window)
	c.noteReceived(int(c.transport.Received-before), err)
	if n > 0 {
		if c.in.Pass == 0 && n >= window { // A short read, such as the end of a large frame, says nothing about the next.
			c.reading &^= bulk
		}
		c.noteSize(len(c.in.Bytes))
		c.showInput()
	}
	return n, refused
}

func (c *Conn) noteReceived(n int, err error) {
	if n > 0 {
		c.watchdog.receivedAt = c.loop.now
		if c.accepted() {
			c.peer.listener.traffic(c.loop).received.Add(int64(n))
		}
	}
	if c.transport.Unsent() > 0 {
		c.list(toFlush) // crypto/tls may answer a record by itself
	}
	if err != nil && c.cause == nil {
		c.cause = err
	}
	if err != nil && errors.Is(err, transport.ErrTLS) {
		c.logClosing(err)
	}
}

// showInput gives the unconsumed bytes to the driver, or passes them on, and keeps what is left.
func (c *Conn) showInput() {
	c.reading &^= unshown
	rest := c.offer(c.in.Bytes)
	if c.phase >= closing {
		rest = nil
	}
	c.in.Keep(rest, c.inputPool())
}

func (c *Conn) offer(data []byte) (rest []byte) {
	in := &c.in
	defer c.loop.endForwarding(in.Buffer)
	for len(data) > 0 && c.phase < closing {
		if in.Pass > 0 {
			data = data[c.passOn(data):]
			continue
		}
		if c.stopped() {
			c.reading |= unshown
			break
		}
		if len(data) < in.Want {
			break
		}
		in.Want = 0
		wasServing := c.phase >= serving
		consumed := c.driver.Receive(c, data)
		data = data[consumed:]
		if in.Pass > 0 {
			c.reading &^= bulk
			if consumed+in.Pass >= transport.MinBulkBytes && c.canSplice() {
				c.reading |= bulk
			}
		} else if consumed == 0 || in.Want == 0 && wasServing {
			break // What follows a PROXY header is for the next driver, which has not seen it.
		}
	}
	return data
}
