package transactions

import (
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

// scheduleSweep must be called with c.sweeping held.
func (c *Coordinator) scheduleSweep() {
	c.timer = time.AfterFunc(c.options.CheckInterval, func() {
		c.Sweep()
		c.sweeping.Lock()
		defer c.sweeping.Unlock()
		if c.timer != nil {
			c.timer.Reset(c.options.CheckInterval)
		}
	})
}

// Sweep does now what a timer does in time: it aborts the transactions that have timed out, forgets the ids that have
// expired, and tries again what the disk refused. It does not wait for the disk.
func (c *Coordinator) Sweep() {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	if c.timer == nil {
		return
	}
	if c.unowned.phase == marking {
		c.writeMarkers(c.unowned)
	}
	now := c.nowMillis()
	for _, p := range c.all() {
		if c.lock(p) {
			c.sweep(p, now)
		}
	}
}

// unheard is the Reply where nobody waits.
func unheard(Identity, wire.ErrorCode) {}

// sweep unlocks the producer. A marker that one partition refuses does not keep a later transaction open in the others.
func (c *Coordinator) sweep(p *producer, now int64) {
	switch {
	case p.phase == inDoubt:
		c.save(p, unheard)
	case p.phase != settled && p.phase != marking:
		p.mu.Unlock()
	case p.loss == acknowledged:
		c.fence(p, unheard)
	case p.status != ongoing && p.phase == marking:
		p.mu.Unlock()
	case p.status != ongoing:
		c.tidy(p, now)
		p.mu.Unlock()
	case now-p.startMillis > int64(p.timeoutMillis):
		c.warnings.Warn().Str("transactional_id", p.name).Int32("timeout_ms", p.timeoutMillis).Msg("aborting a transaction that has timed out")
		c.end(p, Ending{Bump: true}, unheard)
	default:
		p.mu.Unlock()
	}
}

// tidy frees what an idle producer holds, and in the end the producer. Its record must outlast its unsynced markers.
func (c *Coordinator) tidy(p *producer, now int64) {
	p.partitions = nil
	if p.forgetSynced(); len(p.owed) == 0 {
		p.owed = nil
	}
	c.recharge(p)
	if now-p.updateMillis < c.options.IDExpiration.Milliseconds() {
		return
	}
	markers := p.unsyncedMarkers() // a start aborts what has no owner, so no synced abort need be remembered
	for _, each := range markers {
		each.log.SyncSoon(each.end)
	}
	if len(markers) == 0 && c.options.Journal.Write(journal.Record{Key: keyOf(p.name)}) == nil {
		c.remove(p)
	}
}
