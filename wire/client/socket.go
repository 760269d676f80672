package client

import (
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	lengthBytes = 4
	// keptFrameBytes is the largest encoding buffer that a socket keeps between requests.
	keptFrameBytes = 8 << 20
	// maxCopiedFrameBytes is the largest request that needs no buffer of the socket's own.
	maxCopiedFrameBytes = 1 << 10
	// correlationIDs is how many ids ordinary requests use. Kafka keeps the eight above them for SASL.
	correlationIDs = loginCorrelationID - 7
	// maxDismissals is how often in a row a broker may give its versions and hang up on the next request, before that
	// counts as its policy and not as a passing fault.
	maxDismissals = 3
)

// A stage is how far a socket has come. It goes through them in order, skipping loggingIn without credentials, and
// returns from ready to loggingIn to renew a session.
type stage uint8

const (
	dialling stage = iota
	negotiating
	loggingIn
	ready
)

// A socket is one life of a Conn, from a dial to a disconnect. Once its owner has let go of it, it ignores what the
// reactor still tells it. Only the loop touches it.
type socket struct {
	owner *Conn
	conn  *reactor.Conn
	stage stage

	handshake
	versions versionTable

	shared        *shared
	frame         []byte // nil until a request is large; then the newest, which the reactor borrows until it has been written
	correlationID int32  // of the newest request
	inFlight      queue[pending]
	unwritten     pending // a request without a response that the kernel has yet to take, if its Done is set
	lastUsed      time.Time
}

// shared is the memory that a loop's sockets have in common. A thousand copies would not stay in the CPU's cache.
type shared struct {
	clientID, frame []byte // for encoding, in turn
	versions        knownVersions
}

var sharedOfLoops = reactor.Local[*shared]{New: func(*reactor.Loop) *shared { return new(shared) }, Retire: func(*shared) {}}

func dial(owner *Conn, now time.Time) *socket {
	s := &socket{owner: owner, shared: sharedOfLoops.Of(owner.loop), lastUsed: now}
	s.readyBy = now.Add(owner.config.ConnectTimeout)
	s.conn = owner.loop.Dial(reactor.DialConfig{
		Address: owner.address, Timeout: owner.config.ConnectTimeout, TLS: owner.config.TLS,
		SendBufferBytes: owner.config.SendBufferBytes, ReceiveBufferBytes: owner.config.ReceiveBufferBytes,
	}, s)
	return s
}

func (s *socket) current() bool { return s.owner.socket == s }

func (s *socket) canWrite() bool {
	return s.stage == ready && s.inFlight.size < s.owner.config.MaxInFlight && s.unwritten.Done == nil && s.conn.Unsent() == 0
}

func (s *socket) write(request pending, now time.Time) {
	request.correlationID = s.writeFrame(request.Key, request.version, request.Encode)
	request.deadline = now.Add(s.owner.config.RequestTimeout)
	if s.inFlight.size > 0 {
		// The broker starts on a request only after those before it, however long they allow it to wait.
		request.deadline = latest(request.deadline, s.inFlight.at(s.inFlight.size-1).deadline)
	}
	request.deadline = request.deadline.Add(request.Wait)
	s.lastUsed = now
	if request.NoResponse {
		s.unwritten = request
		s.conn.Flush() // It ends when the kernel has it, which must not wait for other connections.
	} else {
		s.inFlight.push(request)
	}
}

func (s *socket) writeFrame(key wire.APIKey, version int16, encode func([]byte, int16) []byte) (correlationID int32) {
	s.correlationID = (s.correlationID + 1) % correlationIDs
	shared := s.shared
	shared.clientID = append(shared.clientID[:0], s.owner.config.ClientID...)
	header := wire.RequestHeader{Key: key, Version: version, CorrelationID: s.correlationID, ClientID: shared.clientID}
	frame := s.frame
	if frame == nil {
		frame, shared.frame = shared.frame, nil // Taken, since encode may send on another connection.
	}
	frame, start := wire.BeginFrame(frame[:0])
	frame = encode(header.AppendTo(frame), version)
	wire.EndFrame(frame, start)
	if s.frame == nil && len(frame) <= maxCopiedFrameBytes {
		s.conn.Write(frame)
		shared.frame = frame
	} else {
		s.conn.WriteOwned(frame)
		s.frame = frame
	}
	if cap(frame) > keptFrameBytes {
		s.frame = nil
	}
	s.conn.FlushSoon()
	return s.correlationID
}

// writeFinished reports whether the kernel has all of a request that gets no response.
func (s *socket) writeFinished() bool {
	return s.unwritten.Done != nil && s.conn.Unsent() == 0 && s.conn.AcceptsOutput()
}

// deadline is when the socket is to be given up, unless something happens first.
func (s *socket) deadline() time.Time {
	switch {
	case s.stage != ready:
		return s.readyBy
	case s.inFlight.size > 0:
		return s.inFlight.at(0).deadline
	case s.unwritten.Done != nil:
		return s.unwritten.deadline
	}
	return s.lastUsed.Add(maxIdle)
}

