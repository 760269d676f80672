package reactor

import (
	"container/list"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/headgate-kafka/headgate/reactor/internal/poller"
	"github.com/headgate-kafka/headgate/reactor/internal/socket"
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
	asleep     atomic.Bool
	awaited    atomic.Uint32 // signals that the loop wants
	signals    atomic.Uint32 // signals that it has been sent
	population atomic.Int32  // accepted connections, with those on their way here
	idle       stopwatch
	_          cpu.CacheLinePad

	// The loop's own. A connection stands in each list at most once, which bounds them.
	now       time.Duration // when this turn began
	slots     []slot
	freeSlots []uint32
	holds     int // tasks that are away and will come back
	timers    wheel.Wheel[expirer]

	toRead, toFlush, toMove, toReap connList
	borrowers                       []*Conn // whose output points into the bytes being received

	backlog       []*task // refused by the ring; while there are any, no more requests are read
	ringWaiters   connList
	dispatched    bool // the ring got something, and no worker was woken yet
	memoryWaiters [poolCount][tierCount]list.List

	slab       slab
	receiving  *buffer // during Receive, where its data lies
	spares     []*buffer
	queues     []*segmentQueue
	pipe       *socket.Pipe
	pieces     [socket.MaxPieces][]byte
	tlsScratch *tlsScratch

	retiring, stopping, abandoned bool
}

type slot struct {
	conn       *Conn
	generation uint32
}

// connList is a list of connections to see to, in order.
type connList struct {
	conns, spare []*Conn
}

func (list *connList) add(c *Conn) { list.conns = append(list.conns, c) }
func (list *connList) empty() bool { return len(list.conns) == 0 }

// each empties the list. What visit adds waits for the next call, so that no connection can prolong a turn.
func (list *connList) each(visit func(*Conn)) {
	conns := list.conns
	list.conns = list.spare[:0]
	for i, c := range conns {
		conns[i] = nil
		visit(c)
	}
	list.spare = conns
}

func newLoop(r *Reactor, id int) (*Loop, error) {
	p, err := poller.New()
	return &Loop{reactor: r, config: &r.config, poller: p, id: id}, err
}

func (l *Loop) run() {
	for !l.finished() || !l.inbox.close() {
		l.noteEvents(l.await())
		l.heedSignals()
		l.toRead.each((*Conn).serveInput)
		l.startWorkers()
		l.inbox.drain()
		for t := l.timers.Expire(l.now); t != nil; t = l.timers.Expire(l.now) {
			t.Owner.expire()
		}
		l.toFlush.each((*Conn).settleOutput)
		l.toReap.each((*Conn).reap)
		l.moveConns()
	}
	l.reactor.forgetLoop(l)
	if l.pipe != nil {
		l.pipe.Close()
	}
	if err := l.poller.Close(); err != nil {
		l.config.Logger.Error("cannot close a loop's poller", "error", err)
	}
}

func (l *Loop) finished() bool {
	return (l.stopping || l.retiring) && (l.holds == 0 || l.abandoned) &&
		len(l.freeSlots) == len(l.slots) && l.population.Load() == 0
}

func (l *Loop) called() bool { return !l.inbox.empty() || l.signals.Load() != 0 }

// await returns this turn's events, and sleeps first if there is nothing else to do.
func (l *Loop) await() (events []poller.Event) {
	if l.called() || l.dispatched || !l.toRead.empty() || !l.toFlush.empty() || !l.toReap.empty() {
		l.now = clock()
		return l.poller.Poll()
	}
	began := clock()
	l.idle.start(began)
	due, timed := l.timers.Next()
	for l.now = began; l.now-began < l.config.BusyPoll && (!timed || l.now < due); l.now = clock() {
		if events = l.poller.Poll(); len(events) > 0 || l.called() {
			break
		}
		runtime.Gosched()
	}
	if len(events) == 0 {
		var deadline time.Time
		if timed {
			deadline = epoch.Add(due)
		}
		l.poller.Prepare(deadline)
		l.asleep.Store(true)
		if !l.called() {
			events = l.poller.Wait()
		}
		l.asleep.Store(false)
	}
	l.now = clock()
	l.idle.stop(l.now)
	return events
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
		l.wakeMemoryWaiters()
	}
}

// submit gives a task to the workers.
func (l *Loop) submit(t *task) {
	l.dispatched = true
	if len(l.backlog) == 0 && l.reactor.workers.Push(t) {
		return
	}
	if l.backlog = append(l.backlog, t); len(l.backlog) == 1 {
		// A worker may have made room before it could see that we wait, so try once more.
		l.awaited.Or(signalRing)
		l.signals.Or(signalRing)
	}
}

func (l *Loop) retryBacklog() {
	for len(l.backlog) > 0 {
		if !l.reactor.workers.Push(l.backlog[0]) {
			return
		}
		l.dispatched = true
		l.backlog[0], l.backlog = nil, l.backlog[1:]
	}
	l.awaited.And(^signalRing)
	// Those who waited go ahead of this turn's newcomers, or a steady stream of these would starve them.
	newcomers := l.toRead.conns
	l.toRead.conns = nil
	l.ringWaiters.each(func(c *Conn) {
		c.listed &^= listedRing
		c.wakeInput()
	})
	l.toRead.conns = append(l.toRead.conns, newcomers...)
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
	if c.fd < 0 {
		return nil // its name is being resolved
	}
	return l.watch(c)
}

func (l *Loop) watch(c *Conn) error {
	return l.poller.Add(c.fd, poller.Token{Slot: c.slot, Generation: l.slots[c.slot].generation})
}

func (l *Loop) unregister(c *Conn) {
	l.slots[c.slot] = slot{generation: l.slots[c.slot].generation + 1}
	l.freeSlots = append(l.freeSlots, c.slot)
}

func (l *Loop) eachConn(visit func(*Conn)) {
	for _, s := range l.slots {
		if s.conn != nil && s.conn.state != stateClosed {
			visit(s.conn)
		}
	}
}

func (l *Loop) stop() {
	l.stopping = true
	l.eachConn(func(c *Conn) {
		if c.state == stateDialling {
			c.Abort(ErrStopped)
		}
		c.Close(ErrStopped)
	})
}

func (l *Loop) abandon() {
	l.abandoned = true
	l.eachConn(func(c *Conn) { c.Reset(ErrStopped) })
}
