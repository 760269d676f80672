package broker

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	// fetchSessionPatience is how long a session may be idle, and how long a new one is safe from a larger. Kafka
	// keeps an idle one until it needs the room, but here each costs the appends to its partitions a little.
	fetchSessionPatience = 2 * time.Minute
	// evictionCandidates bounds the search for a session to evict. A consumer that is declined asks with every fetch.
	evictionCandidates = 16
)

// fetchSessions holds the sessions of all consumers. When it is full a consumer is declined, and sends full fetches.
type fetchSessions struct {
	// Read-only.
	slots, maxEntries int

	mu      sync.Mutex
	byID    map[int32]*fetchSession
	entries int // charged to them all
}

func newFetchSessions(config Config) *fetchSessions {
	return &fetchSessions{
		slots: config.FetchSessionSlots, maxEntries: config.MaxFetchSessionPartitions,
		byID: make(map[int32]*fetchSession),
	}
}

// open returns an empty session with room for this many entries, or nil. The caller must unlock it.
func (c *fetchSessions) open(owner sessionOwner, byID bool, entries int) *fetchSession {
	s, evicted := c.admit(owner, byID, entries)
	if evicted != nil {
		evicted.mu.Lock() // Its holder cannot be waiting for ours, which is too new to be evicted.
		defer evicted.mu.Unlock()
		c.close(evicted)
	}
	return s
}

func (c *fetchSessions) admit(owner sessionOwner, byID bool, entries int) (s, evicted *fetchSession) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.byID) >= c.slots || c.entries+entries > c.maxEntries {
		if evicted = c.lesserThan(entries, now); evicted == nil {
			return nil, nil
		}
		c.remove(evicted)
	}
	s = &fetchSession{
		owner: owner, byID: byID, opened: now, lastUsed: now, charged: entries,
		epoch: nextEpoch(openingEpoch), topics: make(map[topicReference]*sessionTopic), partitions: make(map[sessionKey]*sessionPartition),
	}
	for s.id == 0 || c.byID[s.id] != nil {
		s.id = rand.Int32()
	}
	s.mu.Lock() // Nobody else knows it yet.
	s.expiry = time.AfterFunc(fetchSessionPatience, func() { c.expire(s) })
	c.byID[s.id] = s
	c.entries += entries
	return s, evicted
}

func nextEpoch(epoch int32) int32 { return epoch%math.MaxInt32 + 1 }

// lesserThan finds a session that saves less than one of this size would, and whose place is enough for that.
func (c *fetchSessions) lesserThan(entries int, now time.Time) (least *fetchSession) {
	lacking, seen := c.entries+entries-c.maxEntries, 0
	for _, s := range c.byID { // from a random place
		if now.Sub(s.opened) > fetchSessionPatience && s.charged < entries && s.charged >= lacking && (least == nil || s.charged < least.charged) {
			least = s
		}
		if seen++; seen == evictionCandidates {
			break
		}
	}
	return least
}

// find returns a session of this owner, or nil. The caller must unlock it.
func (c *fetchSessions) find(id int32, owner sessionOwner) *fetchSession {
	c.mu.Lock()
	s := c.byID[id]
	c.mu.Unlock()
	if s == nil || s.owner != owner {
		return nil
	}
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil
	}
	return s
}

// recharge counts a locked session at its peak. It reports false if that does not fit.
func (c *fetchSessions) recharge(s *fetchSession) (fits bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	total := c.entries - s.charged + s.peak
	if c.byID[s.id] != s || total > c.maxEntries {
		return false
	}
	c.entries, s.charged = total, s.peak
	return true
}

// close ends a locked session. It may be called again.
func (c *fetchSessions) close(s *fetchSession) {
	c.mu.Lock()
	c.remove(s)
	c.mu.Unlock()
	s.close()
}

func (c *fetchSessions) remove(s *fetchSession) {
	if c.byID[s.id] == s {
		delete(c.byID, s.id)
		c.entries -= s.charged
	}
}

func (c *fetchSessions) expire(s *fetchSession) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch left := fetchSessionPatience - time.Since(s.lastUsed); {
	case s.closed:
	case s.serving != nil:
		s.expiry.Reset(fetchSessionPatience)
	case left > 0:
		s.expiry.Reset(left)
	default:
		c.close(s)
	}
}

func (c *fetchSessions) closeAll() {
	c.mu.Lock()
	all := slices.Collect(maps.Values(c.byID))
	c.mu.Unlock()
	for _, s := range all {
		s.mu.Lock()
		c.close(s)
		s.mu.Unlock()
	}
}

func (c *fetchSessions) size() (sessions, entries int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.byID), c.entries
}
