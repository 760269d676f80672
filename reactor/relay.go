package reactor

import (
	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// minSpliceBytes is where two calls of splice begin to cost less than copying in and out.
const minSpliceBytes = 32 << 10

// Pass, called in Receive, sends the size bytes that follow those consumed to
// the partner, unseen and as they arrive. Passed is reported after the last.
// Between two plaintext connections a large run never leaves the kernel.
func (c *Conn) Pass(size int) { c.in.pass = size }

func (c *Conn) passOn(data []byte) int {
	n := min(len(data), c.in.pass)
	if c.partner != nil {
		c.partner.Forward(data[:n])
	}
	c.countPassed(n)
	return n
}

func (c *Conn) countPassed(n int) {
	if c.in.pass -= n; c.in.pass == 0 {
		c.notify(Passed)
	}
}

func (c *Conn) canSplice() bool {
	return socket.CanSplice && c.tls == nil && c.partner != nil && c.partner.tls == nil
}

func (c *Conn) maySplice() bool {
	if c.in.pass < minSpliceBytes || c.in.held != nil || !c.canSplice() {
		return false
	}
	to, l := c.partner, c.loop
	if !to.sendsPlainly() || to.out.unsent > 0 {
		return false
	}
	if l.pipe == nil {
		l.pipe, _ = socket.NewPipe(uncopiedTurns * l.config.TurnBytes) // without one, bytes are copied
	}
	return l.pipe != nil
}

// splice moves bytes through the loop's one pipe, and leaves it empty: what
// the partner will not take now is read into its output. So a stalled peer
// pins no descriptors, and no memory that the pools do not see.
func (c *Conn) splice(window int) int {
	l, to := c.loop, c.partner
	n, errno := l.pipe.Fill(c.fd, min(window, c.in.pass, maxBurstBytes))
	if errno == unix.EINTR {
		return 0
	}
	n, err := c.countReceived(n, errno)
	if err != nil {
		c.endInput(err)
	}
	if n == 0 {
		return 0
	}
	// A short count may only mean that the pipe is full, so ask. The answer spares a read that would find nothing.
	c.readable = socket.Unread(c.fd) > 0 || c.hungUp
	// No partial packet waits for more, nor does the frame's head wait for this call. BBR takes a packet that
	// leaves later as a measure of the path, not of an idle sender, and from then on paces every packet by a timer.
	sent, errno := l.pipe.Send(to.fd, n)
	if errno != 0 {
		sent = 0 // the ordinary write will meet the same error
	}
	to.countSent(sent)
	to.out.corked = sent < n // splice told TCP to expect the rest
	if sent < n {
		to.wakeOutput()
		rest := l.newBuffer(n - sent)
		if err := l.pipe.Take(rest.bytes[:n-sent]); err != nil {
			// The next connection to use the pipe must never get these bytes.
			l.pipe.Close()
			l.pipe = nil
			l.release(rest)
			to.Abort(err)
		} else {
			to.enqueue(segment{data: rest.bytes[:n-sent], owner: rest})
			to.transmit()
		}
	}
	c.in.bulk = true
	c.countPassed(n)
	return n
}
