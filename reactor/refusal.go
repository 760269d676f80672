package reactor

import "time"

// A TLS client is reset only once it has sent its hello, because every other early end stops some client for good.
// franz-go takes a clean close for a wrong setting. kafka-python 3 never refreshes its metadata again after a reset
// that comes while it is still setting up TLS.
const (
	// defaultHelloPatience limits how long after its accept a connection is kept for that.
	defaultHelloPatience = time.Second
	// maxAwaitedHellos limits the refused connections that are kept, so that a silent flood gains nothing.
	maxAwaitedHellos = 64
)

// helloPatience returns how much longer an accepted connection that has sent no hello should be spared a reset.
func (c *Conn) helloPatience() time.Duration {
	if c.peer.listener.config.TLS == nil {
		return 0
	}
	return c.loop.config.helloPatience - (c.loop.now - c.watchdog.openedAt)
}

type refusalState uint8

const (
	throttled     refusalState = iota // it is not read, which slows its address down
	awaitingHello                     // it counts toward maxAwaitedHellos
)

// refusal is the driver of a connection that its address's quota turns away. It belongs to the loop.
type refusal struct {
	passive
	cause error
	state refusalState
}

func (c *Conn) refused() bool {
	_, refused := c.driver.(*refusal)
	return refused
}

// refuse resets a connection, after a hold if its address is too fast. It counts at once, since a drain or the client
// may end it first.
func refuse(c *Conn, hold time.Duration, cause error) {
	r := &refusal{cause: cause}
	c.driver = r
	if hold <= 0 {
		c.peer.countDrop(dropAddressLimit)
		r.timeOut(c)
		return
	}
	c.peer.countDrop(dropAddressRate)
	c.watchdog.setDeadline(clock() - c.loop.now + hold) // it counts from now, not from the start of the turn
}

func (r *refusal) suspended() bool { return r.state == throttled }

func (r *refusal) timeOut(c *Conn) {
	patience := c.helloPatience()
	if r.state == awaitingHello || patience <= 0 || !c.loop.reactor.quotas.tryAwaitHello(c.peer.listener) {
		c.Reset(r.cause)
		return
	}
	r.state = awaitingHello
	c.watchdog.setDeadline(patience)
	c.showAgain()
}

func (r *refusal) Receive(c *Conn, _ []byte) int {
	if r.state == awaitingHello {
		c.Reset(r.cause)
	}
	return 0
}

func (r *refusal) Notify(c *Conn, event Event) {
	if event == EndOfInput {
		c.Reset(r.cause)
	}
}

func (r *refusal) Closed(c *Conn, _ error) {
	if r.state == awaitingHello {
		c.loop.reactor.quotas.endAwaitingHello()
	}
}
