package reactor

import (
	"errors"
	"log/slog"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// lingerTime is how long a closing connection discards input after its FIN. It
// starts again while the kernel is still delivering our last bytes.
const lingerTime = 500 * time.Millisecond

// phase is where a connection is in its life. It only moves down this list, and may skip any part of it.
type phase uint8

const (
	dialling  phase = iota
	preparing       // PROXY header, quotas, TLS handshake
	hurrying        // the same, with little time, since a drain is waiting
	serving
	draining    // the bytes that had arrived when the drain began are still being read
	drained     // the Protocol has had Drain
	closing     // the queued output goes out, and then FIN
	closingIdle // the same after a silence, when a reset could destroy nothing
	lingering   // input is discarded for a moment, since closing with unread bytes would reset the connection
	closed
)

// isServing reports whether the user's Protocol or Session has the connection.
func (p phase) isServing() bool { return p >= serving && p < closing }

// CloseWrite sends FIN after the output that is queued. Reading goes on.
func (c *Conn) CloseWrite() {
	c.transport.EndOutput()
	c.list(toFlush)
}

func (c *Conn) finishOutput() {
	c.transport.SayGoodbye()
	c.transmit()
	switch {
	case c.Unsent() > 0 || !c.transport.OutputEnding():
	case c.phase >= closing && c.transport.AtEnd():
		c.transport.DropOutput() // The socket is closed in this turn, which sends the FIN.
	default:
		c.transport.SendFIN()
	}
}

// Close stops receiving, sends the output that is queued and closes. A dial is
// completed first if there is output for it. On an accepted connection, a
// non-nil cause is logged with the peer's address.
func (c *Conn) Close(cause error) {
	switch {
	case c.phase >= closing:
		return
	case c.phase < serving && !c.accepted() && c.out.Unsent > 0:
		c.cause = cause
		c.told |= 1 << Connected // Nobody is left to tell, which the dial takes as its cue to close.
		c.CloseWrite()
		return
	case c.phase == dialling:
		c.Abort(cause)
		return
	}
	c.leaveService(cause)
	c.phase = closing
	if c.Unsent() == 0 && c.loop.now-c.watchdog.activeAt() > lingerTime && socket.Unacknowledged(c.transport.FD()) == 0 {
		c.phase = closingIdle
	}
	c.watchdog.sentAt, c.watchdog.deadline = c.loop.now, 0
	c.CloseWrite()
	c.list(toRead)
	c.watchdog.schedule()
}

// Abort closes at once and drops the unsent output. The cause is logged as by Close.
func (c *Conn) Abort(cause error) {
	if c.phase == closed {
		return
	}
	if c.phase < closing {
		c.leaveService(cause)
	}
	c.list(toReap) // The rest waits for the end of the turn, so that no caller is re-entered.
	c.phase = closed
	c.dropOutput()
}

// Reset is Abort with a TCP reset in place of FIN. Use it when a new connection must go
// for a reason that will pass: some clients take a clean end of their first read as final, but retry a reset.
func (c *Conn) Reset(cause error) {
	if c.phase.isServing() && c.backlog != blocked && c.out.Packed() { // It was only waiting for a batch.
		c.transmit()
	}
	if c.phase != closed && c.transport.FD() >= 0 {
		socket.ResetOnClose(c.transport.FD())
	}
	c.Abort(cause)
}

func (c *Conn) leaveService(cause error) {
	if cause != nil {
		c.cause = cause
		c.logClosing(cause)
	}
	c.in.StopWaiting()
}

func (c *Conn) logClosing(cause error) {
	if c.accepted() && !errors.Is(cause, ErrStopped) {
		c.loop.reactor.logPeer(slog.LevelWarn, "closing a connection",
			slog.String("listener", c.peer.listener.config.Name), slog.String("peer", c.peer.remote.String()), slog.Any("error", cause))
	}
}

// drop ends a connection for a reason that is counted. One that will pass gives a reset.
func (c *Conn) drop(counted dropCause, end func(*Conn, error), cause error) {
	c.peer.countDrop(counted)
	end(c, cause)
}

func (c *Conn) discardInput() {
	if c.phase == closed {
		return
	}
	c.in.Drop()
	if !c.transport.AtEnd() {
		before := c.transport.Received
		c.transport.Discard(c.loop.slab.Space(c.loop.config.TurnBytes))
		c.noteReceived(int(c.transport.Received-before), nil)
		if c.transport.Readable() && !c.transport.AtEnd() {
			c.list(toRead)
		}
	}
	c.linger()
}

// linger acts once a closing connection has sent its FIN.
func (c *Conn) linger() {
	switch {
	case c.phase < closing || !c.transport.OutputEnded():
	case c.transport.AtEnd() || c.phase == closingIdle && !c.transport.Readable():
		c.Abort(nil)
	case c.phase < lingering:
		c.phase = lingering
		c.watchdog.setDeadline(lingerTime)
	}
}

// reap frees a closed connection.
func (l *Loop) reap(c *Conn) {
	c.in.Drop()
	c.in.Pass = 0
	l.timers.Cancel(&c.watchdog.timer)
	for t := c.timers; t != nil; t = t.next {
		t.Stop()
	}
	l.unregister(c)
	c.transport.Close(l.poller)
	if c.partner != nil {
		c.partner.wakeInput()
		c.partner.considerMoving()
	}
	if c.accepted() {
		c.peer.listener.removePeer(&c.peer)
		defer l.population.Add(-1)
		defer l.reactor.quotas.release(&c.peer)
	} else {
		l.reactor.quotas.countDescriptors(descriptors{dialled: 1}, -1)
	}
	defer c.contain()
	c.driver.Closed(c, c.cause)
}

// beginDrain fixes what counts as accepted: the bytes that have arrived by now.
func (c *Conn) beginDrain() {
	switch {
	case c.phase == preparing && c.transport.Arrived() == 0 && c.helloPatience() <= 0:
		c.Reset(nil)
	case c.phase == preparing:
		// Requests that expect no reply may be right behind its PROXY header or handshake.
		c.phase = hurrying
		c.watchdog.setDeadline(c.watchdog.deadline - c.loop.now)
	case c.phase == serving:
		c.phase, c.drainMark = draining, c.transport.Arrived()
		c.list(toRead)
	}
	if c.phase.isServing() && c.peer.listener.closing.Load() {
		c.notifyOnce(ListenerClosing)
	}
}

// DrainAwaitsInput reports whether a drain has begun, and bytes that had arrived by then are still unread.
func (c *Conn) DrainAwaitsInput() bool {
	return c.phase == draining && !c.transport.Delivered(c.drainMark)
}

// InTransit reports whether a reset would now destroy bytes: some have arrived and are not consumed, or some of ours
// have not reached the peer. It asks the kernel.
func (c *Conn) InTransit() bool {
	return c.in.MidFrame() || c.hasInput() || !c.outputDelivered() || socket.Unread(c.transport.FD()) > 0
}

func (c *Conn) outputDelivered() bool {
	return c.Unsent() == 0 && socket.Unacknowledged(c.transport.FD()) == 0
}

func (c *Conn) drainIsDue() bool {
	return c.phase == draining && c.reading&(paused|unshown) == 0 && c.transport.Delivered(c.drainMark)
}

func (c *Conn) announceDrain() {
	c.phase = drained
	c.notify(Drain)
}
