package relay

import (
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
)

// A client with acks=0 takes a request for delivered once its kernel has it, so no moment is safe for closing. The last
// call therefore sends only FIN, and relays on. Most clients see that, close their side and send the rest elsewhere, and
// nothing is lost. Some never read such a connection. Those are reset, which makes their next write fail where it would
// vanish after a close. Only a write that crosses the reset is lost, so the reset goes early into a pause:
//
//	listening   for lastCallTimeout, to learn how long the client pauses; again while anything is held up
//	aiming      at a quarter of that pause after a request
//	overdue     no such pause came; the end of any request will do

const (
	// lastCallTimeout is the length of each of those steps, and the silence that ends them all.
	lastCallTimeout = time.Second
	// maxLastCall gives requests that are held up, by a quota or the broker, as long as a client that has left.
	maxLastCall  = abandonTimeout
	pauseDivisor = 4
)

type callStep uint8

const (
	listening callStep = iota
	aiming
	overdue
)

// call is the state of a last call. Its times are by metrics.Now.
type call struct {
	step                  callStep
	began, stepBegan      time.Duration
	heardAt, longestPause time.Duration
}

func (d *downstream) beginLastCall() {
	now := metrics.Now()
	d.life, d.call = lastCall, &call{began: now, stepBegan: now, heardAt: now}
	d.conn.CloseWrite()
	d.conn.SetTimer(lastCallTimeout)
}

// heardInLastCall follows whatever has happened on the connection, which is nearly always a request.
func (d *downstream) heardInLastCall() {
	c, now := d.call, metrics.Now()
	pause := now - c.heardAt
	c.heardAt = now
	if d.conn.Retiring() { // A backlog that moves may take as long as the listener allows.
		c.began = now
	}
	switch {
	case c.step == listening:
		c.longestPause = max(c.longestPause, pause)
	case c.step == aiming && now-c.stepBegan < lastCallTimeout:
		d.conn.SetTimer(max(c.longestPause/pauseDivisor, 1))
	case c.step == aiming:
		c.step = overdue
		d.conn.SetTimer(1)
	}
}

// continueLastCall answers the connection's timer.
func (d *downstream) continueLastCall() {
	c, now := d.call, metrics.Now()
	heldUp := d.input > uploading || d.conn.Unsent() > 0
	underWay := heldUp || d.input == uploading || d.conn.InTransit()
	switch {
	case now-c.began >= maxLastCall:
	case heldUp, underWay && now-c.heardAt >= lastCallTimeout:
		*c = call{began: c.began, stepBegan: now, heardAt: now}
		d.conn.SetTimer(lastCallTimeout)
		return
	case c.step == listening && now-c.heardAt < lastCallTimeout:
		c.step, c.stepBegan = aiming, now
		c.longestPause = max(c.longestPause, now-c.heardAt)
		d.conn.SetTimer(c.heardAt + lastCallTimeout - now)
		return
	case underWay:
		d.conn.SetTimer(max(c.longestPause/pauseDivisor, 1))
		return
	}
	d.conn.Reset(d.cause)
	d.close(d.cause)
}

// passOver deals with a request that cannot begin an exchange. If that is because the connection is ending, it never reaches
// Kafka, so the client can safely send it again. It is taken out of the way of requests with acks=0 that may follow.
func (d *downstream) passOver(request *gate.Request) fate {
	switch {
	case d.input != reading:
		return stays
	case !request.Whole():
		d.conn.Want(prefixBytes + request.Size)
		return stays
	}
	d.held = nil
	return consumed
}
