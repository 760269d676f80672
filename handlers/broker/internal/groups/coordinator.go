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
	"cmp"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

// Config sets the coordinator's limits. A zero field means its value in DefaultConfig.
type Config struct {
	InitialRebalanceDelay         time.Duration // how long an empty group's first round waits for more members
	MinSessionTimeout             time.Duration
	MaxSessionTimeout             time.Duration
	OffsetsRetention              time.Duration // how long offsets outlive their last use
	OffsetsRetentionCheckInterval time.Duration
	MaxOffsetMetadataBytes        int
	MaxGroupSize                  int   // members of one group
	MaxStateBytes                 int64 // of all groups, members and offsets; past it, whatever would add to them is refused
	Clock                         Clock
	Logger                        zerolog.Logger
}

// DefaultConfig returns Kafka's defaults, except that a group's first round is not delayed.
func DefaultConfig() Config {
	return Config{
		MinSessionTimeout:             6 * time.Second,
		MaxSessionTimeout:             30 * time.Minute,
		OffsetsRetention:              7 * 24 * time.Hour,
		OffsetsRetentionCheckInterval: 10 * time.Minute,
		MaxOffsetMetadataBytes:        4096,
		MaxGroupSize:                  math.MaxInt32,
		MaxStateBytes:                 256 << 20,
		Clock:                         systemClock{},
	}
}

func (c Config) withDefaults() Config {
	defaults := DefaultConfig()
	c.MinSessionTimeout = cmp.Or(c.MinSessionTimeout, defaults.MinSessionTimeout)
	c.MaxSessionTimeout = cmp.Or(c.MaxSessionTimeout, defaults.MaxSessionTimeout)
	c.OffsetsRetention = cmp.Or(c.OffsetsRetention, defaults.OffsetsRetention)
	c.OffsetsRetentionCheckInterval = cmp.Or(c.OffsetsRetentionCheckInterval, defaults.OffsetsRetentionCheckInterval)
	c.MaxOffsetMetadataBytes = cmp.Or(c.MaxOffsetMetadataBytes, defaults.MaxOffsetMetadataBytes)
	c.MaxGroupSize = cmp.Or(c.MaxGroupSize, defaults.MaxGroupSize)
	c.MaxStateBytes = cmp.Or(c.MaxStateBytes, defaults.MaxStateBytes)
	if c.Clock == nil {
		c.Clock = defaults.Clock
	}
	return c
}

// Check names the first setting that cannot work.
func (c Config) Check() error {
	c = c.withDefaults()
	for _, setting := range []struct {
		name  string
		value int64
	}{
		{"group.initial.rebalance.delay.ms", int64(c.InitialRebalanceDelay)},
		{"group.min.session.timeout.ms", int64(c.MinSessionTimeout)},
		{"offsets.retention.minutes", int64(c.OffsetsRetention)},
		{"offsets.retention.check.interval.ms", int64(c.OffsetsRetentionCheckInterval)},
		{"offset.metadata.max.bytes", int64(c.MaxOffsetMetadataBytes)},
		{"group.max.size", int64(c.MaxGroupSize)},
		{"group.max.state.bytes", c.MaxStateBytes},
	} {
		if setting.value < 0 {
			return fmt.Errorf("%s must not be negative", setting.name)
		}
	}
	if c.MinSessionTimeout > c.MaxSessionTimeout {
		return fmt.Errorf("group.min.session.timeout.ms (%v) is above group.max.session.timeout.ms (%v)",
			c.MinSessionTimeout, c.MaxSessionTimeout)
	}
	return nil
}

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
func Open(store *storage.Store, config Config) (*Coordinator, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	c := &Coordinator{
		config:   config.withDefaults(),
		store:    store,
		warnings: config.Logger.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute}),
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

func (c *Coordinator) nowMillis() int64 { return c.config.Clock.Now().UnixMilli() }
