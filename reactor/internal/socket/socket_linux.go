package socket

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Calls that cannot block are made raw: telling the scheduler about them costs
// more than some of them take, and wakes its monitor thread.

const keepAliveIdleOption = unix.TCP_KEEPIDLE

func open(family int) (int, error) {
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

func connect(fd int, to netip.AddrPort) unix.Errno {
	var raw [unix.SizeofSockaddrInet6]byte
	family, size := uint16(unix.AF_INET6), len(raw)
	binary.BigEndian.PutUint16(raw[2:], to.Port())
	if to.Addr().Is4() {
		family, size, *(*[4]byte)(raw[4:]) = unix.AF_INET, unix.SizeofSockaddrInet4, to.Addr().As4()
	} else {
		*(*[16]byte)(raw[8:]) = to.Addr().As16()
		binary.NativeEndian.PutUint32(raw[24:], zoneIndex(to.Addr().Zone()))
	}
	binary.NativeEndian.PutUint16(raw[:], family)
	_, _, errno := unix.RawSyscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&raw)), uintptr(size))
	return errno
}

func pendingError(fd int) unix.Errno {
	var code int32
	size := uint32(unsafe.Sizeof(code))
	_, _, errno := unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_ERROR, uintptr(unsafe.Pointer(&code)), uintptr(unsafe.Pointer(&size)), 0)
	return cmp.Or(errno, unix.Errno(code))
}

// CloseWrite sends FIN. It fails only when the peer is gone, which the next read reports.
func CloseWrite(fd int) { _, _, _ = unix.RawSyscall(unix.SYS_SHUTDOWN, uintptr(fd), unix.SHUT_WR, 0) }

// Close is never retried: the descriptor is gone even after an error.
func Close(fd int) { _, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }

// Accept takes one connection. It inherits the listener's options.
func Accept(listener int) (int, netip.AddrPort, unix.Errno) {
	var raw [unix.SizeofSockaddrInet6]byte
	size := uint32(len(raw))
	fd, _, errno := unix.RawSyscall6(unix.SYS_ACCEPT4, uintptr(listener), uintptr(unsafe.Pointer(&raw)),
		uintptr(unsafe.Pointer(&size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
	address := netip.AddrFrom16([16]byte(raw[8:24])).Unmap()
	if binary.NativeEndian.Uint16(raw[:]) == unix.AF_INET {
		address = netip.AddrFrom4([4]byte(raw[4:8]))
	}
	return int(fd), netip.AddrPortFrom(address, binary.BigEndian.Uint16(raw[2:])), errno
}

// Receive reads into p. Unlike read, recvfrom goes past the file layer's checks.
func Receive(fd int, p []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), 0, 0, 0)
	return int(n), errno
}

// Send writes at most MaxPieces slices, none of them empty.
func Send(fd int, pieces [][]byte, more bool) (int, unix.Errno) {
	flags := uintptr(unix.MSG_NOSIGNAL)
	if more {
		flags |= unix.MSG_MORE
	}
	if len(pieces) > 1 {
		return sendVector(fd, pieces, flags)
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&pieces[0][0])), uintptr(len(pieces[0])), flags, 0, 0)
	return int(n), errno
}

func sendVector(fd int, pieces [][]byte, flags uintptr) (int, unix.Errno) {
	var vector [MaxPieces]unix.Iovec
	for i, piece := range pieces {
		vector[i].Base = &piece[0]
		vector[i].SetLen(len(piece))
	}
	message := unix.Msghdr{Iov: &vector[0]}
	message.SetIovlen(len(pieces))
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags)
	return int(n), errno
}

// SendFile sends from a file. It is not made raw, since a page may have been evicted after Warm.
func SendFile(fd, file int, offset int64, length int) (int, unix.Errno) {
	n, err := unix.Sendfile(fd, file, &offset, length)
	return n, errnoOf(err)
}

// null keeps the device open for the life of the process. A failure is not
// remembered, as it may only mean that descriptors ran out.
var null struct {
	sync.Mutex
	fd   int
	open bool
}

