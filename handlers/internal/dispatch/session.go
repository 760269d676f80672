package dispatch

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/activity"
	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// firstProduceVersion is the oldest that carries version 2 batches. Older
// ones are listed, for librdkafka's sake, but not served.
const firstProduceVersion = 3

// maxMute is how long a throttled connection is not read. Then the gate is asked again, in case of a reload.
const maxMute = 10 * time.Second

// A request that waits for a quota is copied, so that it takes nothing from the memory in which others' requests arrive.
// Those above smallFrameBytes may take maxWaitingBytes in all, on each listener.
const (
	smallFrameBytes = 16 << 10
	maxWaitingBytes = 16 << 20
)

// Sessions returns the NewSession function of a reactor listener that this
// table answers.
func (t *Table) Sessions(listener *handlers.Listener) func(*reactor.Peer) reactor.Session {
	shared := &service{table: t, listener: listener}
	rules := gate.New(gate.Config{Listener: listener, Backend: shared, Now: time.Now, TopicName: t.TopicName, MatchesPatterns: true})
	return func(peer *reactor.Peer) reactor.Session {
		s := &session{service: shared}
		rules.Open(&s.client, peer, activity.BootstrapNode)
		return s
	}
}

// service is a table on one listener, and tells that listener's gate what is served.
type service struct {
	table        *Table
	listener     *handlers.Listener
	waitingBytes atomic.Int64
}

func (s *service) Serves(key wire.APIKey, version int16, size int) error {
	versions, _ := Served(key)
	switch {
	case !s.table.lists(key):
		return fmt.Errorf("%v is not served on this listener", key)
	case key == wire.Produce && version >= 0 && version < firstProduceVersion:
		return fmt.Errorf("%v version %d is not served: it carries a record format from before Kafka 0.11", key, version)
	case key != wire.APIVersions && !versions.Contains(version):
		return fmt.Errorf("%v version %d is not served, only %d to %d", key, version, versions.Min, versions.Max)
	}
	return s.table.admits(s.listener, key, size)
}

func (*service) NewestAPIVersions() int16 { return served[wire.APIVersions].Max }

// session is one connection. The reactor runs its methods one at a time.
type session struct {
	*service
	client gate.Client
}

// spareCalls gives a Call to each running handler, so that no idle connection has one.
var spareCalls = sync.Pool{New: func() any { return new(Call) }}

// Admit implements reactor.Session.
func (s *session) Admit(size int, head []byte) error {
	return s.client.Blame(s.client.Admit(size, head))
}

// Handle implements reactor.Session.
func (s *session) Handle(request *reactor.Request) { s.handle(request, request.Frame()) }

func (s *session) handle(request *reactor.Request, frame []byte) {
	judged := gate.Request{Size: len(frame), Frame: frame}
	verdict := s.client.Judge(&judged)
	if verdict.Action == gate.Examine {
		verdict = s.client.Examine(frame)
	}
	if verdict.Action == gate.Ask {
		s.serve(s.table.metadata, Call{Request: request, later: Later{review: verdict.Review}}, verdict.Frame)
		verdict = s.client.Examine(frame)
	}
	header := judged.Header
	if header.Key == gate.BareToken {
		request.SetKind(metrics.Kind(wire.SASLAuthenticate, metrics.NoVersion))
	} else {
		request.SetKind(metrics.Kind(header.Key, header.Version))
	}
	if header.Key == wire.APIVersions {
		request.MarkGreeting()
	}
	later := Later{request: request, key: header.Key, askedVersion: header.Version, review: verdict.Review, cause: verdict.Err}
	if verdict.Action != gate.Wait {
		later.record = s.record(request, &judged)
	}
	switch {
	case verdict.Action == gate.Wait:
		s.wait(request, frame, verdict.Delay)
	case verdict.Action == gate.Forward:
		later.receipt = s.client.Take(header.Key, len(frame))
		request.Mute(min(later.receipt.Throttle(), maxMute))
		s.serve(s.table.handlers[header.Key], Call{Request: request, Header: header, Body: judged.Body, later: later}, verdict.Frame)
	case verdict.Action == gate.Answer && verdict.Err == nil && verdict.Delay == 0:
		later.receipt = s.client.Take(header.Key, len(frame))
		later.Send(verdict.Frame)
	default:
		if verdict.Action == gate.Answer {
			later.record.respond(verdict.Frame)
		}
		s.end(request, verdict)
	}
}

// serve runs a handler, on the gate's replacement for the request if there is one.
func (s *session) serve(handle func(*Call), prepared Call, replacement []byte) {
	call := spareCalls.Get().(*Call)
	*call = prepared
	if replacement != nil {
		call.Header, call.Body, _ = wire.ReadRequestHeader(replacement) // The gate has made it.
	}
	call.session, call.later.version, call.later.correlationID = s, call.Header.Version, call.Header.CorrelationID
	if handle(call); call.rest == nil {
		call.recycle()
	}
}

func (c *Call) recycle() {
	*c = Call{}
	spareCalls.Put(c)
}

// wait outlasts a hang-up and a drain, since a Produce with acks=0 must still be stored.
func (s *session) wait(request *reactor.Request, frame []byte, delay time.Duration) {
	counted := int64(0)
	if len(frame) > smallFrameBytes {
		counted = int64(len(frame))
	}
	if counted > 0 && s.waitingBytes.Load() >= maxWaitingBytes {
		s.end(request, gate.Verdict{Action: gate.Reset, Err: errors.New("it is over its quota, and too many large requests wait for theirs")})
		return
	}
	s.waitingBytes.Add(counted)
	if request.Frame() != nil { // Otherwise it has waited before.
		frame = slices.Clone(frame)
	}
	request.Wait(delay, func(request *reactor.Request, _ reactor.WakeReason) {
		s.waitingBytes.Add(-counted)
		s.handle(request, frame)
	})
}

// end carries out a verdict that keeps a request from its handler.
func (s *session) end(request *reactor.Request, verdict gate.Verdict) {
	switch {
	case verdict.Delay > 0:
		request.Wait(verdict.Delay, func(request *reactor.Request, reason reactor.WakeReason) {
			due := gate.Verdict{Action: verdict.Action, Frame: verdict.Frame, Err: verdict.Err}
			if reason != reactor.TimedOut {
				due.Action = gate.Close // A peer that cuts the delay short by hanging up learns nothing sooner.
			}
			s.end(request, due)
		})
	case verdict.Action == gate.Reset:
		request.Peer().Disconnect(verdict.Err)
		request.Close(nil)
	case verdict.Action != gate.Answer:
		request.Close(s.client.Blame(verdict.Err))
	case verdict.Err != nil:
		request.ReplyAndClose(verdict.Frame, s.client.Blame(verdict.Err))
	default:
		request.Reply(verdict.Frame)
	}
}

// Close implements reactor.Session.
func (s *session) Close() { s.client.Close() }
