// Package relay moves frames between one client and one broker.
//
// A relay lives on a loop, with both of its connections, and no field of it is
// touched anywhere else. It reads each request's header, notes what reply is
// owed, and forwards every whole run of frames in one piece. A frame that is
// longer than what has arrived is passed on unseen.
//
// The broker answers in order, so the oldest note says what the next response
// is, and whether it may hold an address.
//
// Anything out of the ordinary stops the client's input until the relay is
// quiet, that is, until nothing is owed: an answer of our own, a SASL handshake,
// the renewal of our login. That keeps replies in order without a second queue,
// and costs the client nothing, since Kafka too serves one request at a time.
package relay

import (
	"fmt"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/front"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/rewrite"
	"github.com/headgate-kafka/headgate/reactor"
)

// prefixBytes is the size of the length that precedes each frame.
const prefixBytes = 4

// Config is what the relays of one listener share. It never changes.
type Config struct {
	Front    *front.Front
	Cluster  *cluster.Cluster
	Counters *Counters
	// Owns reports whether an address is one of the proxy's own.
	Owns func(netip.AddrPort) bool
	// OwnAuth logs each connection in with the cluster's credentials; the client's
	// own login then ends at Headgate.
	OwnAuth bool

	ConnectTimeout                      time.Duration
	MaxRewriteBytes, MaxRequestBytes    int
	MaxInFlight                         int
	SendBufferBytes, ReceiveBufferBytes int
}

// Counters count what is rare enough for all loops to share a cache line.
type Counters struct {
	Rewritten, HintsRemoved, Denied atomic.Uint64
}

// wait is the reason why the client's input is stopped.
type wait uint8

const (
	running     wait = iota
	forUpstream      // the dial, or our login at the broker
	forQuiet
	forRoom   // in the queue of owed replies
	forAnswer // one of our own, which is on a worker or held back
)

type relay struct {
	config *Config
	client *reactor.Conn
	broker *reactor.Conn // nil until a request needs it
	node   int32
	owed   queue

	waiting         wait
	inputHeld       bool // the wait left some of the client's bytes unconsumed
	passingRequest  bool
	passingResponse bool
	scanning        bool // a response is streaming through scanner
	scanner         rewrite.Scanner
	scannedKey      int16

	dialling      *dialling       // nil unless a dial is under way
	unproven      *cluster.Target // connected, until its first response
	upstreamLogin *upstreamLogin
	renewAt       time.Duration // by clock; zero if our login does not expire

	login       *dispatch.Login // the client's, where Headgate checks it
	passthrough passthrough     // the client's, where the broker does
	heldAnswer  *answer         // a refusal that waits out its delay

	ending
}

// The two connections need a Protocol each, and these cost no allocation.
type (
	clientSide relay
	brokerSide relay
)

// Accept starts the relay for a new client.
func (c *Config) Accept(conn *reactor.Conn) reactor.Protocol {
	r := &relay{config: c, client: conn}
	if c.OwnAuth {
		r.login = dispatch.NewLogin(c.Front.Kafka)
	}
	if c.Front.Kafka.SASL == nil {
		conn.Peer().MarkLoggedIn()
	}
	var err error
	if r.node, err = c.Front.Route(conn.Peer()); err != nil {
		r.close(err)
	}
	return (*clientSide)(r)
}

// Advertise makes a relay the [rewrite.Directory] for its own responses.
func (r *relay) Advertise(broker rewrite.Endpoint) (rewrite.Endpoint, bool) {
	return r.config.Front.Advertise(r.client.Peer(), broker)
}

var epoch = time.Now()

// clock reads only the monotonic clock, which halves the cost of time.Now.
func clock() time.Duration { return time.Since(epoch) }

func (r *relay) quiet() bool { return r.owed.length == 0 && !r.passingResponse && !r.scanning }

// settle acts on whatever has just changed. Every entry point ends with it.
func (r *relay) settle() {
	switch {
	case r.closed:
		return
	case r.waiting == forQuiet && r.quiet(), r.waiting == forRoom && r.owed.length <= r.config.MaxInFlight/2:
		r.resume()
	}
	r.client.SetOwed(!r.inputEnded && (r.owed.length > 0 || r.waiting == forUpstream))
	if r.draining && !r.inputHeld {
		r.finishing = true // requests that had arrived before the drain have gone out
	}
	if r.finishing && r.waiting == running && r.quiet() && !r.passingRequest {
		r.finish()
	}
}

func (r *relay) resume() {
	r.waiting = running
	r.client.Resume()
}

// Notify handles the events of the client's connection.
func (c *clientSide) Notify(_ *reactor.Conn, event reactor.Event) {
	r := (*relay)(c)
	if r.closed {
		return
	}
	switch event {
	case reactor.Passed:
		r.passingRequest = false
	case reactor.EndOfInput:
		r.clientLeft()
	case reactor.Drain:
		r.draining = true
	case reactor.TimerFired:
		r.clientTimerFired()
	default:
	}
	r.settle()
}

func (r *relay) clientTimerFired() {
	switch {
	case r.heldAnswer != nil:
		r.deliver(*r.heldAnswer)
	case r.dialling != nil:
		r.findTargets()
	case r.inputEnded && r.client.Unsent() > 0:
		r.client.SetTimer(abandonTimeout) // a slow reader, not a silent broker
	default:
		r.close(nil)
	}
}

// Notify handles the events of the broker's connection.
func (b *brokerSide) Notify(_ *reactor.Conn, event reactor.Event) {
	r := (*relay)(b)
	if r.closed {
		return
	}
	switch event {
	case reactor.Connected:
		r.connected()
	case reactor.Passed:
		r.passingResponse = false
	case reactor.EndOfInput:
		r.brokerLeft()
	case reactor.TimerFired:
		r.loginFailed(errLoginTimeout)
	default:
	}
	r.settle()
}

// Closed ends the relay when the reactor has closed the client.
func (c *clientSide) Closed(*reactor.Conn, error) { (*relay)(c).close(nil) }

// Closed ends the relay, unless it was a dial that failed.
func (b *brokerSide) Closed(_ *reactor.Conn, cause error) {
	r := (*relay)(b)
	r.broker = nil
	if r.dialling != nil && !r.closed {
		r.dialFailed(cause)
		return
	}
	if cause != nil {
		cause = fmt.Errorf("%s: %w", r.brokerName(), cause)
	}
	r.close(cause)
}
