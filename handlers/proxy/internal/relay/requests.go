package relay

import (
	"errors"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// fate is what becomes of a request's bytes.
type fate uint8

const (
	stays    fate = iota // in the input
	passes               // to the upstream as they are
	replaced             // by the gate's
	consumed             // by the gate or by fan-in
)

// Receive relays the client's requests. A request that cannot be taken yet stays in the
// input, and is judged again when the downstream resumes.
func (d *downstream) Receive(_ *reactor.Conn, data []byte) int {
	now := metrics.Now()
	start, end := 0, 0 // data[start:end] is to be sent as it is; end may lie beyond what has arrived
	if d.input == uploading && d.life != closed {
		start = d.continueUpload(data)
		end = start
	}
	if d.times.seenAt == 0 {
		d.times.seenAt = d.turn()
	}
	for end < len(data) && d.input == reading && d.life < discarding {
		var request gate.Request
		verdict := d.judge(data[end:], &request)
		if verdict.Action == gate.Ask { // The gate's question must not overtake the requests before it.
			d.send(data[start:end], 0)
			start = end
		}
		fate := d.take(&request, &verdict, now)
		if fate == stays {
			break
		}
		next := end + prefixBytes + request.Size
		if fate != passes {
			d.send(data[start:end], 0)
			start = next
		}
		if fate == replaced {
			d.upstream.sendOwned(framed(verdict.Frame))
		}
		end = next
	}
	taken := min(end, len(data))
	d.send(data[start:taken], end-taken)
	d.waiting = d.survey(data[taken:])
	d.noteInput(taken, len(data)-taken)
	if d.input > uploading {
		d.conn.Pause()
	}
	d.settle()
	if d.life >= discarding {
		return len(data)
	}
	return taken
}

func (d *downstream) send(frames []byte, missing int) {
	if len(frames) > 0 {
		d.upstream.send(frames, missing)
	}
	if missing > 0 {
		d.upload.left = missing
		d.passUpload()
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
	request.Header, request.Body = d.held.header, request.Frame[d.held.bodyAt:]
	return d.held.verdict
}

// take carries out a verdict.
func (d *downstream) take(request *gate.Request, verdict *gate.Verdict, now time.Duration) fate {
	if verdict.Delay > 0 {
		d.delay(request, *verdict)
		return stays
	}
	switch verdict.Action {
	case gate.Forward:
		return d.forward(request, verdict, now)
	case gate.Answer:
		return d.answer(request, verdict, now)
	case gate.Ask:
		d.ask(verdict)
	case gate.NeedMore:
		d.conn.Want(prefixBytes + verdict.Need)
	case gate.Examine:
		d.examine(request)
	case gate.Close:
		d.refuse(verdict.Err)
	case gate.Reset:
		d.conn.Reset(verdict.Err)
		d.close(verdict.Err)
	case gate.Wait: // It has waited.
	}
	return stays
}

func (d *downstream) forward(request *gate.Request, verdict *gate.Verdict, now time.Duration) fate {
	header, acks := request.Header, int16(1)
	if header.Key == wire.Produce {
		var err error
		acks, err = wire.ReadProduceAcks(request.Body, header.Version)
		if err != nil {
			*verdict = d.client.Unreadable(request, fmt.Errorf("%v version %d: %w", header.Key, header.Version, err))
			return d.take(request, verdict, now)
		}
	}
	if header.Key == wire.Metadata && d.isLoneConsumer() {
		d.life = max(d.life, finishing)
	}
	ready := d.followLogin() && (acks == 0 || d.mayBeginExchange())
	if !ready {
		return d.passOver(request)
	}
	if gate.IsFetch(header.Key) && d.exchanges.anyMetered() { // It is judged again when that one has been charged.
		d.input, d.held = awaitingResponses, nil
		return stays
	}
	way := d.upstream.route(*request, verdict.Frame)
	var e *exchange
	switch {
	case way == later:
		d.input, d.awaited = awaitingUpstream, header.Key
		return stays
	case way == incomplete:
		d.conn.Want(prefixBytes + request.Size)
		return stays
	case acks == 0:
		d.held = nil
		d.history |= sentUnacknowledged
		d.recordUnacknowledged(request, now)
		d.client.Take(header.Key, request.Size)
		if verdict.Err != nil {
			d.refuse(verdict.Err)
		}
	default:
		e = d.beginExchange(header)
		e.review, e.receipt = verdict.Review, d.client.Take(header.Key, request.Size)
		d.record(e, request, now)
		if e.review != nil {
			d.input = awaitingResponses
		}
	}
	switch {
	case way == pooled:
		d.upstream.submit(e)
		return consumed
	case verdict.Frame != nil:
		return replaced
	}
	return passes
}

// answer completes an exchange with the gate's own response, which is always a refusal or
// part of a login, and never an acknowledgement.
func (d *downstream) answer(request *gate.Request, verdict *gate.Verdict, now time.Duration) fate {
	ready := d.mayBeginExchange()
	if !ready {
		return d.passOver(request)
	}
	e := d.beginExchange(request.Header)
	e.receipt = d.client.Take(e.key, request.Size)
	d.record(e, request, now)
	e.stamp(verdict.Frame, len(verdict.Frame))
	e.record.Answered(&e.phases)
	e.record.Respond(verdict.Frame)
	d.complete(e, framed(verdict.Frame))
	if verdict.Err != nil {
		d.refuse(verdict.Err)
	} else if d.exchanges.length > 0 {
		d.input = awaitingResponses // A queued answer is memory outside the pools, so a client gets one at a time.
	}
	return consumed
}

func (d *downstream) mayBeginExchange() bool {
	switch {
	case d.life != serving:
	case d.exchanges.length >= d.config.MaxInFlight:
		d.input = awaitingRoom
	default:
		return true
	}
	return false
}

func (d *downstream) beginExchange(header wire.RequestHeader) *exchange {
	d.held = nil
	e := newExchange(header)
	e.downstream = d
	d.exchanges.push(e)
	return e
}

func (d *downstream) recordUnacknowledged(request *gate.Request, now time.Duration) {
	e := newExchange(request.Header)
	d.record(e, request, now)
	if request.Whole() {
		e.endUnanswered(now)
	}
}
