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
	return c.in.Pass >= transport.MinBulkBytes && c.in.Buffer == nil && c.canSplice() && c.partner.sendsAtOnce() && c.loop.shared.HasPipe()
}

// splice moves bytes through the loop's one pipe, and leaves it empty: what the partner will not take now is
// read into its output. So a stalled peer pins no descriptors, and no memory that the pools do not see.
func (c *Conn) splice(window int) int {
	to := c.partner
	received, sent, err := c.transport.Splice(&to.transport, min(window, c.in.Pass))
	c.noteReceived(received, err)
	if received == 0 {
		return 0
	}
	to.noteSent(sent, nil)
	if left := received - sent; left > 0 {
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
	c.reading |= bulk
	c.countPassed(received)
	return received
}
