package gate

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/wire"
)

var fetchTerms = schema.Requests(schema.FetchBytes | schema.Session | schema.SessionEpoch)

// prepareFetch edits a Fetch in place, which can be done twice. It asks for no more than the quota lets through at
// once, so that the wait after it is short.
//
// A Fetch in a session need not name its topics. So it may go on only in a session that this connection opened under
// the present rules. Told that any other is gone, a client names all its topics again.
func (c *Client) prepareFetch(request *Request) (verdict Verdict, decided bool) {
	if !request.Whole() {
		return c.rest(*request), true
	}
	s, header := c.standing, request.Header
	set := func(field schema.Field, number int64) {
		binary.BigEndian.PutUint32(request.Body[field.Start:], uint32(number))
	}
	var session schema.Field
	for walker := fetchTerms.Walk(header.Key, header.Version, len(request.Body)); ; {
		field, err := walker.Next(request.Body, 0)
		switch bucket := s.buckets[authorizer.FetchedBytes]; {
		case err != nil:
			return c.Unreadable(request, err), true
		case field.Kind == schema.End:
			return Verdict{}, false
		case field.Kind == schema.FetchBytes && bucket != nil:
			set(field, min(int64(field.Number), bucket.Burst()))
		case field.Kind == schema.Session:
			session = field
		case field.Kind != schema.SessionEpoch, session.Number != 0 && session.Number == int(s.session.Load()):
		case field.Number == 0 || field.Number == -1: // It names all its topics, and would close a session that is not its own.
			set(session, 0)
		default:
			gone := &kmsg.FetchResponse{Version: header.Version, ErrorCode: int16(wire.FetchSessionIDNotFound)}
			return answer(wire.AppendResponse(nil, header.CorrelationID, gone)), true
		}
	}
}
