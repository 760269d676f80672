package reactor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
	"github.com/headgate-kafka/headgate/reactor/internal/workers"
)

// ErrStopped is returned, or given to Protocol.Closed, because the reactor or the listener has stopped.
var ErrStopped = errors.New("reactor: stopped")

// maxPeerLogLines limits, per second, the log lines that peers can cause.
const maxPeerLogLines = 100

// warningInterval is how often a shortage that lasts is logged.
const warningInterval = time.Minute

// Reactor is a set of loops with their ring, workers, memory pools and
// connection limits. Its methods are for any goroutine but its loops.
type Reactor struct {
	// Set by New.
	config                          Config
	peerLogLines                    *rate.Limiter
	descriptorWarnings, tlsWarnings *rate.Limiter
	workers                         *workers.Pool[*task]
	requestMemory, responseMemory   meteredPool
	tlsMemory                       tlsPool
	handshakes                      memory.Pool // counts goroutines, not bytes
	quotas                          *quotas
	first                           *Loop

	living      atomic.Pointer[[]*Loop] // retiring loops too; replaced under mu
	idleTimeout atomic.Int64
	running     sync.WaitGroup

	changing sync.Mutex // one resize or shutdown at a time; taken before mu

	mu        sync.Mutex
	active    []*Loop // those that take connections
	lastPick  int
	listeners []*Listener
	stopped   bool
}

// logPeer writes a line that a peer can cause at will, unless there have been too many.
func (r *Reactor) logPeer(level slog.Level, message string, attributes ...slog.Attr) {
	if ctx := context.Background(); r.config.Logger.Enabled(ctx, level) && r.peerLogLines.Allow() {
		r.config.Logger.LogAttrs(ctx, level, message, attributes...)
	}
}

// New starts the loops and workers.
func New(config Config) (*Reactor, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	r := &Reactor{config: config, quotas: newQuotas()}
	r.peerLogLines = rate.NewLimiter(maxPeerLogLines, maxPeerLogLines)
	r.descriptorWarnings, r.tlsWarnings = rate.NewLimiter(rate.Every(warningInterval), 1), rate.NewLimiter(rate.Every(warningInterval), 1)
	r.living.Store(new([]*Loop))
	memoryFreed := func() { r.signalWaiting(signalMemory) }
	r.requestMemory.init(config.RequestMemoryBytes, memoryFreed)
	r.responseMemory.init(config.ResponseMemoryBytes, memoryFreed)
	r.tlsMemory.init(cmp.Or(config.TLSMemoryBytes, math.MaxInt64), memoryFreed)
	r.handshakes.Limit, r.handshakes.Freed = int64(config.MaxHandshakes), memoryFreed
	var err error
	r.workers, err = workers.New(config.Workers, config.QueuedRequests, (*task).run, func() { r.signalWaiting(signalRing) })
	if err != nil {
		return nil, err
	}
	if err := r.SetLoops(config.Loops); err != nil {
		return nil, errors.Join(err, r.Shutdown(context.Background()))
	}
	r.first = r.active[0]
	r.SetLimits(config.Limits)
	return r, nil
}

// Loop returns the first loop, which never retires. It is the place for
// connections that belong to no accepted one.
func (r *Reactor) Loop() *Loop { return r.first }

// SetWorkers changes the number of workers. A surplus one finishes what it is doing.
func (r *Reactor) SetWorkers(count int) error {
	return r.change("workers", count, r.workers.Resize)
}

// SetLoops changes the number of loops, and spreads the connections over them
// again. None is dropped: each moves when it is at rest, and a retiring loop
// lives until it is empty. SetLoops does not wait for that.
func (r *Reactor) SetLoops(count int) error {
	return r.change("loops", count, r.resizeLoops)
}

func (r *Reactor) change(what string, count int, apply func(int) error) error {
	if count < 1 {
		return fmt.Errorf("reactor: the number of %s is %d, and must be at least 1", what, count)
	}
	r.changing.Lock()
	defer r.changing.Unlock()
	r.mu.Lock()
	stopped := r.stopped
	r.mu.Unlock()
	if stopped {
		return ErrStopped
	}
	return apply(count)
}

