package fanin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/rewrite"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

const (
	// maxLinkQueries is how many queries follow each other on one link. A broker answers each at once.
	maxLinkQueries = 64
	// queryBytes is about what a query costs besides its body and its answer.
	queryBytes = 256
	// maxQueryTopics bounds the time that a loop spends on checking a query.
	maxQueryTopics = 4096

	firstMetadataByIDVersion = 12
)

// queries are a pool's requests other than Produce. They do not depend on what their senders produce, so they have no place in that order.
type queries struct {
	unsent      []*query
	since       time.Duration     // when those began to wait for a link; zero if they have not
	byKey       map[string]*query // those that others can join, and those whose answer is cached
	cachedBytes int
}

// query is an ApiVersions, Metadata or InitProducerId request, with all who wait for its answer.
type query struct {
	pool    *pool
	key     string // its API, version and body
	api     wire.APIKey
	version int16
	// listing says that it names no topic, so that its answer may be a list of all.
	listing bool

	waiters []waiter
	sentAt  time.Duration // zero until then
	answer  []byte        // nil until it is cached
}

type waiter struct {
	sender    *Sender
	recipient Recipient
}

// keyBytes is the size of what precedes the body in a query's key.
const keyBytes = 2

// asking is a Submission of a query.
type asking struct {
	sender *Sender
	query  *query
}

func (s *Sender) prepareQuery(header wire.RequestHeader, body []byte) Submission {
	p, scratch := s.pool, &s.pool.siblings.scratch
	key := append(scratch.key[:0], byte(header.Key), byte(header.Version))
	if header.Key == wire.APIVersions {
		key = appendOwnAPIVersions(key, header.Version, body)
	} else {
		key = append(key, body...)
	}
	if key == nil {
		return nil
	}
	scratch.key = key
	if known := p.queries.byKey[string(key)]; known != nil && p.fanIn.isCurrent(known, clock()) {
		return asking{s, known}
	}
	q := &query{pool: p, key: string(key), api: header.Key, version: header.Version}
	shareable := q.check(key[keyBytes:])
	if !shareable {
		return nil
	}
	return asking{s, q}
}

// appendOwnAPIVersions puts Headgate's name in place of the client's software, so that all clients ask the same.
// It returns nil for a request that Kafka would refuse.
func appendOwnAPIVersions(key []byte, version int16, body []byte) []byte {
	request := kmsg.NewPtrApiVersionsRequest()
	request.Version = version
	if _, valid, _ := gate.ReadSoftware(version, body); !valid || wire.Decode(request, body) != nil {
		return nil
	}
	request.ClientSoftwareName, request.ClientSoftwareVersion = cluster.ClientID, "1"
	return request.AppendTo(key)
}

// check refuses a query that could make a broker close the link, and an InitProducerId for transactions.
func (q *query) check(body []byte) bool {
	if elements, err := schema.CountRequest(q.api, q.version, body); err != nil || elements > maxQueryTopics {
		return false
	}
	request := kmsg.RequestForKey(int16(q.api))
	request.SetVersion(q.version)
	if wire.Decode(request, body) != nil {
		return false
	}
	switch request := request.(type) {
	case *kmsg.InitProducerIDRequest:
		return request.TransactionalID == nil
	case *kmsg.MetadataRequest:
		q.listing = len(request.Topics) == 0
		// Kafka fails a request that is not written as its own clients would, or that asks for a topic by id too early.
		byID := slices.ContainsFunc(request.Topics, func(topic kmsg.MetadataRequestTopic) bool { return topic.Topic == nil })
		return (!byID || q.version >= firstMetadataByIDVersion) && bytes.HasPrefix(body, request.AppendTo(nil))
	}
	return true
}

// Submit implements [Submission].
func (a asking) Submit(recipient Recipient) {
	q, p := a.query, a.query.pool
	if q.answer != nil || len(q.waiters) > 0 {
		p.fanIn.Counters.Spared.Add(1)
	} else {
		p.addQuery(q)
	}
	if q.answer != nil {
		recipient.Respond(q.answer, q.formOf(q.answer), 0)
		a.sender.MakeWay()
		return
	}
	a.sender.queries++
	q.waiters = append(q.waiters, waiter{a.sender, recipient})
}

func (p *pool) addQuery(q *query) {
	p.queries.unsent = append(p.queries.unsent, q)
	p.heldBytes += queryBytes + len(q.key)
	p.schedule()
	if q.api == wire.InitProducerID { // Each gets an id of its own.
		return
	}
	if p.queries.byKey == nil {
		p.queries.byKey = map[string]*query{}
	}
	if old := p.queries.byKey[q.key]; old != nil {
		p.queries.cachedBytes -= old.cachedBytes()
	}
	p.queries.byKey[q.key] = q
}

