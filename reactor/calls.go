package reactor

import (
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// socketCalls are the system calls whose rare outcomes tests provoke: short
// counts, interruptions and a lack of descriptors.
type socketCalls struct {
	accept  func(listener int) (int, netip.AddrPort, unix.Errno)
	receive func(fd int, p []byte) (int, unix.Errno)
	send    func(fd int, pieces [][]byte, more bool) (int, unix.Errno)
}

func (s *socketCalls) complete() {
	if s.accept == nil {
		s.accept = socket.Accept
	}
	if s.receive == nil {
		s.receive = socket.Receive
	}
	if s.send == nil {
		s.send = socket.Send
	}
}
