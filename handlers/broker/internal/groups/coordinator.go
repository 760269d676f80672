// Package groups coordinates consumer groups by Kafka's classic protocol, and keeps their committed offsets.
//
// A group moves between four states:
//
//	Empty               a member joins                          PreparingRebalance
//	PreparingRebalance  all have rejoined or left, or time is up CompletingRebalance, or Empty
//	CompletingRebalance the leader sends the assignment          Stable
//	the last two        a member comes, goes or changes          PreparingRebalance
//
// The members choose who reads what. The coordinator only passes their bytes on, so eager and cooperative
// rebalances are the same to it.
//
// All state is in memory under one lock. What must outlive the process is appended, under that lock and so in the
// order it took effect, to the compacted topic __consumer_offsets. Nothing waits: a call that needs other members or
// the disk takes a reply function, which runs exactly once, outside the lock, on any goroutine, and must not block.
//
// Requests are borrowed for the call. Byte slices in responses are shared with the coordinator and never change.
package groups

import (
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

// Stats is a snapshot of the coordinator.
type Stats struct {
	Groups, Members int
	Rebalances      uint64 // finished rounds of joins
	StateBytes      int64  // what counts against MaxStateBytes
}

// Coordinator serves every group of one broker. Its methods are safe for any goroutine.
type Coordinator struct {
	config   Config
	store    *storage.Store
	clock    clock
	logger   zerolog.Logger
	warnings zerolog.Logger // sampled, because clients can cause them

	mu         sync.Mutex // guards all below, and every group and member; release it with unlock
	groups     map[string]*group
	journal    journal
	stateBytes int64
	rebalances uint64
	arrivals   uint64 // members ever added, which orders them
	expiry     alarm
	outbox     []func() // runs once the lock is released
	closed     bool
}

// Open loads the groups and offsets that store holds. Close the coordinator before the store.
func Open(store *storage.Store, config Config, logger zerolog.Logger) (*Coordinator, error) {
	return open(store, config, logger, systemClock{})
}

func open(store *storage.Store, config Config, logger zerolog.Logger, clock clock) (*Coordinator, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	c := &Coordinator{
		config:   config.withDefaults(),
		store:    store,
		clock:    clock,
		logger:   logger,
		warnings: logger.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute}),
		groups:   make(map[string]*group),
		journal:  journal{store: store},
	}
	c.mu.Lock()
	defer c.unlock()
	if err := c.load(); err != nil {
		return nil, fmt.Errorf("load %s: %w", OffsetsTopic, err)
	}
	for _, g := range c.groups {
		for _, m := range g.members {
			c.renewSession(g, m)
		}
	}
	c.scheduleExpiry()
	return c, nil
}

// Close stops every timer and tells waiting members to look for their coordinator again.
func (c *Coordinator) Close() {
	c.mu.Lock()
	defer c.unlock()
	c.closed = true
	c.expiry.cancel()
	for _, g := range c.groups {
		g.deadline.cancel()
		for _, invitation := range g.invited {
			invitation.cancel()
		}
		for _, m := range g.members {
			c.dismiss(g, m, unavailable)
		}
	}
}

// Stats returns a snapshot.
func (c *Coordinator) Stats() Stats {
	c.mu.Lock()
	defer c.unlock()
	stats := Stats{Groups: len(c.groups), Rebalances: c.rebalances, StateBytes: c.stateBytes}
	for _, g := range c.groups {
		stats.Members += len(g.members)
	}
	return stats
}

func (c *Coordinator) unlock() {
	outbox := c.outbox
	c.outbox = nil
	c.mu.Unlock()
	for _, send := range outbox {
		send()
	}
}

// post calls reply once the lock is released.
func post[Response any](c *Coordinator, reply func(Response), response Response) {
	c.outbox = append(c.outbox, func() { reply(response) })
}

func (c *Coordinator) nowMillis() int64 { return c.clock.Now().UnixMilli() }
