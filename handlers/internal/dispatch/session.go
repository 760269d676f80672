package dispatch

import (
	"fmt"
	"sync"
	"time"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// firstProduceVersion is the oldest that carries version 2 batches. Older
// ones are listed, for librdkafka's sake, but not served.
const firstProduceVersion = 3

// Sessions returns the NewSession function of a reactor listener that this
// table answers.
func (t *Table) Sessions(listener *handlers.Listener) func(*reactor.Peer) reactor.Session {
	shared := &service{table: t, listener: listener}
	rules := gate.New(gate.Config{Listener: listener, Backend: shared, Now: time.Now})
	return func(peer *reactor.Peer) reactor.Session {
		return &session{service: shared, client: rules.Open(peer)}
	}
}

// service is a table on one listener, and tells that listener's gate what is served.
type service struct {
	table    *Table
	listener *handlers.Listener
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
	client *gate.Client
}

// spareCalls gives a Call to each running handler, so that no idle connection has one.
var spareCalls = sync.Pool{New: func() any { return new(Call) }}

// Admit implements reactor.Session.
func (s *session) Admit(size int, head []byte) error {
	return s.client.Blame(s.client.Admit(size, head))
}

// Handle implements reactor.Session.
func (s *session) Handle(request *reactor.Request) {
	frame := request.Frame()
	judged := gate.Request{Size: len(frame), Frame: frame}
	verdict := s.client.Judge(&judged)
	if verdict.Action == gate.Examine {
		verdict = s.client.Examine(frame)
	}
	header, body := judged.Header, judged.Body
	if header.Key == gate.BareToken {
		request.SetKind(metrics.Kind(wire.SASLAuthenticate, metrics.NoVersion))
	} else {
		request.SetKind(metrics.Kind(header.Key, header.Version))
	}
	if header.Key == wire.APIVersions {
		request.MarkGreeting()
	}
	if verdict.Action != gate.Forward {
		s.end(request, verdict)
		return
	}
	if verdict.Frame != nil {
		header, body, _ = wire.ReadRequestHeader(verdict.Frame) // The gate has made it.
	}
	call := spareCalls.Get().(*Call)
	*call = Call{Request: request, Header: header, Body: body, session: s, review: verdict.Review}
	s.table.handlers[header.Key](call)
	*call = Call{}
	spareCalls.Put(call)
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
