package reactor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
)

// pipeline is the driver behind a Session. It cuts frames, sends them to a
// worker as one run, and queues the replies in order. A connection has at most
// one run away at a time, which keeps its order, and is not read meanwhile:
// what arrives makes the next run longer.
type pipeline struct {
	passive
	task    task
	conn    *Conn
	session Session // nil once it has been closed
	// mutedUntil is zero unless a request has asked for a pause. Any goroutine may set it.
	mutedUntil atomic.Int64

	// The worker's while running, otherwise the loop's.
	frames        []byte // whole, with their prefixes, and not yet handled
	receivedAt    time.Duration
	allowedCount  int32 // requests that the run may start
	allowedBytes  int32 // reply bytes after which it stops
	allowedYields int32
	started       *Request
	yielded       *Request // the last of those, while the run is back in the ring
	refusal       error    // closes the connection after the requests before it

	// The loop's own.
	source        *memory.Buffer // that frames lies in
	oldest        *Request       // in flight, linked by next
	newest        *Request
	unqueued      *Request // the first whose reply is not yet in the output
	inFlight      int32
	running       bool
	ending        bool // no more frames are cut
	answered      bool // it has had a reply, other than a greeting
	oneWay        bool // a request has ended with no reply
	gone          bool // the connection has closed
	spent         bool // no handler will run again
	cue           cueState
	interruptions WakeReason
}

func newPipeline(c *Conn, session Session) *pipeline {
	p := &pipeline{conn: c, session: session}
	p.task.job = p
	c.peer.listener.handling.Add(1)
	return p
}

// Receive starts a run with all the whole frames in data.
func (p *pipeline) Receive(c *Conn, data []byte) int {
	switch listener := c.peer.listener; {
	case !listener.quiescing.Load():
	case p.endsOnCue():
		defer p.advance()
		return p.seekCue(data)
	case listener.quiesced.Load():
		p.advance()
		return len(data)
	}
	whole := 0
	for len(data)-whole >= prefixBytes {
		// What is wrong with a later frame can wait for its turn.
		size, err := FrameSize(data[whole:], c.loop.config.MaxFrameBytes)
		if err != nil || prefixBytes+size > len(data)-whole {
			break
		}
		whole += prefixBytes + size
		if c.phase == drained && !p.readsOn() {
			break // this frame was half received when the drain began; the next was not accepted
		}
	}
	if whole == 0 {
		p.refusal = p.awaitFrame(data)
		if p.refusal != nil {
			p.advance()
		}
		return 0
	}
	p.ending = c.phase == drained && !p.readsOn()
	p.frames, p.source, p.receivedAt = data[:whole], c.in.Buffer.Retain(), c.loop.now
	p.startRun()
	return whole
}

// awaitFrame asks for the rest of the frame that data begins, unless it is refused.
func (p *pipeline) awaitFrame(data []byte) error {
	if len(data) < prefixBytes {
		return nil
	}
	config := p.conn.loop.config
	size, err := FrameSize(data, config.MaxFrameBytes)
	if errors.Is(err, ErrFrameTooLarge) && config.MaxFrameBytesName != "" {
		return fmt.Errorf("%w: raise %s", err, config.MaxFrameBytesName)
	}
	if err != nil || len(data) < prefixBytes+admitBytes {
		return err
	}
	p.conn.Want(prefixBytes + size)
	return p.session.Admit(size, data[prefixBytes:prefixBytes+admitBytes])
}

// Notify ends the pipeline when no more is to be read.
func (p *pipeline) Notify(c *Conn, event Event) {
	if event == ListenerClosing {
		p.interrupt(Stopping)
	}
	if event == TimerFired || event == ListenerClosing && p.mutedUntil.Load() != 0 {
		p.advance()
	}
	if event == EndOfInput || event == Drain && !c.in.MidFrame() {
		p.ending = p.ending || event == EndOfInput || !p.readsOn()
		p.advance()
	}
}

// Closed leaves the pipeline to wait for the requests that have not ended.
func (p *pipeline) Closed(c *Conn, _ error) {
	p.gone = true
	c.loop.pins++
	p.interrupt(PeerClosed)
	p.retireSent()
}

