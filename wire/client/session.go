package client

import (
	"bytes"
	"errors"
	"time"

	"github.com/headgate-kafka/headgate/reactor"
)

// maxLoginResponseBytes limits a broker's response during a login. It is Kafka's own limit on a SASL request.
const maxLoginResponseBytes = 512 << 10

var errUnasked = errors.New("it sent a response to no request")

// A Session logs in on a connection to a broker, and knows when to do so again. Its methods are for the connection's
// loop. It sets no timer: the connection's owner limits how long a login may take.
type Session struct {
	credentials *Credentials
	clientID    string
	conn        *reactor.Conn
	done        func(error)

	login     *Login    // nil between logins
	hashing   bool      // a worker has the login
	tokenSent time.Time // the broker counts the session's lifetime from a little later
	renewAt   time.Time // zero if the session does not expire
}

// NewSession returns a session that has not logged in yet. Done is told the outcome of each [Session.LogIn], unless
// the connection is lost first. Its error wraps [ErrLogin] if the broker refused the login. After any error, close
// the connection.
func (c *Credentials) NewSession(conn *reactor.Conn, clientID string, done func(error)) *Session {
	return &Session{credentials: c, clientID: clientID, conn: conn, done: done}
}

// LogIn begins the first login or a renewal. No request may be in flight, and until the outcome is known, none may
// be written and all input goes to [Session.Receive].
func (s *Session) LogIn() {
	var frame []byte
	s.login, frame = s.credentials.NewLogin(s.clientID)
	s.renewAt = time.Time{}
	s.conn.WriteOwned(frame)
}

// MustRenew reports whether to log in again before the next request. It is false while done runs, so that even the
// shortest session carries the requests that waited for it.
func (s *Session) MustRenew() bool { return !s.renewAt.IsZero() && !time.Now().Before(s.renewAt) }

// Receive takes the connection's input during a login, as [reactor.Protocol] does. It consumes one response at most.
func (s *Session) Receive(data []byte) (consumed int) {
	if s.login == nil || s.hashing {
		s.proceed(nil, errUnasked)
		return len(data)
	}
	if len(data) < lengthBytes {
		return 0
	}
	size, err := reactor.FrameSize(data[:lengthBytes], maxLoginResponseBytes)
	if err != nil {
		s.proceed(nil, err)
		return len(data)
	}
	end := lengthBytes + size
	switch {
	case len(data) < end:
		s.conn.Want(end)
		return 0
	case s.login.Slow():
		s.stepOnWorker(bytes.Clone(data[lengthBytes:end]))
	default:
		s.proceed(s.login.Step(data[lengthBytes:end]))
	}
	return end
}

func (s *Session) stepOnWorker(response []byte) {
	var (
		login = s.login
		frame []byte
		err   error
	)
	s.hashing = true
	s.conn.Offload(func() { frame, err = login.Step(response) }, func() {
		s.hashing = false
		if s.login == login && s.conn.AcceptsOutput() {
			s.proceed(frame, err)
		}
	})
}

func (s *Session) proceed(frame []byte, err error) {
	switch {
	case err != nil:
		s.login = nil
		s.done(err)
	case frame != nil:
		s.tokenSent = time.Now()
		s.conn.WriteOwned(frame)
	default:
		after := s.login.RenewAfter()
		s.login = nil
		s.done(nil)
		if after > 0 {
			// However slow the broker's answer was, the owner gets time to send a request.
			s.renewAt = latest(s.tokenSent.Add(after), time.Now().Add(after/2))
		}
	}
}
