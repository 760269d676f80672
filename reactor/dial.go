package reactor

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

const defaultDialTimeout = 10 * time.Second

// DialConfig describes an outbound connection.
type DialConfig struct {
	// Address is host:port. A name is resolved off the loop, and its addresses are tried in turn.
	Address string
	// Timeout covers resolving, connecting and the TLS handshake. Zero means ten seconds.
	Timeout time.Duration
	// TLS, if set, secures the connection. An empty ServerName means the host of Address.
	// VerifyConnection is told that name, even if it is an IP address.
	TLS *tls.Config
	// SendBufferBytes and ReceiveBufferBytes fix the kernel's buffers. Zero or less lets it tune them.
	SendBufferBytes, ReceiveBufferBytes int
}

// dial is the driver of a connection until it is connected.
type dial struct {
	passive
	config    DialConfig
	host      string
	user      Protocol
	remaining []netip.AddrPort
	giveUpAt  time.Duration
	cancel    context.CancelFunc // stops the lookup, if there is one
}

// Dial opens a connection on the loop. The protocol gets Connected, or else Closed with the reason.
func (l *Loop) Dial(config DialConfig, protocol Protocol) *Conn {
	config.Timeout = cmp.Or(max(config.Timeout, 0), defaultDialTimeout)
	d := &dial{config: config, user: protocol, giveUpAt: after(l.now, config.Timeout)}
	c := &Conn{loop: l, driver: d}
	c.transport.Attach(-1, 0)
	c.watchdog.deadline = d.giveUpAt
	l.reactor.quotas.countDescriptors(descriptors{dialled: 1}, 1)
	l.adopt(c)
	host, portText, err := net.SplitHostPort(config.Address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	d.host = host
	switch literal, literalErr := netip.ParseAddr(host); {
	case l.life >= stopping:
		c.Abort(ErrStopped)
	case err != nil || portErr != nil:
		d.fail(c, fmt.Errorf("the address is not host:port: %w", cmp.Or(err, portErr)))
	case literalErr == nil:
		d.connect(c, []netip.Addr{literal}, uint16(port))
	default:
		d.resolve(c, uint16(port))
	}
	return c
}

// Dial opens c's partner. The two share a loop and move together, and neither
// is read while the other has output that its socket would not take. After a
// partner has closed, another may be dialled.
func (c *Conn) Dial(config DialConfig, protocol Protocol) *Conn {
	if c.partner != nil {
		c.partner.partner = nil
	}
	c.partner = c.loop.Dial(config, protocol)
	c.partner.partner = c
	return c.partner
}

func (d *dial) resolve(c *Conn, port uint16) {
	var ctx context.Context
	ctx, d.cancel = context.WithCancel(context.Background())
	var addresses []netip.Addr
	c.goAndReturn(func() (err error) {
		addresses, err = net.DefaultResolver.LookupNetIP(ctx, "ip", d.host)
		return err
	}, func(err error) {
		switch {
		case c.phase == closed:
		case err != nil:
			d.fail(c, err)
		default:
			d.connect(c, addresses, port)
		}
	})
}

func (d *dial) connect(c *Conn, addresses []netip.Addr, port uint16) {
	for _, address := range addresses {
		d.remaining = append(d.remaining, netip.AddrPortFrom(address.Unmap(), port))
	}
	d.tryNext(c, unix.EADDRNOTAVAIL)
}

// tryNext gives up the present attempt, which failed with err, for the next address.
func (d *dial) tryNext(c *Conn, err error) {
	l := c.loop
	for len(d.remaining) > 0 && l.now < d.giveUpAt {
		c.transport.Close(l.poller)
		// Each address gets its share of the time, so that a silent one cannot use it all.
		c.watchdog.setDeadline((d.giveUpAt - l.now) / time.Duration(len(d.remaining)))
		c.peer.remote, d.remaining = d.remaining[0], d.remaining[1:]
		var fd int
		fd, err = socket.Connect(c.peer.remote, socket.Buffers{Send: d.config.SendBufferBytes, Receive: d.config.ReceiveBufferBytes})
		if err == nil {
			c.transport.Attach(fd, 0)
			err = l.watch(c)
		}
		if err == nil {
			return
		}
	}
	d.fail(c, err)
}

func (d *dial) fail(c *Conn, err error) { c.Abort(fmt.Errorf("dial %s: %w", d.config.Address, err)) }

// beforeFlush looks at a socket that may have connected.
func (d *dial) beforeFlush(c *Conn) {
	if !c.transport.Writable() {
		return
	}
	err := socket.Connected(c.transport.FD())
	c.peer.local = directEnd(socket.Local(c.transport.FD()))
	if err == nil && c.peer.Local() == c.peer.remote {
		err = unix.ECONNREFUSED // nobody listens there, and the kernel picked that very port for us
	}
	if err != nil {
		d.tryNext(c, err)
		return
	}
	if d.config.TLS == nil {
		d.succeed(c)
		return
	}
	c.phase, c.watchdog.deadline = preparing, d.giveUpAt
	beginHandshake(c, d.tlsConfig(), d)
	c.wakeInput()
}

// tlsConfig names the server, also to VerifyConnection, which crypto/tls tells no name if it is an IP address.
func (d *dial) tlsConfig() *tls.Config {
	config := d.config.TLS.Clone()
	config.ServerName = cmp.Or(config.ServerName, d.host)
	if verify := config.VerifyConnection; verify != nil {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			state.ServerName = config.ServerName
			return verify(state)
		}
	}
	return config
}

func (d *dial) succeed(c *Conn) {
	d.stopLookup()
	c.phase, c.watchdog.deadline, c.driver = serving, 0, &userDriver{Protocol: d.user}
	if c.told.has(Connected) { // Close was called during the dial.
		c.Close(c.cause)
		return
	}
	c.wakeInput()
	c.list(toFlush)
	c.considerMoving()
	c.notify(Connected)
}

func (d *dial) stopLookup() {
	if d.cancel != nil {
		d.cancel()
	}
}

func (*dial) Receive(*Conn, []byte) int { return 0 }

func (d *dial) Notify(c *Conn, event Event) {
	if event == TimerFired {
		d.user.Notify(c, event)
	}
}

func (d *dial) Closed(c *Conn, cause error) {
	d.stopLookup()
	d.user.Closed(c, cause)
}

func (d *dial) timeOut(c *Conn) {
	d.tryNext(c, fmt.Errorf("no connection within %v: %w", d.config.Timeout, os.ErrDeadlineExceeded))
}
