package relay

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/handlers/proxy/internal/rewrite"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	correlationIDBytes = 4
	// maxTailBytes bounds what is gathered at the end of a streamed response. It
	// would hold the leader hints of thousands of brokers.
	maxTailBytes = 1 << 20
)

// A stretch is the next part of the broker's input: a response, or some of one.
type stretch struct {
	size int // may reach past what has arrived; zero if more bytes are needed
	// replacement, if set, goes to the client in place of the first replaced bytes.
	replacement []byte
	replaced    int
}

// Receive relays the broker's responses.
func (b *brokerSide) Receive(_ *reactor.Conn, data []byte) int {
	r := (*relay)(b)
	if r.closed {
		return len(data)
	}
	if r.upstreamLogin != nil {
		return r.receiveLogin(data)
	}
	now := clock()
	start, end := 0, 0 // the run to forward is data[start:end]
	var err error
	for end < len(data) {
		var next stretch
		if r.scanning {
			next, err = r.scan(data[end:])
		} else {
			next, err = r.nextResponse(data[end:], now)
		}
		if next.size == 0 {
			break
		}
		if next.replacement != nil {
			r.forwardToClient(data[start:end])
			r.client.WriteOwned(next.replacement)
			start = end + next.replaced
		}
		end += next.size
	}
	r.forwardToClient(data[start:min(end, len(data))])
	if err != nil {
		r.close(fmt.Errorf("%s: %w", r.brokerName(), err))
		return len(data)
	}
	if end > len(data) {
		r.passingResponse = true
		r.broker.Pass(end - len(data))
	}
	if r.inputEnded {
		r.client.SetTimer(abandonTimeout)
	}
	r.settle()
	return min(end, len(data))
}

func (r *relay) forwardToClient(run []byte) {
	if len(run) > 0 {
		r.client.Forward(run)
	}
}

func (r *relay) wantFromBroker(bytes int) (stretch, error) {
	r.broker.Want(bytes)
	return stretch{}, nil
}

// responseSize reads the length at the start of input.
func (r *relay) responseSize(input []byte) (int, error) {
	const tlsAlert, tlsMajorVersion = 21, 3
	if r.unproven != nil {
		if input[0] == tlsAlert && input[1] == tlsMajorVersion {
			return 0, errors.New("it answered in TLS, where plaintext was expected: set --upstream-ssl")
		}
		r.config.Cluster.Reached(r.unproven)
		r.unproven = nil
	}
	size := int(int32(binary.BigEndian.Uint32(input)))
	if size < 0 {
		return 0, fmt.Errorf("a response has the length %d", size)
	}
	return size, nil
}

// nextResponse takes on the response at the start of input.
func (r *relay) nextResponse(input []byte, now time.Duration) (stretch, error) {
	if len(input) < prefixBytes {
		return r.wantFromBroker(prefixBytes)
	}
	size, err := r.responseSize(input)
	if err != nil {
		return stretch{}, err
	}
	if r.owed.length == 0 {
		return stretch{}, errors.New("it sent a response that no request was owed")
	}
	asked := r.owed.oldest()
	if asked.key == bareToken {
		r.owed.pop()
		r.tokenAccepted() // a refusal is only a close
		return stretch{size: prefixBytes + size}, nil
	}

	arrived := input[prefixBytes:min(len(input), prefixBytes+size)]
	switch {
	case size < correlationIDBytes:
		return stretch{}, fmt.Errorf("its response to %v has only %d bytes", asked.key, size)
	case len(arrived) < correlationIDBytes:
		return r.wantFromBroker(prefixBytes + correlationIDBytes)
	case int32(binary.BigEndian.Uint32(arrived)) != asked.correlationID:
		return stretch{}, fmt.Errorf("it answered request %d, where %v request %d was next",
			int32(binary.BigEndian.Uint32(arrived)), asked.key, asked.correlationID)
	}

	next := stretch{size: prefixBytes + size}
	switch {
	case r.passthrough.follows(asked.key):
		if len(arrived) < size {
			return r.wantFromBroker(next.size)
		}
		r.loginAnswered(asked, arrived)
	case rewrite.Needed(int16(asked.key), asked.version):
		if next, err = r.rewrite(asked, arrived, size); next.size == 0 {
			return next, err
		}
	}
	if asked.key == wire.APIVersions && r.login != nil && succeeded(arrived) {
		r.login.VersionsAnswered()
	}
	r.answered(asked, now)
	return next, nil
}

// rewrite takes on a response that may name a broker.
func (r *relay) rewrite(asked request, arrived []byte, size int) (stretch, error) {
	key := int16(asked.key)
	switch {
	case size > r.config.MaxRewriteBytes && rewrite.Streamable(key):
		r.scanning, r.scannedKey, r.scanner = true, key, rewrite.NewScanner(key, asked.version, size)
		return stretch{size: prefixBytes}, nil
	case size <= r.config.MaxRewriteBytes && len(arrived) < size:
		return r.wantFromBroker(prefixBytes + size)
	}
	head, replaced, err := rewrite.Response(key, asked.version, arrived, size, r)
	switch {
	case err == nil && replaced == 0:
		return stretch{size: prefixBytes + size}, nil
	case errors.Is(err, rewrite.ErrShort):
		return r.wantFromBroker(prefixBytes + min(size, 2*len(arrived)))
	case err != nil:
		return stretch{}, fmt.Errorf("%v v%d: %w", asked.key, asked.version, err)
	}
	r.config.Counters.Rewritten.Add(1)
	return stretch{
		size:        prefixBytes + size,
		replacement: withPrefix(size-replaced+len(head), head),
		replaced:    prefixBytes + replaced,
	}, nil
}

// scan goes on with a streamed response.
func (r *relay) scan(input []byte) (stretch, error) {
	key := wire.APIKey(r.scannedKey)
	size, err := r.scanner.Scan(input)
	tail := r.scanner.Remaining()
	switch {
	case err != nil:
		return stretch{}, fmt.Errorf("%v: %w", key, err)
	case tail == 0:
		return stretch{}, fmt.Errorf("%v: %w", key, rewrite.ErrMalformed)
	case r.scanner.Done() && tail > maxTailBytes:
		return stretch{}, fmt.Errorf("%v: the %d bytes after the records are over the limit of %d", key, tail, maxTailBytes)
	case size > 0:
		return stretch{size: size}, nil
	case !r.scanner.Done():
		return r.wantFromBroker(len(input) + 1)
	case len(input) < tail:
		return r.wantFromBroker(tail)
	}
	padded, err := rewrite.RemoveHints(r.scannedKey, input[:tail], r)
	if err != nil {
		return stretch{}, fmt.Errorf("%v: %w", key, err)
	}
	if padded != nil {
		r.config.Counters.HintsRemoved.Add(1)
	}
	r.scanning = false
	return stretch{size: tail, replacement: padded, replaced: len(padded)}, nil
}

// answered settles the oldest debt, when its response starts toward the client.
func (r *relay) answered(asked request, now time.Duration) {
	r.owed.pop()
	if asked.key != wire.APIVersions {
		r.passthrough.served = true
	}
	r.config.Front.Metrics.Relayed(r.client.LoopID(), asked.key, asked.version, now-asked.sent)
}

// succeeded reads the error code with which an ApiVersions response begins.
func succeeded(response []byte) bool {
	return len(response) >= correlationIDBytes+2 && binary.BigEndian.Uint16(response[correlationIDBytes:]) == 0
}
