package dispatch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/internal/refusal"
	"github.com/headgate-kafka/headgate/handlers/internal/sasl"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// minRenewalInterval keeps a client from using renewals to burn CPU.
	minRenewalInterval = time.Second

	// maxStrayRequestBytes is the largest request, out of place in a login, that
	// is decoded just to refuse it in its own terms. A larger one gets only the close.
	maxStrayRequestBytes = 4 << 10
)

// loginState moves down this list, through one of the two token states. A
// renewal goes from loggedIn back to a token state. Any state can go to refused,
// which nothing leaves.
type loginState uint8

const (
	awaitingVersions  loginState = iota // or already the handshake
	awaitingHandshake                   // ApiVersions has been answered
	awaitingToken                       // handshake version 1: inside SaslAuthenticate
	awaitingBareToken                   // handshake version 0: frames without a header
	loggedIn
	refused
)

// Login is the server's side of SASL on one connection. It does no I/O, and is
// for one goroutine at a time. For each frame, ask [Login.Admit] and
// [Login.Wants]; if that says yes, the frame goes to [Login.Step] and nowhere else.
type Login struct {
	listener     *handlers.Listener
	state        loginState
	conversation sasl.Conversation // while tokens are awaited
	requested    string            // that conversation's mechanism

	// Set by the first login that succeeds. A renewal must keep both.
	mechanism, user string

	expiry      time.Time // zero: never
	lastRenewal time.Time // when it began
}

// LoginStep is what to do about a frame.
type LoginStep struct {
	// Reply is a frame to send, without its length. Nil means none. Empty does
	// not: that is how a bare PLAIN token succeeds.
	Reply []byte
	// Err, if not nil, ends the connection: wait for Delay, send Reply, close.
	// It is fit for a log, and never holds a secret.
	Err   error
	Delay time.Duration
	// LoggedIn reports that this step completed a login or a renewal.
	LoggedIn bool
}

// NewLogin returns the login of a new connection, or nil if the listener asks
// for none.
func NewLogin(listener *handlers.Listener) *Login {
	if listener.SASL == nil {
		return nil
	}
	return &Login{listener: listener}
}

// Done reports whether the client is logged in, and not renewing its login.
func (l *Login) Done() bool { return l.state == loggedIn }

// Principal returns "User:" and the user's name, or [handlers.Anonymous] before login.
func (l *Login) Principal() string {
	if l.user == "" {
		return handlers.Anonymous
	}
	return principalPrefix + l.user
}

// Admit refuses a frame that is too large for a client that is logging in. Call
// it before gathering the frame, and close the connection on an error.
func (l *Login) Admit(size int) error {
	if l.Done() || size <= LoginFrameBytes(l.listener.SASL) {
		return nil
	}
	return l.fail(nil, l.tooLarge(size)).Err
}

// Wants reports whether a frame, of which head is the first two bytes or more,
// belongs to Step. Before login that is all but ApiVersions. After it, that is
// the SASL APIs, and everything once the session has expired.
func (l *Login) Wants(head []byte) bool {
	if len(head) < 2 {
		return true
	}
	key := wire.APIKey(binary.BigEndian.Uint16(head))
	switch l.state {
	case awaitingVersions:
		return key != wire.APIVersions
	case loggedIn:
		return key == wire.SASLHandshake || key == wire.SASLAuthenticate || l.expired()
	default:
		return true
	}
}

// VersionsAnswered notes that an ApiVersions request has succeeded. A client
// gets one of those before it logs in, as with Kafka.
func (l *Login) VersionsAnswered() {
	if l.state == awaitingVersions {
		l.state = awaitingHandshake
	}
}

// Step takes a whole frame that Wants asked for, and does not keep it. It may
// hash a password for a millisecond or more, so keep it off event loops.
func (l *Login) Step(frame []byte) LoginStep {
	switch {
	case l.state == refused:
		return LoginStep{Err: errors.New("the login has already failed")}
	case l.state == loggedIn:
		return l.stepLoggedIn(frame)
	case len(frame) > LoginFrameBytes(l.listener.SASL):
		return l.fail(nil, l.tooLarge(len(frame)))
	case l.state == awaitingBareToken:
		return l.stepBareToken(frame)
	}
	header, body, err := wire.ReadRequestHeader(frame)
	switch {
	case err != nil:
		return l.fail(nil, fmt.Errorf("malformed request header: %w", err))
	case l.state == awaitingToken && header.Key == wire.SASLAuthenticate:
		return l.stepToken(header, body)
	case l.state == awaitingToken:
		return l.fail(outOfPlace(header, body, "expected SaslAuthenticate"), fmt.Errorf("got %v in place of SaslAuthenticate", header.Key))
	case header.Key != wire.SASLHandshake:
		return l.fail(nil, fmt.Errorf("got %v before a SASL handshake: the client's security.protocol must be SASL_PLAINTEXT or SASL_SSL", header.Key))
	}
	return l.stepHandshake(header, body)
}

func (l *Login) stepLoggedIn(frame []byte) LoginStep {
	header, body, err := wire.ReadRequestHeader(frame)
	renewable := !l.expiry.IsZero() && (l.lastRenewal.IsZero() || time.Since(l.lastRenewal) >= minRenewalInterval)
	switch {
	case err != nil:
		return l.fail(nil, fmt.Errorf("malformed request header: %w", err))
	case header.Key == wire.SASLHandshake && renewable && len(body) <= maxStrayRequestBytes:
		l.lastRenewal = time.Now()
		return l.stepHandshake(header, body)
	case l.expired():
		l.state = refused
		l.count(metrics.LoginExpired)
		return LoginStep{Err: fmt.Errorf("the SASL session of %s has expired: the client did not renew it within connections.max.reauth.ms", l.Principal())}
	}
	reply := outOfPlace(header, body, "the client is already logged in")
	if reply == nil {
		return l.fail(nil, fmt.Errorf("malformed %v request", header.Key))
	}
	return LoginStep{Reply: reply}
}

