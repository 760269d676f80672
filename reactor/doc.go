// Package reactor serves TCP connections that carry length-prefixed frames,
// from a few event loops. It knows nothing of what the frames mean.
//
//	client ─► loop: read, cut frames ─► ring ─► worker: Session.Handle
//	client ◄─ loop: one write a turn ◄─ in order ◄─ inbox ◄─┘
//
// A listener gives each connection either a [Session], whose requests cross
// the ring to a pool of workers, or a [Protocol], which sees the bytes on the
// loop and may relay them to a connection that it dials.
//
// # Ownership
//
// A loop owns its connections: only it reads, writes or closes them, and the
// methods of [Conn] and [Timer] may be called only from its callbacks. Other
// goroutines hold a [Request], a [Waker], a [Peer] or a [Loop], and reach the
// connection through the loop's inbox. Events name a connection by slot and
// generation, and a Conn is never reused, so nothing late can reach a newer
// connection on the same descriptor. An idle plaintext connection has no
// goroutine, runtime timer or buffer.
//
// Connections that share something on their loop, such as a pool of connections to a server, keep it in a [Local].
// [Conn.Hold] keeps their bytes, [Conn.Pin] keeps them from moving, and [Loop.BeforeFlush] joins the work of a turn.
//
// # Limits
//
// Every queue is bounded, and the answer to a full one is to stop reading the
// sockets that feed it. Nothing that was accepted is dropped. [Config] names
// each limit.
//
// # Panics
//
// A panic in a [Session], a [Protocol] or the function that makes one is logged,
// and costs only that connection and its partner. One in a function given to
// [Loop.Post] or [Loop.NewTimer] ends the program, as it would in a goroutine:
// there is no connection whose end would tell those who wait for it. Nor may
// [ListenerConfig.Observe] or [File.Release] panic.
//
// # The life of a connection
//
//	accepted ─► PROXY header ─► quotas ─┐
//	dialled ──► connecting ─────────────┴► TLS handshake ─► serving ─► (draining) ─► closing ─► lingering ─► closed
//
// Closing sends what is queued, then FIN, and discards input for a moment:
// closing a socket with unread bytes resets it, which can destroy the last
// replies. Any state can go straight to closed, by [Conn.Abort] or a deadline.
package reactor
