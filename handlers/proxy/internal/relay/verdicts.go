package relay

import (
	"slices"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/wire"
)

// heldVerdict is the verdict on the request at the start of the input, which took time to reach.
type heldVerdict struct {
	header  wire.RequestHeader // without its client id, which is borrowed
	bodyAt  int                // in the frame
	verdict gate.Verdict
}

func hold(request *gate.Request, verdict gate.Verdict) *heldVerdict {
	held := &heldVerdict{request.Header, len(request.Frame) - len(request.Body), verdict}
	held.header.ClientID = nil
	return held
}

// examine has a worker reach the verdict: decoding and password hashing are too slow for a loop.
func (d *downstream) examine(request *gate.Request) {
	d.input = examining
	held, frame := hold(request, gate.Verdict{}), slices.Clone(request.Frame)
	d.conn.Offload(func() { held.verdict = d.client.Examine(frame) }, func() {
		d.held = held
		d.resume()
		if d.life == closed {
			d.client.Close()
		}
	})
}

func (d *downstream) delay(request *gate.Request, verdict gate.Verdict) {
	if d.pause == nil {
		d.pause = d.conn.NewTimer(d.resume)
	}
	d.pause.Reset(verdict.Delay)
	d.input, verdict.Delay = delaying, 0
	if verdict.Action != gate.Wait {
		d.held = hold(request, verdict)
	}
}

// ask sends the gate's own request. The client's stays in the input, and is judged again after the response.
// It asks in a drain too, since a request with acks=0 must still be relayed then.
func (d *downstream) ask(verdict *gate.Verdict) {
	ready := d.followLogin()
	if !ready {
		return
	}
	if d.exchanges.length > 0 { // The gate believes the response, so none that a client has shaped may be taken for it.
		d.input = awaitingResponses
		return
	}
	question := gate.Request{Size: len(verdict.Frame), Frame: verdict.Frame}
	question.Header, question.Body, _ = wire.ReadRequestHeader(verdict.Frame) // The gate has made it.
	way := d.upstream.route(question, nil)
	if way == later {
		d.input, d.awaited = awaitingUpstream, question.Header.Key
		return
	}
	e := d.beginExchange(question.Header)
	e.sent = metrics.Now()
	e.asker, e.review, d.input = theGate, verdict.Review, awaitingResponses
	if way == pooled {
		d.upstream.submit(e)
	} else {
		d.upstream.sendOwned(framed(verdict.Frame))
	}
}

// followLogin gives the client an upstream that is logged in as the policy says, and reports whether it has one now.
// A connection that has been in use under another login ends as in a drain, and its client connects anew.
func (d *downstream) followLogin() (ready bool) {
	credentials := d.client.UpstreamLogin()
	switch {
	case credentials == d.credentials || !d.config.OwnAuth:
	case d.history&(served|sentUnacknowledged) != 0:
		d.life = max(d.life, finishing)
	case d.exchanges.length > 0:
		d.input = awaitingResponses
		return false
	default:
		d.upstream.release()
		d.credentials = credentials
		d.upstream = d.newUpstream()
	}
	return true
}
