package relay

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/fanin"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/rewrite"
	"github.com/headgate-kafka/headgate/wire"
)

// maxCopiedAnswerBytes is the largest shared answer that is copied, so that it can be sent in one call with those of other clients.
const maxCopiedAnswerBytes = 1 << 10

// Respond completes an exchange with a response from fan-in, as [fanin.Recipient] asks. Like one
// from a dedicated connection, it is shown to the gate if that wants it, and rewritten.
func (e *exchange) Respond(frame []byte, form fanin.Form, atBroker time.Duration) {
	d := e.downstream
	if d.life == closed {
		return
	}
	now := metrics.Now()
	e.phases.Upstream = min(atBroker, now-e.sent) // It may have joined a query that was under way.
	e.record.Answered(&e.phases)
	if e.review != nil {
		own := slices.Clone(frame)
		binary.BigEndian.PutUint32(own, uint32(e.correlationID))
		reply, err := e.review(own)
		if reply == nil {
			d.close(err)
			return
		}
		if err != nil {
			d.refuse(err)
		}
		frame, form = reply, fanin.Lasting
	}
	if e.asker == theGate {
		d.complete(e, []byte{})
		return
	}
	if e.receipt.Wanted() {
		frame, form = slices.Clone(frame), fanin.Lasting
		e.stamp(frame, len(frame))
	}
	if form == fanin.Plain {
		e.record.SeeSuccess(frame)
	} else {
		e.record.BeginResponse(len(frame))
		e.record.SeeResponse(frame)
	}
	start, rest := frame[:correlationIDBytes], frame[correlationIDBytes:]
	if form != fanin.Plain && rewrite.Needed(int16(e.key), e.version) {
		head, replaced, err := rewrite.Response(int16(e.key), e.version, frame, len(frame), d)
		if err != nil {
			d.close(fmt.Errorf("the broker's response to %v v%d: %w", e.key, e.version, err))
			return
		}
		if replaced > 0 {
			d.config.Counters.Rewritten.Add(1)
			start, rest = head, frame[replaced:]
		}
	} else if e.key == wire.APIVersions { // The pool has replaced its versions, once for all clients.
		d.config.Counters.Rewritten.Add(1)
	}
	e.record.AddResponseBytes(prefixBytes + len(start) + len(rest))
	var numbers [prefixBytes + correlationIDBytes]byte
	binary.BigEndian.PutUint32(numbers[:], uint32(len(start)+len(rest)))
	binary.BigEndian.PutUint32(numbers[prefixBytes:], uint32(e.correlationID))
	start = start[correlationIDBytes:]

	switch {
	case form == fanin.Lasting && len(rest) > maxCopiedAnswerBytes: // Many clients may be waiting for it, so its bulk is not copied.
		e.rest = rest
		d.complete(e, slices.Concat(numbers[:], start))
	case e != d.exchanges.oldest:
		d.complete(e, slices.Concat(numbers[:], start, rest))
	default:
		e.written = now
		d.conn.Write(numbers[:])
		d.conn.Write(start)
		d.conn.Write(rest)
		d.responded()
		d.sendCompleted()
	}
}
