package rewrite

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"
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
	errorCoordinatorNotAvailable = 15
	errorUnsupportedVersion      = 35

	endpointTypeBroker = 1
	hintsTag           = 0
)

// Response rewrites a response of the given size, of which start is the
// beginning or the whole. The result is head followed by the response from
// offset replaced on. If nothing needs changing, replaced is 0 and nothing is
// allocated. [ErrShort] asks for more of the response.
//
// [Needed] must hold for the key and version.
func Response(key, version int16, start []byte, size int, directory Directory) (head []byte, replaced int, err error) {
	scanner := NewScanner(key, version, size)
	offset, err := scanner.Scan(start)
	switch {
	case err != nil:
		return nil, 0, err
	case !scanner.Done() || offset > len(start):
		return nil, 0, ErrShort
	case hasNoHints(key, start[offset:]):
		return nil, 0, nil
	}
	rule := &rules[key]
	e := editor{
		directory: directory, version: version, flexible: version >= rule.firstFlexible,
		input: start, offset: offset,
	}
	rule.edit(&e)
	switch {
	case e.err == nil:
		return e.output, e.copied, nil
	case len(start) == size:
		return nil, 0, ErrMalformed
	}
	return nil, 0, e.err
}

// hasNoHints recognises the end of nearly every response on the data path.
func hasNoHints(key int16, tail []byte) bool {
	switch kmsg.Key(key) {
	case kmsg.Produce, kmsg.Fetch:
		return len(tail) > 0 && tail[0] == 0 // no tags
	case kmsg.ShareFetch, kmsg.ShareAcknowledge:
		return len(tail) > 0 && tail[0] <= 1 // a null or empty array
	}
	return false
}

// brokers reads an array whose elements start with an endpoint, and returns its
// replacement. skipRest reads what lies between an endpoint and its tags.
func (e *editor) brokers(skipRest func()) []byte {
	var elements []byte
	kept := 0
	for count := e.arrayLength(); count > 0; count-- {
		broker := e.endpoint()
		rest := e.offset
		skipRest()
		e.skipTags()
		if e.err != nil {
			return nil
		}
		if advertised, ok := e.advertise(broker); ok {
			elements = append(e.appendEndpoint(elements, advertised), e.since(rest)...)
			kept++
		}
	}
	return append(e.appendArrayLength(nil, kept), elements...)
}

func (e *editor) advertise(broker Endpoint) (Endpoint, bool) {
	if e.directory == nil || broker.Node < 0 || broker.Host == "" {
		return Endpoint{}, false
	}
	return e.directory.Advertise(broker)
}

func (e *editor) replaceBrokers(skipRest func()) {
	from := e.offset
	replacement := e.brokers(skipRest)
	e.replace(from, e.offset, replacement)
}

func (e *editor) skipRack() { e.string() }

func (e *editor) metadata() {
	e.replaceBrokers(func() {
		if e.version >= 1 {
			e.skipRack()
		}
	})
}

func (e *editor) describeCluster() {
	if e.version >= 1 {
		if kind := e.take(1); kind != nil && kind[0] != endpointTypeBroker {
			e.directory = nil // controllers are not served, so none is named
		}
	}
	e.string() // cluster id
	e.int32()  // controller id
	e.replaceBrokers(func() {
		e.skipRack()
		if e.version >= 2 {
			e.take(1) // fenced
		}
	})
}

// describeQuorum keeps each controller and empties its list of listeners.
func (e *editor) describeQuorum() {
	for nodes := e.arrayLength(); nodes > 0 && e.err == nil; nodes-- {
		e.int32()
		from := e.offset
		for listeners := e.arrayLength(); listeners > 0 && e.err == nil; listeners-- {
			e.string() // name
			e.string() // host
			e.int16()  // port
			e.skipTags()
		}
		e.replace(from, e.offset, e.appendArrayLength(nil, 0))
		e.skipTags()
	}
}

func (e *editor) hints() { e.replaceBrokers(e.skipRack) }

func (e *editor) taggedHints() {
	for count := e.uvarint(); count > 0 && e.err == nil; count-- {
		tag := e.uvarint()
		from := e.offset
		size := e.uvarint()
		if tag != hintsTag {
			e.take(size)
			continue
		}
		content := e.offset
		hints := e.brokers(e.skipRack)
		if e.offset-content != size {
			e.fail(ErrMalformed)
		}
		e.replace(from, e.offset, append(binary.AppendUvarint(nil, uint64(len(hints))), hints...))
	}
}

func (e *editor) findCoordinator() {
	if e.version < 4 {
		codeAt := e.offset
		code := e.int16()
		if e.version >= 1 {
			e.string() // error message
		}
		from := e.offset
		endpoint, code := e.coordinator(e.endpoint(), code)
		e.replace(codeAt, codeAt+2, binary.BigEndian.AppendUint16(nil, uint16(code)))
		e.replace(from, e.offset, e.appendEndpoint(nil, endpoint))
		return
	}
	for count := e.arrayLength(); count > 0 && e.err == nil; count-- {
		e.string() // key
		from := e.offset
		endpoint, code := e.coordinator(e.endpoint(), e.int16())
		e.replace(from, e.offset, binary.BigEndian.AppendUint16(e.appendEndpoint(nil, endpoint), uint16(code)))
		e.string() // error message
		e.skipTags()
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
func (e *editor) apiVersions() {
	if e.int16() == errorUnsupportedVersion {
		e.flexible = false // a refusal has the layout of version 0
	}
	from := e.offset
	var elements []byte
	kept := 0
	for count := e.arrayLength(); count > 0 && e.err == nil; count-- {
		element := e.offset
		key, oldest, newest := e.int16(), e.int16(), e.int16()
		tags := e.offset
		e.skipTags()
		if limit, ok := Relayable(key); ok && oldest <= limit && e.err == nil {
			elements = append(elements, e.input[element:element+4]...)
			elements = binary.BigEndian.AppendUint16(elements, uint16(min(newest, limit)))
			elements = append(elements, e.since(tags)...)
			kept++
		}
	}
	e.replace(from, e.offset, append(e.appendArrayLength(nil, kept), elements...))
}
