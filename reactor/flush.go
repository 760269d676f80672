package reactor

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// uncopiedTurns is how many times TurnBytes one connection may send or splice
// in a turn. It is the larger budget because neither sendfile nor splice copies.
const uncopiedTurns = 4

func (c *Conn) wakeOutput() {
	if c.listed&listedFlush == 0 && c.state != stateClosed {
		c.listed |= listedFlush
		c.loop.toFlush.add(c)
	}
}

// Flush tries to send the output now, not at the end of the turn. If some stays unsent, Flushed follows.
func (c *Conn) Flush() {
	if c.state != stateClosed {
		c.transmit()
	}
}

// settleOutput sends at the end of a turn, and tells those who waited for that.
func (c *Conn) settleOutput() {
	c.listed &^= listedFlush
	if c.state == stateDialling {
		c.checkDial()
	}
	if c.state == stateClosed {
		return
	}
	out := &c.out
	c.transmit()
	c.uncork()
	if out.finishing && !out.finished && c.Unsent() == 0 && c.state >= stateServing {
		c.finishOutput()
	}
	if out.blocked {
		c.scheduleHousekeeping()
	}
	if out.waited {
		c.wakeInput() // it may have fallen below its limit without being empty
		if out.waited = out.blocked; !out.blocked {
			if c.partner != nil {
				c.partner.wakeInput()
			}
			c.notify(Flushed)
		}
	}
	if p := c.pipeline(); p != nil {
		p.retireSent()
	}
	if c.state == stateClosing && out.finished {
		c.linger()
	}
}

// transmit sends what the socket and this turn's budget allow. It calls no protocol.
func (c *Conn) transmit() {
	for budget := uncopiedTurns * c.loop.config.TurnBytes; c.writable && c.state != stateDialling && c.Unsent() > 0; {
		if budget <= 0 {
			c.wakeOutput()
			break
		}
		n, progressed := c.sendOnce()
		if !progressed {
			break
		}
		budget -= n
	}
	c.out.blocked = c.Unsent() > 0
	c.out.waited = c.out.waited || c.out.blocked
	c.chargeOutput()
}

// sendOnce makes one system call, unless the next bytes are not ready for one.
func (c *Conn) sendOnce() (n int, progressed bool) {
	if c.tls != nil {
		return c.tls.sendOnce()
	}
	pending := c.out.pending()
	if len(pending[0].data) == 0 {
		return c.sendRegion(pending[0].region)
	}
	pieces, more := c.loop.pieces[:0], false
	for i := range pending {
		s := &pending[i]
		if len(s.data) > 0 {
			pieces = append(pieces, s.data)
		}
		if s.region != nil && s.region.length > 0 {
			more = s.region.warm > 0
			break
		}
		if len(pieces) == socket.MaxPieces {
			break
		}
	}
	if n = c.writeSocket(pieces, more); n > 0 {
		c.take(n)
	}
	clear(pieces)
	return n, true
}

func (c *Conn) sendRegion(r *region) (n int, progressed bool) {
	if r.warm == 0 {
		c.prepareRegion(r)
		return 0, false
	}
	n, errno := socket.SendFile(c.fd, r.fd, r.offset, r.warm)
	if errno == 0 && n == 0 {
		c.Abort(regionError(io.ErrUnexpectedEOF))
		return 0, false
	}
	if n = c.checkSent(n, errno); n > 0 {
		c.out.corked = false
		c.take(n)
	}
	return n, true
}

// writeSocket leaves c writable after a short write. Only EAGAIN promises that the poller will report room.
func (c *Conn) writeSocket(pieces [][]byte, more bool) int {
	n := c.checkSent(c.loop.config.calls.send(c.fd, pieces, more))
	if n > 0 {
		c.out.corked = more
	}
	return n
}

func (c *Conn) checkSent(n int, errno unix.Errno) int {
	switch errno {
	case 0:
		c.countSent(n)
		return n
	case unix.EINTR:
	case unix.EAGAIN:
		c.writable = false
	default:
		c.breakOutput(errno)
	}
	return 0
}

func (c *Conn) countSent(n int) {
	c.activeAt, c.out.sentAt = c.loop.now, c.loop.now
	if c.accepted() {
		c.peer.listener.traffic(c.loop).sent.Add(int64(n))
	}
}

// breakOutput gives up writing, but not reading: what the peer sent before it
// went may include requests that expect no reply, and must still take effect.
func (c *Conn) breakOutput(err error) {
	if c.cause == nil {
		c.cause = err
	}
	c.dropOutput()
	if !peerIsGone(err) {
		c.Abort(err)
		return
	}
	c.readable = true
	c.noteHangUp()
	c.listForReading()
	c.wakeOutput()
}

// peerIsGone tells a broken connection, whose input will end by itself, from a failure on our side.
// macOS gives EPROTOTYPE for a write that meets a socket as it is torn down.
func peerIsGone(err error) bool {
	return errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.EPROTOTYPE)
}