func nullDevice() (fd int, err error) {
	null.Lock()
	defer null.Unlock()
	if !null.open {
		null.fd, err = unix.Open(os.DevNull, unix.O_WRONLY|unix.O_CLOEXEC, 0)
		null.open = err == nil
	}
	return null.fd, err
}

// Warm sends the region to the null device, which waits for each page and copies none.
func Warm(file int, offset int64, length int) error {
	sink, err := nullDevice()
	if err != nil {
		return warmByReading(file, offset, length)
	}
	for length > 0 {
		n, errno := SendFile(sink, file, offset, length)
		switch {
		case errno == unix.EINTR:
		case errno != 0:
			return warmByReading(file, offset, length)
		case n == 0:
			return io.ErrUnexpectedEOF
		default:
			offset, length = offset+int64(n), length-n
		}
	}
	return nil
}

// Unread is the number of bytes that a read would find.
func Unread(fd int) int { return queued(fd, unix.SIOCINQ) }

// Unacknowledged is the number of bytes written that the peer has not confirmed.
func Unacknowledged(fd int) int { return queued(fd, unix.SIOCOUTQ) }

func queued(fd int, request uintptr) int {
	var n int32 // stays 0 for a broken socket
	_, _, _ = unix.RawSyscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(&n)))
	return int(n)
}

// CanSetLowWater says whether SetLowWater does anything.
const CanSetLowWater = true

// SetLowWater keeps the socket from being reported readable until it has that many bytes, or can take no more.
func SetLowWater(fd, bytes int) { _ = setOption(fd, unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes) } // It cannot fail.

// Push sends a partial packet that was held back because more was to follow.
func Push(fd int) { _ = setOption(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) } // It cannot fail.

func setOption(fd, level, name, value int) unix.Errno {
	number := int32(value)
	_, _, errno := unix.RawSyscall6(unix.SYS_SETSOCKOPT, uintptr(fd), uintptr(level), uintptr(name), uintptr(unsafe.Pointer(&number)), unsafe.Sizeof(number), 0)
	return errno
}

// CanSplice says whether NewPipe can succeed.
const CanSplice = true

// Pipe carries page references from one socket to another.
type Pipe struct {
	ends [2]int
}

// NewPipe returns a pipe of the given capacity, or a smaller one if that is not allowed.
func NewPipe(capacity int) (*Pipe, error) {
	p := &Pipe{}
	if err := unix.Pipe2(p.ends[:], unix.O_NONBLOCK|unix.O_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("pipe2", err)
	}
	_, _ = unix.FcntlInt(uintptr(p.ends[0]), unix.F_SETPIPE_SZ, capacity)
	return p, nil
}

func splice(from, to, length int) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SPLICE, uintptr(from), 0, uintptr(to), 0, uintptr(length), unix.SPLICE_F_MOVE|unix.SPLICE_F_NONBLOCK)
	return int(n), errno
}

// Put copies at most a page into the empty pipe, and returns how many bytes that took.
func (p *Pipe) Put(data []byte) int {
	n, _, errno := unix.RawSyscall(unix.SYS_WRITE, uintptr(p.ends[1]), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)))
	if errno != 0 {
		return 0
	}
	return int(n)
}

// Fill moves up to length bytes from a socket into the pipe.
func (p *Pipe) Fill(fd, length int) (int, unix.Errno) { return splice(fd, p.ends[1], length) }

// Send moves up to length bytes from the pipe to a socket. After a short count, another send or a Push must follow.
func (p *Pipe) Send(fd, length int) (int, unix.Errno) { return splice(p.ends[0], fd, length) }

// Take reads exactly the bytes that the pipe holds.
func (p *Pipe) Take(into []byte) error {
	n, err := unix.Read(p.ends[0], into)
	if err != nil || n != len(into) {
		return errors.Join(io.ErrUnexpectedEOF, err)
	}
	return nil
}

// Close frees the pipe.
func (p *Pipe) Close() {
	Close(p.ends[0])
	Close(p.ends[1])
}
