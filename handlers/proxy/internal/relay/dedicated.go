package relay

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/rewrite"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// maxGreetingBytes is the largest first request that is kept to be sent to another address.
const maxGreetingBytes = 4 << 10

// linkState is how far a dedicated connection has come. Until the client has had a
// response, a failure goes back to dialling, at the next address.
//
//	disconnected ─► locating ─► dialling ─► (loggingIn) ─► unchecked ─► checking ─► checked ⇄ renewing
//	                                                          ⇅
//	                                                       greeting
type linkState uint8

const (
	disconnected linkState = iota // until the first request, so that a health check costs Kafka nothing
	locating                      // no address is known for the broker yet
	dialling
	loggingIn // with Headgate's own credentials
	unchecked // only ApiVersions and SASL may pass
	greeting  // the first of those awaits its response
	checking  // the broker is being asked for its cluster's id
	checked
	renewing   // Headgate's own login
	confirming // the client has gone, and the broker is asked whether it has taken all requests
	confirmed
)

// responseState is where the broker's input stands.
type responseState uint8

const (
	betweenResponses responseState = iota
	scanningResponse               // it streams through the scanner, which looks for leader hints
	passingResponse                // its rest goes to the client as it is
)

// dedicated is an upstream connection that serves one client, and its Protocol. The broker
// answers in order, so the client's oldest exchange says what the next response is.
type dedicated struct {
	downstream *downstream
	state      linkState
	response   responseState
	left       int32 // of the piece that is under way, beyond what the reactor passes on unseen

	conn    *reactor.Conn   // nil unless it is dialling or further
	search  *search         // nil once the connection is checked
	session *client.Session // nil unless Headgate logs in itself
	scanner rewrite.Scanner
}

func (u *dedicated) route(request gate.Request, _ []byte) route {
	if u.accepts(request.Header.Key) {
		return relayed
	}
	return later
}

func (*dedicated) submit(*exchange) {}
func (*dedicated) makeWay()         {} // A partner moves along.

func (u *dedicated) accepts(key wire.APIKey) bool {
	switch u.state {
	case checked:
		return u.session == nil || !u.session.MustRenew()
	case unchecked:
		return isGreeting(key)
	default:
		return false
	}
}

func (u *dedicated) prepare(wire.APIKey) {
	switch {
	case u.state == disconnected:
		u.beginSearch()
	case u.downstream.exchanges.length > 0: // Our own requests need the connection to themselves.
	case u.state == unchecked:
		u.askClusterID()
	case u.state == checked:
		u.logIn(renewing)
	}
}

func (u *dedicated) send(frames []byte, missing int) {
	u.conn.Forward(frames)
	if u.state == unchecked && u.search.progress == unheard {
		u.state, u.search.greeting = greeting, nil
		if missing == 0 && len(frames) <= maxGreetingBytes {
			u.search.greeting = slices.Clone(frames)
		}
		u.awaitSignOfLife()
	}
}

func (u *dedicated) sendOwned(frame []byte) { u.conn.WriteOwned(frame) }

// Kafka answers all that precedes a FIN in plaintext, but under TLS it drops what it has
// buffered. There the close waits for the responses, unless one of them can never come.
func (u *dedicated) endRequests(midFrame bool) {
	if u.conn != nil && (midFrame || !u.downstream.config.Cluster.SpeaksTLS()) {
		u.conn.CloseWrite()
	}
}

func (u *dedicated) close() {
	if u.conn != nil && !u.beginConfirming() {
		u.conn.Close(nil)
	}
}

func (u *dedicated) release() {
	u.close()
	u.conn = nil
}

// Notify handles the events of the broker's connection.
func (u *dedicated) Notify(conn *reactor.Conn, event reactor.Event) {
	d := u.downstream
	if conn == u.conn && u.state == confirming && (event == reactor.EndOfInput || event == reactor.TimerFired) {
		u.endConfirming()
	}
	if conn != u.conn || d.life == closed {
		return
	}
	switch event {
	case reactor.Connected:
		u.connected()
	case reactor.Passed:
		if u.response == passingResponse && u.left == 0 { // and not only some of its records
			u.response = betweenResponses
			d.responded()
		}
		d.heardFromBroker()
	case reactor.EndOfInput:
		u.lost(nil)
	case reactor.TimerFired:
		u.failed(errSilent)
	default:
	}
	d.settle()
}

// Closed handles a dial that failed, and a connection that broke.
func (u *dedicated) Closed(conn *reactor.Conn, cause error) {
	if conn == u.conn && u.state == confirming {
		u.endConfirming()
	}
	if conn == u.conn && u.downstream.life != closed {
		u.lost(cause)
		u.downstream.settle()
	}
}

// lost handles the end of the broker's connection. The cause is nil if the broker hung up.
func (u *dedicated) lost(cause error) {
	d := u.downstream
	if u.state == checked {
		u.conn.Close(nil) // Nothing more can be confirmed.
	}
	switch {
	case u.state == dialling:
		u.failed(cause)
		return
	case d.presence == gone:
		d.close(d.cause)
		return
	case u.state == checking && !d.config.OwnAuth && !d.client.LoggedIn() && d.config.Cluster.DemandsLogin():
		// Hanging up on the first request that is no part of a login is Kafka's one way to ask for one.
		d.close(fmt.Errorf("the client sent %v without logging in, and %s demands SASL", d.awaited, u.name()))
		return
	case u.state == checking && d.config.OwnAuth && u.session == nil && d.config.Cluster.DemandsLogin():
		d.close(fmt.Errorf("%s demands SASL, and Headgate has no login for %s: set upstream.credentials.file", u.name(), d.client.Principal()))
		return
	case u.state != checked && u.state != unchecked:
		u.failed(cmp.Or(cause, errHungUp))
		return
	}
	if e := d.exchanges.oldest; e != nil {
		d.config.Cluster.Nudge()
		if d.config.FanIn != nil {
			d.config.FanIn.Invalidate()
		}
		u.reviewHangUp(e)
	}
	if d.cause == nil && cause != nil {
		d.cause = fmt.Errorf("%s: %w", u.name(), cause)
	}
	d.drop(d.cause)
}

func (u *dedicated) reviewHangUp(e *exchange) {
	if e.review == nil {
		return
	}
	if _, err := e.review(nil); err != nil {
		u.downstream.refuse(err)
	}
}

func (u *dedicated) name() string {
	if u.downstream.node == cluster.AnyNode {
		return "the bootstrap broker"
	}
	return fmt.Sprintf("broker %d", u.downstream.node)
}
