package reactor

import (
	"runtime"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/poller"
)

// maxNap is how long a loop keeps its thread with nothing to do. It bounds what a garbage collection
// would wait for the loop where Go cannot interrupt it, and lets an idle process come to rest.
const maxNap = 20 * time.Millisecond

// The ways to sleep. Each has its own way to be woken.
const (
	awake   uint32 = iota
	napping        // in the kernel, on its own thread
	waiting        // in Go's poller
)

func (l *Loop) called() bool { return !l.inbox.empty() || l.signals.Load() != 0 }

// await returns this turn's events, and sleeps first if there is nothing else to do.
func (l *Loop) await() (events []poller.Event) {
	if l.called() || l.dispatched || l.hasListed(toRead) || l.hasListed(toFlush) || l.hasListed(toReap) || len(l.beforeFlush) > 0 {
		l.now = clock()
		return l.poller.Poll()
	}
	began := clock()
	l.idle.start(began)
	due, timed := l.timers.Next()
	for l.now = began; l.now-began < l.config.BusyPoll && (!timed || l.now < due); l.now = clock() {
		events = l.poller.Poll()
		if len(events) > 0 || l.called() {
			break
		}
		if l.mayNap() {
			l.keepThread()
		} else {
			runtime.Gosched()
		}
	}
	switch {
	case len(events) > 0:
	case l.mayNap() && timed:
		events = l.nap(min(max(due-l.now, 0), maxNap))
	case l.mayNap():
		events = l.nap(maxNap)
	case timed:
		events = l.wait(epoch.Add(due))
	default:
		events = l.wait(time.Time{})
	}
	l.now = clock()
	l.idle.stop(l.now)
	if len(events) > 0 {
		l.eventAt = l.now
	}
	return events
}

// mayNap reports whether more packets are likely, and no goroutine could be waiting for the loop's processor.
func (l *Loop) mayNap() bool {
	return poller.CanNap && l.away == 0 && l.now-l.eventAt < maxNap && len(*l.reactor.living.Load()) <= l.config.KeptThreads
}

// keepThread first has another thread watch Go's poller, if ours may have been the one that did.
// Yielding starts one. Without it, no new connection and no other loop would be noticed.
func (l *Loop) keepThread() {
	if l.borrowedThread {
		l.borrowedThread = false
		runtime.Gosched()
		l.now = clock() // The alarm must know when it will really ring.
	}
}

func (l *Loop) nap(limit time.Duration) (events []poller.Event) {
	l.keepThread()
	l.sleep.Store(napping)
	if !l.called() {
		events = l.poller.Nap(epoch.Add(l.now), limit)
	}
	l.sleep.Store(awake)
	return events
}

func (l *Loop) wait(deadline time.Time) (events []poller.Event) {
	l.poller.Prepare(deadline)
	l.sleep.Store(waiting)
	if !l.called() {
		events, l.borrowedThread = l.poller.Wait(), true
	}
	l.sleep.Store(awake)
	return events
}

// wake costs one load while the loop is awake. The loop says how it sleeps before its
// last look at the inbox, so either it sees the task or we see that.
func (l *Loop) wake() {
	if l.sleep.Load() == awake {
		return
	}
	switch l.sleep.Swap(awake) {
	case napping:
		l.poller.EndNap()
	case waiting:
		l.poller.Wake()
	}
}
