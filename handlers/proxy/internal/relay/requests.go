package relay

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// Receive relays the client's requests. A request that cannot be taken yet stays in the
// input, and is judged again when the downstream resumes.
func (d *downstream) Receive(_ *reactor.Conn, data []byte) int {
	now := clock()
	start, end := 0, 0 // data[start:end] is to be sent as it is; end may lie beyond what has arrived
	for end < len(data) && d.input == reading && d.life < discarding {
		var request gate.Request
		verdict := d.judge(data[end:], &request)
		if !d.take(&request, &verdict, now) {
			break
		}
		next := end + prefixBytes + request.Size
		if verdict.Action != gate.Forward || verdict.Frame != nil {
			d.send(data[start:end], 0)
			start = next
		}
		if verdict.Action == gate.Forward && verdict.Frame != nil {
			d.upstream.sendOwned(framed(verdict.Frame))
		}
		end = next
	}
	consumed := min(end, len(data))
	d.send(data[start:consumed], end-consumed)
	if d.input > uploading {
		d.conn.Pause()
	}
	d.settle()
	if d.life >= discarding {
		return len(data)
	}
	return consumed
}

func (d *downstream) send(frames []byte, missing int) {
	if len(frames) > 0 {
		d.upstream.send(frames, missing)
	}
	if missing > 0 {
		d.input = uploading
	}
}

// judge returns the verdict on the frame at the start of input.
func (d *downstream) judge(input []byte, request *gate.Request) gate.Verdict {
	if len(input) < prefixBytes {
		return gate.Verdict{Action: gate.NeedMore}
	}
	size, err := reactor.FrameSize(input[:prefixBytes], d.config.MaxRequestBytes)
	if errors.Is(err, reactor.ErrFrameTooLarge) {
		err = fmt.Errorf("%w: raise socket.request.max.bytes", err)
	}
	if err != nil {
		return gate.Verdict{Action: gate.Close, Err: err}
	}
	request.Size, request.Frame = size, input[prefixBytes:min(len(input), prefixBytes+size)]
	if d.held == nil {
		return d.client.Judge(request)
	}
	request.Header = d.held.header
	return d.held.verdict
}

// take carries out a verdict, and reports whether the request is thereby dealt with.
func (d *downstream) take(request *gate.Request, verdict *gate.Verdict, now time.Duration) bool {
	if verdict.Delay > 0 {
		d.delay(request.Header, *verdict)
		return false
	}
	switch verdict.Action {
	case gate.Forward:
		return d.forward(request, verdict, now)
	case gate.Answer:
		return d.answer(request.Header, verdict)
	case gate.NeedMore:
		d.conn.Want(prefixBytes + verdict.Need)
	case gate.Examine:
		d.examine(request)
	case gate.Close:
		d.refuse(verdict.Err)
	}
	return false
}

func (d *downstream) forward(request *gate.Request, verdict *gate.Verdict, now time.Duration) bool {
	header, acks := request.Header, int16(1)
	if header.Key == wire.Produce {
		var err error
		acks, err = wire.ReadProduceAcks(request.Body, header.Version)
		if err != nil {
			*verdict = d.client.Unreadable(request, fmt.Errorf("%v version %d: %w", header.Key, header.Version, err))
			return d.take(request, verdict, now)
		}
	}
	switch {
	case acks != 0 && !d.mayBeginExchange():
		return false
	case !d.upstream.accepts(header.Key):
		d.input, d.awaited = awaitingUpstream, header.Key
		return false
	case acks == 0:
		d.held = nil
		d.history |= sentUnacknowledged
		d.count(header)
		return true
	}
	e := d.beginExchange(header)
	e.started, e.review = now, verdict.Review
	if !request.Whole() {
		e.started = stillUploading
	}
	if e.review != nil {
		d.input = awaitingResponses
	}
	return true
}

// answer completes an exchange with the gate's own response, which is always a refusal or
// part of a login, and never an acknowledgement.
func (d *downstream) answer(header wire.RequestHeader, verdict *gate.Verdict) bool {
	if !d.mayBeginExchange() {
		return false
	}
	d.count(header)
	d.complete(d.beginExchange(header), framed(verdict.Frame))
	if verdict.Err != nil {
		d.refuse(verdict.Err)
	} else if d.exchanges.length > 0 {
		d.input = awaitingResponses // A queued answer is memory outside the pools, so a client gets one at a time.
	}
	return true
}

func (d *downstream) mayBeginExchange() bool {
	switch {
	case d.life != serving:
		d.life = max(d.life, discarding) // It never reaches Kafka, so the client can safely send it again.
	case d.exchanges.length >= d.config.MaxInFlight:
		d.input = awaitingRoom
	default:
		return true
	}
	return false
}

func (d *downstream) beginExchange(header wire.RequestHeader) *exchange {
	d.held = nil
	return d.exchanges.push(header)
}

// examine has a worker reach the verdict: decoding and password hashing are too slow for a loop.
func (d *downstream) examine(request *gate.Request) {
	d.input = examining
	held, frame := hold(request.Header, gate.Verdict{}), slices.Clone(request.Frame)
	d.conn.Offload(func() { held.verdict = d.client.Examine(frame) }, func() {
		d.held = held
		d.resume()
		if d.life == closed {
			d.client.Close()
		}
	})
}

func (d *downstream) delay(header wire.RequestHeader, verdict gate.Verdict) {
	d.conn.NewTimer(d.resume).Reset(verdict.Delay)
	verdict.Delay = 0
	d.input, d.held = delaying, hold(header, verdict)
}

// heldVerdict is the verdict on the request at the start of the input, which took time to reach.
type heldVerdict struct {
	header  wire.RequestHeader
	verdict gate.Verdict
}

func hold(header wire.RequestHeader, verdict gate.Verdict) *heldVerdict {
	return &heldVerdict{wire.RequestHeader{Key: header.Key, Version: header.Version, CorrelationID: header.CorrelationID}, verdict}
}

// count records a request that has no time at the broker.
func (d *downstream) count(header wire.RequestHeader) {
	if header.Key != gate.BareToken {
		d.config.Front.Metrics.Count(d.conn.LoopID(), header.Key, header.Version)
	}
}
