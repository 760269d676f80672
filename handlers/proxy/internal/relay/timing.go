package relay

import (
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
)

// maxLeaving exchanges wait for their last byte to leave, so that it can be timed. For a client that never catches up, older ones end early.
const maxLeaving = 16

// timeline is an exchange's moments, by [metrics.Now]. Whatever is not the client's or the broker's time is Headgate's.
//
//	arrived ─ upload ─► ─ headgate ─► sent ─ upstream ─► ─ headgate ─► written ─ download ─►
type timeline struct {
	arrived, sent time.Duration
	written       time.Duration // zero until the response begins to go to the client
	phases        metrics.Phases
	// arriving is true while part of the request has yet to come. Meanwhile, sent is when its first part left.
	arriving bool
}

// clientTimes are the moments that a connection's exchanges share.
type clientTimes struct {
	// seenAt is when the first byte of the next request was read, and heldAt when Headgate made that wait. Both may be zero.
	seenAt, heldAt time.Duration
	// flushedAt is when a slow reader last caught up. Until then its broker was not read.
	flushedAt time.Duration
	// polledAt is when a request that waits on purpose was last answered. Kafka takes none behind it until then.
	polledAt time.Duration
}

// turn is when the loop learned of the event in hand. The wait for other connections' events is Headgate's time.
func (d *downstream) turn() time.Duration { return metrics.At(d.conn.TurnBegan()) }

// record starts to count and time a request that is being taken.
func (d *downstream) record(e *exchange, request *gate.Request, now time.Duration) {
	e.record.Begin(d.client.Listed(), d.conn.LoopID(), request.Header, request.Size, request.Body, request.Size-len(request.Frame))
	ready := d.times.heldAt
	if ready == 0 {
		ready = d.turn()
	}
	e.arrived, e.sent, e.phases.Upload = d.times.seenAt, now, ready-d.times.seenAt
	d.times.seenAt = ready // for those behind it
	if !request.Whole() {
		e.arriving = true
		d.upload.exchange = e
	}
}

// endUpload starts the broker's clock, so that a slow client does not pass for a slow broker.
func (t *timeline) endUpload(now time.Duration) {
	if t.arriving {
		t.phases.Upload += now - t.sent
		t.sent, t.arriving = now, false
	}
}

// noteInput follows a Receive, which has taken some bytes and left others.
func (d *downstream) noteInput(taken, left int) {
	if taken > 0 {
		d.times.seenAt, d.times.heldAt = 0, 0
	}
	if left > 0 && d.times.seenAt == 0 {
		d.times.seenAt = d.turn()
	}
	if left > 0 && d.input > uploading && d.times.heldAt == 0 {
		d.times.heldAt = d.turn()
	}
}

// beginResponse times an exchange whose response a dedicated connection is about to write.
func (d *downstream) beginResponse(e *exchange, now time.Duration) {
	if e == d.upload.exchange {
		d.upload.exchange = nil
	}
	d.timeBroker(e, d.turn())
	e.written = now
	e.record.Answered(&e.phases)
}

// timeBroker ends the time of a broker that has the client's connection to itself.
func (d *downstream) timeBroker(e *exchange, end time.Duration) {
	e.endUpload(end)
	start := min(max(e.sent, d.times.flushedAt), end)
	e.phases.Download = max(start-e.sent, 0)
	e.phases.Upstream = max(end-start, 1)
	e.phases.Excused = min(e.record.Wait()+max(d.times.polledAt-start, 0), e.phases.Upstream)
	if e.record.Wait() > 0 {
		d.times.polledAt = end
	}
}

func (d *downstream) noteFlushed() {
	if e := d.leaving.oldest; e == nil || d.turn() > e.written { // Otherwise it was sent within its turn, and nobody waited.
		d.times.flushedAt = metrics.Now()
	}
}

// total gives the phases at the end.
func (t *timeline) total(now time.Duration) *metrics.Phases {
	t.endUpload(now)
	if t.written > 0 {
		t.phases.Download += now - t.written
	}
	t.phases.Headgate = max(now-t.arrived-t.phases.Upload-t.phases.Upstream-t.phases.Download, 0)
	return &t.phases
}

// settleTimes ends the exchanges whose responses have left, and publishes what the broker owes.
func (d *downstream) settleTimes() {
	unsent := d.conn.Unsent() > 0
	switch {
	case d.leaving.length == 0:
	case unsent:
		d.conn.AwaitFlush()
		d.retire(maxLeaving, (*metrics.Request).Relayed)
	case d.conn.AcceptsOutput() || d.life == lastCall:
		d.retire(0, (*metrics.Request).Relayed)
	default: // A write has failed.
		d.retire(0, (*metrics.Request).Abandoned)
	}
	pending, owedSince := d.exchanges.length, time.Duration(0)
	switch e := d.exchanges.oldest; {
	case e == nil && d.input == awaitingUpstream && !unsent:
		pending, owedSince = 1, d.times.heldAt
	case e != nil && !e.arriving && e.written == 0 && !unsent:
		owedSince = max(e.sent, d.times.flushedAt, d.times.polledAt) + e.record.Wait()
	}
	d.client.Listed().SetInFlight(pending, owedSince)
}

func (d *downstream) retire(keep int, end func(*metrics.Request, *metrics.Phases)) {
	if d.leaving.length <= keep {
		return
	}
	for now := metrics.Now(); d.leaving.length > keep; {
		e := d.leaving.pop()
		end(&e.record, e.total(now))
		e.recycle()
	}
}

// abandonRecords ends all of them when the connection has closed. Fan-in may still hold an exchange, so none is recycled.
func (d *downstream) abandonRecords(orderly bool) {
	if orderly { // What had been written was sent first.
		d.retire(0, (*metrics.Request).Relayed)
	}
	d.retire(0, (*metrics.Request).Abandoned)
	now := metrics.Now()
	for e := d.exchanges.oldest; e != nil; e = e.next {
		if e.written == 0 && e.reply == nil {
			d.timeBroker(e, now)
		}
		e.record.Abandoned(e.total(now))
	}
	if e := d.upload.exchange; e != nil {
		e.record.Abandoned(e.total(now))
	}
}
