package poller

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CanNap says whether Nap may be called.
const CanNap = true

// bellToken stands for the bell among the events. No loop has that many slots.
const bellToken = -1

// Timeouts of epoll_wait.
const (
	atOnce  = 0
	forever = -1
)

// Poller is an epoll instance. Wait sleeps in Go's own poller, not in epoll_wait: a thread blocked there keeps its
// share of the scheduler until the runtime notices, and the worker that the loop has just woken would wait.
// Moving the read deadline into the past then serves as the wake-up, with no system call.
type Poller struct {
	fd int
	// gate is a second instance, which Go watches. It holds the first, and is shut from a Nap until the next Wait.
	// Otherwise each of the loop's packets would also wake an idle thread, for nothing.
	gate   *os.File
	gateFD int
	raw    syscall.RawConn
	bell   *os.File // an eventfd that ends a nap; as a file, it cannot be rung once its number has been given back

	// The loop's own.
	alarm    alarm
	check    func(uintptr) bool // made once, so that Wait allocates nothing
	passing  uint32             // see setGate
	found    []Event
	deadline time.Time // what gate has, unless stale
	stale    bool
	kernel   [batchSize]unix.EpollEvent
	events   [batchSize]Event
}

// New returns a poller that watches nothing yet.
func New() (*Poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	p := &Poller{fd: fd}
	if err := errors.Join(p.makeGate(), p.makeBell(), p.alarm.open(fd)); err != nil {
		_ = p.Close() // It complains of the parts that are missing.
		return nil, err
	}
	return p, nil
}

func (p *Poller) makeGate() (err error) {
	if p.gateFD, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	err = errors.Join(unix.SetNonblock(p.gateFD, true), unix.EpollCtl(p.gateFD, unix.EPOLL_CTL_ADD, p.fd, &unix.EpollEvent{}))
	p.gate, p.check = os.NewFile(uintptr(p.gateFD), "epoll"), p.look
	if err == nil {
		p.raw, err = p.gate.SyscallConn()
	}
	if err == nil {
		err = p.gate.SetReadDeadline(time.Time{}) // fails if Go could not watch it
	}
	if err != nil {
		return fmt.Errorf("watching an epoll instance: %w", err)
	}
	return nil
}

func (p *Poller) makeBell() error {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC) // Blocking, so that Go does not watch it. It would take 2^64 rings to block.
	if err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	p.bell = os.NewFile(uintptr(fd), "eventfd")
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: bellToken}))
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
func (p *Poller) Poll() []Event { return p.collect(atOnce) }

// Nap waits on the caller's thread, which keeps its share of Go's scheduler. The limit is rounded up to milliseconds.
// It may end early, as when the runtime wants the thread back.
func (p *Poller) Nap(now time.Time, limit time.Duration) []Event {
	p.setGate(0)
	if limit <= 0 {
		return p.Poll()
	}
	p.alarm.ringWithin(now, (limit + time.Millisecond - 1).Truncate(time.Millisecond))
	return p.collect(forever)
}

// EndNap ends the present or next Nap.
func (p *Poller) EndNap() {
	_, _ = p.bell.Write(binary.NativeEndian.AppendUint64(make([]byte, 0, 8), 1)) // fails only after Close, when nobody waits
}

func (p *Poller) collect(timeout int) []Event {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&p.kernel[0])), batchSize, uintptr(timeout), 0, 0)
	if errno == unix.EINTR { // only if it had to wait
		return nil
	} else if errno != 0 {
		panic(os.NewSyscallError("epoll_pwait", errno))
	}
	events := p.events[:0]
	for _, event := range p.kernel[:n] {
		switch event.Fd {
		case bellToken:
		case alarmToken:
			p.alarm.due = time.Time{}
		default:
			events = append(events, Event{Token{uint32(event.Fd), uint32(event.Pad)}, epollFlags(event.Events)})
		}
	}
	return events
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
		_ = p.gate.SetReadDeadline(deadline) // fails only after Close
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

// look is called before and after each of Go's sleeps.
func (p *Poller) look(uintptr) (found bool) {
	if p.found = p.Poll(); len(p.found) == 0 && p.passing == 0 {
		p.setGate(unix.EPOLLIN)
		p.found = p.Poll() // Go is not always told of what came while the gate was shut.
	}
	return len(p.found) > 0
}

// setGate sets the events that pass it.
func (p *Poller) setGate(passing uint32) {
	if p.passing != passing {
		p.passing = passing
		event := unix.EpollEvent{Events: passing}
		// Changing an entry that exists cannot fail.
		_, _, _ = unix.RawSyscall6(unix.SYS_EPOLL_CTL, uintptr(p.gateFD), unix.EPOLL_CTL_MOD, uintptr(p.fd), uintptr(unsafe.Pointer(&event)), 0, 0)
	}
}

// Wake ends the present or next Wait.
func (p *Poller) Wake() {
	_ = p.gate.SetReadDeadline(time.Unix(1, 0)) // fails only after Close, when nobody waits
}

// Close frees the instance.
func (p *Poller) Close() error {
	return errors.Join(p.gate.Close(), p.bell.Close(), unix.Close(p.alarm.fd), unix.Close(p.fd))
}
