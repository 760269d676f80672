package relay

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// bareToken stands in the queue for a token that follows SaslHandshake v0. Such
// a frame has no header, and neither has its reply.
const bareToken wire.APIKey = -1

// tokenRounds is how many bare tokens each mechanism sends when it succeeds.
// Nothing else shows where they end and requests begin, so a mechanism without a
// fixed count, such as GSSAPI, needs handshake v1.
var tokenRounds = map[string]uint8{"PLAIN": 1, "OAUTHBEARER": 1, "SCRAM-SHA-256": 2, "SCRAM-SHA-512": 2}

// passthrough follows a login between the client and the broker.
type passthrough struct {
	rounds      uint8 // of the handshake in flight
	tokensLeft  uint8 // bare ones, from the client
	repliesLeft uint8 // to tokens, until the login counts as done
	loggedIn    bool  // as far as we can count; the broker enforces the rest
	served      bool  // the broker has answered a request that needs a login
}

func (r *relay) mustLogInAtBroker() bool {
	return r.config.Front.Kafka.SASL != nil && !r.config.OwnAuth && !r.passthrough.loggedIn
}

// refuseBeforeLogin first waits for what is owed, which may complete the login.
func (r *relay) refuseBeforeLogin(cause error) verdict {
	if !r.quiet() {
		r.waiting = forQuiet
		return leave
	}
	return r.refuse(cause)
}

func (r *relay) loginFrameBytes() int { return dispatch.LoginFrameBytes(r.config.Front.Kafka.SASL) }

func (r *relay) judgeSASL(next frame, head request) verdict {
	switch {
	case r.config.OwnAuth:
		// The connection's login is ours, and this listener checks none.
		return r.answer(next, head, func([]byte) answer { return refuseLogin(head) })
	case head.key == wire.SASLAuthenticate:
		return r.relay(head)
	case len(next.arrived) < next.size:
		return r.gather(next, head.key)
	}
	mechanism, err := readMechanism(next.arrived)
	if err != nil {
		return r.refuse(fmt.Errorf("malformed SaslHandshake request: %w", err))
	}
	rounds := tokenRounds[mechanism]
	if rounds == 0 && head.version == 0 {
		return r.answer(next, head, func([]byte) answer { return refuseMechanism(head, mechanism) })
	}
	outcome := r.relay(head)
	if outcome == forward {
		// Only the broker's consent turns the next frames into tokens. Otherwise
		// a request could slip past the deny list and the rewriting as one.
		r.passthrough.rounds = max(rounds, 1)
		r.waiting = forQuiet
	}
	return outcome
}

func readMechanism(frame []byte) (string, error) {
	_, body, err := wire.ReadRequestHeader(frame)
	var handshake kmsg.SASLHandshakeRequest
	if err == nil {
		err = wire.Decode(&handshake, body)
	}
	return handshake.Mechanism, err
}

// follows reports whether the response to a request bears on the login.
func (p *passthrough) follows(key wire.APIKey) bool {
	return key == wire.SASLHandshake || key == wire.SASLAuthenticate && p.repliesLeft > 0
}

// loginAnswered takes a whole response that the passthrough follows.
func (r *relay) loginAnswered(asked request, response []byte) {
	_, body, err := wire.ReadResponseHeader(response, asked.key, asked.version)
	switch p := &r.passthrough; {
	case err != nil || len(body) < 2 || binary.BigEndian.Uint16(body) != 0: // both begin with an error code
	case asked.key == wire.SASLAuthenticate:
		r.tokenAccepted()
	case asked.version == 0:
		p.repliesLeft, p.tokensLeft = p.rounds, p.rounds
	default:
		p.repliesLeft = p.rounds
	}
}

func (r *relay) tokenAccepted() {
	if r.passthrough.repliesLeft--; r.passthrough.repliesLeft == 0 {
		r.passthrough.loggedIn = true
		r.client.Peer().MarkLoggedIn()
	}
}

func (r *relay) relayToken(now time.Duration) verdict {
	outcome := r.relay(request{sent: now, key: bareToken})
	if outcome == forward {
		r.passthrough.tokensLeft--
	}
	return outcome
}

func refuseMechanism(head request, mechanism string) answer {
	return answer{
		reply: wire.AppendResponse(nil, head.correlationID, &kmsg.SASLHandshakeResponse{
			ErrorCode: int16(wire.UnsupportedSASLMechanism), SupportedMechanisms: slices.Sorted(maps.Keys(tokenRounds)),
		}),
		err: fmt.Errorf("SASL mechanism %.64q can be relayed only after SaslHandshake v1, and the client sent v0", mechanism),
	}
}

// refuseLogin answers as a Kafka listener without SASL does.
func refuseLogin(head request) answer {
	const code = int16(wire.IllegalSASLState)
	var response kmsg.Response = &kmsg.SASLHandshakeResponse{Version: head.version, ErrorCode: code}
	if head.key == wire.SASLAuthenticate {
		response = &kmsg.SASLAuthenticateResponse{Version: head.version, ErrorCode: code}
	}
	return answer{reply: wire.AppendResponse(nil, head.correlationID, response)}
}
