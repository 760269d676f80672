package reactor

import "github.com/headgate-kafka/headgate/reactor/internal/memory"

// Protocol handles a connection's bytes on its loop. No method may block. A
// panic in one aborts the connection and its partner.
type Protocol interface {
	// Receive is given the bytes that have not been consumed, valid only during the
	// call, and returns how many it consumes. It sees the rest again, with more.
	Receive(c *Conn, data []byte) (consumed int)
	// Notify reports an event. A Protocol should ignore those that it does not know.
	Notify(c *Conn, event Event)
	// Closed is the last call, also for a dial that failed. The cause is what
	// Close or Abort was given, or else the socket's error, if it had one.
	Closed(c *Conn, cause error)
}

// Event is something that happened to a connection, other than bytes arriving.
type Event uint8

const (
	// Connected means that a dial, and its TLS handshake, have succeeded.
	Connected Event = iota + 1
	// Passed means that the bytes of Conn.Pass have all gone to the partner.
	Passed
	// Flushed means that output which had to wait has now been sent.
	Flushed
	// EndOfInput means that the peer has closed or reset its side, and that
	// Receive has seen all it sent. The connection stays until it is closed.
	EndOfInput
	// TimerFired answers Conn.SetTimer.
	TimerFired
	// Drain asks to finish what is owed and then close, because the listener is
	// closing or the connection is too old or over a limit. It comes when
	// Receive has seen the bytes that had arrived by then.
	Drain
	// HungUp means that the peer has closed or reset its side while the connection is not being read:
	// it is paused, or waits for its partner's output or for memory. It comes at most once, and
	// EndOfInput still follows when Receive has seen the rest.
	HungUp
	// ListenerClosing means that the listener has begun to close. It comes once and at once, also to a
	// connection that is paused or has had Drain for another reason. Otherwise Drain follows.
	ListenerClosing
	// Moving means that the connection will go to another loop as soon as nothing pins it.
	Moving
)

// eventSet holds the events that a connection may have only once.
type eventSet uint16

func (s eventSet) has(event Event) bool { return s&(1<<event) != 0 }

// driver is what runs a connection at the moment. It is one of the steps before serving ([dial], [admission],
// [refusal], [handshake]), a Session's [pipeline], or a user's Protocol.
type driver interface {
	Protocol
	// suspended holds back input before the connection is serving, as Pause does afterwards.
	suspended() bool
	// reserve is called before each read. It may return memory that the connection must wait for.
	reserve() memory.Claim
	usesRing() bool
	holdsInput() bool
	// atRest says that no other goroutine has any part of it.
	atRest() bool

	peerHungUp()
	beforeFlush(*Conn)
	afterFlush()
	timeOut(*Conn) // the deadline of a step before serving has passed
}

// passive has the methods of a driver that needs nothing but a Protocol's calls.
type passive struct{}

func (passive) suspended() bool       { return false }
func (passive) reserve() memory.Claim { return memory.Claim{} }
func (passive) usesRing() bool        { return false }
func (passive) holdsInput() bool      { return false }
func (passive) atRest() bool          { return true }
func (passive) peerHungUp()           {}
func (passive) beforeFlush(*Conn)     {}
func (passive) afterFlush()           {}
func (passive) timeOut(*Conn)         {}

type userDriver struct {
	passive
	Protocol
}