func (r *Reactor) resizeLoops(count int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var added []*Loop
	for id := len(r.active); id < count; id++ {
		l, err := newLoop(r, id)
		if err != nil {
			for _, l := range added {
				err = errors.Join(err, l.release())
			}
			return fmt.Errorf("reactor: starting a loop: %w", err)
		}
		added = append(added, l)
	}
	living := slices.Concat(*r.living.Load(), added)
	r.living.Store(&living)
	for _, l := range added {
		r.quotas.countDescriptors(descriptors{own: loopDescriptors}, 1)
		r.running.Go(l.run)
	}
	r.active = append(r.active, added...)
	for _, l := range r.active[count:] {
		l.Post(l.retire)
	}
	r.active = slices.Delete(r.active, count, len(r.active))

	total := 0
	for _, l := range living {
		total += int(l.population.Load())
	}
	for _, l := range r.active {
		l.Post(func() { l.shed((total + count - 1) / count) })
	}
	return nil
}

// pickLoop counts one more connection on the emptiest loop. Ties go round the loops in turn.
func (r *Reactor) pickLoop() *Loop {
	r.mu.Lock()
	defer r.mu.Unlock()
	best := (r.lastPick + 1) % len(r.active)
	for i, l := range r.active {
		if l.population.Load() < r.active[best].population.Load() {
			best = i
		}
	}
	r.lastPick = best
	r.active[best].population.Add(1)
	return r.active[best]
}

func (r *Reactor) forgetLoop(l *Loop) {
	r.quotas.countDescriptors(descriptors{own: loopDescriptors}, -1)
	r.mu.Lock()
	defer r.mu.Unlock()
	living := slices.DeleteFunc(slices.Clone(*r.living.Load()), func(other *Loop) bool { return other == l })
	r.living.Store(&living)
}

// signalWaiting tells the loops that wait for room of some kind that there may be some.
func (r *Reactor) signalWaiting(signal uint32) {
	for _, l := range *r.living.Load() {
		if l.awaited.Load()&signal != 0 {
			l.signals.Or(signal)
			l.wake()
		}
	}
}

// eachConn calls visit for every connection, on its loop, one loop at a time,
// and waits. It misses those on their way to a loop: Loop.arrive covers them.
func (r *Reactor) eachConn(visit func(*Conn)) {
	for _, l := range *r.living.Load() {
		done := make(chan struct{})
		posted := l.Post(func() { l.eachConn(visit); close(done) })
		if posted {
			<-done
		}
	}
}

// StopProcessingRequests closes every listener as Listener.Close does. Dialled
// connections and loops go on working, and no listener can be added.
func (r *Reactor) StopProcessingRequests(ctx context.Context) error {
	r.mu.Lock()
	r.stopped = true
	listeners := slices.Clone(r.listeners)
	r.mu.Unlock()
	failures := make([]error, len(listeners))
	var closing sync.WaitGroup
	for i, listener := range listeners {
		closing.Go(func() { failures[i] = listener.Close(ctx) })
	}
	closing.Wait()
	return errors.Join(failures...)
}

// Shutdown does what StopProcessingRequests does, closes the dialled
// connections after their output, and stops the loops and workers. When ctx
// ends first it cuts all that short and returns the context's error.
func (r *Reactor) Shutdown(ctx context.Context) error {
	err := r.StopProcessingRequests(ctx)
	r.changing.Lock()
	defer r.changing.Unlock()
	for _, l := range *r.living.Load() {
		l.Post(l.stop)
	}
	cancel := context.AfterFunc(ctx, func() {
		for _, l := range *r.living.Load() {
			l.Post(l.abandon)
		}
	})
	r.running.Wait()
	cancel()
	return errors.Join(err, r.workers.Close(ctx))
}