// overdue says what was missed at the deadline, or returns nil if the socket was merely idle.
func (s *socket) overdue() error {
	config := &s.owner.config
	switch {
	case s.stage != ready:
		return fmt.Errorf("%w: %w after %v %s", ErrDisconnected, ErrTimeout, config.ConnectTimeout, s.doing())
	case s.inFlight.size > 0:
		oldest := s.inFlight.at(0)
		return fmt.Errorf("%w: %w after %v awaiting the response to %v",
			ErrDisconnected, ErrTimeout, config.RequestTimeout+oldest.Wait, oldest.Key)
	case s.unwritten.Done != nil:
		return fmt.Errorf("%w: %w after %v writing a request", ErrDisconnected, ErrTimeout, config.RequestTimeout)
	}
	return nil
}

// Receive implements [reactor.Protocol].
func (s *socket) Receive(_ *reactor.Conn, data []byte) int {
	rest := data
	for s.current() && len(rest) >= lengthBytes {
		consumed := s.receiveOne(rest)
		if consumed == 0 {
			break
		}
		rest = rest[consumed:]
	}
	if !s.current() {
		return len(data)
	}
	s.owner.advance()
	return len(data) - len(rest)
}

// receiveOne takes the first response of data, if all of it has come.
func (s *socket) receiveOne(data []byte) (consumed int) {
	if s.stage == loggingIn {
		return s.session.Receive(data)
	}
	size, err := reactor.FrameSize(data[:lengthBytes], s.owner.config.MaxResponseBytes)
	if err != nil {
		s.fail(err)
		return len(data)
	}
	end := lengthBytes + size
	if len(data) < end {
		s.conn.Want(end)
		return 0
	}
	if err := s.receiveFrame(data[lengthBytes:end]); err != nil {
		s.fail(err)
	}
	return end
}

func (s *socket) receiveFrame(frame []byte) error {
	switch {
	case s.stage == negotiating:
		return s.receiveVersions(frame)
	case s.inFlight.size == 0:
		return errUnasked
	}
	oldest := s.inFlight.at(0)
	body, err := responseBody(frame, oldest.Key, oldest.version, oldest.correlationID)
	if err != nil {
		return err
	}
	request := s.inFlight.pop()
	s.owner.dismissals = 0
	request.Done(request.version, body, nil)
	return nil
}

func responseBody(frame []byte, key wire.APIKey, version int16, correlationID int32) ([]byte, error) {
	got, body, err := wire.ReadResponseHeader(frame, key, version)
	if err != nil {
		return nil, fmt.Errorf("malformed %v response: %w", key, err)
	}
	if got != correlationID {
		return nil, fmt.Errorf("it sent correlation id %d where %d was due", got, correlationID)
	}
	return body, nil
}

// Notify implements [reactor.Protocol].
func (s *socket) Notify(_ *reactor.Conn, event reactor.Event) {
	if !s.current() {
		return
	}
	switch event {
	case reactor.Connected:
		s.askVersions(newestAPIVersions)
	case reactor.Flushed:
		s.owner.advance()
	case reactor.EndOfInput:
		s.fail(s.hungUp())
	default:
	}
}

// Closed implements [reactor.Protocol].
func (s *socket) Closed(_ *reactor.Conn, cause error) {
	switch {
	case cause == nil:
		cause = s.hungUp()
	case errors.Is(cause, syscall.ECONNRESET), errors.Is(cause, syscall.EPIPE), errors.Is(cause, io.EOF), errors.Is(cause, io.ErrUnexpectedEOF):
		cause = fmt.Errorf("%w: %w", s.hungUp(), cause)
	}
	s.fail(cause)
}

func (s *socket) fail(cause error) {
	if !s.current() {
		return
	}
	if s.awaitsFirstResponse() {
		s.owner.dismissals++
	}
	if s.stage == negotiating {
		cause = fmt.Errorf("%w: %w", ErrNegotiation, cause)
	}
	if !errors.Is(cause, ErrLogin) {
		cause = fmt.Errorf("%w: %w", ErrDisconnected, cause)
	}
	s.owner.disconnect(cause)
}

// hungUp words a close by the broker. A broker closes without a word when TLS or a login is missing, so the guess
// that it leaves to the user is made here.
func (s *socket) hungUp() error {
	config := &s.owner.config
	switch {
	case s.stage == negotiating && config.TLS == nil:
		return fmt.Errorf("%w before its first response (does that port need TLS?)", ErrHungUp)
	case s.stage != ready:
		return fmt.Errorf("%w while we were %s", ErrHungUp, s.doing())
	case config.Credentials != nil || !s.awaitsFirstResponse():
		return ErrHungUp
	case s.owner.dismissals < maxDismissals:
		return fmt.Errorf("%w on the first request (does that port need a SASL login?)", ErrHungUp)
	}
	return errors.New("it hangs up on the first request each time (does that port need a SASL login?)")
}

func (s *socket) awaitsFirstResponse() bool {
	return s.inFlight.size > 0 && s.inFlight.at(0).correlationID == s.versionsID+1
}

func (s *socket) doing() string {
	if s.stage == dialling && s.owner.config.TLS != nil {
		return "connecting with TLS"
	}
	return [...]string{dialling: "connecting", negotiating: "asking for its versions", loggingIn: "logging in"}[s.stage]
}
