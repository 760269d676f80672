package dispatch

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/decoding"
	"github.com/headgate-kafka/headgate/wire"
)

// Handle registers a handler for the API of a kmsg request type. The request's
// strings are copies, but its byte fields borrow from the frame.
//
// The handler returns the response, whose version is set for it. Or it returns
// nil, and ends the request by [Call.Later] or by the reactor's methods.
func Handle[Message any, Request interface {
	*Message
	kmsg.Request
}](table *Table, handle func(*Call, Request) kmsg.Response) {
	table.Raw(wire.APIKey(Request(new(Message)).Key()), func(call *Call) {
		request := Request(new(Message))
		request.SetVersion(call.Header.Version)
		if err := wire.Decode(request, call.Body); err != nil {
			call.Malformed(err)
			return
		}
		if response := handle(call, request); response != nil {
			call.Later().Reply(response)
		}
	})
}

// admits returns why a request of this size is too large, or nil.
func (t *Table) admits(listener *handlers.Listener, key wire.APIKey, size int) error {
	if key == wire.Produce {
		return nil
	}
	return decoding.CheckSize(listener, key, size)
}

// decodingBudget makes a table's large requests take turns, so that together they
// need no more memory than one at the limits.
type decodingBudget struct{ semaphore *Semaphore }

func newDecodingBudget() decodingBudget { return decodingBudget{NewSemaphore(decoding.FullWeight)} }

// meter returns a handler that calls handle once the request fits the budget.
// Produce is exempt, because its records are never copied.
func (b decodingBudget) meter(key wire.APIKey, handle func(*Call)) func(*Call) {
	if key == wire.Produce {
		return handle
	}
	return func(call *Call) {
		switch weight, err := decoding.Weigh(call.Listener(), call.Header, call.Body); {
		case err != nil:
			call.Close(err)
		case weight == 0:
			handle(call)
		default:
			call.Acquire(b.semaphore, weight, handle)
		}
	}
}
