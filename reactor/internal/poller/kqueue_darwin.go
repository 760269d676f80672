package poller

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Each index is out of range unless the two values agree.
var _ = [...]struct{}{
	[1]struct{}{}[kqueueRead-unix.EVFILT_READ],
	[1]struct{}{}[kqueueWrite-unix.EVFILT_WRITE],
	[1]struct{}{}[kqueueError-unix.EV_ERROR],
	[1]struct{}{}[kqueueEOF-unix.EV_EOF],
}

// CanNap says whether Nap may be called. Wait keeps its thread here already.
const CanNap = false

// Poller is a kqueue, woken through a user event.
type Poller struct {
	fd int

	mu     sync.RWMutex // keeps Wake from a descriptor that Close has given back
	closed bool

	// The loop's own. A kevent's user data is typed as a pointer, which a token
	// is not. Closing a descriptor drops its events, so this table cannot be stale.
	tokens   map[uint64]Token
	deadline time.Time
	kernel   [batchSize]unix.Kevent_t
	events   [batchSize]Event
}

// New returns a poller that watches nothing yet.
func New() (*Poller, error) {
	fd, err := unix.Kqueue()
	if err != nil {
		return nil, os.NewSyscallError("kqueue", err)
	}
	unix.CloseOnExec(fd)
	p := &Poller{fd: fd, tokens: make(map[uint64]Token)}
	if err := p.change(unix.Kevent_t{Filter: unix.EVFILT_USER, Flags: unix.EV_ADD | unix.EV_CLEAR}); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Poller) change(changes ...unix.Kevent_t) error {
	_, err := unix.Kevent(p.fd, changes, nil, nil)
	if errors.Is(err, unix.EINTR) {
		return nil // changes are applied before kevent can be interrupted
	}
	return os.NewSyscallError("kevent", err)
}

func (p *Poller) changeBoth(fd int, flags uint16) error {
	return p.change(
		unix.Kevent_t{Ident: uint64(fd), Filter: unix.EVFILT_READ, Flags: flags},
		unix.Kevent_t{Ident: uint64(fd), Filter: unix.EVFILT_WRITE, Flags: flags})
}

// Add watches fd.
func (p *Poller) Add(fd int, token Token) error {
	p.tokens[uint64(fd)] = token
	return p.changeBoth(fd, unix.EV_ADD|unix.EV_CLEAR)
}

// Remove stops watching fd.
func (p *Poller) Remove(fd int) error { return p.changeBoth(fd, unix.EV_DELETE) }

// Poll returns what has happened.
func (p *Poller) Poll() []Event { return p.collect(&unix.Timespec{}) }

// Nap is not for this platform.
func (p *Poller) Nap(time.Time, time.Duration) []Event { return p.Poll() }

// EndNap has nothing to end.
func (p *Poller) EndNap() {}

// Prepare sets the deadline of the next Wait.
func (p *Poller) Prepare(deadline time.Time) { p.deadline = deadline }

// Wait sleeps until something happens.
func (p *Poller) Wait() []Event {
	if p.deadline.IsZero() {
		return p.collect(nil)
	}
	// kevent refuses very long timeouts.
	timeout := unix.NsecToTimespec(int64(min(max(time.Until(p.deadline), 0), time.Hour)))
	return p.collect(&timeout)
}

func (p *Poller) collect(timeout *unix.Timespec) []Event {
	n, err := unix.Kevent(p.fd, nil, p.kernel[:], timeout)
	if errors.Is(err, unix.EINTR) {
		return nil
	} else if err != nil {
		panic(os.NewSyscallError("kevent", err))
	}
	events := p.events[:0]
	for _, event := range p.kernel[:n] {
		if flags := kqueueFlags(event.Filter, event.Flags); flags != 0 {
			events = append(events, Event{p.tokens[event.Ident], flags})
		}
	}
	return events
}

// Wake ends the present or next Wait.
func (p *Poller) Wake() {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.closed {
		return
	}
	if err := p.change(unix.Kevent_t{Filter: unix.EVFILT_USER, Fflags: unix.NOTE_TRIGGER}); err != nil {
		panic(err)
	}
}

// Close frees the queue.
func (p *Poller) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	return os.NewSyscallError("close", unix.Close(p.fd))
}
