package reactor

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/proxyheader"
)

// prepareTimeout limits the wait for a PROXY header, and for a client's TLS handshake.
const prepareTimeout = 10 * time.Second

// admission is the first driver of an accepted connection. It reads the PROXY header.
type admission struct{ passive }

func (l *Loop) welcome(c *Conn) {
	l.adopt(c)
	if c.phase == closed {
		return
	}
	defer c.contain()
	trusted := c.peer.listener.config.TrustedProxies
	switch {
	case len(trusted) == 0:
		admit(c)
	case slices.ContainsFunc(trusted, func(prefix netip.Prefix) bool { return prefix.Contains(c.peer.remote.Addr()) }):
		c.watchdog.setDeadline(prepareTimeout)
	default:
		c.drop(dropProxyHeader, (*Conn).Abort, errors.New("this listener takes connections only from its trusted proxies"))
	}
}

func (admission) Receive(c *Conn, data []byte) int {
	ends, length, err := proxyheader.Parse(data)
	if err != nil {
		c.drop(dropProxyHeader, (*Conn).Abort, err)
	} else if length > 0 {
		if ends.Source.IsValid() {
			c.peer.remote, c.peer.local = ends.Source, &localEnd{socket: c.peer.Local(), dialled: ends.Destination}
		}
		admit(c)
	}
	return length
}

func (admission) Notify(c *Conn, event Event) {
	if event == EndOfInput {
		c.Abort(nil)
	}
}

func (admission) Closed(*Conn, error) {}

func (admission) timeOut(c *Conn) {
	c.drop(dropProxyHeader, (*Conn).Abort, fmt.Errorf("it sent no PROXY protocol header within %v", prepareTimeout))
}

// admit applies the limits of the client's address, which is now known.
func admit(c *Conn) {
	hold, err := c.loop.reactor.quotas.admitAddress(&c.peer)
	switch config := c.peer.listener.config.TLS; {
	case err != nil:
		refuse(c, hold, err)
	case config != nil:
		c.watchdog.setDeadline(prepareTimeout)
		beginHandshake(c, config, nil)
	default:
		handOver(c)
	}
}

// handOver gives an accepted connection to the listener's user.
func handOver(c *Conn) {
	listener, hurried := c.peer.listener, c.phase == hurrying
	c.phase, c.watchdog.deadline = serving, 0
	if age := min(listener.config.MaxConnectionAge, never); age > 0 {
		// Connections that came together should not all come back together.
		c.watchdog.deadline = after(c.watchdog.openedAt, age-age/10+rand.N(age/5+1))
	}
	c.watchdog.schedule()
	listener.addPeer(&c.peer)
	if listener.config.NewSession != nil {
		c.driver = newPipeline(c, listener.config.NewSession(&c.peer))
	} else {
		c.driver = &userDriver{Protocol: listener.config.NewProtocol(c)}
	}
	if c.transport.HungUp() {
		c.driver.peerHungUp()
	}
	if hurried || listener.closing.Load() {
		c.beginDrain()
	}
	c.planRetirement()
	c.considerMoving()
}
