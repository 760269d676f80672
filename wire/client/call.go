package client

import (
	"bytes"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// A Call is a request whose bodies the caller encodes and decodes. [Conn.Request] is simpler, and allocates more.
type Call struct {
	Key wire.APIKey
	// Versions are those that Encode can write.
	Versions wire.VersionRange
	// Encode appends the body, at the highest version that the broker shares. It runs at most once, just before the
	// request is written.
	Encode func(dst []byte, version int16) []byte
	// NoResponse marks a request that gets none, a Produce with acks=0. It is done once the kernel has it.
	NoResponse bool
	// Wait is how long the request allows the broker to hold it. It is added to the request timeout.
	Wait time.Duration
	// Done runs exactly once, with the response's body or an error. The body is borrowed until it returns.
	Done func(version int16, body []byte, err error)

	abandoned *bool // if set and true, the caller has gone and the request is not to be written
}

// Request sends a request at the highest version that the broker shares, or at most at the request's Version if that
// is set, and obeys the response's throttle time. Done runs exactly once, perhaps before Request returns. The
// response is the caller's to keep, and is nil for a Produce with acks=0. The request must not change meanwhile.
func (c *Conn) Request(request kmsg.Request, done func(kmsg.Response, error)) {
	c.Send(c.callFor(request, done))
}

func (c *Conn) callFor(request kmsg.Request, done func(kmsg.Response, error)) Call {
	call := Call{Key: wire.APIKey(request.Key()), Versions: wire.VersionRange{Max: request.MaxVersion()}, Wait: allowedWait(request)}
	stated := request.GetVersion()
	if stated > 0 {
		call.Versions.Max = min(stated, call.Versions.Max)
	}
	produce, isProduce := request.(*kmsg.ProduceRequest)
	silent := isProduce && produce.Acks == 0
	call.NoResponse = silent
	call.Encode = func(dst []byte, version int16) []byte {
		request.SetVersion(version)
		defer request.SetVersion(stated) // or this broker's version would cap the request's next use
		return request.AppendTo(dst)
	}
	response := request.ResponseKind()
	call.Done = func(version int16, body []byte, err error) {
		if err != nil || silent {
			done(nil, err)
			return
		}
		response.SetVersion(version)
		if err := wire.Decode(response, bytes.Clone(body)); err != nil { // kmsg's byte fields alias their input
			done(nil, fmt.Errorf("broker %s: malformed %v response: %w", c.address, wire.APIKey(response.Key()), err))
			return
		}
		if throttled, ok := response.(kmsg.ThrottleResponse); ok {
			// In older versions the broker has already done the waiting.
			if millis, clientWaits := throttled.Throttle(); clientWaits {
				c.Throttle(time.Duration(millis) * time.Millisecond)
			}
		}
		done(response, nil)
	}
	return call
}

func allowedWait(request kmsg.Request) time.Duration {
	var millis int32
	switch request := request.(type) {
	case *kmsg.FetchRequest:
		millis = request.MaxWaitMillis
	case *kmsg.ShareFetchRequest:
		millis = request.MaxWaitMillis
	case *kmsg.JoinGroupRequest:
		millis = max(request.RebalanceTimeoutMillis, request.SessionTimeoutMillis)
	case kmsg.TimeoutRequest:
		millis = request.Timeout()
	}
	return time.Duration(max(millis, 0)) * time.Millisecond
}
