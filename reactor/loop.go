package reactor

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/headgate-kafka/headgate/reactor/internal/input"
	"github.com/headgate-kafka/headgate/reactor/internal/memory"
	"github.com/headgate-kafka/headgate/reactor/internal/output"
	"github.com/headgate-kafka/headgate/reactor/internal/poller"
	"github.com/headgate-kafka/headgate/reactor/internal/socket"
	"github.com/headgate-kafka/headgate/reactor/internal/transport"
	"github.com/headgate-kafka/headgate/reactor/internal/wheel"
)

// Kinds of room that a loop can wait for.
const (
	signalMemory uint32 = 1 << iota
	signalRing
)

// Loop is one event loop. Post is for any goroutine; its other methods are for the loop itself.
type Loop struct {
	// Set by newLoop.
	reactor *Reactor
	config  *Config
	poller  *poller.Poller
	id      int

	// Shared with other goroutines.
	_          cpu.CacheLinePad
	inbox      inbox
	sleep      atomic.Uint32 // how it sleeps, if it does
	awaited    atomic.Uint32 // signals that the loop wants
	signals    atomic.Uint32 // signals that it has been sent
	population atomic.Int32  // accepted connections, with those on their way here
	idle       stopwatch
	_          cpu.CacheLinePad

	// The loop's own.
	life      loopLife
	now       time.Duration // when this turn began
	away      int           // tasks that a worker or another goroutine has
	slots     []slot
	freeSlots []uint32
	pins      int // tasks that are away and will come back, and the pins of its connections
	timers    wheel.Wheel[expirer]
	lists     [listCount]connList

	eventAt        time.Duration // when a sleep last ended with events
	borrowedThread bool          // Go's poller has woken it since its last nap

	backlog       []*task // refused by the ring; while there are any, no more requests are read
	dispatched    bool    // the ring got something, and no worker was woken yet
	memoryWaiters memory.Queues

	batch       *batch // nil if each read and send is a call of its own
	packer      output.Packer
	slab        input.Slab
	holdBuffer  holdBuffer
	shared      transport.Shared
	locals      map[any]local // by *Local
	beforeFlush []func()
}

type loopLife uint8

const (
	running   loopLife = iota
	retiring           // its connections move to other loops
	stopping           // they close
	abandoned          // and it no longer waits for tasks that are away
)

type slot struct {
	conn       *Conn
	generation uint32
}

func newLoop(r *Reactor, id int) (*Loop, error) {
	p, err := poller.New()
	l := &Loop{reactor: r, config: &r.config, poller: p, id: id, locals: map[any]local{}}
	l.slab = input.Slab{TurnBytes: r.config.TurnBytes, Pool: &r.requestMemory.Pool}
	l.shared.Calls, l.shared.PipeBytes = r.config.calls, uncopiedTurns*r.config.TurnBytes
	l.memoryWaiters = memory.Queues{Post: l.Post, Recheck: func() { l.awaitSignal(signalMemory) }}
	if err == nil && !r.config.PlainCalls {
		if calls, err := socket.NewBatch(); err == nil { // Otherwise plain calls do the same.
			l.batch = &batch{Batch: calls}
		}
	}
	return l, err
}

// awaitSignal also makes the loop look once more, since room may have been made before anyone could see that it waits.
func (l *Loop) awaitSignal(signal uint32) {
	l.awaited.Or(signal)
	l.signals.Or(signal)
}

func (l *Loop) run() {
	for ended := false; !ended; ended = l.finished() && l.inbox.close() {
		l.noteEvents(l.await())
		l.heedSignals()
		l.serveReaders()
		l.startWorkers()
		l.inbox.drain()
		for t := l.timers.Expire(l.now); t != nil; t = l.timers.Expire(l.now) {
			t.Owner.expire()
		}
		l.callBeforeFlush()
		l.flush()
		l.each(toReap, l.reap)
		l.moveConns()
	}
	l.reactor.forgetLoop(l)
	if err := l.release(); err != nil {
		l.config.Logger.Error("cannot close a loop's poller", "error", err)
	}
}

