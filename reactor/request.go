package reactor

import (
	"encoding/binary"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
	"github.com/headgate-kafka/headgate/reactor/internal/output"
)

// Session handles the requests of one connection.
type Session interface {
	// Admit may refuse a frame by its size and its first bytes (eight, if it has
	// that many), before the rest is gathered. It is called at least once for
	// each frame, after Handle for the one before, and must not block. An error
	// closes the connection as Request.Close does.
	Admit(size int, head []byte) error
	// Handle is called on a worker, for one request of a connection at a time,
	// in order. A panic closes the connection after the replies that it is owed.
	Handle(*Request)
	// Close is called on the loop, when the connection has closed and all its requests have ended.
	Close()
}

// Stateless makes a ListenerConfig.NewSession out of a function that needs no state and admits every frame.
func Stateless(handle func(*Request)) func(*Peer) Session {
	return func(*Peer) Session { return statelessSession(handle) }
}

type statelessSession func(*Request)

func (statelessSession) Admit(int, []byte) error { return nil }
func (s statelessSession) Handle(r *Request)     { s(r) }
func (statelessSession) Close()                  {}

// The bounds of the scratch space that a Request keeps for its reply. It grows to fit the replies that it sees.
const (
	minScratchBytes = 256
	maxScratchBytes = 8 << 10
)

// Who has a request.
const (
	requestHandling uint32 = iota // a worker, which will hand it to the loop
	requestParked                 // the handler's code; whoever ends it posts it
	requestEnded
)

// Request is one frame and the place of its reply.
//
// It must be ended exactly once, by Reply, ReplyParts, ReplyAndClose, NoReply
// or Close: during Handle, or later from any goroutine. None of these blocks.
// Afterwards it must not be used. Until it ends, it holds back the
// connection's next request, unless AllowNext was called. Replies are sent in
// the order of the requests.
type Request struct {
	// Set before Handle.
	task                  task
	pipeline              *pipeline
	frame                 []byte
	scratch               []byte
	receivedAt, startedAt time.Duration

	claimed atomic.Bool // someone has begun to end it
	state   atomic.Uint32

	// Written during Handle or a resume, and read by the loop when that worker is done.
	mayYield   bool
	allowsNext bool
	keepsFrame bool
	tainted    bool // the handler's code may still point here, so it is not reused
	nextWait   *Waker
	rest       Resumer
	borrowed   *replyBuffer

	// Written by whoever ends it.
	kind     int
	observer Observer
	segments []output.Segment
	size     int
	greeting bool
	closes   bool
	cause    error
	endedAt  time.Duration

	// The loop's own, once the worker has handed it over.
	next     *Request
	ended    bool
	letsPass bool           // allowsNext as Handle left it, since a resume may be writing that
	source   *memory.Buffer // that a kept frame lies in
	waker    *Waker         // that it waits on
	told     WakeReason     // interruptions that it has been given, as a set
	sentEnd  int64          // output.Taken when its reply is out
}

var spareRequests = sync.Pool{New: func() any { return newRequest() }}

// newRequest takes one allocation, which is what each request that waits costs: such a one is not reused.
func newRequest() *Request {
	whole := new(struct {
		Request
		firstSegments [3]output.Segment // a header, records and a trailer
		firstScratch  [minScratchBytes]byte
	})
	whole.segments, whole.scratch = whole.firstSegments[:0], whole.firstScratch[:]
	return &whole.Request
}

func (r *Request) recycle() {
	size := r.size - r.returnBuffers()
	if r.tainted {
		return
	}
	scratch := r.scratch
	if size > len(scratch) && size <= maxScratchBytes {
		scratch = make([]byte, min(2*size, maxScratchBytes))
	}
	memory.Poison(scratch)
	*r = Request{scratch: scratch, segments: r.segments[:0]}
	spareRequests.Put(r)
}

// Frame is the request without its length prefix. It is valid until Handle returns, or what follows a Yield.
func (r *Request) Frame() []byte { return r.frame }

// KeepFrame, called during Handle or a resume that has the frame, keeps Frame valid, at the same address, until the
// next resume returns or the request ends. The whole buffer that it was read into stays charged to the request pool.
func (r *Request) KeepFrame() { r.keepsFrame = true }

// MarkGreeting, called before the request ends, says that its reply only opens the conversation. A connection that
// has had no other reply is still new, so a drain ends it with a reset: see Conn.Reset.
func (r *Request) MarkGreeting() { r.greeting = true }

// Peer describes the connection.
func (r *Request) Peer() *Peer { return &r.pipeline.conn.peer }

// Buffer returns an empty slice to append the reply to, which saves an allocation if the reply is small.
func (r *Request) Buffer() []byte { return r.scratch[prefixBytes:prefixBytes] }

// SetKind labels the request for Timing.
func (r *Request) SetKind(kind int) { r.kind = kind }

// Observer is told the Timing of one request.
type Observer interface{ Observe(Timing) }

// SetObserver, called before the request ends, names one more to be told whenever ListenerConfig.Observe is.
func (r *Request) SetObserver(observer Observer) { r.observer = observer }

