package relay

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/rewrite"
	"github.com/headgate-kafka/headgate/reactor"
)

const (
	correlationIDBytes = 4
	// maxTailBytes bounds what is gathered at the end of a streamed response. It
	// would hold the leader hints of thousands of brokers.
	maxTailBytes = 1 << 20
)

var errSpeaksTLS = errors.New("it answered in TLS, where plaintext was expected: set --upstream-ssl")

// A piece is the next part of the broker's input: a response, or some of one.
type piece struct {
	size int // may reach past what has arrived; zero if more bytes are needed
	// replacement, if set, goes to the client in place of the first replaced bytes.
	replacement []byte
	replaced    int

	begins    bool // a response, with its length
	continues bool // the piece before, of which it is the rest
}

// Receive takes the broker's input.
func (u *dedicated) Receive(conn *reactor.Conn, data []byte) (consumed int) {
	const tlsAlert, tlsMajorVersion = 21, 3
	d := u.downstream
	if conn == u.conn && u.state == confirming {
		u.endConfirming()
	}
	if conn != u.conn || d.life == closed {
		return len(data)
	}
	if u.response == betweenResponses && len(data) < prefixBytes {
		return 0
	}
	if u.search != nil && u.search.progress == unheard {
		if data[0] == tlsAlert && data[1] == tlsMajorVersion {
			d.close(fmt.Errorf("%s: %w", u.name(), errSpeaksTLS))
			return len(data)
		}
		u.noteFirstResponse()
	}
	switch u.state {
	case loggingIn, renewing:
		consumed = u.session.Receive(data)
	case checking:
		consumed = u.receiveClusterID(data)
	default:
		consumed = u.relayResponses(data)
	}
	d.heardFromBroker()
	d.settle()
	return consumed
}

// relayResponses writes to the client, whose oldest exchange is always the broker's next.
func (u *dedicated) relayResponses(data []byte) (consumed int) {
	d, now := u.downstream, metrics.Now()
	start, end := 0, 0 // data[start:end] goes to the client as it is
	var err error
	for end < len(data) {
		var next piece
		next, err = u.nextPiece(data[end:], now)
		if next.size == 0 {
			break
		}
		d.exchanges.oldest.show(next, data[end:])
		if next.replacement != nil {
			d.conn.Forward(data[start:end])
			d.conn.WriteOwned(next.replacement)
			start = end + next.replaced
		}
		end += next.size
		if end > len(data) || u.response == scanningResponse {
			continue
		}
		u.response = betweenResponses
		d.responded()
		if e := d.exchanges.oldest; e != nil && e.reply != nil {
			d.conn.Forward(data[start:end])
			start = end
			d.sendCompleted()
		}
	}
	consumed = min(end, len(data))
	d.conn.Forward(data[start:consumed])
	if err != nil {
		d.close(fmt.Errorf("%s: %w", u.name(), err))
		return len(data)
	}
	if end > consumed {
		if u.response == betweenResponses {
			u.response = passingResponse
		}
		unseen := d.exchanges.oldest.record.Skip(end - consumed)
		u.left = int32(end - consumed - unseen)
		u.conn.Pass(unseen)
		if u.left > 0 {
			u.conn.Want(1) // The broker may still stall within the frame.
		}
	}
	return consumed
}

// show gives the exchange's record a piece, which starts the input, as the client gets it.
func (e *exchange) show(next piece, input []byte) {
	input = input[:min(len(input), next.size)]
	if !next.continues {
		e.record.AddResponseBytes(next.size - next.replaced + len(next.replacement))
	}
	for _, part := range [...][]byte{next.replacement, input[next.replaced:]} {
		if next.begins && len(part) > 0 {
			e.record.BeginResponse(int(binary.BigEndian.Uint32(part)))
			part, next.begins = part[prefixBytes:], false
		}
		e.record.SeeResponse(part)
	}
}

func (u *dedicated) want(bytes int) (piece, error) {
	u.conn.Want(bytes)
	return piece{}, nil
}