func (l *Loop) release() error {
	l.shared.ClosePipe()
	l.packer.Release()
	if l.batch != nil {
		l.batch.Close()
	}
	return l.poller.Close()
}

func (l *Loop) finished() bool {
	return l.life != running && (l.pins == 0 || l.life == abandoned) &&
		len(l.freeSlots) == len(l.slots) && l.population.Load() == 0
}

// noteEvents only records readiness. No connection closes or arrives while a batch is read.
func (l *Loop) noteEvents(events []poller.Event) {
	for _, event := range events {
		if s := l.slots[event.Token.Slot]; s.conn != nil && s.generation == event.Token.Generation {
			s.conn.note(event.Flags)
		}
	}
}

func (l *Loop) heedSignals() {
	if l.signals.Load() == 0 {
		return
	}
	signals := l.signals.Swap(0)
	if signals&signalRing != 0 {
		l.retryBacklog()
	}
	if signals&signalMemory != 0 {
		queued := l.memoryWaiters.Wake()
		if !queued {
			l.awaited.And(^signalMemory)
		}
	}
}

// submit gives a task to the workers.
func (l *Loop) submit(t *task) {
	l.away++
	l.dispatched = true
	pushed := len(l.backlog) == 0 && l.reactor.workers.Push(t)
	if pushed {
		return
	}
	l.backlog = append(l.backlog, t)
	if len(l.backlog) == 1 {
		l.awaitSignal(signalRing)
	}
}

func (l *Loop) retryBacklog() {
	for len(l.backlog) > 0 {
		pushed := l.reactor.workers.Push(l.backlog[0])
		if !pushed {
			return
		}
		l.dispatched = true
		l.backlog[0], l.backlog = nil, l.backlog[1:]
	}
	l.awaited.And(^signalRing)
	// Those who waited go ahead of this turn's newcomers, or a steady stream of these would starve them.
	readers := &l.lists[toRead].conns
	newcomers := *readers
	*readers = nil
	l.each(awaitingRing, (*Conn).wakeInput)
	*readers = append(*readers, newcomers...)
}

// startWorkers wakes one worker for the whole batch, and steps aside. The
// scheduler has put that worker next in line on this thread, so quick replies
// are in the inbox when we return, with no thread woken in either direction.
func (l *Loop) startWorkers() {
	if l.dispatched {
		l.dispatched = false
		l.reactor.workers.Wake()
		runtime.Gosched()
	}
}

// register gives a connection a slot and has the poller watch it.
func (l *Loop) register(c *Conn) error {
	if n := len(l.freeSlots); n > 0 {
		c.slot, l.freeSlots = l.freeSlots[n-1], l.freeSlots[:n-1]
	} else {
		c.slot, l.slots = uint32(len(l.slots)), append(l.slots, slot{})
	}
	l.slots[c.slot].conn = c
	if c.transport.FD() < 0 {
		return nil // its name is being resolved
	}
	return l.watch(c)
}

func (l *Loop) watch(c *Conn) error {
	return l.poller.Add(c.transport.FD(), poller.Token{Slot: c.slot, Generation: l.slots[c.slot].generation})
}

func (l *Loop) unregister(c *Conn) {
	l.slots[c.slot] = slot{generation: l.slots[c.slot].generation + 1}
	l.freeSlots = append(l.freeSlots, c.slot)
}

func (l *Loop) eachConn(visit func(*Conn)) {
	for _, s := range l.slots {
		if s.conn != nil && s.conn.phase != closed {
			visit(s.conn)
		}
	}
}

func (l *Loop) stop() {
	l.end(stopping)
	l.eachConn(func(c *Conn) {
		if c.phase == dialling {
			c.Abort(ErrStopped)
		}
		c.Close(ErrStopped)
	})
}

func (l *Loop) abandon() {
	l.end(abandoned)
	l.eachConn(func(c *Conn) { c.Reset(ErrStopped) })
}
