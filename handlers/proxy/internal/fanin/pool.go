package fanin

import (
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/reactor"
)

const (
	// maxPipelined limits the requests of one sender that follow each other on a link. Kafka's producers send five.
	maxPipelined = 8
	// noneWaits is the value of pool.since while no request could be sent.
	noneWaits = time.Duration(-1)
)

// pool is one loop's clients of one broker, with their waiting requests and the links that they share.
type pool struct {
	fanIn    *FanIn
	loop     *reactor.Loop
	siblings *loopPools
	destination
	members []*Sender

	waiting   []*produce    // oldest first; Config.MaxHeldBytes bounds them
	since     time.Duration // when the oldest of them that could be sent began to wait
	produces  int           // waiting or in flight
	heldBytes int

	links      links
	queries    queries
	plan       plan
	pace       pace
	slow       slowPartitions
	fuseLimits fuseLimits

	turn     turn
	dispatch func()         // bound once
	due      *reactor.Timer // for requests that are held back
	dueAt    time.Duration  // zero when that is not running
	upkeep   *reactor.Timer
	upkeepAt time.Duration // likewise
	boarded  []*mergedRequest
}

// turn is what the pool has to do before this turn's flush.
type turn uint8

const (
	nothing turn = iota
	routine      // to send what is due
	sweep        // also to look at each waiting request, for one that may follow its sender's last or must be dropped
)

func newPool(f *FanIn, loop *reactor.Loop, siblings *loopPools, to destination) *pool {
	p := &pool{fanIn: f, loop: loop, siblings: siblings, destination: to, since: noneWaits}
	p.dispatch = p.sendWaiting
	p.due = loop.NewTimer(func() {
		p.dueAt = 0
		p.schedule()
	})
	p.upkeep = loop.NewTimer(p.keepUp)
	return p
}

func (p *pool) admit(s *Sender) {
	s.pool, s.place, s.pass, s.window = p, len(p.members), p.plan.pass, p.pace.window-1
	p.members = append(p.members, s)
	s.conn.Pin()
	p.fanIn.Counters.Senders.Add(1)
}

func (p *pool) dismiss(s *Sender) {
	last := len(p.members) - 1
	p.members[s.place], p.members[last].place = p.members[last], s.place
	p.members = slices.Delete(p.members, last, last+1)
	s.pool, s.link, s.merged = nil, nil, nil
	s.conn.Unpin()
	p.fanIn.Counters.Senders.Add(-1)
	if p.siblings.retiring {
		p.schedule()
	}
}

func (p *pool) isFull() bool { return p.heldBytes >= p.fanIn.config.MaxHeldBytes }

func (p *pool) enqueue(r *produce) {
	s, now := r.sender, clock()
	r.charge(r.bytes)
	s.produces, s.waiting = s.produces+1, s.waiting+1
	p.waiting = append(p.waiting, r)
	p.countProduces(1)
	p.pace.noteArrival(r, now)
	p.unblocked(s, now)
}

func (p *pool) countProduces(change int) {
	if p.produces == 0 || p.produces+change == 0 {
		p.fanIn.busyPools.Add(int64(change))
		p.siblings.busy += change
	}
	p.produces += change
}

// unblocked is called when a sender has a waiting request that may have become free to go.
func (p *pool) unblocked(s *Sender, now time.Duration) {
	switch {
	case s.inFlight == 0:
		if p.since == noneWaits {
			p.since = now
		}
		p.schedule()
	case s.mayFollow():
		p.hurry()
	}
}

// mayFollow reports whether the sender has a link to itself, on which it can pipeline as it would without fan-in.
func (s *Sender) mayFollow() bool {
	return s.inFlight > 0 && s.inFlight < maxPipelined && s.link.sole == s
}

func (p *pool) schedule() {
	if p.turn == nothing {
		p.turn = routine
		p.loop.BeforeFlush(p.dispatch)
	}
}

func (p *pool) hurry() {
	p.schedule()
	p.turn = sweep
}

