package relay

import (
	"errors"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	// abandonTimeout is how long a silent broker may keep a client that has
	// closed its side.
	abandonTimeout = 30 * time.Second
	// lastCallTimeout is how long acks=0 requests are still relayed after a drain
	// has sent its FIN. Their sender would never know that they were dropped.
	lastCallTimeout = time.Second
)

// ending is how far a relay has come toward closing.
type ending struct {
	cause              error // for the log; nil if nobody is at fault
	draining           bool  // the reactor has asked for an end
	finishing          bool  // take no more debts, and close once quiet
	discarding         bool  // a request was not relayed, so no later one may be
	inputEnded         bool
	sentUnacknowledged bool // the client uses acks=0
	lastCall           bool
	closed             bool
}

// refuse drops this request and all that follow. Replies already owed still go out.
func (r *relay) refuse(cause error) verdict {
	r.finishing, r.discarding, r.cause = true, true, cause
	return leave
}

func (r *relay) clientLeft() {
	r.finishing, r.inputEnded = true, true
	if r.quiet() {
		r.close(r.cause)
		return
	}
	r.client.SetTimer(abandonTimeout)
	// Kafka answers all that precedes a FIN in plaintext, but under TLS it drops
	// what it has buffered. There the close waits for the replies, unless one of
	// them can never come.
	if r.passingRequest || !r.config.Cluster.SpeaksTLS() {
		r.broker.CloseWrite()
	}
}

func (r *relay) brokerLeft() {
	switch {
	case r.upstreamLogin != nil:
		r.loginFailed(errors.New("it closed the connection"))
	case r.skippedLogin():
		r.close(fmt.Errorf("the client sent %v without logging in, and %s demands SASL", r.owed.oldest().key, r.brokerName()))
	case r.unproven != nil && r.owed.length > 0 && r.owed.oldest().key == wire.APIVersions && !r.inputEnded:
		// Every broker answers that. This is a port forwarder with nothing behind
		// it, say, and the next client should try elsewhere first.
		r.config.Cluster.Failed(r.unproven, errors.New("it accepted a connection and hung up without a response"))
		r.close(r.cause)
	default:
		if r.owed.length > 0 && !r.inputEnded {
			r.config.Cluster.Nudge()
		}
		r.close(r.cause)
	}
}

// skippedLogin recognises the one way in which Kafka says that it needs a login:
// by hanging up on the first request that is not part of one.
func (r *relay) skippedLogin() bool {
	return !r.config.OwnAuth && r.config.Cluster.DemandsLogin() && !r.passthrough.served &&
		r.owed.length > 0 && r.owed.oldest().key != wire.APIVersions && r.owed.oldest().key != wire.SASLHandshake
}

// finish closes a relay that owes nothing.
func (r *relay) finish() {
	switch {
	case !r.sentUnacknowledged || r.discarding || r.inputEnded:
		r.close(r.cause)
	case !r.lastCall:
		r.lastCall = true
		r.client.CloseWrite()
		r.client.SetTimer(lastCallTimeout)
	}
}

// close ends both connections, each after what has been written to it.
func (r *relay) close(cause error) {
	if r.closed {
		return
	}
	r.closed, r.discarding = true, true
	r.client.Close(cause)
	if r.broker != nil {
		r.broker.Close(nil)
	}
}
