package relay

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/rewrite"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// requestHeadBytes covers a request's key, version and correlation id.
const requestHeadBytes = 8

// verdict is what becomes of the frame at the start of the client's input.
type verdict uint8

const (
	leave   verdict = iota // unconsumed: more bytes are needed, or the relay waits
	forward                // to the broker, with whatever of it has yet to arrive
	absorb                 // it is whole, and answered here
)

// frame is a request of which at least the head has arrived.
type frame struct {
	size    int    // without the prefix
	arrived []byte // borrowed; without the prefix, and no longer than size
}

// Receive relays the client's requests.
func (c *clientSide) Receive(_ *reactor.Conn, data []byte) int {
	r := (*relay)(c)
	now := clock()
	run, consumed := 0, 0 // the run of frames to forward is data[:run]
	for consumed < len(data) && r.waiting == running && !r.discarding {
		next, outcome := r.nextRequest(data[consumed:], now)
		if outcome == leave {
			break
		}
		consumed += prefixBytes + next.size
		if outcome == forward {
			run = consumed
		}
	}
	if run > 0 {
		r.broker.Forward(data[:min(run, len(data))])
	}
	if run > len(data) {
		r.passingRequest = true
		r.client.Pass(run - len(data))
	}
	if r.discarding || consumed > len(data) {
		consumed = len(data)
	}
	r.inputHeld = r.waiting != running && consumed < len(data)
	if r.waiting != running {
		r.client.Pause()
	}
	if r.waiting == forUpstream {
		r.prepareUpstream() // after the run, because a login must follow it
	}
	r.settle()
	return consumed
}

// nextRequest judges the frame at the start of input.
func (r *relay) nextRequest(input []byte, now time.Duration) (frame, verdict) {
	if len(input) < prefixBytes {
		return frame{}, r.want(prefixBytes)
	}
	size, err := reactor.FrameSize(input[:prefixBytes], r.config.MaxRequestBytes)
	if err == nil && r.login != nil {
		err = r.login.Admit(size)
	}
	if err != nil {
		return frame{}, r.refuse(err)
	}
	if r.mustLogInAtBroker() && size > r.loginFrameBytes() {
		return frame{}, r.refuseBeforeLogin(fmt.Errorf("a frame of %d bytes before the login is over sasl.server.max.receive.size, which is %d", size, r.loginFrameBytes()))
	}
	next := frame{size: size, arrived: input[prefixBytes:min(len(input), prefixBytes+size)]}
	switch head := min(size, requestHeadBytes); {
	case len(next.arrived) < head:
		return next, r.want(prefixBytes + head)
	case r.passthrough.tokensLeft > 0:
		return next, r.relayToken(now)
	case r.login != nil && r.login.Wants(next.arrived):
		return next, r.answer(next, request{key: bareToken}, r.stepLogin)
	case size < requestHeadBytes:
		return next, r.refuse(fmt.Errorf("a frame of %d bytes is too short for a Kafka request", size))
	}
	return next, r.judge(next, request{
		sent:          now,
		key:           wire.APIKey(binary.BigEndian.Uint16(next.arrived)),
		version:       int16(binary.BigEndian.Uint16(next.arrived[2:])),
		correlationID: int32(binary.BigEndian.Uint32(next.arrived[4:])),
	})
}

// judge applies the policy to a request that has a header.
func (r *relay) judge(next frame, head request) verdict {
	newest, relayable := rewrite.Relayable(int16(head.key))
	switch {
	case !relayable:
		return r.refuse(fmt.Errorf("the API %v is not relayed: it is unknown, or for brokers and controllers only", head.key))
	case head.key == wire.APIVersions:
		if head.version < 0 || head.version > newest {
			return r.answer(next, head, func([]byte) answer { return refuseVersion(head) })
		}
	case head.version < 0 || head.version > newest:
		return r.refuse(fmt.Errorf("%v v%d is not relayed: the newest that ApiVersions offers is v%d", head.key, head.version, newest))
	case head.key == wire.SASLHandshake || head.key == wire.SASLAuthenticate:
		return r.judgeSASL(next, head)
	case r.mustLogInAtBroker():
		return r.refuseBeforeLogin(fmt.Errorf("the client sent %v without logging in, and this listener demands SASL", head.key))
	case r.config.Front.Kafka.Deny.Denies(head.key):
		return r.answer(next, head, r.deny)
	case head.key == wire.Produce:
		return r.judgeProduce(next, head)
	}
	return r.relay(head)
}

// judgeProduce reads as far as acks, since acks=0 is owed no reply.
func (r *relay) judgeProduce(next frame, head request) verdict {
	var acks int16
	_, body, err := wire.ReadRequestHeader(next.arrived)
	if err == nil {
		acks, err = wire.ReadProduceAcks(body, head.version)
	}
	switch {
	case err == nil && acks != 0:
		return r.relay(head)
	case errors.Is(err, wire.ErrTruncated) && len(next.arrived) < next.size:
		// Doubling keeps a header that trickles in from being parsed again and again.
		return r.want(prefixBytes + min(next.size, 2*len(next.arrived)))
	case err != nil:
		return r.refuse(fmt.Errorf("malformed Produce request: %w", err))
	case !r.upstreamReady(head.sent):
		return leave
	}
	r.sentUnacknowledged = true
	r.count(head)
	return forward
}

// relay admits a request that is owed a reply.
func (r *relay) relay(head request) verdict {
	switch {
	case r.finishing:
		return r.refuse(nil) // never sent, so the client can safely send it again
	case !r.upstreamReady(head.sent):
		return leave
	case r.owed.length >= r.config.MaxInFlight:
		r.waiting = forRoom
		return leave
	}
	r.owed.push(head)
	return forward
}

// upstreamReady reports whether the broker can take a request, and otherwise
// makes the relay wait until it can.
func (r *relay) upstreamReady(now time.Duration) bool {
	switch {
	case r.broker != nil && (r.renewAt == 0 || now < r.renewAt):
		return true
	case r.quiet():
		r.waiting = forUpstream
	default:
		r.waiting = forQuiet
	}
	return false
}

func (r *relay) want(bytes int) verdict {
	r.client.Want(bytes)
	return leave
}

// gather asks for the rest of a request that has to be seen whole.
func (r *relay) gather(next frame, key wire.APIKey) verdict {
	if key != wire.Produce && next.size > dispatch.MaxControlFrameBytes {
		return r.refuse(fmt.Errorf("a request of %d bytes is over the limit of %d for one that Headgate must read",
			next.size, dispatch.MaxControlFrameBytes))
	}
	return r.want(prefixBytes + next.size)
}

// count records a request that has no time at the broker.
func (r *relay) count(head request) {
	if head.key != bareToken {
		r.config.Front.Metrics.Count(r.client.LoopID(), head.key, head.version)
	}
}
