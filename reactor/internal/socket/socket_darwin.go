package socket

import (
	"cmp"
	"errors"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

const keepAliveIdleOption = unix.TCP_KEEPALIVE

// adopt sets what macOS cannot set as it creates a socket. The caller holds ForkLock.
func adopt(fd int) error {
	unix.CloseOnExec(fd)
	err := unix.SetNonblock(fd, true)
	if err != nil {
		Close(fd)
	}
	return err
}

func open(family int) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return -1, err
	}
	return fd, adopt(fd)
}

func connect(fd int, to netip.AddrPort) unix.Errno {
	if to.Addr().Is4() {
		return errnoOf(unix.Connect(fd, &unix.SockaddrInet4{Port: int(to.Port()), Addr: to.Addr().As4()}))
	}
	return errnoOf(unix.Connect(fd, &unix.SockaddrInet6{Port: int(to.Port()), Addr: to.Addr().As16(), ZoneId: zoneIndex(to.Addr().Zone())}))
}

func pendingError(fd int) unix.Errno {
	code, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR)
	return cmp.Or(errnoOf(err), unix.Errno(code))
}

func setOption(fd, level, name, value int) unix.Errno {
	return errnoOf(unix.SetsockoptInt(fd, level, name, value))
}

// CloseWrite sends FIN. It fails only when the peer is gone, which the next read reports.
func CloseWrite(fd int) { _ = unix.Shutdown(fd, unix.SHUT_WR) }

// Close is never retried: the descriptor is gone even after an error.
func Close(fd int) { _ = unix.Close(fd) }

// Accept takes one connection.
func Accept(listener int) (int, netip.AddrPort, unix.Errno) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, address, err := unix.Accept(listener)
	if err == nil {
		err = adopt(fd)
	}
	if err == nil {
		// Only the buffer sizes are sure to be inherited. This fails if the peer has reset, as the first read will.
		_ = configure(fd, Buffers{})
	}
	return fd, addressOf(address), errnoOf(err)
}

// Receive reads into p.
func Receive(fd int, p []byte) (int, unix.Errno) {
	n, err := unix.Read(fd, p)
	return n, errnoOf(err)
}

// Send writes at most MaxPieces slices, none of them empty.
func Send(fd int, pieces [][]byte, _ bool) (int, unix.Errno) {
	n, err := unix.Writev(fd, pieces)
	return n, errnoOf(err)
}

// SendFile sends from a file. On macOS a partial send also reports an error, which is dropped.
func SendFile(fd, file int, offset int64, length int) (int, unix.Errno) {
	n, err := unix.Sendfile(fd, file, &offset, length)
	if n > 0 {
		return n, 0
	}
	return n, errnoOf(err)
}

// Warm reads the region.
func Warm(file int, offset int64, length int) error { return warmByReading(file, offset, length) }

// Unread is the number of bytes that a read would find.
func Unread(fd int) int { return queued(fd, unix.SO_NREAD) }

// Unacknowledged is the number of bytes written that the peer has not confirmed.
func Unacknowledged(fd int) int { return queued(fd, unix.SO_NWRITE) }

func queued(fd, option int) int {
	n, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, option) // 0 for a broken socket
	return n
}

// CanSetLowWater is false: kqueue is not known to look again when the mark is lowered.
const CanSetLowWater = false

// SetLowWater does nothing.
func SetLowWater(int, int) {}

// Push does nothing, since Send holds nothing back.
func Push(int) {}

// CanSplice says whether NewPipe can succeed.
const CanSplice = false

// Pipe has no counterpart on macOS, where relayed bytes are read and written.
type Pipe struct{}

// NewPipe fails.
func NewPipe(int) (*Pipe, error) { return nil, errors.ErrUnsupported }

// Fill fails.
func (*Pipe) Fill(int, int) (int, unix.Errno) { return 0, unix.ENOTSUP }

// Send fails.
func (*Pipe) Send(int, int) (int, unix.Errno) { return 0, unix.ENOTSUP }

// Take fails.
func (*Pipe) Take([]byte) error { return errors.ErrUnsupported }

// Close does nothing.
func (*Pipe) Close() {}

// Put takes nothing.
func (*Pipe) Put([]byte) int { return 0 }
