package groups

import (
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/wire"
)

// membersChanged starts a round of joins, or sees whether the one under way can end. Every arrival and departure ends
// here: a round that waits only for a member who has left must not run to its deadline.
func (c *Coordinator) membersChanged(g *group) {
	switch g.state {
	case preparing:
		c.endRoundIfAllJoined(g)
	case empty:
		c.enter(g, preparing)
		delay := c.config.InitialRebalanceDelay
		c.delayFirstRound(g, delay, millis(g.rebalanceMillis())-delay)
	default:
		c.startRound(g)
	}
}

func (c *Coordinator) startRound(g *group) {
	for _, m := range g.members {
		if g.state == completing {
			c.assign(g, m, nil) // it is from two generations ago
		}
		if m.syncReply != nil {
			c.answerSync(m, SyncError(wire.RebalanceInProgress))
			c.renewSession(g, m)
		}
	}
	c.enter(g, preparing)
	c.schedule(&g.deadline, millis(g.rebalanceMillis()), func() { c.endRound(g) })
	c.endRoundIfAllJoined(g)
}

// delayFirstRound waits for delay, and then again for as long as members keep coming and time remains.
func (c *Coordinator) delayFirstRound(g *group, delay, remaining time.Duration) {
	if delay <= 0 {
		c.endRound(g)
		return
	}
	g.delaying, g.sawNewcomer = true, false
	c.schedule(&g.deadline, delay, func() {
		var next time.Duration
		if g.sawNewcomer {
			next = min(delay, remaining)
		}
		c.delayFirstRound(g, next, remaining-next)
	})
}

func (c *Coordinator) endRoundIfAllJoined(g *group) {
	if g.state == preparing && !g.delaying && g.joined == len(g.members) && len(g.invited) == 0 {
		c.endRound(g)
	}
}

// endRound begins the next generation. Members that did not rejoin are dropped, except static ones: those keep their
// place until their sessions end.
func (c *Coordinator) endRound(g *group) {
	g.deadline.cancel()
	g.delaying = false
	for _, m := range g.members {
		if m.joinReply == nil && m.instanceID == nil {
			c.remove(g, m, "it did not rejoin in time")
		}
	}
	if len(g.members) > 0 && g.joined == 0 {
		// Nobody could lead. The floor keeps a rebalance timeout of zero from spinning.
		c.schedule(&g.deadline, max(millis(g.rebalanceMillis()), time.Second), func() { c.endRound(g) })
		return
	}
	g.generation++
	c.rebalances++
	if len(g.members) == 0 {
		g.protocol, g.leader = "", ""
		c.enter(g, empty)
		c.saveMembers(g, func() {})
		return
	}
	roster := g.roster()
	if leader := g.members[g.leader]; leader == nil || leader.joinReply == nil {
		g.leader = roster[slices.IndexFunc(roster, func(m *member) bool { return m.joinReply != nil })].id
	}
	g.protocol = g.electProtocol()
	c.enter(g, completing)
	for _, m := range roster {
		m.isNew, m.owesSync = false, true
		if m.joinReply != nil {
			c.answerJoin(g, m, g.joinResponse(m))
			c.renewSession(g, m)
		}
	}
	c.schedule(&g.deadline, millis(g.rebalanceMillis()), func() { c.removeUnsynced(g) })
}

// removeUnsynced drops members that never asked for their assignment: their partitions would go unread.
func (c *Coordinator) removeUnsynced(g *group) {
	before := len(g.members)
	for _, m := range g.members {
		if m.owesSync {
			c.remove(g, m, "it did not sync in time")
		}
	}
	if len(g.members) < before {
		c.membersChanged(g)
	}
}
