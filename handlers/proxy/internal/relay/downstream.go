package relay

import (
	"errors"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/rewrite"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// inputState says what is being done with the client's bytes. In the states after
// uploading, its socket is not read.
type inputState uint8

const (
	reading           inputState = iota
	uploading                    // the rest of a frame passes to the broker unseen
	awaitingUpstream             // it must connect, log in or check the broker first
	awaitingRoom                 // the queue of exchanges is full
	awaitingResponses            // the gate must see or count one first, or its own answer is queued
	examining                    // a worker has the next request, and the gate's client
	delaying                     // the verdict on the next request is not due yet
)

// downstream is the client's half of a relay, and the Protocol of its connection.
type downstream struct {
	config    *Config
	conn      *reactor.Conn
	upstream  upstream
	exchanges exchanges
	leaving   exchanges // whose responses have been written, until those have been sent
	node      int32
	// credentials are those of the client's principal at the brokers, if the policy gives it any.
	credentials *client.Credentials

	input   inputState
	awaited wire.APIKey    // the request that waits for the upstream
	held    *heldVerdict   // nil unless the next request has been examined or delayed
	pause   *reactor.Timer // nil until a request has had to wait
	upload  upload
	times   clientTimes

	ending
	client gate.Client
}

// Advertise makes a downstream the [rewrite.Directory] for its own responses.
func (d *downstream) Advertise(broker rewrite.Endpoint) (rewrite.Endpoint, bool) {
	return d.config.Front.Advertise(d.conn.Peer(), broker)
}

// Notify handles the events of the client's connection.
func (d *downstream) Notify(_ *reactor.Conn, event reactor.Event) {
	if d.life == closed {
		return
	}
	switch event {
	case reactor.Passed:
		if d.upload.left == 0 {
			d.uploaded()
		}
	case reactor.Flushed:
		d.noteFlushed()
	case reactor.HungUp:
		d.presence = max(d.presence, hungUp)
	case reactor.EndOfInput:
		d.endInput()
	case reactor.ListenerClosing:
		d.stopping = true
	case reactor.Drain:
		d.drain()
	case reactor.Moving:
		d.upstream.makeWay()
	case reactor.TimerFired:
		d.giveUp()
		if d.life == lastCall { // Its own timer is no news of the client.
			return
		}
	default:
	}
	d.settle()
}

// Closed ends the relay when the reactor has closed the client.
func (d *downstream) Closed(_ *reactor.Conn, cause error) {
	orderly := d.life == closed && (cause == nil || errors.Is(cause, d.cause))
	d.close(nil)
	d.abandonRecords(orderly)
	if d.input != examining { // Otherwise the worker still has the client.
		d.client.Close()
	}
}

// settle acts on whatever has just changed. Every entry point of either half ends with it.
func (d *downstream) settle() {
	if d.life == closed {
		return
	}
	d.sendCompleted()
	if d.input == awaitingUpstream && !d.upstream.accepts(d.awaited) {
		d.upstream.prepare(d.awaited)
	}
	pending := d.exchanges.length
	switch {
	case d.input == awaitingUpstream && d.upstream.accepts(d.awaited), d.input == awaitingResponses && pending == 0,
		d.input == awaitingRoom && pending <= d.config.MaxInFlight/2:
		d.resume()
	}
	d.settleTimes()
	// A client that has left is not spared the idle timeout.
	d.conn.SetOwed(d.presence == present && (pending > 0 || d.input == awaitingUpstream))
	if d.life != serving || d.presence != present || d.stopping || d.dismissal != undismissed {
		d.windDown()
	}
}

func (d *downstream) resume() {
	d.input = reading
	d.conn.Resume()
}

// complete gives an exchange its whole response, with the length. Any source may call
// it, in any order.
func (d *downstream) complete(e *exchange, reply []byte) {
	e.reply = reply
	d.sendCompleted()
}

// sendCompleted writes the responses whose turn has come.
func (d *downstream) sendCompleted() {
	for e := d.exchanges.oldest; e != nil && e.reply != nil; e = d.exchanges.oldest {
		e.written = metrics.Now()
		d.conn.WriteOwned(e.reply)
		d.conn.WriteOwned(e.rest)
		d.responded()
	}
}

// responded ends the oldest exchange, all of whose response has been written to the client.
func (d *downstream) responded() {
	e := d.exchanges.pop()
	if !isGreeting(e.key) && e.asker == theClient {
		d.history |= served
	}
	e.reply, e.rest = nil, nil
	d.leaving.push(e)
}

// isGreeting reports whether a request is one of those with which a client opens a connection.
func isGreeting(key wire.APIKey) bool { return key == wire.APIVersions || gate.IsSASL(key) }
