package gate

import (
	"fmt"

	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/internal/refusal"
	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/wire"
)

// maxStrayRequestBytes is the largest request, out of place in a login, that is decoded
// just to refuse it in its own terms. A larger one gets only the close.
const maxStrayRequestBytes = 4 << 10

// login is the state of SASL on one connection: [checkedLogin], [passedLogin] or [noLogin].
type login interface {
	// admit refuses a frame of a size that this client may not send now.
	admit(size int) error
	expectsBareToken() bool
	// claims reports whether the login, and no other rule, judges a request of this API.
	claims(wire.APIKey) bool
	judge(Request) Verdict
	// principal is empty until a login has succeeded.
	principal() string
	close()
}

// IsSASL reports whether a frame with this key is part of a login.
func IsSASL(key wire.APIKey) bool {
	return key == wire.SASLHandshake || key == wire.SASLAuthenticate || key == BareToken
}

// noLogin answers SASL as a Kafka listener without it does.
type noLogin struct{}

func (noLogin) admit(int) error             { return nil }
func (noLogin) expectsBareToken() bool      { return false }
func (noLogin) claims(key wire.APIKey) bool { return IsSASL(key) }
func (noLogin) principal() string           { return "" }
func (noLogin) close()                      {}

func (noLogin) judge(request Request) Verdict {
	if !request.Whole() && request.Size <= 2*maxStrayRequestBytes {
		return needMore(request.Size)
	}
	if reply := outOfPlace(request, "this listener does not use SASL"); reply != nil {
		return answer(reply)
	}
	return closeFor(fmt.Errorf("malformed request: %v on a listener that does not use SASL", request.Header.Key))
}

// outOfPlace returns ILLEGAL_SASL_STATE as the response to a request, or nil if there
// is no such response.
func outOfPlace(request Request, why string) []byte {
	if !request.Whole() || len(request.Body) > maxStrayRequestBytes {
		return nil
	}
	reply, _ := refusal.Append(nil, request.Header, request.Body, refusal.Reason{Code: wire.IllegalSASLState, Message: why})
	return reply
}

// leadingErrorCode reads the error code with which the responses of ApiVersions and of
// both SASL APIs begin.
func leadingErrorCode(header wire.RequestHeader, response []byte) wire.ErrorCode {
	code, err := schema.FirstErrorCode(header.Key, header.Version, response, len(response))
	if err != nil {
		return wire.UnknownServerError
	}
	return code
}

func (c *Client) countFailedLogin() {
	if c.LoggedIn() {
		c.gate.metrics.CountLogin(metrics.LoginRenewalFailed)
	} else {
		c.gate.metrics.CountLogin(metrics.LoginFailed)
	}
}
