// Package transactions is the transaction coordinator. It serves both of Kafka's protocols: in version 1 a producer
// enlists partitions before it writes to them; in version 2 writing enlists, and each transaction has its own epoch.
//
// One record in the journal decides a transaction, and a commit goes in this order:
//
//  1. Its batches are synced. Nearly always they are already, since each was before it was acknowledged.
//  2. The decision is written and synced.
//  3. A marker is appended to each partition, and the producer is answered.
//
// So a commit costs one sync of its own, which all producers share, and the next transaction can begin at once. Only an
// abort that keeps its epoch also waits for its markers, because a start can work the rest out:
//
//   - Each log knows which transactions are open in it, so enlisting a partition need not be durable.
//   - A producer's record lists its markers until each is known to be synced, so a lost one is written again.
//
// Each producer has a lock, which is held from the check of a write to its end. It is taken before the coordinator's,
// the offsets', the journal's and a log's. A call that needs the disk takes a reply function, which runs exactly once,
// outside every lock, on any goroutine, and must not block.
package transactions

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/offsets"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// CoordinatorEpoch is in every marker. It would rise if the coordinator moved to another node.
const CoordinatorEpoch = 0

// Options is what a Coordinator works with.
type Options struct {
	Config
	Store   *storage.Store
	Journal *journal.Journal
	Offsets *offsets.Store
	Now     func() time.Time
	Logger  zerolog.Logger
}

// Stats is a snapshot of the coordinator.
type Stats struct {
	IDs, Open          int
	StateBytes         int64 // what counts against MaxStateBytes
	Committed, Aborted uint64
}

// Coordinator serves every transactional id of one broker. Its methods are safe for any goroutine.
type Coordinator struct {
	options  Options
	warnings zerolog.Logger // sampled, because clients can cause them

	stateBytes, open   atomic.Int64
	committed, aborted atomic.Uint64

	mu        sync.RWMutex
	producers map[string]*producer // by transactional id; guarded by mu

	sweeping sync.Mutex  // held by a sweep, and guards the rest
	unowned  *producer   // owes the markers that abort what no transactional id accounts for
	timer    *time.Timer // of the next sweep; nil before Start and after Close
}

// New returns an empty coordinator. Replay the journal into its Readers, and then call Start.
func New(options Options) *Coordinator {
	options.Config = options.withDefaults()
	return &Coordinator{
		options:   options,
		warnings:  options.Logger.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute}),
		producers: make(map[string]*producer),
		unowned:   new(producer),
	}
}

// Close stops the timeouts. What is decided and not yet marked is finished by the next start.
func (c *Coordinator) Close() {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
}

// Stats returns a snapshot.
func (c *Coordinator) Stats() Stats {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return Stats{
		IDs: len(c.producers), Open: int(c.open.Load()), StateBytes: c.stateBytes.Load(),
		Committed: c.committed.Load(), Aborted: c.aborted.Load(),
	}
}

// find returns a transactional id's producer, locked, or nil. It does not keep the name.
func (c *Coordinator) find(name string) *producer {
	c.mu.RLock()
	p := c.producers[name]
	c.mu.RUnlock()
	if p == nil || !c.lock(p) {
		return nil
	}
	return p
}

// lock reports false, and holds nothing, if the producer has been removed.
func (c *Coordinator) lock(p *producer) bool {
	p.mu.Lock()
	if p.phase == removed {
		p.mu.Unlock()
		return false
	}
	if p.phase == marking {
		c.writeMarkers(p) // the disk may have room again
	}
	return true
}

// findCurrent returns the producer, locked, if the sender is its present incarnation and may change it now.
func (c *Coordinator) findCurrent(sender Sender) (*producer, wire.ErrorCode) {
	if sender.TransactionalID == "" {
		return nil, wire.InvalidRequest
	}
	p := c.find(sender.TransactionalID)
	if p == nil {
		return nil, wire.InvalidProducerIDMapping
	}
	code := p.check(sender.Identity)
	if code == wire.None && p.busy() {
		code = wire.ConcurrentTransactions
	}
	if code != wire.None {
		p.mu.Unlock()
		return nil, code
	}
	return p, wire.None
}

// remove forgets a locked producer.
func (c *Coordinator) remove(p *producer) {
	p.phase = removed
	c.stateBytes.Add(-p.charged)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.producers, p.name)
}

func (c *Coordinator) all() []*producer {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.producers))
}

func (c *Coordinator) nowMillis() int64 { return c.options.Now().UnixMilli() }