func (l *Login) stepHandshake(header wire.RequestHeader, body []byte) LoginStep {
	request := kmsg.SASLHandshakeRequest{Version: header.Version}
	if err := wire.Decode(&request, body); err != nil {
		return l.fail(nil, err)
	}
	config := l.listener.SASL
	response := kmsg.SASLHandshakeResponse{Version: header.Version, SupportedMechanisms: enabledMechanisms(config)}
	if !slices.Contains(response.SupportedMechanisms, request.Mechanism) {
		response.ErrorCode = int16(wire.UnsupportedSASLMechanism)
		return l.fail(wire.AppendResponse(nil, header.CorrelationID, &response),
			fmt.Errorf("mechanism %.20q is not enabled, only %s", request.Mechanism, strings.Join(response.SupportedMechanisms, ", ")))
	}
	l.requested = request.Mechanism
	l.conversation = sasl.Begin(request.Mechanism, (*sasl.LiveUsers)(config.Users).Load)
	if l.state = awaitingToken; header.Version == 0 {
		l.state = awaitingBareToken
	}
	return LoginStep{Reply: wire.AppendResponse(nil, header.CorrelationID, &response)}
}

// Bare tokens have no way to carry an error: failure is only the close.
func (l *Login) stepBareToken(token []byte) LoginStep {
	challenge, err := l.converse(token)
	if err != nil {
		return l.fail(nil, err)
	}
	return LoginStep{Reply: append([]byte{}, challenge...), LoggedIn: l.Done()}
}

func (l *Login) stepToken(header wire.RequestHeader, body []byte) LoginStep {
	request := kmsg.SASLAuthenticateRequest{Version: header.Version}
	if err := wire.Decode(&request, body); err != nil {
		return l.fail(nil, err)
	}
	challenge, err := l.converse(request.SASLAuthBytes)
	response := kmsg.SASLAuthenticateResponse{Version: header.Version, SASLAuthBytes: challenge}
	if err != nil {
		response.ErrorCode = int16(wire.SASLAuthenticationFailed)
		response.ErrorMessage = new("Authentication failed: " + sasl.ClientMessage(err))
		return l.fail(wire.AppendResponse(nil, header.CorrelationID, &response), err)
	}
	if l.Done() {
		response.SessionLifetimeMillis = sessionLifetime(l.listener.SASL, l.mechanism).Milliseconds()
	}
	return LoginStep{Reply: wire.AppendResponse(nil, header.CorrelationID, &response), LoggedIn: l.Done()}
}

// converse gives the mechanism a token, and logs the client in after the last.
func (l *Login) converse(token []byte) (challenge []byte, err error) {
	renewing := l.user != ""
	if renewing && l.requested != l.mechanism {
		return nil, fmt.Errorf("a renewal cannot change the mechanism from %s to %s", l.mechanism, l.requested)
	}
	challenge, user, err := l.conversation.Step(token)
	switch {
	case err != nil:
		return nil, err
	case user == "":
		return challenge, nil
	case renewing && user != l.user:
		return nil, fmt.Errorf("a renewal cannot change the user from %q to %q", l.user, user)
	case renewing:
		l.count(metrics.LoginRenewed)
	default:
		l.count(metrics.LoginSucceeded)
	}
	l.state, l.conversation, l.mechanism, l.user = loggedIn, nil, l.requested, user
	if lifetime := sessionLifetime(l.listener.SASL, l.mechanism); lifetime > 0 {
		l.expiry = time.Now().Add(lifetime)
	}
	return challenge, nil
}

func (l *Login) fail(reply []byte, cause error) LoginStep {
	if l.state != refused {
		result := metrics.LoginFailed
		if l.user != "" {
			result = metrics.LoginRenewalFailed
		}
		l.count(result)
	}
	l.state, l.conversation = refused, nil
	return LoginStep{Reply: reply, Err: fmt.Errorf("SASL login failed: %w", cause), Delay: l.listener.SASL.FailureDelay}
}

func (l *Login) count(result metrics.LoginResult) {
	(*metrics.Listener)(l.listener.Metrics).CountLogin(result)
}

func (l *Login) tooLarge(size int) error {
	return fmt.Errorf("a frame of %d bytes is over sasl.server.max.receive.size, which is %d", size, LoginFrameBytes(l.listener.SASL))
}

func (l *Login) expired() bool { return !l.expiry.IsZero() && time.Until(l.expiry) < 0 }

func (l *Login) expectsBareToken() bool { return l.state == awaitingBareToken }

// outOfPlace returns ILLEGAL_SASL_STATE as the response to a request, or nil if
// there is no such response.
func outOfPlace(header wire.RequestHeader, body []byte, why string) []byte {
	if len(body) > maxStrayRequestBytes {
		return nil
	}
	reply, err := refusal.Append(nil, header, body, refusal.Reason{Code: wire.IllegalSASLState, Message: why})
	if err != nil {
		return nil
	}
	return reply
}

// answerStraySASL serves the SASL APIs on a listener that asks for no login.
func answerStraySASL(call *Call) {
	reply := outOfPlace(call.Header, call.Body, "this listener does not use SASL")
	if reply == nil {
		call.Malformed(fmt.Errorf("%v on a listener that does not use SASL", call.Header.Key))
		return
	}
	call.Reply(reply)
}