func (p *pipeline) startRun() {
	c := p.conn
	config := c.loop.config
	c.Pause()
	c.owed = true
	p.allowedCount = int32(max(config.MaxInFlight-int(p.inFlight), 1))
	p.allowedBytes = int32(max(min(config.MaxUnsentBytes-c.Unsent(), 16*c.outputPool().Window(maxTurnBytes)), 1))
	p.allowedYields = maxYields
	p.running, p.task.loop = true, c.loop
	c.loop.submit(&p.task)
}

// work handles frames until one yields, holds back the next, or uses up an allowance.
func (p *pipeline) work() (yielded bool) {
	link := &p.started
	for r := p.yielded; ; r = nil {
		if r != nil {
			p.resume(r)
		} else if r = p.begin(link); r == nil {
			return false
		}
		if p.yielded != nil {
			return true
		}
		link = &r.next
		ended := r.leaveHandle()
		if ended {
			p.allowedBytes -= int32(min(r.size, int(p.allowedBytes)))
		}
		if ended && r.closes || !ended && !r.allowsNext || p.mutedUntil.Load() != 0 {
			return false
		}
	}
}

// begin gives the next frame to the handler, if there is one that may start, and puts its request at link.
func (p *pipeline) begin(link **Request) *Request {
	if p.allowedCount == 0 || p.allowedBytes == 0 || len(p.frames) == 0 {
		return nil
	}
	end := prefixBytes + int(binary.BigEndian.Uint32(p.frames))
	frame := p.frames[prefixBytes:end:end]
	if p.refusal = p.admit(frame); p.refusal != nil {
		return nil
	}
	r := spareRequests.Get().(*Request)
	r.task, r.pipeline, r.frame = task{job: r, loop: p.task.loop}, p, frame
	if p.conn.peer.listener.config.Observe != nil {
		r.receivedAt, r.startedAt = p.receivedAt, clock()
	}
	*link, p.frames = r, p.frames[end:]
	p.allowedCount--
	r.mayYield = p.allowedYields > 0
	r.callHandler(p.session.Handle)
	r.mayYield = false
	return r
}

func (p *pipeline) admit(frame []byte) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = p.task.loop.reactor.reportPanic(fmt.Sprint(value))
		}
	}()
	return p.session.Admit(len(frame), frame[:min(len(frame), admitBytes)])
}

// finish takes back a run, and the requests that it started.
func (p *pipeline) finish() {
	p.running = false
	p.task.loop.away--
	if p.oldest == nil {
		p.oldest = p.started
	} else {
		p.newest.next = p.started
	}
	if p.unqueued == nil {
		p.unqueued = p.started
	}
	for r := p.started; r != nil; r = r.next {
		p.newest = r
		p.inFlight++
		r.letsPass = r.allowsNext
		if !r.ended && r.frame != nil {
			r.source = p.source.Retain()
		}
		r.arm()
	}
	p.started = nil
	p.advance()
}

// advance queues the replies whose turn it is, and decides what the connection does next.
func (p *pipeline) advance() {
	c := p.conn
	p.queueReplies()
	if p.running || p.session == nil {
		return
	}
	last := p.newest // only it can have stopped the run by closing
	stopped := p.refusal != nil || c.phase >= closing || last != nil && last.ended && last.closes
	quiesced := c.peer.listener.quiesced.Load()
	if c.peer.listener.quiescing.Load() && !stopped && p.endsOnCue() {
		p.seekCue(p.frames)
		quiesced = true
	}
	p.ending = p.ending || quiesced
	if stopped || quiesced || len(p.frames) == 0 {
		p.dropFrames()
	}
	if (stopped || p.ending) && len(p.frames) == 0 && p.unqueued == nil && !p.spent {
		p.spent = true
		c.peer.listener.handling.Add(-1)
	}
	muted := p.followMute()
	c.owed = p.unqueued != nil || muted
	switch {
	case p.gone:
		p.closeSession()
	case !stopped && p.resetIsDue():
		c.Reset(nil)
	case !stopped && p.cue == cueAwaited && !c.told.has(EndOfInput):
		c.Resume()
	case stopped || p.ending && len(p.frames) == 0:
		c.Pause()
		switch {
		case p.unqueued != nil:
		case !stopped && (c.phase == drained || quiesced) && !p.answered:
			c.Flush()
			c.Reset(nil)
		default:
			c.Close(p.refusal)
		}
	case p.heldBack(), int(p.inFlight) >= c.loop.config.MaxInFlight, c.outputFull(), c.moving, muted:
		if !c.in.Exempt() { // others wait for it to finish its frame
			c.Pause()
		}
		p.detachFrames()
		c.considerMoving()
	case len(p.frames) > 0:
		p.startRun()
	default:
		c.Resume()
	}
}

