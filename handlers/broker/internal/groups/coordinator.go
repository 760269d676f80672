// Package groups coordinates groups by Kafka's classic protocol and by that of KIP-848, which the files named
// consumer_*.go hold. Their committed offsets are in package offsets.
//
// A classic group moves between four states:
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
// order it took effect, to the journal. Nothing waits: a call that needs other members or
// the disk takes a reply function, which runs exactly once, outside the lock, on any goroutine, and must not block.
//
// Requests are borrowed for the call. Byte slices in responses are shared with the coordinator and never change.
package groups

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/groupconfig"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/offsets"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

// Stats is a snapshot of the coordinator.
type Stats struct {
	Groups, Members int
	Rebalances      uint64 // finished rounds of joins, and assignments of consumer groups
	StateBytes      int64  // what counts against MaxStateBytes
}

// Coordinator serves every group of one broker. Its methods are safe for any goroutine.
type Coordinator struct {
	config    Config
	store     *storage.Store
	journal   *journal.Journal
	offsets   *offsets.Store // its lock comes before mu
	budget    *offsets.Budget
	clock     clock
	logger    zerolog.Logger
	table     *groupconfig.Table
	assignors []string // the default first

	topicsVersion atomic.Uint64 // rises with each change to the topics; never zero

	mu             sync.Mutex                // guards all below, and every group and member; release it with unlock
	groups         map[string]*group         // the classic ones
	consumerGroups map[string]*consumerGroup // no ID is in both
	configs        map[string]configured
	replay         *replay // nil from Start on
	rebalances     uint64
	arrivals       uint64 // members ever added, which orders them
	expiry         alarm
	outbox         []func() // runs once the lock is released
	closed         bool
}

// New returns a coordinator without groups, given a config that passed its Check. Replay the journal into its Readers
// and those of its Offsets, and then Start it. Close it before the journal.
func New(store *storage.Store, log *journal.Journal, config Config, logger zerolog.Logger) *Coordinator {
	return newCoordinator(store, log, config, logger, systemClock{})
}

func newCoordinator(store *storage.Store, log *journal.Journal, config Config, logger zerolog.Logger, clock clock) *Coordinator {
	config = config.withDefaults()
	c := &Coordinator{
		config:  config,
		store:   store,
		journal: log,
		budget:  &offsets.Budget{Limit: config.MaxStateBytes, Warnings: logger.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute})},
		clock:   clock,
		logger:  logger,
		groups:  make(map[string]*group),
		replay:  newReplay(),

		table:          groupconfig.NewTable(config.ranges()),
		assignors:      strings.Split(config.ConsumerAssignors, ","),
		consumerGroups: make(map[string]*consumerGroup),
		configs:        make(map[string]configured),
	}
	c.TopicsChanged()
	c.offsets = offsets.New(offsets.Options{
		Topics: store, Journal: log, Membership: c, Budget: c.budget, Now: clock.Now, Logger: logger,
		Retention: config.OffsetsRetention, MaxMetadataBytes: config.MaxOffsetMetadataBytes,
	})
	return c
}

// Offsets returns the store of the groups' offsets.
func (c *Coordinator) Offsets() *offsets.Store { return c.offsets }

// withOffsets runs work under both locks, taken in their order.
func (c *Coordinator) withOffsets(work func(offsets.Held)) {
	c.offsets.Hold(func(held offsets.Held) {
		c.mu.Lock()
		defer c.unlock()
		work(held)
	})
}

// Close stops every timer and tells waiting members to look for their coordinator again.
func (c *Coordinator) Close() {
	c.mu.Lock()
	defer c.unlock()
	c.closed = true
	c.expiry.cancel()
	for _, g := range c.consumerGroups {
		for _, m := range g.members {
			m.cancelAlarms()
		}
	}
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
	stats := Stats{Groups: len(c.groups) + len(c.consumerGroups), Rebalances: c.rebalances, StateBytes: c.budget.Used()}
	for _, g := range c.groups {
		stats.Members += len(g.members)
	}
	for _, g := range c.consumerGroups {
		stats.Members += len(g.members)
	}
	return stats
}

// Members yields the group and the client id of each member, under the coordinator's lock.
func (c *Coordinator) Members(yield func(group, clientID string) bool) {
	c.mu.Lock()
	defer c.unlock()
	for _, g := range c.groups {
		for _, m := range g.members {
			if !yield(g.id, m.client.ID) {
				return
			}
		}
	}
	for _, g := range c.consumerGroups {
		for _, m := range g.members {
			if !yield(g.id, m.client.ID) {
				return
			}
		}
	}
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
