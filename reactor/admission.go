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

// preparation is a Protocol of ours that comes before the user's.
type preparation interface {
	Protocol
	timeOut(c *Conn) // the connection's deadline has passed
}

// admission reads the PROXY header, and holds a connection that its address's rate refuses.
type admission struct {
	refusal error
}

// begin is an accepted connection's first moment on a loop.
func (c *Conn) begin() {
	c.openedAt, c.activeAt, c.peer.conn = c.loop.now, c.loop.now, c
	c.peer.home.Store(c.loop)
	if c.arrive(); c.state == stateClosed {
		return
	}
	defer c.contain()
	trusted := c.peer.listener.config.TrustedProxies
	switch {
	case len(trusted) == 0:
		c.admit()
	case slices.ContainsFunc(trusted, func(prefix netip.Prefix) bool { return prefix.Contains(c.peer.remote.Addr()) }):
		c.setDeadline(prepareTimeout)
	default:
		c.drop(dropProxyHeader, errors.New("this listener takes connections only from its trusted proxies"))
	}
}

func (c *Conn) setDeadline(delay time.Duration) {
	if c.drain == drainDeferred {
		delay = min(delay, lingerTime)
	}
	c.deadline = after(c.loop.now, delay)
	c.scheduleHousekeeping()
}

func (admission) Receive(c *Conn, data []byte) int {
	ends, length, err := proxyheader.Parse(data)
	if err != nil {
		c.drop(dropProxyHeader, err)
	} else if length > 0 {
		if ends.Source.IsValid() {
			c.peer.remote, c.peer.local = ends.Source, &localEnd{socket: c.peer.Local(), dialled: ends.Destination}
		}
		c.admit()
	}
	return length
}

func (admission) Notify(c *Conn, event Event) {
	if event == EndOfInput {
		c.Abort(nil)
	}
}

func (admission) Closed(*Conn, error) {}

func (a admission) timeOut(c *Conn) {
	if a.refusal != nil {
		c.turnAway(dropAddressRate, a.refusal)
	} else {
		c.drop(dropProxyHeader, fmt.Errorf("it sent no PROXY protocol header within %v", prepareTimeout))
	}
}

// admit applies the limits of the client's address, which is now known.
func (c *Conn) admit() {
	hold, err := c.loop.reactor.quotas.admitAddress(c)
	switch config := c.peer.listener.config.TLS; {
	case hold > 0:
		c.protocol = admission{refusal: err}
		c.in.suspended = true
		c.setDeadline(clock() - c.loop.now + hold) // the hold counts from now, not from the start of the turn
	case err != nil:
		c.turnAway(dropAddressLimit, err)
	case config != nil:
		c.setDeadline(prepareTimeout)
		c.beginHandshake(config, nil)
	default:
		c.serve()
	}
}

// serve gives an accepted connection to the listener's user.
func (c *Conn) serve() {
	config := &c.peer.listener.config
	c.state, c.deadline = stateServing, 0
	if age := min(config.MaxConnectionAge, never); age > 0 {
		// Connections that came together should not all come back together.
		c.deadline = after(c.openedAt, age-age/10+rand.N(age/5+1))
	}
	c.scheduleHousekeeping()
	c.peer.listener.addPeer(&c.peer)
	if config.NewSession != nil {
		c.protocol = newPipeline(c, config.NewSession(&c.peer))
	} else {
		c.protocol = config.NewProtocol(c)
	}
	if c.hungUp {
		c.noteHangUp()
	}
	if c.drain == drainDeferred || c.peer.listener.closing.Load() {
		c.beginDrain()
	}
	c.considerMoving()
}
