package reactor

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// A listener can pass its ports to another process. Both then hold the same sockets, so no port ever closes: the one
// gives them out with Sockets, the other takes them through ListenerConfig.Inherit, and the first ends with Retire or Quiesce.

// quiescePollInterval is how often Quiesce looks whether the last handler has ended. Clients wait meanwhile.
const quiescePollInterval = 500 * time.Microsecond

// Socket is a duplicate of a port's listening socket. Whoever gets one must close its File, and never shut it down.
type Socket struct {
	Label   string // as given to BindAs
	Address string // likewise
	File    *os.File
}

// Sockets returns duplicates of the listener's ports. Clients can connect to one for as long as it is open.
func (l *Listener) Sockets() ([]Socket, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var sockets []Socket
	for _, port := range l.ports {
		file, err := socket.Duplicate(port.file)
		if err != nil {
			for _, made := range sockets {
				err = errors.Join(err, made.File.Close())
			}
			return nil, err
		}
		sockets = append(sockets, Socket{port.label, port.requested, file})
	}
	return sockets, nil
}

// Retire closes the ports, and drains each connection at a random moment within spread, so that their clients do not
// all come back at once. Unlike Close it hurries no request. It returns when the last connection has gone or ctx ends,
// and Close must follow. It must not be called on a loop.
func (l *Listener) Retire(ctx context.Context, spread time.Duration) error {
	l.retiredBy.Store(int64(after(clock(), spread)))
	err := l.ClosePorts()
	l.eachConn((*Conn).planRetirement)
	if left := l.reactor.quotas.awaitEmpty(ctx, &l.quota); left > 0 {
		err = errors.Join(err, ctx.Err())
	}
	return err
}

// Retiring reports whether the connection's listener has had Retire.
func (c *Conn) Retiring() bool { return c.accepted() && c.peer.listener.retiredBy.Load() != 0 }

// RetirementLeft is the time until a retiring listener has drained its last connection.
func (c *Conn) RetirementLeft() time.Duration {
	if !c.accepted() {
		return 0
	}
	return max(time.Duration(c.peer.listener.retiredBy.Load())-c.loop.now, 0)
}

// planRetirement brings forward the deadline that a serving connection has for its age.
func (c *Conn) planRetirement() {
	if c.phase != serving || !c.Retiring() {
		return
	}
	if delay := rand.N(c.RetirementLeft() + 1); c.watchdog.deadline == 0 || c.loop.now+delay < c.watchdog.deadline {
		c.watchdog.setDeadline(delay)
	}
}

// Quiesce begins what Close does, for a listener with Sessions, and returns as soon as no handler runs or will run again. It does
// not wait for clients to take their replies. A request that has not started within patience never does, so its client can
// safely send it again. Close must follow, also after an error. It must not be called on a loop.
func (l *Listener) Quiesce(ctx context.Context, patience time.Duration) error {
	l.quiescing.Store(true)
	err := l.beginClosing()
	hurried, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	l.awaitHandlers(hurried)
	l.quiesced.Store(true)
	l.eachConn(func(c *Conn) {
		if p, is := c.driver.(*pipeline); is {
			p.advance()
		}
	})
	if !l.awaitHandlers(ctx) {
		err = errors.Join(err, ctx.Err())
	}
	return err
}

func (l *Listener) awaitHandlers(ctx context.Context) (ended bool) {
	for l.handling.Load() > 0 && ctx.Err() == nil {
		time.Sleep(quiescePollInterval)
	}
	return l.handling.Load() == 0
}

// readsOn exempts a client whose requests get no reply from the point that a drain fixes. It would never learn that
// later ones were dropped, so they are handled until it pauses.
func (p *pipeline) readsOn() bool { return p.oneWay && p.conn.peer.listener.quiescing.Load() }

// resetIsDue says that such a client has paused, or has run out of time. A reset makes its next write fail, where it would vanish after a FIN.
func (p *pipeline) resetIsDue() bool {
	c := p.conn
	if !p.readsOn() || p.unqueued != nil || len(p.frames) > 0 {
		return false
	}
	return c.phase == drained && !c.InTransit() || p.ending && c.outputDelivered()
}
