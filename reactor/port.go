package reactor

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/reactor/internal/poller"
	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// When descriptors run out the port stays readable, so the acceptor pauses, for longer each time.
const (
	minAcceptPause = 5 * time.Millisecond
	maxAcceptPause = 500 * time.Millisecond
)

// Port is one listening socket. Its acceptor is a goroutine of its own, so
// that it can simply wait for a quota while further clients stay in the backlog.
type Port struct {
	listener *Listener
	file     *os.File
	address  *localEnd
	ctx      context.Context // ends when the port closes
	cancel   context.CancelFunc

	label, requested string // the arguments of BindAs
}

// Address is where the port is bound.
func (p *Port) Address() netip.AddrPort { return p.address.socket }

// Close frees the port. The connections that it accepted stay.
func (p *Port) Close() error {
	l := p.listener
	l.mu.Lock()
	index := slices.Index(l.ports, p)
	if index >= 0 {
		l.ports = slices.Delete(l.ports, index, index+1)
	}
	l.mu.Unlock()
	if index < 0 {
		return nil
	}
	p.cancel()
	defer l.reactor.quotas.countDescriptors(descriptors{own: portDescriptors}, -1)
	return p.file.Close()
}

func (p *Port) accept() {
	r := p.listener.reactor
	raw, err := p.file.SyscallConn()
	var (
		fd     int
		remote netip.AddrPort
		errno  unix.Errno
	)
	attempt := func(listener uintptr) bool {
		fd, remote, errno = r.config.calls.Accept(int(listener))
		return errno != unix.EAGAIN
	}
	for pause := time.Duration(0); err == nil; {
		err = raw.Read(attempt)
		switch {
		case err != nil, errno == unix.EINTR, errno == unix.ECONNABORTED:
		case errno != 0:
			if pause == 0 {
				r.logPeer(slog.LevelError, "cannot accept connections, so clients wait; if descriptors ran out, raise their limit or lower the connection limit",
					slog.String("listener", p.listener.config.Name), slog.Any("error", errno))
			}
			pause = min(max(2*pause, minAcceptPause), maxAcceptPause)
			p.pause(pause)
		default:
			pause = 0
			p.deal(fd, remote)
		}
	}
}

// pause reports whether the port is still open after the delay.
func (p *Port) pause(delay time.Duration) bool {
	if delay <= 0 {
		return true
	}
	defer p.countBlocked(clock())
	select {
	case <-time.After(delay):
		return true
	case <-p.ctx.Done():
		return false
	}
}

func (p *Port) countBlocked(since time.Duration) { p.listener.blocked.Add(int64(clock() - since)) }

// deal waits for the quotas of the server and the listener, and gives the socket to a loop.
func (p *Port) deal(fd int, remote netip.AddrPort) {
	listener := p.listener
	r := listener.reactor
	admitted := p.pause(r.quotas.rateDelay(&listener.quota)) && p.awaitSlot()
	if !admitted {
		socket.ResetOnClose(fd)
		socket.Close(fd)
		return
	}
	listener.accepted.Add(1)
	l := r.pickLoop()
	c := &Conn{loop: l, phase: preparing, driver: admission{}}
	c.transport.Attach(fd, poller.Writable)
	c.peer.remote, c.peer.local, c.peer.listener = remote, p.address, listener
	if p.Address().Addr().IsUnspecified() {
		c.peer.local = directEnd(socket.Local(fd))
	}
	l.Post(func() { l.welcome(c) })
}

func (p *Port) awaitSlot() bool {
	for {
		r := p.listener.reactor
		changed, lacksDescriptors := r.quotas.tryAcquire(p.listener)
		if changed == nil {
			return true
		}
		if lacksDescriptors && r.descriptorWarnings.Allow() {
			r.config.Logger.Warn("new clients wait, because connections have taken their share of the file descriptors: raise the limit on open files (ulimit -n, LimitNOFILE)",
				"listener", p.listener.config.Name, "connections", r.quotas.count(&r.quotas.server))
		}
		since := clock()
		select {
		case <-changed:
			p.countBlocked(since)
		case <-p.ctx.Done():
			return false
		}
	}
}