// AllowNext, called during Handle, lets the connection's next request start before this one has ended. After a Wait it does nothing.
func (r *Request) AllowNext() { r.allowsNext = true }

// Mute, called before the request ends, keeps the connection from being read, and its next request from starting,
// for a time. It ends early when the listener closes.
func (r *Request) Mute(duration time.Duration) {
	if duration > 0 {
		r.pipeline.mutedUntil.Store(int64(after(clock(), duration)))
	}
}

// Reply ends the request with a frame, which the reactor prefixes with its
// length. The body must not change afterwards, and must not be part of Frame.
func (r *Request) Reply(body []byte) { r.ReplyParts(Part{Bytes: body}) }

// ReplyParts is Reply for a frame made of bytes and regions of files.
func (r *Request) ReplyParts(parts ...Part) {
	if !r.claim() {
		releaseFiles(parts)
		return
	}
	r.compose(parts)
	r.end()
}

// ReplyAndClose is Reply followed by Close.
func (r *Request) ReplyAndClose(body []byte, cause error) {
	if r.claim() {
		r.closes, r.cause = true, cause
		r.compose([]Part{{Bytes: body}})
		r.end()
	}
}

// NoReply ends a request that expects none.
func (r *Request) NoReply() {
	if r.claim() {
		r.end()
	}
}

// Close ends the request by closing the connection, after the replies to the
// requests before it. A non-nil cause is logged with the peer's address.
func (r *Request) Close(cause error) {
	if r.claim() {
		r.closes, r.cause = true, cause
		r.end()
	}
}

func (r *Request) claim() bool { return r.claimed.CompareAndSwap(false, true) }

func releaseFiles(parts []Part) {
	for _, part := range parts {
		if part.File != nil {
			part.File.Release()
		}
	}
}

func (r *Request) compose(parts []Part) {
	size := int64(0)
	for _, part := range parts {
		size += int64(len(part.Bytes))
		if part.File != nil {
			size += part.Length
		}
	}
	if size > math.MaxInt32 {
		releaseFiles(parts)
		r.closes, r.cause = true, fmt.Errorf("its reply of %d bytes does not fit a frame", size)
		return
	}
	r.size = prefixBytes + int(size)
	binary.BigEndian.PutUint32(r.scratch, uint32(size))
	r.segments = append(r.segments, output.Segment{Data: r.scratch[:prefixBytes]})
	for i, part := range parts {
		last := &r.segments[len(r.segments)-1]
		switch {
		case len(part.Bytes) == 0:
		case i == 0 && &part.Bytes[0] == &r.scratch[prefixBytes]:
			last.Data = r.scratch[:prefixBytes+len(part.Bytes)]
		default:
			r.segments = append(r.segments, output.Segment{Data: part.Bytes})
		}
		if part.File == nil {
			continue
		}
		last = &r.segments[len(r.segments)-1]
		if part.Length <= 0 {
			part.File.Release()
		} else if last.Region == nil {
			last.Region = output.NewRegion(part.File, part.Offset, part.Length)
		} else {
			r.segments = append(r.segments, output.Segment{Region: output.NewRegion(part.File, part.Offset, part.Length)})
		}
	}
}

func (r *Request) end() {
	if r.startedAt != 0 {
		r.endedAt = clock()
	}
	previous := r.state.Swap(requestEnded)
	if previous != requestParked {
		return
	}
	posted := r.task.loop.post(&r.task)
	if !posted {
		r.dropReply() // the loop has stopped
	}
}

func (r *Request) dropReply() {
	for _, s := range r.segments {
		if s.Region != nil {
			s.Region.Release()
		}
	}
	clear(r.segments)
}

// callHandler runs the handler's code, on a worker.
func (r *Request) callHandler(handle func(*Request)) {
	reactor := r.task.loop.reactor
	defer func() {
		if value := recover(); value != nil {
			r.tainted = true
			r.Close(reactor.reportPanic(fmt.Sprint(value)))
		}
	}()
	handle(r)
}

// park follows the handler's code, and reports whether the request has ended instead.
func (r *Request) park() (ended bool) {
	if r.state.CompareAndSwap(requestHandling, requestParked) {
		return false
	}
	if r.Peer().tls == nil {
		output.Warm(r.segments)
	}
	return true
}

// leaveHandle is park for a request that has its first frame. Once parked, it may end and reach the loop at any time.
func (r *Request) leaveHandle() (ended bool) {
	if ended = r.park(); ended || !r.keepsFrame {
		memory.Poison(r.frame)
		r.frame = nil
	}
	if ended {
		r.ended = true
	}
	return ended
}

func (*Request) work() bool { return false }

// finish takes back a request that was ended after its handler had returned.
func (r *Request) finish() {
	r.markEnded()
	r.pipeline.advance()
}

func (r *Request) markEnded() {
	r.ended = true
	if r.waker != nil {
		r.disarm()
	}
	r.releaseFrame()
}

func (r *Request) releaseFrame() {
	if r.source != nil {
		memory.Poison(r.frame)
		r.source.Release()
		r.source, r.frame = nil, nil
	}
}
