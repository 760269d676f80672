package poller

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Poller is an epoll instance. It sleeps in Go's own poller, not in
// epoll_wait: a thread blocked there keeps its share of the scheduler until
// the runtime notices, and the worker that the loop has just woken would wait.
// Moving the read deadline into the past then serves as the wake-up, with no
// system call.
type Poller struct {
	fd   int
	file *os.File
	raw  syscall.RawConn

	// The loop's own.
	check    func(uintptr) bool // made once, so that Wait allocates nothing
	deadline time.Time          // what file has, unless stale
	stale    bool
	found    []Event
	kernel   [batchSize]unix.EpollEvent
	events   [batchSize]Event
}

// New returns a poller that watches nothing yet.
func New() (*Poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(os.NewSyscallError("fcntl", err), unix.Close(fd))
	}
	p := &Poller{fd: fd, file: os.NewFile(uintptr(fd), "epoll")}
	p.check = func(uintptr) bool {
		p.found = p.Poll()
		return len(p.found) > 0
	}
	if p.raw, err = p.file.SyscallConn(); err == nil {
		err = p.file.SetReadDeadline(time.Time{}) // fails if Go could not watch it
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("watching an epoll instance: %w", err), p.Close())
	}
	return p, nil
}

// Add watches fd.
func (p *Poller) Add(fd int, token Token) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{
		Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET,
		Fd:     int32(token.Slot),
		Pad:    int32(token.Generation),
	}))
}

// Remove stops watching fd.
func (p *Poller) Remove(fd int) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, fd, nil))
}

// Poll returns what has happened.
func (p *Poller) Poll() []Event {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&p.kernel[0])), batchSize, 0, 0, 0)
	if errno == unix.EINTR {
		return p.Poll()
	} else if errno != 0 {
		panic(os.NewSyscallError("epoll_pwait", errno))
	}
	for i, event := range p.kernel[:n] {
		p.events[i] = Event{Token{uint32(event.Fd), uint32(event.Pad)}, epollFlags(event.Events)}
	}
	return p.events[:n]
}

func epollFlags(events uint32) (flags Flags) {
	if events&(unix.EPOLLHUP|unix.EPOLLERR) != 0 {
		return Readable | Writable | HungUp
	}
	if events&unix.EPOLLRDHUP != 0 {
		flags |= Readable | HungUp
	}
	if events&unix.EPOLLIN != 0 {
		flags |= Readable
	}
	if events&unix.EPOLLOUT != 0 {
		flags |= Writable
	}
	return flags
}

// Prepare sets the deadline of the next Wait.
func (p *Poller) Prepare(deadline time.Time) {
	if p.stale || !deadline.Equal(p.deadline) {
		p.deadline, p.stale = deadline, false
		_ = p.file.SetReadDeadline(deadline) // fails only after Close
	}
}

// Wait sleeps until something happens.
func (p *Poller) Wait() []Event {
	p.found = nil
	if err := p.raw.Read(p.check); err != nil {
		// The deadline passed or Wake moved it. Events must not starve behind a stream of wake-ups.
		p.stale = true
		return p.Poll()
	}
	return p.found
}

// Wake ends the present or next Wait.
func (p *Poller) Wake() {
	_ = p.file.SetReadDeadline(time.Unix(1, 0)) // fails only after Close, when nobody waits
}

// Close frees the instance.
func (p *Poller) Close() error { return p.file.Close() }
