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

// CloseWrite sends FIN after the output that is queued. Reading goes on.
func (c *Conn) CloseWrite() {
	if c.state != stateClosed {
		c.out.finishing = true
		c.wakeOutput()
	}
}

func (c *Conn) finishOutput() {
	if c.tls != nil && c.tls.sayGoodbye() {
		if c.transmit(); c.Unsent() > 0 {
			return
		}
	}
	if c.state != stateClosed {
		socket.CloseWrite(c.fd)
		c.out.finished = true
	}
}

// Close stops receiving, sends the output that is queued and closes. A dial is
// completed first if there is output for it. On an accepted connection, a
// non-nil cause is logged with the peer's address.
func (c *Conn) Close(cause error) {
	switch {
	case c.state >= stateClosing:
		return
	case c.state < stateServing && !c.accepted() && c.out.unsent > 0:
		c.out.finishing, c.out.closeWhenConnected, c.cause = true, true, cause
		return
	case c.state == stateDialling:
		c.Abort(cause)
		return
	}
	c.leaveService(cause)
	c.state = stateClosing
	// A reset can destroy nothing on a connection that has been quiet for a while, unless the kernel still holds our bytes.
	c.in.quiet = c.Unsent() == 0 && c.loop.now-c.activeAt > lingerTime && socket.Unacknowledged(c.fd) == 0
	c.out.sentAt, c.deadline = c.loop.now, 0
	c.CloseWrite()
	c.listForReading()
	c.scheduleHousekeeping()
}

// Abort closes at once and drops the unsent output. The cause is logged as by Close.
func (c *Conn) Abort(cause error) {
	if c.state == stateClosed {
		return
	}
	if c.state != stateClosing {
		c.leaveService(cause)
	}
	c.state = stateClosed
	c.dropOutput()
	c.out.blocked = false
	// The rest waits for the end of the turn, so that no caller is re-entered.
	c.loop.toReap.add(c)
}

// Reset is Abort with a TCP reset in place of FIN. Use it when a new connection must go
// for a reason that will pass: some clients take a clean end of their first read as final, but retry a reset.
func (c *Conn) Reset(cause error) {
	if c.state != stateClosed && c.fd >= 0 {
		socket.ResetOnClose(c.fd)
	}
	c.Abort(cause)
}

func (c *Conn) leaveService(cause error) {
	if cause != nil {
		c.cause = cause
		c.logClosing(cause)
	}
	c.stopAwaitingMemory()
}

func (c *Conn) logClosing(cause error) {
	if c.accepted() && !errors.Is(cause, ErrStopped) {
		c.loop.reactor.logPeer(slog.LevelWarn, "closing a connection",
			slog.String("listener", c.peer.listener.config.Name), slog.String("peer", c.peer.remote.String()), slog.Any("error", cause))
	}
}

// drop closes an accepted connection for a reason that is counted.
func (c *Conn) drop(counted dropCause, cause error) {
	c.countDrop(counted)
	c.Abort(cause)
}

// turnAway is drop for a reason that will pass.
func (c *Conn) turnAway(counted dropCause, cause error) {
	c.countDrop(counted)
	c.Reset(cause)
}

func (c *Conn) countDrop(cause dropCause) {
	if c.accepted() {
		c.peer.listener.dropped[cause].Add(1)
	}
}

func (c *Conn) discardInput() {
	c.dropHeld()
	if !c.in.atEnd {
		if _, err := c.readSocket(c.loop.space(c.loop.config.TurnBytes)); err != nil {
			c.in.atEnd = true
		} else if c.readable {
			c.listForReading()
		}
	}
	if c.out.finished {
		c.linger()
	}
}

// linger is called once a closing connection has sent its FIN.
func (c *Conn) linger() {
	if c.in.atEnd || c.in.quiet && !c.readable {
		c.Abort(nil)
	} else if c.deadline == 0 {
		c.deadline = c.loop.now + lingerTime
		c.scheduleHousekeeping()
	}
}

// endLinger keeps the socket for as long as the peer goes on taking our last bytes.
func (c *Conn) endLinger() {
	l := c.loop
	undelivered := int32(socket.Unacknowledged(c.fd))
	if undelivered != c.out.undelivered {
		c.out.undelivered, c.out.sentAt = undelivered, l.now
	}
	if undelivered == 0 || l.now-c.out.sentAt >= l.config.FrameStallTimeout {
		c.Abort(nil)
		return
	}
	c.deadline = l.now + lingerTime
}

// reap frees a closed connection.
func (c *Conn) reap() {
	l := c.loop
	c.dropHeld()
	c.in.pass = 0
	if c.tls != nil {
		l.reactor.tlsMemory.refund(int(c.tls.charged))
	}
	l.timers.Cancel(&c.housekeeping)
	for t := c.timers; t != nil; t = t.next {
		t.Stop()
	}
	l.unregister(c)
	c.closeSocket()
	if c.partner != nil {
		c.partner.wakeInput()
		c.partner.considerMoving()
	}
	if c.accepted() {
		c.peer.listener.removePeer(&c.peer)
		defer l.population.Add(-1)
		defer l.reactor.quotas.release(c)
	} else {
		l.reactor.quotas.countDescriptors(descriptors{dialled: 1}, -1)
	}
	defer c.contain()
	c.protocol.Closed(c, c.cause)
}

func (c *Conn) closeSocket() {
	if c.fd >= 0 {
		// Closing is not enough for epoll while a child process still holds a copy of the descriptor.
		_ = c.loop.poller.Remove(c.fd) // fails if it could not be added
		socket.Close(c.fd)
		c.fd = -1
	}
}

type drainState uint8

const (
	drainNone     drainState = iota
	drainDeferred            // until its preparation ends
	drainBegun
	drainAnnounced
)

// beginDrain fixes what counts as accepted: the bytes that have arrived by now.
func (c *Conn) beginDrain() {
	switch {
	case c.state == statePreparing && c.in.received == 0 && socket.Unread(c.fd) == 0:
		c.Reset(nil)
	case c.state == statePreparing && c.drain == drainNone:
		// Requests that expect no reply may be right behind its PROXY header or handshake.
		c.drain = drainDeferred
		c.setDeadline(min(c.deadline-c.loop.now, lingerTime))
	case c.state == stateServing && c.drain < drainBegun:
		c.drain, c.in.drainMark = drainBegun, c.in.received+int64(socket.Unread(c.fd))
		c.listForReading()
	}
	if c.state == stateServing && !c.toldClosing && c.peer.listener.closing.Load() {
		c.toldClosing = true
		c.notify(ListenerClosing)
	}
}

// announceDrain reports whether it has now told the protocol.
func (c *Conn) announceDrain() bool {
	in := &c.in
	if c.drain != drainBegun || in.paused || in.unshown {
		return false
	}
	mark := in.drainMark
	if c.tls != nil && c.tls.buffered {
		mark += maxSealBytes // more than crypto/tls can be holding back
	}
	if !in.atEnd && in.received < mark {
		return false
	}
	c.drain = drainAnnounced
	c.notify(Drain)
	return true
}
