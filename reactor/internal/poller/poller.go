// Package poller tells a loop which sockets changed. It is all that the loop
// knows of epoll and kqueue. Each platform file provides:
//
//	New() (*Poller, error)
//	Add(fd, token) error  watch both directions, edge-triggered, until the socket is closed
//	Remove(fd) error      stop watching a socket that stays open
//	Poll() []Event        what has happened, without waiting
//	Prepare(deadline)     begin to go to sleep: from here on a Wake ends the next Wait
//	Wait() []Event        sleep until an event, a Wake or the deadline (zero: none)
//	Wake()                from any goroutine, even after Close
//	Nap(now, limit)       if CanNap: sleep without telling Go's scheduler, until an event, an EndNap or the limit
//	EndNap()              from any goroutine, even after Close
//	Close() error
//
// Edge triggering means that a socket is registered once and for all: to stop
// reading it is to not call read. The events returned are valid until the next
// call. Wait may return early with none, as it does when a signal interrupts it.
package poller

// batchSize limits the events of one turn, and so how long a reply waits for the turn's end.
const batchSize = 256

// Token names a connection. A descriptor would not: its number is reused at once.
type Token struct {
	Slot, Generation uint32
}

// Flags say what an event makes worth trying.
type Flags uint8

const (
	// Readable means that a read may find bytes, the end or an error.
	Readable Flags = 1 << iota
	// Writable means that a write may find room or an error.
	Writable
	// HungUp means that the peer sends no more. What it had sent may still be unread.
	HungUp
)

// Event is one change of one socket.
type Event struct {
	Token Token
	Flags Flags
}
