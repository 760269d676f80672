package relay

import (
	"time"

	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// abandonTimeout is how long a silent broker may keep a client that has closed its side.
	abandonTimeout = 30 * time.Second
	// stopTimeout is how long a silent broker may hold up a stop with requests that the
	// client can safely send again, such as a long poll or a join.
	stopTimeout = time.Second
)

// life only ever moves down this list.
type life uint8

const (
	serving    life = iota
	finishing       // no exchange begins; it closes when the last has ended
	lastCall        // FIN has been sent, and only acks=0 requests are relayed
	discarding      // a request was refused, so no later one may be relayed
	closed
)

// presence is whether the client still sends.
type presence uint8

const (
	present presence = iota
	hungUp           // it has closed its side, behind requests that are still unread
	gone             // all that it sent has been dealt with
)

// history is the set of things that have happened on a connection.
type history uint8

const (
	served             history = 1 << iota // the client has had a response to more than greetings
	sentUnacknowledged                     // a request with acks=0 has been relayed
	refused                                // it is at fault, and a retry would not help
)

// requestKinds is a set of the kinds of request that an ending must look out for.
type requestKinds uint8

const (
	unacknowledged requestKinds = 1 << iota // a Produce with acks=0
	unrepeatable                            // one that isRepeatable does not list
)

// ending is how far a downstream has come toward closing.
type ending struct {
	life      life
	presence  presence
	history   history
	stopping  bool // the listener is closing
	dismissal dismissal

	waiting requestKinds // of what is in the input, whole or in part
	call    *call        // nil before the last call

	patience time.Duration // what the connection's timer was last set to; it gives up on the broker
	cause    error         // for the log; nil if nobody is at fault
}

// refuse drops the next request and all that follow. Pending responses still go out.
func (d *downstream) refuse(cause error) {
	if d.life < discarding {
		d.life, d.cause = discarding, d.client.Blame(cause)
		d.history |= refused
	}
}

// usesUnacknowledged reports whether the client is known to send requests whose loss it would not notice.
func (d *downstream) usesUnacknowledged() bool {
	return d.history&sentUnacknowledged != 0 || d.waiting&unacknowledged != 0
}

// needsLastCall reports whether a close could drop such a request. A retiring listener has the time to assume so of every client.
func (d *downstream) needsLastCall() bool {
	return d.usesUnacknowledged() || d.conn.Retiring() && d.established()
}

// survey looks at the requests that have not been taken. It leaves those beyond MaxInFlight for when their turn is nearer.
func (d *downstream) survey(waiting []byte) (kinds requestKinds) {
	for left := d.config.MaxInFlight; len(waiting) >= prefixBytes; left-- {
		size, err := reactor.FrameSize(waiting[:prefixBytes], d.config.MaxRequestBytes)
		if err != nil {
			break
		}
		if left == 0 {
			return kinds | unrepeatable
		}
		end := min(len(waiting), prefixBytes+size)
		kinds |= kindOf(waiting[prefixBytes:end])
		waiting = waiting[end:]
	}
	return kinds
}

func kindOf(frame []byte) requestKinds {
	header, body, err := wire.ReadRequestHeader(frame)
	if err != nil || isRepeatable(header.Key) {
		return 0
	}
	if header.Key == wire.Produce {
		if acks, err := wire.ReadProduceAcks(body, header.Version); err == nil && acks == 0 {
			return unacknowledged
		}
	}
	return unrepeatable
}

func (d *downstream) endInput() {
	d.life, d.presence = max(d.life, finishing), gone
	if d.exchanges.length == 0 {
		d.close(d.cause)
		return
	}
	d.upstream.endRequests(d.input == uploading)
}

// windDown closes a connection that is ending as soon as that harms nobody.
func (d *downstream) windDown() {
	d.followDismissal()
	switch {
	case d.life == closed:
	case d.life == lastCall && d.presence != gone:
		d.heardInLastCall()
	case d.life == serving || d.exchanges.length > 0 || d.input != reading && d.presence != gone:
		d.setPatience()
	case !d.needsLastCall() || d.life == discarding || d.presence == gone:
		d.drop(d.cause)
	default:
		d.beginLastCall()
	}
}

func (d *downstream) setPatience() {
	var patience time.Duration
	switch {
	case d.life == lastCall:
		return
	case d.stopping && d.repeatable():
		patience = stopTimeout
	case d.presence != present:
		patience = abandonTimeout
	case d.dismissal == awaitingEstablishment && d.exchanges.length == 0 && d.input == reading:
		patience = greetingTimeout
	}
	if patience != d.patience {
		d.patience = patience
		d.conn.SetTimer(patience)
	}
}

// heardFromBroker starts the wait for a silent broker afresh.
func (d *downstream) heardFromBroker() {
	if d.patience > 0 && d.life != lastCall {
		d.conn.SetTimer(d.patience)
	}
}

func (d *downstream) giveUp() {
	switch {
	case d.life == lastCall:
		d.continueLastCall()
	case d.conn.Unsent() > 0, d.patience == greetingTimeout && d.conn.InTransit():
		d.heardFromBroker() // a slow client, not a silent broker
	default:
		d.drop(d.cause)
	}
}

// repeatable reports whether cutting the connection would leave no write in doubt. What is still unread may be one.
func (d *downstream) repeatable() bool {
	if d.usesUnacknowledged() || d.waiting != 0 || d.conn.DrainAwaitsInput() || d.input == uploading || d.input == awaitingUpstream && d.awaited == wire.Produce {
		return false
	}
	for e := d.exchanges.oldest; e != nil; e = e.next {
		if e.reply == nil && !isRepeatable(e.key) {
			return false
		}
	}
	return true
}

// isRepeatable lists the requests that can wait long at a broker, and those that clients
// queue behind them. Every client sends these again after losing a connection.
func isRepeatable(key wire.APIKey) bool {
	switch key {
	case wire.Fetch, wire.ShareFetch, wire.JoinGroup, wire.SyncGroup,
		wire.Heartbeat, wire.Metadata, wire.FindCoordinator, wire.ListOffsets, wire.OffsetFetch, wire.OffsetForLeaderEpoch,
		wire.GetTelemetrySubscriptions, wire.PushTelemetry:
		return true
	}
	return isGreeting(key)
}

// drop ends the relay for a reason that may pass, such as an outage or a drain. A client
// that has not been served yet gets a reset. It takes a clean close for a broker that
// refuses its security settings, and franz-go then fails its records without a retry.
func (d *downstream) drop(cause error) {
	if d.life != closed && d.history&(served|sentUnacknowledged|refused) == 0 && d.presence != gone {
		d.conn.Reset(cause)
	}
	d.close(cause)
}

// close ends both halves, each after what has been written to it.
func (d *downstream) close(cause error) {
	if d.life != closed {
		d.life = closed
		d.conn.Close(cause)
		d.upstream.close()
	}
}
