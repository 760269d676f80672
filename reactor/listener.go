package reactor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// ListenerConfig sets up a Listener. It needs either NewSession or NewProtocol,
// which is called on the loop once the PROXY header and TLS handshake are done.
type ListenerConfig struct {
	// Name appears in logs and statistics.
	Name string
	// NewSession gives a connection a Session, whose requests are handled by workers.
	NewSession func(*Peer) Session
	// NewProtocol gives a connection a Protocol, which runs on the loop.
	NewProtocol func(*Conn) Protocol

	// TLS, if set, is demanded of every connection. To change certificates
	// while running, use its GetCertificate or GetConfigForClient.
	TLS *tls.Config
	// TrustedProxies, if not empty, admits only these sources, and each
	// connection must start with a PROXY protocol header, version 1 or 2.
	TrustedProxies []netip.Prefix

	// Backlog is that of listen(2). Zero or less means the kernel's maximum.
	Backlog int
	// SendBufferBytes and ReceiveBufferBytes fix the kernel's buffers. Zero or less lets it tune them.
	SendBufferBytes, ReceiveBufferBytes int

	// Inherit, if set, is asked before a port is bound. It may return a listening socket for that address, such as
	// one that another process has passed on, which the port then owns. With nil and no error the port binds a new one.
	Inherit func(label, address string) (*os.File, error)

	// Limits are the first limits of this listener alone. See Listener.SetLimits.
	Limits ListenerLimits
	// MaxConnectionAge, if positive, drains a connection after this time, give or take a tenth.
	MaxConnectionAge time.Duration
	// LoginTimeout, if positive, closes a connection unless Peer.MarkLoggedIn is called in time.
	LoginTimeout time.Duration

	// Observe, if set, is called on the loop for each request of a Session, when its reply has been sent.
	Observe func(Timing)
}

// trafficShards keeps loops from sharing a cache line when they count bytes.
const trafficShards = 16

type traffic struct {
	received, sent atomic.Int64
	_              cpu.CacheLinePad
}

// Listener is a set of ports that share their settings, limits and
// statistics. Its methods are for any goroutine.
type Listener struct {
	reactor *Reactor
	config  ListenerConfig
	quota   quota // under the mutex of the reactor's quotas

	closing, aborting atomic.Bool
	acceptors         sync.WaitGroup
	retiredBy         atomic.Int64 // by clock, when Retire will have drained every connection; zero before Retire
	quiescing         atomic.Bool  // Quiesce has begun
	quiesced          atomic.Bool  // no more requests start
	handling          atomic.Int64 // pipelines whose handlers may yet run

	accepted, blocked atomic.Int64
	dropped           [len(dropCauseNames)]atomic.Int64
	shards            [trafficShards]traffic

	mu      sync.Mutex
	ports   []*Port
	peers   []*Peer // kept here because a walk over the loops would miss a connection that moves
	started bool
}

// NewListener returns a listener without ports.
func (r *Reactor) NewListener(config ListenerConfig) (*Listener, error) {
	if (config.NewSession == nil) == (config.NewProtocol == nil) {
		return nil, errors.New("reactor: a listener needs either NewSession or NewProtocol")
	}
	config.TrustedProxies = slices.Clone(config.TrustedProxies)
	listener := &Listener{reactor: r, config: config}
	listener.SetLimits(config.Limits)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return nil, ErrStopped
	}
	r.listeners = append(r.listeners, listener)
	return listener, nil
}

// Bind adds a port at host:port. Port 0 picks a free one. An IP address binds
// its own family only, and an empty host both. Clients wait in the backlog
// until Start. It blocks only to look up a host name.
func (l *Listener) Bind(address string) (*Port, error) { return l.BindAs("", address) }

