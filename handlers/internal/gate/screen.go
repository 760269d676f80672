package gate

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/access"
	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/handlers/policy"
	"github.com/headgate-kafka/headgate/wire"
)

var (
	namesInRequest = schema.Requests(schema.Topic | schema.TopicID | schema.Group | schema.TransactionalID | schema.Replica)
	namesInProduce = schema.Requests(schema.Topic | schema.TopicID | schema.TransactionalID | schema.Array)
)

// screen lets a frequent request pass by its names alone, read in place. Any other must be examined.
//
// A Produce passes as soon as its last topic's name has arrived. What follows can name no other, so it is still spliced.
func (c *Client) screen(request *Request) (verdict Verdict, decided bool) {
	header := request.Header
	needs := access.NeedsOf(header.Key)
	if needs == nil {
		return c.whole(*request, Verdict{Action: Examine}), true
	}
	query, topicsLeft := namesInRequest, -1
	if header.Key == wire.Produce {
		query = namesInProduce
	}
	bodyAt := len(request.Frame) - len(request.Body)
	for walker := query.Walk(header.Key, header.Version, request.Size-bodyAt); topicsLeft != 0; {
		field, err := walker.Next(request.Body, 0)
		switch {
		case errors.Is(err, wire.ErrTruncated) && header.Key == wire.Produce:
			// Doubling keeps a request of many topics from being walked again and again.
			return needMore(min(request.Size, max(2*len(request.Frame), bodyAt+walker.Offset()))), true
		case errors.Is(err, wire.ErrTruncated):
			return c.rest(*request), true
		case err != nil:
			return closeFor(fmt.Errorf("malformed request: %v version %d: %w", header.Key, header.Version, err)), true
		case field.Kind == schema.End:
			return Verdict{}, false
		case field.Kind == schema.Array:
			topicsLeft = max(field.Number, 0)
		case !c.passes(needs, field):
			return c.lookCloser(request, field), true
		case field.Kind != schema.TransactionalID:
			topicsLeft--
		}
	}
	return Verdict{}, false
}

func (c *Client) passes(needs *access.Needs, field schema.Field) bool {
	act := policy.Act{Operation: needs.Topic, Type: kmsg.ACLResourceTypeTopic, Name: unsafe.String(unsafe.SliceData(field.Value), len(field.Value))}
	switch field.Kind {
	case schema.Replica:
		return field.Number < 0
	case schema.TopicID:
		var known bool
		act.Name, known = c.gate.TopicName([16]byte(field.Value))
		if !known {
			return false
		}
	case schema.Group:
		act.Operation, act.Type = needs.Group, kmsg.ACLResourceTypeGroup
	case schema.TransactionalID:
		if field.Number < 0 {
			return true // Null is none in a Produce, and malformed elsewhere.
		}
		act.Operation, act.Type = needs.Transaction, kmsg.ACLResourceTypeTransactionalId
	default:
	}
	return c.standing.rights.Allows(act)
}

// lookCloser does not gather a large request only because one of its topics is new to the gate.
func (c *Client) lookCloser(request *Request, field schema.Field) Verdict {
	if s := c.standing; field.Kind == schema.TopicID && !request.Whole() && [16]byte(field.Value) != s.sought {
		id := [16]byte(field.Value)
		if _, known := c.gate.TopicName(id); !known {
			return c.ask(request.Header, access.QuestionFor([][16]byte{id}), func(*kmsg.MetadataResponse) { s.sought = id })
		}
	}
	return c.whole(*request, Verdict{Action: Examine})
}