func (u *dedicated) nextPiece(input []byte, now time.Duration) (piece, error) {
	if left := int(u.left); left > 0 {
		u.left = 0
		return piece{size: left, continues: true}, nil
	}
	if u.response == scanningResponse {
		return u.scan(input)
	}
	if len(input) < prefixBytes {
		return u.want(prefixBytes)
	}
	size, e := int(int32(binary.BigEndian.Uint32(input))), u.downstream.exchanges.oldest
	switch {
	case size < 0:
		return piece{}, fmt.Errorf("a response has the length %d", size)
	case e == nil:
		return piece{}, errors.New("it sent a response to no request")
	}
	arrived := input[prefixBytes:min(len(input), prefixBytes+size)]
	switch {
	case e.key == gate.BareToken:
	case size < correlationIDBytes:
		return piece{}, fmt.Errorf("its response to %v has only %d bytes", e.key, size)
	case len(arrived) < correlationIDBytes:
		return u.want(prefixBytes + correlationIDBytes)
	case int32(binary.BigEndian.Uint32(arrived)) != e.correlationID:
		return piece{}, fmt.Errorf("it answered request %d, where %v request %d was next",
			int32(binary.BigEndian.Uint32(arrived)), e.key, e.correlationID)
	}

	if e.review == nil {
		stamped := e.stamp(arrived, size)
		if !stamped {
			return u.want(prefixBytes + min(size, 2*len(arrived)))
		}
	}
	next, err := piece{size: prefixBytes + size}, error(nil)
	switch {
	case e.review != nil:
		next, err = u.review(e, arrived, size)
	case rewrite.Needed(int16(e.key), e.version):
		next, err = u.rewrite(e, arrived, size)
	}
	if next.size > 0 {
		next.begins = true
		u.downstream.beginResponse(e, now)
		if fanIn := u.downstream.config.FanIn; fanIn != nil {
			fanIn.Watch(e.key, e.version, arrived, size)
		}
	}
	return next, err
}

// review shows the gate a whole response, and then rewrites what the gate made of it.
func (u *dedicated) review(e *exchange, arrived []byte, size int) (piece, error) {
	if len(arrived) < size {
		return u.want(prefixBytes + size)
	}
	reply, err := e.review(arrived)
	if reply == nil {
		return piece{}, err
	}
	if err != nil {
		u.downstream.refuse(err)
	}
	if e.asker == theGate {
		return piece{size: prefixBytes + size, replacement: []byte{}, replaced: prefixBytes + size}, nil
	}
	e.stamp(reply, len(reply))
	replacement := framed(reply)
	if rewrite.Needed(int16(e.key), e.version) {
		head, replaced, err := rewrite.Response(int16(e.key), e.version, reply, len(reply), u.downstream)
		if err != nil {
			return piece{}, fmt.Errorf("%v v%d: %w", e.key, e.version, err)
		}
		if replaced > 0 {
			u.downstream.config.Counters.Rewritten.Add(1)
			replacement = framed(append(head, reply[replaced:]...))
		}
	}
	return piece{size: prefixBytes + size, replacement: replacement, replaced: prefixBytes + size}, nil
}

// rewrite takes on a response that may name a broker.
func (u *dedicated) rewrite(e *exchange, arrived []byte, size int) (piece, error) {
	key, config := int16(e.key), u.downstream.config
	switch {
	case size > config.MaxRewriteBytes && rewrite.Streamable(key):
		u.response, u.scanner = scanningResponse, rewrite.NewScanner(key, e.version, size)
		return piece{size: prefixBytes}, nil
	case size <= config.MaxRewriteBytes && len(arrived) < size:
		return u.want(prefixBytes + size)
	}
	head, replaced, err := rewrite.Response(key, e.version, arrived, size, u.downstream)
	switch {
	case err == nil && replaced == 0:
		return piece{size: prefixBytes + size}, nil
	case errors.Is(err, rewrite.ErrShort):
		return u.want(prefixBytes + min(size, 2*len(arrived)))
	case err != nil:
		return piece{}, fmt.Errorf("%v v%d: %w", e.key, e.version, err)
	}
	config.Counters.Rewritten.Add(1)
	return piece{
		size:        prefixBytes + size,
		replacement: withPrefix(size-replaced+len(head), head),
		replaced:    prefixBytes + replaced,
	}, nil
}

// scan goes on with a streamed response.
func (u *dedicated) scan(input []byte) (piece, error) {
	key := u.downstream.exchanges.oldest.key
	size, err := u.scanner.Scan(input)
	tail := u.scanner.Remaining()
	switch {
	case err != nil:
		return piece{}, fmt.Errorf("%v: %w", key, err)
	case tail == 0:
		return piece{}, fmt.Errorf("%v: %w", key, rewrite.ErrMalformed)
	case u.scanner.Done() && tail > maxTailBytes:
		return piece{}, fmt.Errorf("%v: the %d bytes after the records are over the limit of %d", key, tail, maxTailBytes)
	case size > 0:
		return piece{size: size}, nil
	case !u.scanner.Done():
		return u.want(len(input) + 1)
	case len(input) < tail:
		return u.want(tail)
	}
	padded, err := rewrite.RemoveHints(int16(key), input[:tail], u.downstream)
	if err != nil {
		return piece{}, fmt.Errorf("%v: %w", key, err)
	}
	if padded != nil {
		u.downstream.config.Counters.HintsRemoved.Add(1)
	}
	u.response = betweenResponses
	return piece{size: tail, replacement: padded, replaced: len(padded)}, nil
}
