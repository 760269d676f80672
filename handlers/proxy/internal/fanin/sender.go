package fanin

import (
	"time"

	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// maxRequestBytes is the largest request that is shared. A larger one gains nothing from company, and is better spliced.
	maxRequestBytes = 64 << 10
	// A sender is not read while it has this much in its pool.
	maxSenderRequests = 256
	maxSenderBytes    = 256 << 10
)

// Client is the owner of a Sender.
type Client interface {
	// Progressed says that a request has ended, so the sender may accept more.
	Progressed()
	// Fail asks to close the client without further responses. The cause is nil if the cluster has logged it.
	Fail(cause error)
}

// Recipient is where one request's response goes.
type Recipient interface {
	// Respond is given the response without its length, and with a correlation id of no meaning.
	// The broker took atBroker for it, which is zero for one from the cache.
	Respond(frame []byte, form Form, atBroker time.Duration)
}

// Form says what a recipient may assume of a response.
type Form uint8

const (
	// Borrowed bytes are valid for the call.
	Borrowed Form = iota
	// Plain ones are too, and hold no error and nothing to rewrite.
	Plain
	// Lasting ones never change, and may be shared.
	Lasting
)

// Submission is a request that can be shared. Submit must be called at once, with nil for acks=0.
type Submission interface{ Submit(Recipient) }

type senderState uint8

const (
	staying senderState = iota
	leaving             // it has no more to send, and what it has sent still counts
	failed              // a request's outcome is in doubt, so no later one may reach the broker
)

// Sender is one client's place in fan-in.
type Sender struct {
	fanIn  *FanIn
	conn   *reactor.Conn
	client Client
	to     destination
	state  senderState
	// distrusted is set once a broker has refused its records. They are then not fused, so that others are not delayed again.
	distrusted bool

	pool  *pool // nil unless it is a member, which pins the connection to the pool's loop
	place int   // in pool.members

	produces          int32 // that have not ended
	waiting, inFlight int32 // of those
	queries           int32
	heldBytes         int
	link              *link // that has those in flight

	topic  string         // of its latest batch, which saves the next a copy of the name
	window uint32         // see crowd
	pass   uint32         // the plan that last looked at it,
	merged *mergedRequest // and where that put its requests; nil if one could not be placed
}

// NewSender returns the sender of a client that has dialled a node, or the bootstrap port.
func (f *FanIn) NewSender(conn *reactor.Conn, node int32, login cluster.Login, client Client) Sender {
	return Sender{fanIn: f, conn: conn, to: destination{node, login}, client: client}
}

// MayShare reports whether a request of this API and size could be shared. [Sender.Prepare] decides.
func MayShare(key wire.APIKey, size int) bool {
	return size <= maxRequestBytes && (key == wire.Produce || key == wire.Metadata || key == wire.APIVersions || key == wire.InitProducerID)
}

// Idle reports whether all that was submitted has ended.
func (s *Sender) Idle() bool { return s.produces+s.queries == 0 }

// Accepts reports whether a request of this API may be prepared now.
func (s *Sender) Accepts(key wire.APIKey) bool {
	switch {
	case s.Idle():
		return true
	case s.conn.Moving() || s.pool.isFull():
		return false
	case key == wire.Produce:
		return s.produces < maxSenderRequests && s.heldBytes < maxSenderBytes
	}
	return s.queries == 0
}

// Prepare checks a whole request, which must be part of what the connection is receiving if it is a Produce. It returns
// nil if the request needs a connection of its own: it is transactional or damaged, or the pool is full.
func (s *Sender) Prepare(header wire.RequestHeader, body []byte) Submission {
	if s.pool == nil {
		s.state = staying
		s.fanIn.poolOf(s.conn.Loop(), s.to).admit(s)
	}
	switch {
	case s.pool.isFull():
		return nil
	case header.Key == wire.Produce:
		return s.prepareProduce(header.Version, body)
	}
	return s.prepareQuery(header, body)
}

// Leave takes the sender out of its pool, once its requests have ended. It may come back.
func (s *Sender) Leave() {
	s.state = max(s.state, leaving)
	s.MakeWay()
}

// MakeWay lets go of the connection if that is moving or has left, and nothing is outstanding.
func (s *Sender) MakeWay() {
	if s.pool != nil && s.Idle() && (s.state != staying || s.conn.Moving()) {
		s.pool.dismiss(s)
	}
}

// ended is called after each request.
func (s *Sender) ended() {
	s.MakeWay()
	s.client.Progressed()
}

func (s *Sender) fail(cause error) {
	if s.state != failed {
		s.state = failed
		s.pool.hurry() // to drop its waiting requests
		s.client.Fail(cause)
	}
}