// heldBack reports whether the next request must wait for the one before.
func (p *pipeline) heldBack() bool { return p.newest != nil && !p.newest.ended && !p.newest.letsPass }

// followMute sets the connection's timer for the end of a pause, and reports whether there is one.
func (p *pipeline) followMute() (muted bool) {
	until := p.mutedUntil.Load()
	if until == 0 || p.gone {
		return false
	}
	left := time.Duration(until) - clock()
	if left <= 0 || p.interruptions&Stopping != 0 {
		p.mutedUntil.CompareAndSwap(until, 0)
		return false
	}
	p.conn.SetTimer(left)
	return true
}

func (p *pipeline) queueReplies() {
	c := p.conn
	for r := p.unqueued; r != nil && r.ended; r = r.next {
		p.unqueued = r.next
		p.answered = p.answered || r.size > 0 && !r.greeting
		p.oneWay = p.oneWay || r.size == 0
		if c.AcceptsOutput() {
			c.out.Add(r.segments...)
			clear(r.segments)
		} else {
			r.dropReply()
		}
		r.sentEnd = c.out.Taken + int64(c.out.Unsent)
		c.list(toFlush) // with no reply too, since that is where requests are retired
		if r.closes {
			c.Close(r.cause)
		}
	}
}

// retireSent lets go of the requests whose replies have left, which may make room for more.
func (p *pipeline) retireSent() {
	c := p.conn
	observe, now := c.peer.listener.config.Observe, time.Duration(0)
	if observe != nil && p.oldest != p.unqueued {
		now = clock()
	}
	for r := p.oldest; r != p.unqueued && r.sentEnd <= c.out.Taken; r = p.oldest {
		p.oldest = r.next
		if p.oldest == nil {
			p.newest = nil
		}
		p.inFlight--
		if observe != nil {
			timing := Timing{Loop: c.loop.id, Kind: r.kind, Queue: r.startedAt - r.receivedAt, Handler: r.endedAt - r.startedAt, Send: now - r.endedAt}
			observe(timing)
			if r.observer != nil {
				r.observer.Observe(timing)
			}
		}
		r.recycle()
	}
	if c.reading&paused != 0 || p.gone {
		p.advance()
	}
}

// detachFrames copies frames that must wait, so that they do not pin the slab or more than twice their size.
func (p *pipeline) detachFrames() {
	c := p.conn
	if source := p.source; source != nil && (source.Shared() || len(source.Bytes) > 2*memory.CapacityFor(len(p.frames)) || source.Exempt()) {
		p.source = memory.NewBuffer(len(p.frames)).ChargeTo(c.inputPool())
		p.frames = p.source.Bytes[:copy(p.source.Bytes, p.frames)]
		source.Release()
	}
}

func (p *pipeline) dropFrames() {
	if p.source != nil {
		p.source.Release()
		p.source, p.frames = nil, nil
	}
}

func (p *pipeline) closeSession() {
	if p.unqueued != nil {
		return
	}
	session := p.session
	p.session = nil
	p.retireSent()
	p.conn.loop.pins--
	defer p.conn.contain()
	session.Close()
}

func (p *pipeline) atRest() bool     { return !p.running && p.unqueued == nil }
func (p *pipeline) usesRing() bool   { return true }
func (p *pipeline) holdsInput() bool { return p.source != nil }
func (p *pipeline) peerHungUp()      { p.interrupt(PeerClosed) }
func (p *pipeline) afterFlush()      { p.retireSent() }