func (p *pool) wakeAt(at, now time.Duration) {
	if p.dueAt == 0 || at < p.dueAt {
		p.dueAt = at
		p.due.Reset(at - now)
	}
}

// sendWaiting runs when all of a turn's requests have arrived.
func (p *pool) sendWaiting() {
	now, sweeping := clock(), p.turn == sweep
	p.turn = nothing
	if sweeping {
		p.dropFailed()
	}
	p.closeOutdatedLinks()
	lacking := p.sendQueries(now)
	throttled := now < p.pace.throttledUntil
	if throttled && len(p.waiting) > 0 {
		p.wakeAt(p.pace.throttledUntil, now)
	}
	if !throttled && p.since != noneWaits {
		if at := p.departure(); at > now {
			p.wakeAt(at, now)
		} else {
			lacking += p.boardPlanned(now)
		}
	}
	if len(p.boarded) > 0 {
		p.pace.headwayStart = now
	}
	if !throttled && (sweeping || len(p.boarded) > 0) {
		p.boardFollowers()
	}
	// A send can fail at once, which changes the lists. So it comes after the work on them.
	for i, m := range p.boarded {
		p.boarded[i] = nil
		m.send()
	}
	p.boarded = p.boarded[:0]
	p.grow(lacking, now)
	p.scheduleUpkeep(now)
}

// departure is until when the waiting requests wait for company, or for a link.
func (p *pool) departure() time.Duration {
	if len(p.waiting) >= maxMergedRequests || p.siblings.retiring {
		return 0
	}
	wait := p.fanIn.config.Linger
	if len(p.links.idle) == 0 && len(p.slow) == 0 {
		wait = max(wait, p.pace.patience(len(p.links.all)))
	}
	return max(p.since+wait, p.pace.departure(len(p.waiting), p.siblings.busy))
}

// boardPlanned gives merged requests to the idle links, and returns for how many more there are none.
func (p *pool) boardPlanned(now time.Duration) (lacking int) {
	if len(p.waiting) == 1 && len(p.links.idle) > 0 && p.waiting[0].sender.inFlight == 0 {
		p.boardAlone(p.waiting[0], p.takeIdleLink())
		p.since = noneWaits
		return 0
	}
	idle, growth := len(p.links.idle), p.possibleGrowth(now)
	if idle+growth == 0 {
		return 1
	}
	planned := p.makePlan(idle + growth)
	for _, m := range planned[:min(idle, len(planned))] {
		m.board(p.takeIdleLink())
		p.boarded = append(p.boarded, m)
	}
	for _, m := range planned[min(idle, len(planned)):] {
		m.abandon()
		lacking++
	}
	if !slices.ContainsFunc(p.waiting, func(r *produce) bool { return r.sender.inFlight == 0 }) {
		p.since = noneWaits
	}
	return lacking
}

// boardAlone needs no plan.
func (p *pool) boardAlone(r *produce, l *link) {
	m := newMergedRequest(p, p.kindOf(r), 0)
	for i := range r.parts {
		r.parts[i].place = nil
	}
	m.add(r)
	m.board(l)
	p.boarded = append(p.boarded, m)
}

// boardFollowers also takes all that has boarded off the list of those who wait.
func (p *pool) boardFollowers() {
	p.waiting = slices.DeleteFunc(p.waiting, func(r *produce) bool {
		if r.merged == nil && r.sender.mayFollow() {
			p.boardAlone(r, r.sender.link)
		}
		return r.merged != nil
	})
}

// dropFailed forgets the waiting requests of the senders that have failed.
func (p *pool) dropFailed() {
	p.waiting = slices.DeleteFunc(p.waiting, func(r *produce) bool {
		if r.sender.state != failed {
			return false
		}
		r.sender.waiting--
		r.end()
		return true
	})
	if len(p.waiting) == 0 {
		p.since = noneWaits
	}
}

// failMembers closes every client, as the loss of their broker would. One that uses acks=0 has no other way to learn of it.
func (p *pool) failMembers(cause error) {
	for _, s := range slices.Clone(p.members) {
		s.fail(cause)
	}
	p.failUnsentQueries(cause)
}
