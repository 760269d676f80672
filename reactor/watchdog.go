package reactor

import (
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/wheel"
)

const (
	// While others wait for memory, the connection that is exempt from the pool's
	// limit has less time to finish its frame, and a trickle does not count as progress.
	exemptStallDivisor  = 10
	exemptProgressBytes = 64 << 10
	// maxCollectingDelay limits for how long the kernel collects a burst, so that a slow sender is served like any other.
	maxCollectingDelay = 50 * time.Millisecond
)

// watchdog keeps all of a connection's deadlines with one timer. Traffic only stamps a field.
// The timer fires at the earliest moment at which a deadline could have passed, and looks.
type watchdog struct {
	timer wheel.Timer[expirer] // owned by the connection

	openedAt   time.Duration
	receivedAt time.Duration // when bytes were last read, or else openedAt
	sentAt     time.Duration // when the peer last took any output
	progressAt time.Duration // when a half-received frame last grew; zero while that clock is stopped
	deadline   time.Duration // of the present phase, which for serving is the connection's age; zero: none
}

func (w *watchdog) start(c *Conn) {
	w.timer.Owner, w.openedAt, w.receivedAt = c, c.loop.now, c.loop.now
}

func (w *watchdog) activeAt() time.Duration { return max(w.receivedAt, w.sentAt) }

// conn spares each idle connection a pointer.
func (w *watchdog) conn() *Conn { return w.timer.Owner.(*Conn) }

func (c *Conn) expire() { c.watchdog.expire() }

func (w *watchdog) setDeadline(delay time.Duration) {
	if w.conn().phase == hurrying {
		delay = min(delay, lingerTime)
	}
	w.deadline = after(w.conn().loop.now, delay)
	w.schedule()
}

// afterReading is called when the connection's share of a turn is over. It runs the stall
// clock while a frame is half received and only the peer holds it up.
func (w *watchdog) afterReading(receivedBefore int64) {
	c := w.conn()
	received := c.transport.Received
	if !c.in.MidFrame() && !c.transport.Collecting() {
		w.progressAt = 0
		return
	}
	if !c.transport.Readable() && c.phase.isServing() && (received > receivedBefore || c.transport.Collecting()) {
		c.transport.Expect(c.in.Missing())
	}
	step := int64(1)
	if w.delaysOthers() {
		step = exemptProgressBytes
	}
	switch {
	case !c.in.MidFrame() || c.told.has(EndOfInput) || !w.waitsForPeer():
		w.progressAt = 0
	case w.progressAt == 0 || received/step != receivedBefore/step:
		w.progressAt = c.loop.now
	}
	w.schedule()
}

func (w *watchdog) waitsForPeer() bool {
	return w.conn().mayReceive() && w.conn().in.Waiter == nil && !w.conn().listed.has(awaitingRing)
}

func (w *watchdog) delaysOthers() bool {
	return w.conn().in.Exempt() && w.conn().inputPool().Waiting() > 0
}

func (w *watchdog) stallDeadline() time.Duration {
	c := w.conn()
	timeout := c.loop.config.FrameStallTimeout
	switch {
	case c.phase >= closing && !c.transport.OutputEnded():
		return after(w.sentAt, timeout)
	case w.progressAt == 0 || !w.waitsForPeer():
		return never
	case w.delaysOthers():
		timeout /= exemptStallDivisor
	}
	return after(w.progressAt, timeout)
}

// readerDeadline is when a client that takes none of its replies is closed. That
// is harmless, and allowed, for as long as others do not lack the memory that it holds.
func (w *watchdog) readerDeadline() time.Duration {
	c := w.conn()
	if c.backlog != blocked || c.transport.Writable() || !c.accepted() || !c.phase.isServing() {
		return never
	}
	timeout := c.loop.config.FrameStallTimeout
	due := after(w.sentAt, timeout)
	if due <= c.loop.now && !w.holdsScarceMemory() {
		return after(c.loop.now, timeout/exemptStallDivisor) // nobody tells it when memory runs out
	}
	return due
}

