package gate

import (
	"time"

	"github.com/headgate-kafka/headgate/wire"
)

// BareToken is the key of a SASL token that follows SaslHandshake version 0. Such a
// frame has no header, and neither has its response.
const BareToken wire.APIKey = -1

// Request is a frame, without its length, of which some or all has arrived. Its slices
// are borrowed from the caller.
type Request struct {
	Size  int
	Frame []byte // no longer than Size

	// Set by [Client.Judge], unless it needs more bytes to find them.
	Header wire.RequestHeader
	Body   []byte // the rest of Frame
}

// Whole reports whether all of the frame has arrived.
func (r *Request) Whole() bool { return len(r.Frame) == r.Size }

// Action is what a back end must do with a request.
type Action uint8

const (
	// Forward means to serve the request, or Verdict.Frame in its place if that is set.
	// If Verdict.Err is set, the request has no response, and the connection closes after it.
	Forward Action = iota
	// NeedMore means to ask again once Verdict.Need bytes of the frame have arrived.
	NeedMore
	// Examine means to give the frame, which is whole, to [Client.Examine].
	Examine
	// Answer means to send Verdict.Frame in the request's turn, and to close afterwards
	// if Verdict.Err is set. The frame can be empty: that is how a bare token succeeds.
	Answer
	// Close means to close the connection, after the responses to earlier requests.
	Close
	// Reset means to close it at once, and in the way that clients take for a passing fault.
	Reset
	// Wait means to read no more, and to ask again after Verdict.Delay.
	Wait
	// Ask means to send the back end Verdict.Frame, a request of the gate's own, and then to ask
	// again. The response goes to Verdict.Review alone.
	Ask
)

// Verdict is the gate's decision on one request.
type Verdict struct {
	Action Action
	Delay  time.Duration // to wait before acting, holding no worker
	Need   int
	Frame  []byte // without its length; the caller owns it
	Review Review // may be set with Forward, and is with Ask
	Err    error  // fit for a log: it never holds a secret
}

// Review takes the whole response to a forwarded request and returns the one to send,
// which may be the same bytes. An error closes the connection after that. If the back end
// hangs up instead of responding, Review gets nil.
//
// The client's next request must not be judged until Review has been called.
type Review func(response []byte) ([]byte, error)

func needMore(bytes int) Verdict { return Verdict{Action: NeedMore, Need: bytes} }

func answer(reply []byte) Verdict { return Verdict{Action: Answer, Frame: reply} }

func closeFor(cause error) Verdict { return Verdict{Action: Close, Err: cause} }
