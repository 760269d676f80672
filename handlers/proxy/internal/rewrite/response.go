package rewrite

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/wire"
)

// An Endpoint is where a broker can be reached.
type Endpoint struct {
	Node int32
	Host string
	Port int32
}

// A Directory knows where clients should look for each broker.
type Directory interface {
	// Advertise is given a broker's own endpoint and returns the one to name in
	// its place. If there is none, the broker is left out of the response.
	Advertise(broker Endpoint) (Endpoint, bool)
}

const (
	errorCoordinatorNotAvailable = int16(wire.CoordinatorNotAvailable)
	endpointTypeBroker           = 1
)

// Response rewrites a response of the given size, of which start is the
// beginning or the whole. The result is head followed by the response from
// offset replaced on. If nothing needs changing, replaced is 0 and nothing is
// allocated. [ErrShort] asks for more of the response.
//
// [Needed] must hold for the key and version.
func Response(key, version int16, start []byte, size int, directory Directory) (head []byte, replaced int, err error) {
	rule, api := &rules[key], wire.APIKey(key)
	walker := rule.query.Walk(api, version, size)
	first, err := walker.Next(start, 0)
	if err != nil {
		return nil, 0, translate(err)
	}
	if first.Number <= 0 && hasHints(api) { // as in nearly every response on the data path
		return nil, 0, nil
	}
	e := editor{directory: directory, flexible: api.Flexible(version), walker: walker, input: start}
	rule.edit(&e, first)
	if e.err != nil {
		return nil, 0, e.err
	}
	return e.output, e.copied, nil
}

// hasHints reports whether an API's only addresses are leader hints. The first
// field found is then their number, or that of the tags that hold them.
func hasHints(key wire.APIKey) bool {
	return key == wire.Produce || key == wire.Fetch || key == wire.ShareFetch || key == wire.ShareAcknowledge
}

// brokers reads an array whose elements start with an endpoint, and returns its
// replacement.
func (e *editor) brokers(array schema.Field) []byte {
	var elements []byte
	kept := 0
	for range array.Number {
		broker, rest := e.endpoint(e.next())
		element := e.next()
		if e.err != nil {
			return nil
		}
		if advertised, ok := e.advertise(broker); ok {
			elements = append(e.appendEndpoint(elements, advertised), e.input[rest:element.End]...)
			kept++
		}
	}
	return e.array(kept, elements)
}

func (e *editor) advertise(broker Endpoint) (Endpoint, bool) {
	if e.directory == nil || broker.Node < 0 || broker.Host == "" {
		return Endpoint{}, false
	}
	return e.directory.Advertise(broker)
}

func (e *editor) replaceBrokers(array schema.Field) {
	brokers := e.brokers(array)
	e.replace(array.Start, e.walker.Offset(), brokers)
}

func (e *editor) taggedBrokers(schema.Field) {
	for size := e.next(); size.Kind == schema.TagSize; size = e.next() {
		brokers := e.brokers(e.next())
		e.replace(size.Start, e.walker.Offset(), append(kbin.AppendUvarint(nil, uint32(len(brokers))), brokers...))
	}
}

func (e *editor) describeCluster(field schema.Field) {
	if field.Kind == schema.EndpointType {
		if field.Number != endpointTypeBroker {
			e.directory = nil // controllers are not served, so none is named
		}
		field = e.next()
	}
	e.replaceBrokers(field)
}

// describeQuorum keeps each controller and empties its list of listeners.
func (e *editor) describeQuorum(field schema.Field) {
	for field.Kind == schema.Array {
		from, to := field.Start, field.End
		for field = e.next(); field.Kind == schema.Host || field.Kind == schema.Element; field = e.next() {
			to = field.End
		}
		e.replace(from, to, e.array(0, nil))
	}
}

// findCoordinator rewrites each coordinator, and its error code. That comes
// before the address up to version 3, and after it in the list of later versions.
func (e *editor) findCoordinator(field schema.Field) {
	if field.Kind == schema.ErrorCode {
		node := e.next()
		broker, end := e.endpoint(node)
		endpoint, code := e.coordinator(broker, int16(field.Number))
		e.replace(field.Start, field.End, kbin.AppendInt16(nil, code))
		e.replace(node.Start, end, e.appendEndpoint(nil, endpoint))
		return
	}
	for node := field; node.Kind == schema.Node; node = e.next() {
		broker, _ := e.endpoint(node)
		last := e.next()
		endpoint, code := e.coordinator(broker, int16(last.Number))
		e.replace(node.Start, last.End, kbin.AppendInt16(e.appendEndpoint(nil, endpoint), code))
	}
}

// coordinator returns the endpoint and error code to send for a coordinator.
// One that cannot be served is reported as Kafka reports one that is down.
func (e *editor) coordinator(broker Endpoint, code int16) (Endpoint, int16) {
	if e.err != nil || broker.Host == "" {
		return broker, code
	}
	if advertised, ok := e.advertise(broker); ok {
		return advertised, code
	}
	if code == 0 {
		code = errorCoordinatorNotAvailable
	}
	return Endpoint{Node: -1, Port: -1}, code
}

// apiVersions cuts the broker's list down to what can be relayed. Minimums are
// kept: librdkafka decides from Produce's whether it may compress.
func (e *editor) apiVersions(code schema.Field) {
	if code.Number == int(wire.UnsupportedVersion) {
		e.flexible = false // a refusal has the layout of version 0
	}
	var elements []byte
	array, kept := e.next(), 0
	for range array.Number {
		key, oldest, newest, element := e.next(), e.next(), e.next(), e.next()
		if e.err != nil {
			return
		}
		if limit, ok := Relayable(int16(key.Number)); ok && int16(oldest.Number) <= limit {
			elements = append(elements, e.input[element.Start:newest.Start]...)
			elements = kbin.AppendInt16(elements, min(int16(newest.Number), limit))
			elements = append(elements, e.input[newest.End:element.End]...)
			kept++
		}
	}
	e.replace(array.Start, e.walker.Offset(), e.array(kept, elements))
}
