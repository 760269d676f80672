package gate

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/refusal"
	"github.com/headgate-kafka/headgate/wire"
)

// partition moves the items that are denied from one list to another, and returns where they stood.
func partition[Item any](kept, denied *[]Item, denies func(Item) bool) (places []int) {
	all := *kept
	*kept, *denied = nil, nil
	for place, item := range all {
		if denies(item) {
			*denied, places = append(*denied, item), append(places, place)
		} else {
			*kept = append(*kept, item)
		}
	}
	return places
}

// denyItems forwards the kept part of a request, and adds the refusal of the denied part to the response.
func denyItems[Response kmsg.Response, Result any](
	c *Client, request Request, kept, denied kmsg.Request, places []int, why string, results func(Response) *[]Result,
) Verdict {
	if len(places) == 0 {
		return Verdict{Action: Forward}
	}
	c.recordDenial(request.Header.Key, why)
	refused, err := refusal.Response(denied, refusal.Reason{Message: why})
	if err != nil {
		return closeFor(fmt.Errorf("%s: %w", why, err))
	}
	refusals := *results(refused.(Response))
	return Verdict{
		Action: Forward, Frame: kept.AppendTo(request.Header.AppendTo(nil)),
		Review: amend(kept.ResponseKind().(Response), func(response Response) {
			*results(response) = refusal.Interleave(*results(response), refusals, places)
		}),
	}
}

// amend returns a review that decodes the response into message, whose version is set, and sends it as changed.
func amend[Response kmsg.Response](message Response, change func(Response)) Review {
	return func(response []byte) ([]byte, error) {
		if response == nil {
			return nil, nil
		}
		key := wire.APIKey(message.Key())
		correlationID, body, err := wire.ReadResponseHeader(response, key, message.GetVersion())
		if err := errors.Join(err, wire.Decode(message, body)); err != nil {
			return nil, fmt.Errorf("malformed %v response: %w", key, err)
		}
		change(message)
		return wire.AppendResponse(nil, correlationID, message), nil
	}
}