func (w *watchdog) holdsScarceMemory() bool {
	c := w.conn()
	return (c.in.Buffer != nil || c.driver.holdsInput()) && c.inputPool().Scarce() || c.out.HoldsMemory() && c.outputPool().Scarce()
}

func (w *watchdog) idleDeadline() time.Duration {
	c := w.conn()
	timeout := time.Duration(c.loop.reactor.idleTimeout.Load())
	switch {
	case timeout <= 0 || !c.accepted() || !c.phase.isServing():
		return never
	case c.owed && c.backlog != blocked || c.in.Waiter != nil || c.listed != 0:
		return after(c.loop.now, timeout) // it waits for us, if only until the end of this turn
	}
	return after(w.activeAt(), timeout)
}

func (w *watchdog) loginDeadline() time.Duration {
	c := w.conn()
	if !c.accepted() || c.phase >= closing || c.peer.listener.config.LoginTimeout <= 0 || c.peer.loggedIn.Load() || c.refused() {
		return never
	}
	return after(w.openedAt, c.peer.listener.config.LoginTimeout)
}

func (w *watchdog) collectingDeadline() time.Duration {
	if !w.conn().transport.Collecting() {
		return never
	}
	return w.receivedAt + maxCollectingDelay
}

// schedule is called when a deadline may have come closer.
func (w *watchdog) schedule() {
	c := w.conn()
	next := min(w.stallDeadline(), w.readerDeadline(), w.idleDeadline(), w.loginDeadline(), w.collectingDeadline())
	if w.deadline != 0 {
		next = min(next, w.deadline)
	}
	if c.in.Exempt() { // nobody tells it when others begin to wait
		next = min(next, c.loop.now+c.loop.config.FrameStallTimeout/exemptStallDivisor)
	}
	if c.phase != closed && next < never && (!w.timer.Scheduled() || next+time.Millisecond < w.timer.Due()) {
		c.loop.timers.Schedule(&w.timer, next)
	}
}

func (w *watchdog) expire() {
	c, now := w.conn(), w.conn().loop.now
	since := func(then time.Duration) time.Duration { return (now - then).Round(time.Millisecond) }
	switch {
	case c.phase == closed:
	case w.collectingDeadline() <= now:
		c.transport.Expect(0)
	case w.deadline != 0 && w.deadline <= now:
		w.deadline = 0
		w.endPhase()
	case w.stallDeadline() <= now && c.phase >= closing:
		c.drop(dropStalled, (*Conn).Abort, nil)
	case w.stallDeadline() <= now && w.delaysOthers():
		c.drop(dropStalled, (*Conn).Reset, fmt.Errorf("it sent part of a frame and no more for %v, and others lack the memory that it holds", since(w.progressAt)))
	case w.stallDeadline() <= now:
		c.drop(dropStalled, (*Conn).Abort, fmt.Errorf("it sent part of a frame and no more for %v", since(w.progressAt)))
	case w.readerDeadline() <= now:
		c.drop(dropStalled, (*Conn).Abort, fmt.Errorf("it took none of its replies for %v, and others lack the memory that it holds", since(w.sentAt)))
	case w.loginDeadline() <= now:
		c.drop(dropLoginTimeout, (*Conn).Abort, fmt.Errorf("it did not log in within %v", c.peer.listener.config.LoginTimeout))
	case w.idleDeadline() <= now:
		c.drop(dropIdle, (*Conn).Abort, nil)
	}
	w.schedule()
}

func (w *watchdog) endPhase() {
	switch c := w.conn(); c.phase {
	case dialling, preparing:
		c.driver.timeOut(c)
	case hurrying:
		c.Reset(nil)
	case lingering:
		w.endLinger()
	default:
		if !c.Retiring() {
			c.peer.countDrop(dropAge)
		}
		c.beginDrain()
	}
}

// endLinger keeps the socket for as long as the peer goes on taking our last bytes.
func (w *watchdog) endLinger() {
	c := w.conn()
	delivering, progressed := c.transport.Delivering()
	if progressed {
		w.sentAt = c.loop.now
	}
	if delivering && c.loop.now-w.sentAt < c.loop.config.FrameStallTimeout {
		w.deadline = c.loop.now + lingerTime
	} else {
		c.Abort(nil)
	}
}