// BindAs is Bind with a label, by which ListenerConfig.Inherit and Sockets tell the listener's ports apart.
func (l *Listener) BindAs(label, address string) (*Port, error) {
	file, bound, err := l.listen(label, address)
	if err != nil {
		return nil, err
	}
	port := &Port{listener: l, file: file, address: directEnd(bound), label: label, requested: address}
	port.ctx, port.cancel = context.WithCancel(context.Background())
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing.Load() || l.retiredBy.Load() != 0 {
		port.cancel()
		return nil, errors.Join(ErrStopped, file.Close())
	}
	l.reactor.quotas.countDescriptors(descriptors{own: portDescriptors}, 1)
	l.ports = append(l.ports, port)
	if l.started {
		l.acceptors.Go(port.accept)
	}
	return port, nil
}

func (l *Listener) listen(label, address string) (*os.File, netip.AddrPort, error) {
	buffers := socket.Buffers{Send: l.config.SendBufferBytes, Receive: l.config.ReceiveBufferBytes}
	if l.config.Inherit != nil {
		switch file, err := l.config.Inherit(label, address); {
		case err != nil:
			return nil, netip.AddrPort{}, err
		case file != nil:
			return socket.Adopt(file, l.config.Backlog, buffers)
		}
	}
	return socket.Listen(address, l.config.Backlog, buffers)
}

// Start begins to accept on every port, present and future.
func (l *Listener) Start() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.started && !l.closing.Load() {
		l.started = true
		for _, port := range l.ports {
			l.acceptors.Go(port.accept)
		}
	}
}

// SetLimits replaces the listener's own limits, for new connections.
func (l *Listener) SetLimits(limits ListenerLimits) {
	l.reactor.quotas.set(&l.quota, limits.MaxConnections, limits.MaxConnectionRate)
}

// Close closes the ports and drains the connections: each is answered what it
// had sent, and then closed. When ctx ends first, the rest are aborted and the
// context's error is returned. It must not be called on a loop.
func (l *Listener) Close(ctx context.Context) error {
	r, err := l.reactor, l.beginClosing()
	if left := r.quotas.awaitEmpty(ctx, &l.quota); left > 0 {
		err = errors.Join(err, fmt.Errorf("reactor: listener %s still had %d connections: %w", l.config.Name, left, ctx.Err()))
		l.aborting.Store(true)
		l.eachConn(func(c *Conn) { c.Reset(ErrStopped) })
		r.quotas.awaitEmpty(context.WithoutCancel(ctx), &l.quota)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listeners = slices.DeleteFunc(r.listeners, func(other *Listener) bool { return other == l })
	return err
}

func (l *Listener) beginClosing() error {
	l.closing.Store(true)
	err := l.ClosePorts()
	l.eachConn((*Conn).beginDrain)
	return err
}

// ClosePorts closes the present ports, and returns once they accept no more. The connections stay. It must not be called on a loop.
func (l *Listener) ClosePorts() (err error) {
	l.mu.Lock()
	ports := slices.Clone(l.ports)
	l.mu.Unlock()
	for _, port := range ports {
		err = errors.Join(err, port.Close())
	}
	l.acceptors.Wait()
	return err
}

func (l *Listener) eachConn(visit func(*Conn)) {
	l.reactor.eachConn(func(c *Conn) {
		if c.peer.listener == l {
			visit(c)
		}
	})
}

func (l *Listener) traffic(loop *Loop) *traffic { return &l.shards[loop.id%trafficShards] }

func (l *Listener) stats() ListenerStats {
	stats := ListenerStats{
		Name:            l.config.Name,
		Connections:     l.reactor.quotas.count(&l.quota),
		Accepted:        l.accepted.Load(),
		Dropped:         make(map[string]int64, len(dropCauseNames)),
		AcceptorBlocked: time.Duration(l.blocked.Load()),
	}
	for cause, name := range dropCauseNames {
		stats.Dropped[name] = l.dropped[cause].Load()
	}
	for i := range l.shards {
		stats.BytesReceived += l.shards[i].received.Load()
		stats.BytesSent += l.shards[i].sent.Load()
	}
	return stats
}
