package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/coreos/go-systemd/v22/activation"
	"golang.org/x/sys/unix"
)

// Socket is a listening socket on its way between processes.
type Socket struct {
	Label   string `json:"label"`   // what it was for
	Address string `json:"address"` // as it was asked for, which may be by a name or with port 0
	// Activated marks one that the service manager holds too, so that it cannot be closed and bound again.
	Activated bool     `json:"activated"`
	File      *os.File `json:"-"`

	bound netip.AddrPort
}

// Duplicate returns a Socket with a file of its own.
func Duplicate(label, address string, of syscall.Conn) (Socket, error) {
	socket := Socket{Label: label, Address: address}
	err := withDescriptor(of, func(fd int) error {
		copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err == nil {
			err = unix.SetNonblock(copied, true) // First, or Go's poller would not watch it. systemd's sockets block.
			socket.File = os.NewFile(uintptr(copied), address)
		}
		return os.NewSyscallError("fcntl", err)
	})
	return socket, err
}

// CloseAll closes the sockets' files. Other duplicates listen on.
func CloseAll(sockets []Socket) {
	for _, socket := range sockets {
		_ = socket.File.Close() // The descriptor is gone whatever it returns.
	}
}

// Stock holds listening sockets that this process did not bind. Its zero value is empty, and it is safe for concurrent use.
type Stock struct {
	mu      sync.Mutex
	sockets []Socket
	taken   map[netip.AddrPort]bool
}

// Activate adds the sockets that systemd has passed by socket activation.
func (s *Stock) Activate() error {
	for _, file := range activation.Files(true) {
		socket, err := Duplicate("", "", file)
		if err == nil {
			socket.Activated = true
			err = s.add(socket)
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return fmt.Errorf("socket activation: %s: %w", file.Name(), err)
		}
	}
	return nil
}

// Add takes over sockets, and closes them if one is not fit.
func (s *Stock) Add(sockets []Socket) (err error) {
	for _, socket := range sockets {
		err = errors.Join(err, s.add(socket))
	}
	return err
}

func (s *Stock) add(socket Socket) error {
	err := withDescriptor(socket.File, func(fd int) error {
		address, _ := unix.Getsockname(fd)
		switch a := address.(type) {
		case *unix.SockaddrInet4:
			socket.bound = netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
		case *unix.SockaddrInet6:
			socket.bound = netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
		}
		kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
		if _, unconnected := unix.Getpeername(fd); !socket.bound.IsValid() || kind != unix.SOCK_STREAM || unconnected == nil {
			return errors.New("it is not a listening TCP socket; use ListenStream= with a port, and Accept=no")
		}
		return nil
	})
	if err != nil {
		return errors.Join(err, socket.File.Close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets = append(s.sockets, socket)
	return nil
}

// Take returns a duplicate of the socket that stands for an address, or nil if there is none. It blocks only to look up a host name.
func (s *Stock) Take(label, address string) (*os.File, error) {
	host, portText, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(portText)
	s.mu.Lock()
	defer s.mu.Unlock()
	// The label finds the port that the kernel had picked. The address finds one whose listener was renamed, and systemd's.
	found := slices.IndexFunc(s.sockets, func(socket Socket) bool {
		askedHost, _, _ := net.SplitHostPort(socket.Address)
		return socket.Label == label && askedHost == host && cmp.Or(port, int(socket.bound.Port())) == int(socket.bound.Port())
	})
	if found < 0 {
		found = slices.IndexFunc(s.sockets, func(socket Socket) bool { return int(socket.bound.Port()) == port && names(host, socket.bound.Addr()) })
	}
	if found < 0 {
		return nil, nil
	}
	if s.taken == nil {
		s.taken = map[netip.AddrPort]bool{}
	}
	s.taken[s.sockets[found].bound] = true
	socket, err := Duplicate(label, address, s.sockets[found].File)
	return socket.File, err
}

func names(host string, bound netip.Addr) bool {
	if host == "" {
		return bound.IsUnspecified()
	}
	addresses, _ := net.DefaultResolver.LookupNetIP(context.Background(), "ip", host) // The bind that follows reports a failure.
	return slices.ContainsFunc(addresses, func(address netip.Addr) bool { return address.Unmap().WithZone("") == bound })
}

// Trim closes all but the activated sockets, which a broker that is discovered later may need. What was taken stays
// open. It returns the addresses of the activated ones that nothing has taken yet.
func (s *Stock) Trim() (unused []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets = slices.DeleteFunc(s.sockets, func(socket Socket) bool {
		if !socket.Activated {
			_ = socket.File.Close()
		} else if !s.taken[socket.bound] {
			unused = append(unused, socket.bound.String())
		}
		return !socket.Activated
	})
	return unused
}

// Activated returns the service manager's sockets, which stay the stock's.
func (s *Stock) Activated() []Socket {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.sockets), func(socket Socket) bool { return !socket.Activated })
}
