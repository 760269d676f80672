//go:build linux

// Package bareloop is one epoll loop that answers in place: one read and one write per turn of a connection, and
// nothing else. It is the floor of what a server can cost.
package bareloop

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/bench/internal/frames"
)

const (
	readBytes      = 256 << 10
	maxEvents      = 256
	maxCopiedBytes = 4 << 10 // a larger response is sent from where it lies
	maxVectors     = 1024    // the kernel's IOV_MAX
	backlog        = 8192
)

// A Handler returns what follows the correlation id in the response to a request with this head. The loop only
// reads those bytes, but for as long as it likes. Nil closes the connection.
type Handler func(head []byte) []byte

type connection struct {
	cutter frames.Cutter
	unsent [][]byte // while there is any, the connection is not read
}

type loop struct {
	poller int
	input  []byte
}

type responder struct {
	loop
	handle      Handler
	connections []connection // by descriptor
	output      []byte
}

// Serve listens on an IPv4 host:port, and returns only if it fails.
func Serve(address string, handle Handler) error {
	r := &responder{handle: handle}
	return r.run(address, r.admit, func(descriptor int, _ uint32) {
		if open := r.serve(descriptor); !open {
			_ = unix.Close(descriptor)
		}
	})
}

// run calls admit for each new client, and ready for each event of a watched socket.
func (l *loop) run(address string, admit func(descriptor int) error, ready func(descriptor int, events uint32)) error {
	listener, err := listen(address)
	if err != nil {
		return err
	}
	l.input = make([]byte, readBytes)
	l.poller, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	if err := l.watch(unix.EPOLL_CTL_ADD, listener, unix.EPOLLIN); err != nil {
		return err
	}
	events := make([]unix.EpollEvent, maxEvents)
	for {
		// Hidden from the scheduler, which would otherwise hand the only P to another thread at each wait. Other
		// goroutines still get to run, because the signal that preempts this one interrupts the wait.
		count, _, failure := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(l.poller),
			uintptr(unsafe.Pointer(&events[0])), maxEvents, ^uintptr(0), 0, 0)
		if failure == unix.EINTR {
			runtime.Gosched()
			continue
		} else if failure != 0 {
			return failure
		}
		for _, event := range events[:count] {
			descriptor := int(event.Fd)
			if descriptor == listener {
				if err := accept(listener, admit); err != nil {
					return err
				}
				continue
			}
			ready(descriptor, event.Events)
		}
	}
}

func listen(address string) (int, error) {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return 0, err
	}
	listener, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	return listener, errors.Join(
		unix.SetsockoptInt(listener, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.SetsockoptInt(listener, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1), // accepted sockets inherit it
		unix.Bind(listener, &unix.SockaddrInet4{Addr: parsed.Addr().As4(), Port: int(parsed.Port())}),
		unix.Listen(listener, backlog),
	)
}

func (l *loop) watch(operation, descriptor int, events uint32) error {
	return unix.EpollCtl(l.poller, operation, descriptor, &unix.EpollEvent{Events: events, Fd: int32(descriptor)})
}

func accept(listener int, admit func(descriptor int) error) error {
	descriptor, _, err := unix.Accept4(listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ECONNABORTED) {
		return nil
	} else if err != nil {
		return err
	}
	return admit(descriptor)
}

func (r *responder) admit(descriptor int) error {
	for len(r.connections) <= descriptor {
		r.connections = append(r.connections, connection{})
	}
	r.connections[descriptor] = connection{}
	return r.watch(unix.EPOLL_CTL_ADD, descriptor, unix.EPOLLIN)
}

// serve reports whether the connection stays open.
func (r *responder) serve(descriptor int) bool {
	c := &r.connections[descriptor]
	if len(c.unsent) > 0 {
		return c.flush(descriptor) && (len(c.unsent) > 0 || r.watch(unix.EPOLL_CTL_MOD, descriptor, unix.EPOLLIN) == nil)
	}
	count, err := transfer(unix.SYS_READ, descriptor, r.input)
	if count <= 0 {
		return errors.Is(err, unix.EAGAIN)
	}
	r.output = r.output[:0]
	for data := r.input[:count]; len(data) > 0; {
		var whole bool
		data, whole = c.cutter.Next(data)
		if !whole {
			continue
		}
		answered := r.answer(c)
		if !answered {
			return false
		}
	}
	if len(c.unsent) == 0 && len(r.output) > 0 {
		written, err := transfer(unix.SYS_WRITE, descriptor, r.output)
		if written == len(r.output) || err != nil && !errors.Is(err, unix.EAGAIN) {
			return err == nil
		}
		r.output = r.output[max(written, 0):]
	}
	r.queueOutput(c)
	return c.flush(descriptor) && (len(c.unsent) == 0 || r.watch(unix.EPOLL_CTL_MOD, descriptor, unix.EPOLLOUT) == nil)
}

func (r *responder) answer(c *connection) bool {
	head := c.cutter.Head()
	response := r.handle(head)
	r.output = append(binary.BigEndian.AppendUint32(r.output, uint32(4+len(response))), head[4:8]...)
	if len(response) <= maxCopiedBytes {
		r.output = append(r.output, response...)
	} else {
		r.queueOutput(c)
		c.unsent = append(c.unsent, response)
	}
	return response != nil
}

// queueOutput hands the loop's output buffer to the connection.
func (r *responder) queueOutput(c *connection) {
	if len(r.output) > 0 {
		c.unsent, r.output = append(c.unsent, r.output), nil
	}
}

func (c *connection) flush(descriptor int) bool {
	if len(c.unsent) == 0 {
		return true
	}
	written, err := unix.Writev(descriptor, c.unsent[:min(len(c.unsent), maxVectors)])
	if err != nil {
		return errors.Is(err, unix.EAGAIN)
	}
	for len(c.unsent) > 0 && written >= len(c.unsent[0]) {
		written, c.unsent = written-len(c.unsent[0]), c.unsent[1:]
	}
	if written > 0 {
		c.unsent[0] = c.unsent[0][written:]
	}
	return true
}

// transfer reads or writes without telling Go's scheduler, which is safe because the socket never blocks.
func transfer(call uintptr, descriptor int, buffer []byte) (int, error) {
	count, _, failure := unix.RawSyscall(call, uintptr(descriptor), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)))
	if failure != 0 {
		return -1, failure
	}
	return int(count), nil
}
