package socket

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// Calls are the system calls whose rare outcomes tests provoke: short counts, interruptions and a lack of descriptors.
type Calls struct {
	Accept  func(listener int) (int, netip.AddrPort, unix.Errno)
	Receive func(fd int, p []byte) (int, unix.Errno)
	Send    func(fd int, pieces [][]byte, more bool) (int, unix.Errno)
}

// RealCalls go to the kernel.
var RealCalls = Calls{Accept, Receive, Send}
