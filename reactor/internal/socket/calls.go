package socket

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// MaxBatch is how many calls a [Batch] takes at once.
const MaxBatch = 64

// Calls are the system calls whose rare outcomes tests provoke: short counts, interruptions and a lack of descriptors.
type Calls struct {
	Accept  func(listener int) (int, netip.AddrPort, unix.Errno)
	Receive func(fd int, p []byte) (int, unix.Errno)
	Send    func(fd int, pieces [][]byte, more bool) (int, unix.Errno)
}

// Complete makes the calls that are not set go to the kernel.
func (c *Calls) Complete() {
	if c.Accept == nil {
		c.Accept = Accept
	}
	if c.Receive == nil {
		c.Receive = Receive
	}
	if c.Send == nil {
		c.Send = Send
	}
}
