package reactor

import (
	"github.com/headgate-kafka/headgate/reactor/internal/memory"
	"github.com/headgate-kafka/headgate/reactor/internal/transport"
)

// Pass, called in Receive, sends the size bytes that follow those consumed to
// the partner, unseen and as they arrive. Passed is reported after the last.
// Between two plaintext connections a large run never leaves the kernel.
func (c *Conn) Pass(size int) { c.in.Pass = size }

func (c *Conn) passOn(data []byte) int {
	n := min(len(data), c.in.Pass)
	if c.partner != nil {
		c.partner.Forward(data[:n])
	}
	c.countPassed(n)
	return n
}

func (c *Conn) countPassed(n int) {
	c.in.Pass -= n
	if c.in.Pass == 0 {
		c.notify(Passed)
	}
}

func (c *Conn) canSplice() bool {
	return c.partner != nil && c.transport.CanSplice(&c.partner.transport)
}

func (c *Conn) maySplice() bool {
	return c.in.Buffer == nil && c.splicesNext() && c.loop.shared.HasPipe()
}

// splicesNext says that a large run follows, and that the partner has no more to send before it than the frame's head.
func (c *Conn) splicesNext() bool {
	return c.in.Pass >= transport.MinBulkBytes && c.canSplice() && c.partner.takesPlainBytes() && (c.partner.out.Unsent == 0 || c.partner.out.SmallRun() != nil)
}

// splice moves bytes through the loop's one pipe, and leaves it empty: what the partner will not take now is
// read into its output. So a stalled peer pins no descriptors, and no memory that the pools do not see.
func (c *Conn) splice(window int) int {
	to := c.partner
	head := c.loop.shared.LeadWith(to.out.SmallRun())
	to.out.Take(head)
	received, sent, err := c.transport.Splice(&to.transport, head, min(window, c.in.Pass))
	c.noteReceived(received, err)
	to.noteSent(sent, nil)
	if left := head + received - sent; left > 0 {
		rest := memory.NewBuffer(left)
		if err := c.loop.shared.EmptyPipe(rest.Bytes[:left]); err != nil {
			rest.Release()
			to.Abort(err)
		} else {
			to.out.AddBuffer(rest, left)
			to.list(toFlush)
			to.transmit()
		}
	}
	if received > 0 {
		c.reading |= bulk
		c.countPassed(received)
	}
	return received
}
