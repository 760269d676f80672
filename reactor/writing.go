package reactor

import (
	"errors"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
	"github.com/headgate-kafka/headgate/reactor/internal/output"
	"github.com/headgate-kafka/headgate/reactor/internal/poller"
	"github.com/headgate-kafka/headgate/reactor/internal/transport"
)

// uncopiedTurns is how many times TurnBytes one connection may send or splice
// in a turn. It is the larger budget because neither sendfile nor splice copies.
const uncopiedTurns = 4

// backlog is how the peer keeps up with the output.
type backlog uint8

const (
	caughtUp   backlog = iota
	catchingUp         // someone waits for the output, and is owed Flushed
	blocked            // and bytes were left after the last attempt to send
)

// Unsent is the number of bytes that wait to be sent.
func (c *Conn) Unsent() int { return c.out.Unsent + c.transport.Unsent() }

// AcceptsOutput is false once output is dropped, because the connection is closing
// or a write has failed. Unsent then reaches zero without the bytes having left.
func (c *Conn) AcceptsOutput() bool { return c.transport.OutputOpen() }

// Write queues a copy of p. Output is sent once a turn. It may be queued while
// dialling, and is dropped once the connection is closing or broken.
func (c *Conn) Write(p []byte) {
	if len(p) > 0 && c.AcceptsOutput() {
		c.out.Copy(p, &c.loop.packer)
		c.list(toFlush)
	}
}

// WriteOwned is Write without the copy. The caller must not change p until it has been sent.
func (c *Conn) WriteOwned(p []byte) {
	if len(p) > 0 && c.AcceptsOutput() {
		c.out.Add(output.Segment{Data: p})
		c.list(toFlush)
	}
}

// Forward is Write for a part of the data that Receive is being given. It is
// sent by the time Receive returns, and copied only if the socket will not take it.
func (c *Conn) Forward(p []byte) {
	if c.loop.crowded() && len(p) <= output.MaxPackedBytes && c.sendsAtOnce() && (c.partner == nil || c.partner.in.Pass == 0) {
		c.Write(p)
		return
	}
	// A small run is nearly always all that the turn has for c, and skips the queue.
	if len(p) > 0 && len(p) < memory.MinBufferBytes && c.sendsAtOnce() {
		_, sent, err := c.transport.Write(append(c.loop.shared.Pieces[:0], p), false)
		c.noteSent(sent, err)
		p = p[sent:]
	}
	if len(p) > 0 && c.AcceptsOutput() {
		c.out.Borrow(p)
		c.list(toFlush)
		c.list(forwarding)
	}
}

// endForwarding is called before the bytes that a Receive was given, which lie in source, are given up.
func (l *Loop) endForwarding(source *memory.Buffer) {
	l.each(forwarding, func(c *Conn) {
		// A response's head is left for the splice that is about to follow, which saves a packet.
		// A request's goes at once: holding that back saves no CPU, and lowers the rate.
		if from := c.partner; from == nil || !c.accepted() || !from.transport.Readable() || !from.splicesNext() {
			c.transmit()
		}
		c.out.Return(source)
		c.out.Charge(c.outputPool(), c.transport.Unsent())
	})
}

func (c *Conn) sendsAtOnce() bool { return c.out.Unsent == 0 && c.takesPlainBytes() }

// takesPlainBytes says that bytes may go to the socket as they are, and that it may have room.
func (c *Conn) takesPlainBytes() bool {
	return c.phase.isServing() && c.transport.Plain() && c.transport.Writable() && c.AcceptsOutput()
}

// outputFull says that an accepted connection should take its replies before
// it is read again. A dialled one is always read, or the two ends could wait for each other.
func (c *Conn) outputFull() bool {
	return c.backlog == blocked && c.accepted() &&
		(c.Unsent() >= c.loop.config.MaxUnsentBytes || !c.outputPool().Fits(0, memory.Small))
}

