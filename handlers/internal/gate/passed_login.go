package gate

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/internal/sasl"
	"github.com/headgate-kafka/headgate/wire"
)

// unknownPrincipalPrefix, with the mechanism, stands for a client whose tokens do not name it.
const unknownPrincipalPrefix = "Unknown:"

// tokenCounts is how many tokens each mechanism sends when it succeeds. Nothing else shows
// where bare tokens end and requests begin, so any other mechanism, such as GSSAPI,
// needs handshake version 1.
var tokenCounts = map[string]int{sasl.Plain: 1, sasl.OAuthBearer: 1, sasl.SCRAMSHA256: 2, sasl.SCRAMSHA512: 2}

// passedLogin follows a login between the client and a broker. Its state changes only when
// the broker responds: a client that could declare its next frames to be tokens could
// slip a request past the other rules as one.
type passedLogin struct {
	client   *Client
	attempt  *passedAttempt // nil unless the broker awaits tokens
	accepted string         // the principal, once the broker has accepted a login
}

// passedAttempt is a login or a renewal whose handshake the broker has accepted.
type passedAttempt struct {
	mechanism string
	state     loginState // one of the two token states
	user      string     // as the first token claims
	accepted  int        // tokens
	counted   bool       // as a failure
}

func (l *passedLogin) principal() string { return l.accepted }

func (*passedLogin) close() {}

func (l *passedLogin) expectsBareToken() bool {
	return l.attempt != nil && l.attempt.state == awaitingBareToken
}

// pending reports whether the listener demands a login that has not happened yet.
func (l *passedLogin) pending() bool {
	return l.client.gate.Listener.SASL != nil && l.accepted == "" && !l.attempt.mayBeComplete()
}

// mayBeComplete is true once the broker has accepted a token of a mechanism whose end
// cannot be seen. If more are due, the broker itself refuses any other request.
func (a *passedAttempt) mayBeComplete() bool {
	return a != nil && a.accepted > 0 && tokenCounts[a.mechanism] == 0
}

func (l *passedLogin) admit(size int) error {
	if !l.pending() {
		return nil
	}
	if err := checkLoginFrame(l.client.gate.Listener.SASL, size); err != nil {
		return l.fail(err)
	}
	return nil
}

func (l *passedLogin) claims(key wire.APIKey) bool {
	if !IsSASL(key) && l.attempt.mayBeComplete() {
		l.succeed() // The client has moved on, which is the only sign of the end.
	}
	return IsSASL(key) || key != wire.APIVersions && l.pending()
}

func (l *passedLogin) judge(request Request) Verdict {
	header := request.Header
	header.ClientID = nil // A review outlives the frame.
	switch {
	case !IsSASL(header.Key):
		return closeFor(l.fail(fmt.Errorf("the client sent %v without logging in, and this listener demands SASL", header.Key)))
	case !request.Whole():
		return l.client.rest(request)
	case header.Key == BareToken:
		return l.judgeToken(header, request.Frame)
	}
	message, err := l.client.decode(request)
	if err != nil {
		return closeFor(fmt.Errorf("malformed request: %w", err))
	}
	if handshake, ok := message.(*kmsg.SASLHandshakeRequest); ok {
		return l.judgeHandshake(header, handshake.Mechanism)
	}
	return l.judgeToken(header, message.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)
}

func (l *passedLogin) judgeHandshake(header wire.RequestHeader, mechanism string) Verdict {
	attempt := &passedAttempt{mechanism: mechanism, state: awaitingToken}
	if header.Version == 0 {
		attempt.state = awaitingBareToken
	}
	if header.Version == 0 && tokenCounts[mechanism] == 0 {
		return Verdict{
			Action: Answer,
			Frame: wire.AppendResponse(nil, header.CorrelationID, &kmsg.SASLHandshakeResponse{
				ErrorCode: int16(wire.UnsupportedSASLMechanism), SupportedMechanisms: slices.Sorted(maps.Keys(tokenCounts)),
			}),
			Err: l.fail(fmt.Errorf("mechanism %.64q can be relayed only after SaslHandshake v1, and the client sent v0", mechanism)),
		}
	}
	return Verdict{Action: Forward, Review: func(response []byte) ([]byte, error) {
		switch leadingErrorCode(header, response) {
		case wire.None:
			l.attempt = attempt
		case wire.UnsupportedSASLMechanism:
			return response, l.fail(fmt.Errorf("the broker has not enabled mechanism %.64q", mechanism))
		}
		return response, nil
	}}
}

func (l *passedLogin) judgeToken(header wire.RequestHeader, token []byte) Verdict {
	attempt := l.attempt
	if attempt == nil {
		return Verdict{Action: Forward} // for the broker to refuse
	}
	user := attempt.user
	if attempt.accepted == 0 {
		user = sasl.ClaimedUser(attempt.mechanism, token)
	}
	return Verdict{Action: Forward, Review: func(response []byte) ([]byte, error) {
		attempt.user = user
		return response, l.reviewToken(header, response)
	}}
}

func (l *passedLogin) reviewToken(header wire.RequestHeader, response []byte) error {
	attempt, challenge := l.attempt, response
	switch {
	case header.Key == BareToken && response == nil:
		return l.fail(fmt.Errorf("the broker hung up on a %.64q token", attempt.mechanism))
	case response == nil:
		return nil // It refuses with an error code, so this is an outage.
	case header.Key == wire.SASLAuthenticate:
		outcome := kmsg.SASLAuthenticateResponse{Version: header.Version}
		_, body, err := wire.ReadResponseHeader(response, header.Key, header.Version)
		if err := errors.Join(err, wire.Decode(&outcome, body)); err != nil {
			return fmt.Errorf("malformed SaslAuthenticate response: %w", err)
		}
		if outcome.ErrorCode != 0 {
			// The user is left out, because it may be a password typed in the wrong place.
			return l.fail(fmt.Errorf("the broker answered a %.64q token with %w", attempt.mechanism, wire.ErrorCode(outcome.ErrorCode)))
		}
		challenge = outcome.SASLAuthBytes
	}
	if attempt.mechanism == sasl.OAuthBearer && len(challenge) > 0 {
		// RFC 7628 sends the refusal as a challenge, and waits for one more token. Not every
		// client sends that, so the failure is recorded now.
		err := l.fail(fmt.Errorf("the broker refused an OAUTHBEARER token: %.200q", challenge))
		l.client.warn().Err(err).Msg("a broker refused a login")
		return nil
	}
	attempt.accepted++
	if attempt.mayBeComplete() {
		l.client.peer.MarkLoggedIn()
	}
	if attempt.accepted == tokenCounts[attempt.mechanism] {
		l.succeed()
	}
	return nil
}

func (l *passedLogin) succeed() {
	result := metrics.LoginSucceeded
	switch attempt := l.attempt; {
	case l.accepted != "": // Kafka lets no renewal change the principal.
		result = metrics.LoginRenewed
	case attempt.user == "":
		l.accepted = unknownPrincipalPrefix + attempt.mechanism
	default:
		l.accepted = principalPrefix + attempt.user
	}
	l.client.rename()
	l.client.gate.metrics.CountLogin(result)
	l.attempt = nil
	l.client.peer.MarkLoggedIn()
}

// fail counts a failure, once for each attempt, and returns the cause to close with.
func (l *passedLogin) fail(cause error) error {
	if l.attempt == nil || !l.attempt.counted {
		l.client.countFailedLogin()
	}
	if l.attempt != nil {
		l.attempt.counted = true
	}
	return fmt.Errorf("SASL login failed: %w", cause)
}
