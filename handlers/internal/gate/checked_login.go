package gate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/internal/sasl"
	"github.com/headgate-kafka/headgate/wire"
)

// minRenewalInterval keeps a client from using renewals to burn CPU.
const minRenewalInterval = time.Second

// loginState moves down this list, through one of the two token states. A renewal goes
// from loggedIn back to a token state. Any state can go to refused, which nothing leaves.
type loginState uint8

const (
	awaitingVersions  loginState = iota // or already the handshake
	awaitingHandshake                   // ApiVersions has been answered
	awaitingToken                       // handshake version 1: inside SaslAuthenticate
	awaitingBareToken                   // handshake version 0: frames without a header
	loggedIn
	refused
)

// checkedLogin is the server's side of SASL, against the listener's users.
type checkedLogin struct {
	client *Client
	state  loginState

	// While tokens are awaited.
	conversation sasl.Conversation
	requested    string      // the conversation's mechanism
	provedTo     *sasl.Users // the users that it last looked at

	// Set by the first login that succeeds. A renewal must keep the user and the mechanism.
	session   *sasl.Session
	accepted  string // the principal
	mechanism string

	lifetime    time.Duration
	expiry      time.Time // zero: never
	lastRenewal time.Time // when it began
}

func (l *checkedLogin) settings() *handlers.SASL { return l.client.gate.Listener.SASL }

func (l *checkedLogin) users() *sasl.LiveUsers { return (*sasl.LiveUsers)(l.settings().Users) }

func (l *checkedLogin) expectsBareToken() bool { return l.state == awaitingBareToken }

func (l *checkedLogin) principal() string {
	return l.accepted
}

func (l *checkedLogin) close() {
	if l.session != nil && l.mechanism != sasl.OAuthBearer {
		l.users().Close(l.session)
	}
}

func (l *checkedLogin) admit(size int) error {
	switch {
	case l.state == refused:
		return errors.New("the login has already failed")
	case l.session != nil && l.session.Revoked():
		return fmt.Errorf("a reload has ended the session of %s", l.principal())
	case l.state == loggedIn:
		return nil
	}
	if err := checkLoginFrame(l.settings(), size); err != nil {
		return l.fail(nil, err).Err
	}
	return nil
}

// Before the login, that is all but one ApiVersions. After it, that is SASL, and
// everything once the session has expired.
func (l *checkedLogin) claims(key wire.APIKey) bool {
	switch l.state {
	case awaitingVersions:
		return key != wire.APIVersions
	case loggedIn:
		return IsSASL(key) || l.expired()
	default:
		return true
	}
}

func (l *checkedLogin) judge(request Request) Verdict {
	if l.state == loggedIn && !IsSASL(request.Header.Key) {
		return l.expire()
	}
	return l.client.whole(request, Verdict{Action: Examine})
}

// reviewVersions allows one ApiVersions that succeeds before the login, as Kafka does.
func (l *checkedLogin) reviewVersions(response []byte) ([]byte, error) {
	if leadingErrorCode(wire.RequestHeader{Key: wire.APIVersions}, response) == wire.None {
		l.state = awaitingHandshake
	}
	return response, nil
}

// step takes a whole frame that the login has claimed.
func (l *checkedLogin) step(request Request) Verdict {
	switch key := request.Header.Key; {
	case l.state == loggedIn:
		return l.stepLoggedIn(request)
	case l.state == awaitingBareToken:
		return l.stepBareToken(request.Frame)
	case l.state == awaitingToken && key == wire.SASLAuthenticate:
		return l.stepToken(request)
	case l.state == awaitingToken:
		return l.fail(outOfPlace(request, "expected SaslAuthenticate"), fmt.Errorf("got %v in place of SaslAuthenticate", key))
	case key != wire.SASLHandshake:
		return l.fail(nil, fmt.Errorf("got %v before a SASL handshake: the client's security.protocol must be SASL_PLAINTEXT or SASL_SSL", key))
	}
	return l.stepHandshake(request)
}

func (l *checkedLogin) stepLoggedIn(request Request) Verdict {
	now := l.client.gate.Now()
	renewable := !l.expiry.IsZero() && now.Sub(l.lastRenewal) >= minRenewalInterval
	switch {
	case request.Header.Key == wire.SASLHandshake && renewable && len(request.Body) <= maxStrayRequestBytes:
		l.lastRenewal = now
		return l.stepHandshake(request)
	case l.expired():
		return l.expire()
	}
	reply := outOfPlace(request, "the client is already logged in")
	if reply == nil {
		return l.fail(nil, fmt.Errorf("malformed %v request", request.Header.Key))
	}
	return answer(reply)
}