// sendQueries returns how many links it lacks.
func (p *pool) sendQueries(now time.Duration) (lacking int) {
	for len(p.queries.unsent) > 0 && len(p.links.idle) > 0 {
		l, count := p.takeIdleLink(), min(len(p.queries.unsent), maxLinkQueries)
		run := slices.Clone(p.queries.unsent[:count])
		p.queries.unsent, l.queries = slices.Delete(p.queries.unsent, 0, count), count
		for _, q := range run {
			q.send(l, now)
		}
	}
	if len(p.queries.unsent) == 0 {
		return 0
	}
	// A link may soon be free, and so a storm of new clients need not cost the broker a storm of connections.
	if p.queries.since == 0 {
		p.queries.since = now
	}
	if at := p.queries.since + maxHeadway; at > now && len(p.links.all) > 0 {
		p.wakeAt(at, now)
		return 0
	}
	return 1
}

func (q *query) send(l *link, now time.Duration) {
	q.sentAt, q.pool.queries.since = now, 0
	call := client.Call{
		Key: q.api, Versions: wire.VersionRange{Min: q.version, Max: q.version},
		Encode: func(body []byte, version int16) []byte {
			if version != q.version {
				return (&kmsg.ApiVersionsRequest{Version: version, ClientSoftwareName: cluster.ClientID, ClientSoftwareVersion: "1"}).AppendTo(body)
			}
			return append(body, q.key[keyBytes:]...)
		},
		Done: func(version int16, body []byte, err error) { q.done(l, version, body, err) },
	}
	if q.api == wire.APIVersions {
		call.Versions.Min = 0 // An older broker tells which version it wants.
	}
	if q.pool.node != cluster.AnyNode { // On the bootstrap port, another broker can take a silent one's place.
		call.Wait = responseTimeout
	}
	l.conn.Send(call)
}

func (q *query) done(l *link, version int16, body []byte, err error) {
	var frame []byte
	if err == nil {
		frame, err = q.frameOf(version, body)
	}
	if err != nil && !errors.Is(err, client.ErrUnsupportedVersion) {
		err = l.lose(err)
	}
	l.queries--
	l.finished(clock())
	q.end(frame, err)
}

// end answers all who wait, or fails them if there is no frame.
func (q *query) end(frame []byte, cause error) {
	p := q.pool
	p.heldBytes -= queryBytes + len(q.key)
	if p.queries.byKey[q.key] == q {
		p.cacheOrForget(q, frame)
	}
	waiters, atBroker := q.waiters, clock()-q.sentAt
	q.waiters = nil
	for _, w := range waiters {
		if frame == nil {
			w.sender.fail(cause)
		} else {
			w.recipient.Respond(frame, q.formOf(frame), atBroker)
		}
		w.sender.queries--
		w.sender.ended()
	}
}

func (p *pool) failUnsentQueries(cause error) {
	unsent := p.queries.unsent
	p.queries.unsent, p.queries.since = nil, 0
	for _, q := range unsent {
		q.end(nil, cause)
	}
}

func (q *query) frameOf(version int16, body []byte) ([]byte, error) {
	if q.api != wire.APIVersions {
		return append(wire.AppendResponseHeader(nil, q.api, version, 0), body...), nil
	}
	if version < q.version {
		return wire.AppendResponse(nil, 0, &kmsg.ApiVersionsResponse{
			ErrorCode: int16(wire.UnsupportedVersion),
			ApiKeys:   []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(wire.APIVersions), MaxVersion: version}},
		}), nil
	}
	response := &kmsg.ApiVersionsResponse{Version: version}
	if err := wire.Decode(response, body); err != nil {
		return nil, err
	}
	// A client that was offered telemetry would send it, and so need a connection of its own.
	response.ApiKeys = slices.DeleteFunc(response.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return wire.APIKey(api.ApiKey) == wire.GetTelemetrySubscriptions || wire.APIKey(api.ApiKey) == wire.PushTelemetry
	})
	response.ThrottleMillis = 0 // It was the link's, and would otherwise be repeated from the cache.
	// It is cut down to what can be relayed here, since that is the same for every client.
	frame := wire.AppendResponse(nil, 0, response)
	head, replaced, err := rewrite.Response(int16(q.api), version, frame, len(frame), nil)
	if err != nil {
		return nil, err
	}
	return append(head, frame[replaced:]...), nil
}

func (q *query) formOf(frame []byte) Form {
	const errorCodeAt = 4 // after the correlation id
	if q.api == wire.APIVersions && binary.BigEndian.Uint16(frame[errorCodeAt:]) == 0 {
		return Plain
	}
	return Lasting
}
