package workload

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/reactor"
)

const (
	shutdownTimeout = 5 * time.Second
	// responseMemoryBytes is ample, so that the generator's own backpressure never shapes a result.
	responseMemoryBytes = 4 << 30
)

// A thread is one loop of the generator. Its fields belong to that loop once the run is prepared.
type thread struct {
	reactor  *reactor.Reactor
	alarm    *alarm
	recorder *meter.Recorder
	failures atomic.Int64
	writing

	free            []*slot // a ring with room for every slot, longest free first
	firstFree, busy int
	armedFor        time.Duration
	sending         bool
	stopped         bool
	firstFailure    error
	failed          func()
	done            func(error) // non-nil while driving
}

// A slot is room for one request in flight.
type slot struct {
	thread   *thread
	intended time.Duration
	send     func() // ends, now or later, in one call of release
}

func newThread() (*thread, error) {
	core, err := reactor.New(reactor.Config{Loops: 1, Workers: 1, ResponseMemoryBytes: responseMemoryBytes})
	if err != nil {
		return nil, err
	}
	t := &thread{reactor: core, armedFor: -1}
	sendDue := t.sendDue
	t.alarm, err = newAlarm(func() { t.post(sendDue) })
	if err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *thread) post(task func()) { t.reactor.Loop().Post(task) }

func (t *thread) close() {
	t.post(t.stop)
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	_ = t.reactor.Shutdown(ctx) // past the deadline it closes what is left, which is all that is wanted
	if t.alarm != nil {
		t.alarm.close()
	}
}

func (t *thread) addSlot() *slot {
	s := &slot{thread: t}
	t.free = append(t.free, s)
	return s
}

// drive sends until the recorder's end, and calls done once every request has ended.
func (t *thread) drive(failed func(), done func(error)) {
	t.failed, t.done = failed, done
	t.sendDue()
}

func (t *thread) stop() {
	t.stopped = true
	t.sendDue()
}

func (t *thread) sendDue() {
	if t.done != nil {
		t.sendDueAt(t.recorder.Now())
	}
}

// sendDueAt takes the time from a caller that has just read it.
func (t *thread) sendDueAt(now time.Duration) {
	if t.done == nil || t.sending { // a request may end inside its own send
		return
	}
	t.sending = true
	for t.busy < len(t.free) && !t.stopped {
		intended, due := t.recorder.Take(now)
		if !due {
			break
		}
		s := t.free[t.firstFree]
		t.firstFree, t.busy = (t.firstFree+1)%len(t.free), t.busy+1
		s.intended = intended
		s.send()
		if t.busy < len(t.free) { // Otherwise nothing is done before the next response.
			now = t.recorder.Now()
		}
	}
	t.sending = false

	end := t.recorder.End()
	over := t.stopped || now >= end
	if over && t.busy == 0 {
		if !t.stopped {
			t.recorder.Finish()
		}
		done := t.done
		t.done = nil
		done(t.firstFailure)
	} else if due := min(t.recorder.Due(), end); !over && t.busy < len(t.free) && due != t.armedFor {
		t.armedFor = due
		t.alarm.set(due - now)
	}
}

// fail counts an error, and stops the sending.
func (t *thread) fail(err error) {
	failures := t.failures.Add(1)
	if failures == 1 {
		t.firstFailure = err
	}
	if t.failed != nil {
		t.failed()
	}
	t.stop()
}

// complete records the slot's request, unless it failed, and frees the slot.
func (s *slot) complete(records, bytes int, err error) {
	now := s.thread.recorder.Now()
	if err == nil {
		s.thread.recorder.Complete(s.intended, now, records, bytes)
	}
	s.releaseAt(now, err)
}

func (s *slot) release(err error) { s.releaseAt(s.thread.recorder.Now(), err) }

func (s *slot) releaseAt(now time.Duration, err error) {
	t := s.thread
	if err != nil {
		t.fail(err)
	}
	if t.busy == len(t.free) && t.recorder.Paced() {
		t.recorder.Unblocked(now)
	}
	t.free[(t.firstFree+len(t.free)-t.busy)%len(t.free)] = s
	t.busy--
	t.sendDueAt(now)
}