func (l *checkedLogin) stepHandshake(request Request) Verdict {
	header := request.Header
	handshake := kmsg.SASLHandshakeRequest{Version: header.Version}
	if err := wire.Decode(&handshake, request.Body); err != nil {
		return l.fail(nil, err)
	}
	response := kmsg.SASLHandshakeResponse{Version: header.Version, SupportedMechanisms: enabledMechanisms(l.settings())}
	if !slices.Contains(response.SupportedMechanisms, handshake.Mechanism) {
		response.ErrorCode = int16(wire.UnsupportedSASLMechanism)
		return l.fail(wire.AppendResponse(nil, header.CorrelationID, &response),
			fmt.Errorf("mechanism %.20q is not enabled, only %s", handshake.Mechanism, strings.Join(response.SupportedMechanisms, ", ")))
	}
	l.requested, l.state = handshake.Mechanism, awaitingToken
	if header.Version == 0 {
		l.state = awaitingBareToken
	}
	if l.requested == sasl.OAuthBearer {
		l.conversation = (*sasl.Issuer)(l.settings().Tokens).Begin(l.client.gate.Now)
	} else {
		l.conversation = sasl.Begin(l.requested, func() *sasl.Users {
			l.provedTo = l.users().Load()
			return l.provedTo
		})
	}
	return answer(wire.AppendResponse(nil, header.CorrelationID, &response))
}

// Bare tokens have no way to carry an error: failure is only the close.
func (l *checkedLogin) stepBareToken(token []byte) Verdict {
	challenge, err := l.converse(token)
	if err != nil {
		return l.fail(nil, err)
	}
	return answer(challenge)
}

func (l *checkedLogin) stepToken(request Request) Verdict {
	header := request.Header
	token := kmsg.SASLAuthenticateRequest{Version: header.Version}
	if err := wire.Decode(&token, request.Body); err != nil {
		return l.fail(nil, err)
	}
	challenge, err := l.converse(token.SASLAuthBytes)
	response := kmsg.SASLAuthenticateResponse{Version: header.Version, SASLAuthBytes: challenge}
	if err != nil {
		response.ErrorCode = int16(wire.SASLAuthenticationFailed)
		response.ErrorMessage = new("Authentication failed: " + sasl.ClientMessage(err))
		return l.fail(wire.AppendResponse(nil, header.CorrelationID, &response), err)
	}
	if l.state == loggedIn {
		response.SessionLifetimeMillis = l.lifetime.Milliseconds()
	}
	return answer(wire.AppendResponse(nil, header.CorrelationID, &response))
}

// converse gives the mechanism a token, and logs the client in after the last.
func (l *checkedLogin) converse(token []byte) (challenge []byte, err error) {
	renewing := l.session != nil
	if renewing && l.requested != l.mechanism {
		return nil, fmt.Errorf("a renewal cannot change the mechanism from %s to %s", l.mechanism, l.requested)
	}
	challenge, user, err := l.conversation.Step(token)
	switch {
	case err != nil:
		return nil, err
	case user == "":
		return challenge, nil
	case renewing && user != l.session.User:
		return nil, fmt.Errorf("a renewal cannot change the user from %q to %q", l.session.User, user)
	case renewing:
		l.client.gate.metrics.CountLogin(metrics.LoginRenewed)
	default:
		if err := l.openSession(user); err != nil {
			return nil, err
		}
	}
	l.lifetime, l.expiry = sessionLifetime(l.settings(), l.requested), time.Time{}
	if bearer, expires := l.conversation.(*sasl.Bearer); expires && (l.lifetime == 0 || bearer.Lifetime < l.lifetime) {
		l.lifetime = bearer.Lifetime
	}
	if l.lifetime > 0 {
		l.expiry = l.client.gate.Now().Add(l.lifetime)
	}
	l.state, l.mechanism, l.conversation, l.provedTo = loggedIn, l.requested, nil, nil
	return challenge, nil
}

func (l *checkedLogin) openSession(user string) (err error) {
	gate, peer := l.client.gate, l.client.peer
	// This runs on the goroutine that reloads, so it may touch only what never changes.
	// The line is not sampled: an operator must be able to see everyone who was put out.
	revoke := func(why string) {
		gate.Listener.Logger.Warn().Str("listener", gate.Listener.Name).Stringer("peer", peer.Remote()).
			Str("principal", principalPrefix+user).Msg("ended a session, because " + why)
		peer.Disconnect(nil)
	}
	if l.requested == sasl.OAuthBearer { // It ends with its token.
		l.session = &sasl.Session{User: user}
	} else {
		l.session, err = l.users().Open(user, l.provedTo, revoke)
	}
	if err == nil {
		l.accepted = principalPrefix + user
		l.client.rename()
		gate.metrics.CountLogin(metrics.LoginSucceeded)
		peer.MarkLoggedIn()
	}
	return err
}

// fail ends the connection after a delay, and after the reply if there is one.
func (l *checkedLogin) fail(reply []byte, cause error) Verdict {
	l.client.countFailedLogin()
	l.state, l.conversation, l.provedTo = refused, nil, nil
	verdict := Verdict{Action: Answer, Frame: reply, Err: fmt.Errorf("SASL login failed: %w", cause), Delay: l.settings().FailureDelay}
	if reply == nil {
		verdict.Action = Close
	}
	return verdict
}

func (l *checkedLogin) expired() bool {
	return !l.expiry.IsZero() && l.client.gate.Now().After(l.expiry)
}

func (l *checkedLogin) expire() Verdict {
	l.state = refused
	l.client.gate.metrics.CountLogin(metrics.LoginExpired)
	return closeFor(fmt.Errorf("the SASL session of %s has expired: the client did not renew it within connections.max.reauth.ms", l.principal()))
}