func (c *Conn) outputPool() *memory.Pool {
	if c.accepted() {
		return &c.loop.reactor.responseMemory.Pool
	}
	return &c.loop.reactor.requestMemory.Pool
}

// AwaitFlush asks for Flushed, if there is unsent output, without hurrying it.
func (c *Conn) AwaitFlush() {
	if c.Unsent() > 0 {
		c.backlog = max(c.backlog, catchingUp)
	}
}

// Flush tries to send the output now, not at the end of the turn. If some stays unsent, Flushed follows.
func (c *Conn) Flush() {
	if c.phase != closed {
		c.transmit()
	}
}

// FlushSoon is Flush, except that in a turn with many connections the output may wait a moment, to leave with theirs.
func (c *Conn) FlushSoon() {
	if c.loop.crowded() && c.out.SmallRun() != nil {
		c.AwaitFlush()
	} else {
		c.Flush()
	}
}

// settleOutput sends at the end of a turn, and tells those who waited for that.
func (c *Conn) settleOutput() {
	if c.phase == dialling {
		c.driver.beforeFlush(c)
	}
	if c.phase == closed {
		return
	}
	c.transmit()
	c.transport.Push()
	if c.transport.OutputEnding() && c.Unsent() == 0 && c.phase >= serving {
		c.finishOutput()
	}
	switch c.backlog {
	case blocked:
		c.watchdog.schedule()
		c.wakeInput() // it may have fallen below its limit without being empty
	case catchingUp:
		c.backlog = caughtUp
		c.wakeInput()
		if c.partner != nil {
			c.partner.wakeInput()
		}
		c.notify(Flushed)
	default:
	}
	c.driver.afterFlush()
	c.linger()
}

// transmit sends what the socket and this turn's budget allow. It calls no Protocol.
func (c *Conn) transmit() {
	for budget := uncopiedTurns * c.loop.config.TurnBytes; c.phase != dialling && c.transport.CanWrite(c.out.Unsent); {
		if budget <= 0 {
			c.list(toFlush)
			break
		}
		sent, err := c.out.Send(&c.transport)
		if err != nil && errors.Is(err, output.ErrNotLoaded) {
			c.loadRegion()
			break
		}
		c.noteSent(sent, err)
		budget -= sent
	}
	if c.Unsent() > 0 {
		c.backlog = blocked
	} else {
		c.backlog = min(c.backlog, catchingUp)
	}
	c.out.Charge(c.outputPool(), c.transport.Unsent())
}

// loadRegion has a worker ready the next part of a file, since a loop must not wait for the disk.
func (c *Conn) loadRegion() {
	work, done := c.out.Load(&c.transport, c.outputPool(), c.loop.config.TurnBytes)
	if work == nil {
		return
	}
	var err error
	reactor := c.loop.reactor
	c.Offload(func() { err = reactor.guard(work) }, func() { // done must run even after a panic, to free the file
		if err := done(err); err != nil {
			c.Abort(err)
		}
		c.list(toFlush)
	})
}

// noteSent gives up writing after an error, but not reading: what the peer sent before
// it went may include requests that expect no reply, and must still take effect.
func (c *Conn) noteSent(n int, err error) {
	if n > 0 {
		c.watchdog.sentAt = c.loop.now
		if c.accepted() {
			c.peer.listener.traffic(c.loop).sent.Add(int64(n))
		}
	}
	if err == nil {
		return
	}
	if c.cause == nil {
		c.cause = err
	}
	c.dropOutput()
	if transport.PeerIsGone(err) {
		c.note(poller.Readable | poller.HungUp)
		c.list(toFlush)
	} else {
		c.Abort(err)
	}
}

// dropOutput forgets what is queued, and all that comes later.
func (c *Conn) dropOutput() {
	c.out.Drop()
	c.transport.DropOutput()
	c.out.Charge(c.outputPool(), 0)
	c.backlog = min(c.backlog, catchingUp)
}
