package dispatch

import (
	"encoding/binary"
	"fmt"
	"sync"
	"unique"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// smallestRequestBytes is a key, a version and a correlation id.
	smallestRequestBytes = 8

	// firstProduceVersion is the oldest that carries version 2 batches. Older
	// ones are listed, for librdkafka's sake, but not served.
	firstProduceVersion = 3
)

// session is one connection. The reactor runs its methods one at a time.
type session struct {
	table    *Table
	listener *handlers.Listener
	peer     *reactor.Peer
	login    *Login                // nil if the listener asks for none
	software unique.Handle[string] // from ApiVersions; interned, as idle connections must be small
}

// spareCalls lends a Call to each running handler, so that no idle connection has one.
var spareCalls = sync.Pool{New: func() any { return new(Call) }}

// Admit implements reactor.Session.
func (s *session) Admit(size int, head []byte) error {
	if s.login != nil {
		if err := s.login.Admit(size); err != nil || s.login.expectsBareToken() {
			return s.blame(err)
		}
	}
	if size < smallestRequestBytes {
		return s.blame(fmt.Errorf("malformed request: %d bytes are too few for a header", size))
	}
	key, version := wire.APIKey(binary.BigEndian.Uint16(head)), int16(binary.BigEndian.Uint16(head[2:]))
	return s.blame(s.table.check(s.listener, key, version, size))
}

func (t *Table) check(listener *handlers.Listener, key wire.APIKey, version int16, size int) error {
	versions, _ := Served(key)
	switch {
	case !key.Known():
		return fmt.Errorf("%w %d", wire.ErrUnknownAPI, int16(key))
	case t.handlers[key] == nil:
		return fmt.Errorf("%v is not served on this listener", key)
	case key == wire.Produce && version >= 0 && version < firstProduceVersion:
		return fmt.Errorf("%v version %d is not served: it carries a record format from before Kafka 0.11", key, version)
	case key != wire.APIVersions && !versions.Contains(version): // ApiVersions has an answer for any
		return fmt.Errorf("%v version %d is not served, only %d to %d", key, version, versions.Min, versions.Max)
	case key != wire.Produce && size > MaxControlFrameBytes:
		return fmt.Errorf("a %v request of %d bytes is over the limit of %d", key, size, MaxControlFrameBytes)
	case key != wire.Produce && key != wire.Fetch && size > MaxDecodedBytes(listener):
		return fmt.Errorf("a %v request of %d bytes is over the limit of %d, which follows memory.limit", key, size, MaxDecodedBytes(listener))
	}
	return nil
}

// Handle implements reactor.Session.
func (s *session) Handle(request *reactor.Request) {
	frame := request.Frame()
	if s.login != nil && s.login.expectsBareToken() {
		request.SetKind(metrics.Kind(wire.SASLAuthenticate, metrics.NoVersion))
		s.stepLogin(request)
		return
	}
	header, body, err := wire.ReadRequestHeader(frame)
	request.SetKind(metrics.Kind(header.Key, header.Version))
	switch {
	case err != nil:
		request.Close(s.blame(fmt.Errorf("malformed request: header of %v version %d: %w", header.Key, header.Version, err)))
	case s.login != nil && s.login.Wants(frame):
		s.stepLogin(request)
	case s.listener.Deny.Denies(header.Key):
		s.deny(request, header, body)
	default:
		call := spareCalls.Get().(*Call)
		*call = Call{Request: request, Header: header, Body: body, session: s}
		s.table.handlers[header.Key](call)
		*call = Call{}
		spareCalls.Put(call)
	}
}

// Close implements reactor.Session.
func (*session) Close() {}

func (s *session) deny(request *reactor.Request, header wire.RequestHeader, body []byte) {
	defer s.table.releaseBody(s.table.admitBody(s.listener, body))
	reply, err := AppendDenial(request.Buffer(), s.listener, header, body)
	if err != nil {
		request.Close(s.blame(err))
		return
	}
	request.Reply(reply)
}

func (s *session) stepLogin(request *reactor.Request) {
	defer s.table.releaseBody(s.table.admitBody(s.listener, request.Frame()))
	step := s.login.Step(request.Frame())
	if step.Err == nil {
		if step.LoggedIn {
			s.peer.MarkLoggedIn()
		}
		request.Reply(step.Reply)
		return
	}
	cause := s.blame(step.Err)
	refuse := func(request *reactor.Request, reason reactor.WakeReason) {
		// A peer that cuts the delay short by hanging up learns nothing sooner.
		if step.Reply == nil || reason != reactor.TimedOut {
			request.Close(cause)
			return
		}
		request.ReplyAndClose(step.Reply, cause)
	}
	if step.Delay > 0 {
		request.Wait(step.Delay, refuse)
		return
	}
	refuse(request, reactor.TimedOut)
}

// blame adds the client's software to the cause of a close, if it is known.
func (s *session) blame(err error) error {
	if err == nil || s.software == (unique.Handle[string]{}) {
		return err
	}
	return fmt.Errorf("%w (the client is %s)", err, s.software.Value())
}
