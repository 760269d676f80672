package rewrite

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/wire"
)

var (
	// ErrShort means that the bytes given end before the addresses do.
	ErrShort = errors.New("the response ends before its addresses do")
	// ErrMalformed means that a response does not follow its version's layout.
	ErrMalformed = errors.New("the response does not follow the layout of its version")
)

// translate returns this package's error for a walker's.
func translate(err error) error {
	if errors.Is(err, wire.ErrTruncated) {
		return ErrShort
	}
	return ErrMalformed
}

// An editor follows a walker through a response, and builds its new head. Bytes
// that are not replaced are copied only when a later replacement needs them.
type editor struct {
	directory Directory
	flexible  bool

	walker schema.Walker
	input  []byte // borrowed
	err    error  // the first failure; only the end is found after it

	output []byte
	copied int // how much of input output stands for
}

// next returns the next field, all of which has arrived.
func (e *editor) next() schema.Field {
	if e.err != nil {
		return schema.Field{}
	}
	field, err := e.walker.Next(e.input, 0)
	switch {
	case err != nil:
		e.err = translate(err)
	case field.Kind == schema.End || field.End <= len(e.input):
		return field
	default:
		e.err = ErrShort
	}
	return schema.Field{}
}

// replace puts the replacement where input[from:to] was. Calls go from left to
// right.
func (e *editor) replace(from, to int, replacement []byte) {
	if e.err != nil {
		return
	}
	e.output = append(e.output, e.input[e.copied:from]...)
	e.output = append(e.output, replacement...)
	e.copied = to
}

// array returns the encoding of an array, given that of its elements.
func (e *editor) array(length int, elements []byte) []byte {
	if e.flexible {
		return append(kbin.AppendCompactArrayLen(nil, length), elements...)
	}
	return append(kbin.AppendArrayLen(nil, length), elements...)
}

func (e *editor) appendEndpoint(to []byte, endpoint Endpoint) []byte {
	to = kbin.AppendInt32(to, endpoint.Node)
	if e.flexible {
		to = kbin.AppendCompactString(to, endpoint.Host)
	} else {
		to = kbin.AppendString(to, endpoint.Host)
	}
	return kbin.AppendInt32(to, endpoint.Port)
}

// endpoint reads the host and port that follow a node, and returns where they end.
func (e *editor) endpoint(node schema.Field) (endpoint Endpoint, end int) {
	host, port := e.next(), e.next()
	return Endpoint{Node: int32(node.Number), Host: string(host.Value), Port: int32(port.Number)}, port.End
}
