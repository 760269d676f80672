// Package socket wraps the system calls on non-blocking TCP sockets. Calls on
// the path of a request return a bare errno, zero for success, and allocate
// nothing. The platform files provide:
//
//	Accept(listener) (fd, remote, errno)
//	Receive(fd, p) (n, errno)
//	Send(fd, pieces, more) (n, errno)  more holds back a partial packet, until the next send or Push(fd)
//	SetLowWater(fd, bytes)
//	SendFile(fd, file, offset, n) (n, errno)
//	Warm(file, offset, n) error        brings a region into the page cache; may block
//	Unread(fd), Unacknowledged(fd)     bytes in the kernel's two queues
//	CloseWrite(fd), Close(fd)
//	Pipe                               moves bytes between sockets unseen, where CanSplice
package socket

import (
	"context"
	"errors"
	"math"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// MaxPieces limits the slices of one Send.
const MaxPieces = 128

// Keep-alive probes start well inside the four minutes after which some load
// balancers silently forget a flow.
const (
	keepAliveIdleSeconds     = 60
	keepAliveIntervalSeconds = 15
	keepAliveProbes          = 4
)

// Buffers are kernel buffer sizes in bytes. Zero or less leaves the kernel to tune one.
type Buffers struct {
	Send, Receive int
}

func configure(fd int, buffers Buffers) error {
	for _, option := range [...]struct{ level, name, value int }{
		{unix.IPPROTO_TCP, unix.TCP_NODELAY, 1},
		{unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
		{unix.IPPROTO_TCP, keepAliveIdleOption, keepAliveIdleSeconds},
		{unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, keepAliveIntervalSeconds},
		{unix.IPPROTO_TCP, unix.TCP_KEEPCNT, keepAliveProbes},
		{unix.SOL_SOCKET, unix.SO_SNDBUF, buffers.Send},
		{unix.SOL_SOCKET, unix.SO_RCVBUF, buffers.Receive},
	} {
		if option.value <= 0 {
			continue
		}
		if errno := setOption(fd, option.level, option.name, option.value); errno != 0 {
			return os.NewSyscallError("setsockopt", errno)
		}
	}
	return nil
}

// Listen binds host:port and returns the socket as a file that Go's poller
// watches. An IP literal binds its own family only, so that an IPv4 and an IPv6
// listener can share a port; an empty host binds both.
func Listen(address string, backlog int, buffers Buffers) (*os.File, netip.AddrPort, error) {
	network := "tcp"
	if literal, err := netip.ParseAddrPort(address); err == nil {
		if network = "tcp6"; literal.Addr().Unmap().Is4() {
			network = "tcp4"
		}
	}
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return control(raw, func(fd int) error { return configure(fd, buffers) })
	}}
	config.SetMultipathTCP(false) // it is slower, and accepted sockets would not inherit our options
	listener, err := config.Listen(context.Background(), network, address)
	if err != nil {
		return nil, netip.AddrPort{}, err
	}
	defer func() { _ = listener.Close() }() // the file is a duplicate
	tcp := listener.(*net.TCPListener)
	raw, err := tcp.SyscallConn()
	if err == nil && backlog > 0 {
		err = control(raw, func(fd int) error { return os.NewSyscallError("listen", unix.Listen(fd, backlog)) })
	}
	if err != nil {
		return nil, netip.AddrPort{}, err
	}
	file, err := tcp.File()
	bound := tcp.Addr().(*net.TCPAddr).AddrPort()
	return file, netip.AddrPortFrom(bound.Addr().Unmap(), bound.Port()), err
}

// Adopt gives a listening socket that was made elsewhere the options of Listen. The file is closed after an error.
func Adopt(file *os.File, backlog int, buffers Buffers) (*os.File, netip.AddrPort, error) {
	if backlog <= 0 {
		backlog = math.MaxInt32 // the kernel lowers it to its maximum
	}
	var bound netip.AddrPort
	raw, err := file.SyscallConn()
	if err == nil {
		err = control(raw, func(fd int) error {
			bound = Local(fd)
			return errors.Join(configure(fd, buffers), os.NewSyscallError("listen", unix.Listen(fd, backlog)))
		})
	}
	if err != nil {
		return nil, bound, errors.Join(err, file.Close())
	}
	return file, bound, nil
}

// Duplicate returns another file for a socket. It avoids File.Fd, which would make the socket block for all who share it.
func Duplicate(file *os.File) (duplicate *os.File, err error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	err = control(raw, func(fd int) error {
		copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err == nil {
			duplicate = os.NewFile(uintptr(copied), file.Name())
		}
		return os.NewSyscallError("fcntl", err)
	})
	return duplicate, err
}

func control(raw syscall.RawConn, use func(fd int) error) (err error) {
	controlErr := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	return errors.Join(controlErr, err)
}

// Connect starts to connect. The socket turns writable when Connected can tell the outcome.
func Connect(to netip.AddrPort, buffers Buffers) (int, error) {
	family := unix.AF_INET6
	if to.Addr().Is4() {
		family = unix.AF_INET
	}
	fd, err := open(family)
	if err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	if err = configure(fd, buffers); err == nil {
		// An interrupted connect carries on by itself.
		errno := connect(fd, to)
		if errno == 0 || errno == unix.EINPROGRESS || errno == unix.EINTR {
			return fd, nil
		}
		err = errno
	}
	Close(fd)
	return -1, err
}

func zoneIndex(zone string) uint32 {
	if zone == "" {
		return 0
	}
	if device, err := net.InterfaceByName(zone); err == nil {
		return uint32(device.Index)
	}
	index, _ := strconv.ParseUint(zone, 10, 32)
	return uint32(index)
}

// Connected returns the reason why Connect failed, or nil.
func Connected(fd int) error {
	if errno := pendingError(fd); errno != 0 {
		return errno
	}
	return nil
}

// Local returns our end of a connection, or an invalid address.
func Local(fd int) netip.AddrPort {
	address, _ := unix.Getsockname(fd)
	return addressOf(address)
}

func addressOf(address unix.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}

// ResetOnClose makes Close send RST in place of FIN. It fails only when the peer is gone.
func ResetOnClose(fd int) {
	_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
}

func errnoOf(err error) unix.Errno {
	if err == nil {
		return 0
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	return unix.EIO
}
