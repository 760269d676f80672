package producer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire/client"
)

// closeTimeout bounds the wait for sockets to close in good order.
const closeTimeout = 10 * time.Second

// A pipeline is a producer without its types: the queue that callers fill, and the sender and the deliverer that
// empty it. One lock guards it all. A caller holds it to copy one record, and nobody holds it for I/O or a callback.
type pipeline struct {
	config  Config
	reactor *reactor.Reactor
	loop    *reactor.Loop
	sender  *sender // the loop's
	stop    func() error

	lastTopic atomic.Pointer[topic] // spares most sends the lock and the map
	reached   atomic.Bool           // a broker has answered at least once
	closing   chan struct{}         // closed by Close
	deliver   chan struct{}         // tells the deliverer of finished batches; closed to stop it
	delivered chan struct{}         // closed when the deliverer has stopped
	batches   sync.Pool

	mu      sync.Mutex
	closed  bool
	topics  map[string]*topic
	lookups map[string]chan struct{} // topics that some caller is looking up; closed when it has finished
	active  []*partition             // those with batches

	queuedRecords, queuedBytes int
	room                       chan struct{} // closed when records leave the queue; nil if nobody waits

	kicked   bool      // the sender has been told to run, and has not yet begun
	timerDue time.Time // when it runs anyway; zero for never

	serial      uint64   // of the newest batch
	hurried     uint64   // batches up to this serial do not linger
	outstanding int      // batches whose outcomes have not all been given
	finished    []*batch // those that await the deliverer; the queue's limits cover them
	flushes     []*flush

	unreported      int // failed records without a callback, since the last flush
	firstUnreported error
}

// A flush waits for the batches up to a serial.
type flush struct {
	serial    uint64
	remaining int
	done      chan struct{}
}

func startPipeline(config Config) (*pipeline, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	core, err := reactor.New(reactor.Config{Loops: 1, Workers: 1})
	if err != nil {
		return nil, err
	}
	cluster, err := client.NewCluster(core.Loop(), config.Client)
	if err != nil {
		return nil, errors.Join(err, core.Shutdown(context.Background()))
	}
	p := &pipeline{
		config: config, reactor: core, loop: core.Loop(),
		closing: make(chan struct{}), deliver: make(chan struct{}, 1), delivered: make(chan struct{}),
		topics: map[string]*topic{}, lookups: map[string]chan struct{}{},
	}
	p.batches.New = func() any { return new(batch) }
	p.sender = newSender(p, cluster)
	p.stop = sync.OnceValue(p.shutDown)
	go p.runDeliverer()
	return p, nil
}

// unlockAndKick releases mu and, if wanted, has the sender run. Waking the loop is a system call, which is why it
// comes after the unlock.
func (p *pipeline) unlockAndKick(wanted bool) {
	wanted = wanted && !p.kicked
	p.kicked = p.kicked || wanted
	p.mu.Unlock()
	if wanted {
		p.loop.Post(p.sender.run)
	}
}

func (p *pipeline) flush(ctx context.Context) error {
	if err := p.awaitOutcomes(ctx); err != nil {
		return err
	}
	return p.takeUnreported()
}

func (p *pipeline) awaitOutcomes(ctx context.Context) error {
	p.mu.Lock()
	if p.outstanding == 0 {
		p.mu.Unlock()
		return nil
	}
	// Flushes that their callers gave up on stay listed until their batches end, so those that can share one do.
	if n := len(p.flushes); n == 0 || p.flushes[n-1].serial != p.serial {
		p.flushes = append(p.flushes, &flush{serial: p.serial, remaining: p.outstanding, done: make(chan struct{})})
	}
	done := p.flushes[len(p.flushes)-1].done
	p.hurried = p.serial
	p.unlockAndKick(true)
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pipeline) takeUnreported() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	count, first := p.unreported, p.firstUnreported
	p.unreported, p.firstUnreported = 0, nil
	if count == 0 {
		return nil
	}
	return fmt.Errorf("%d of the records without a callback failed, the first with: %w", count, first)
}

func (p *pipeline) close(ctx context.Context) error {
	p.mu.Lock()
	if !p.closed {
		p.closed = true
		close(p.closing)
	}
	p.mu.Unlock()
	return errors.Join(p.awaitOutcomes(ctx), p.stop(), p.takeUnreported())
}

func (p *pipeline) shutDown() error {
	p.loop.Post(func() {
		p.sender.stop()
		close(p.deliver)
	})
	<-p.delivered
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := p.reactor.Shutdown(ctx); err != nil {
		return fmt.Errorf("stopping the producer's loop: %w", err)
	}
	return nil
}
