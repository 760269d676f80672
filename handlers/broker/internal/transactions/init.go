package transactions

import (
	"strings"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

// Reply ends a call with the identity that the producer has from now on, which is Nobody after an error.
type Reply func(Identity, wire.ErrorCode)

// Init gives a transactional id to a new incarnation, and fences the last. The sender is Nobody, or an incarnation that
// asks for its next epoch, and then a retry gets the same answer. If a transaction is open, Init aborts that and has
// the sender try again, as Kafka does.
func (c *Coordinator) Init(sender Sender, timeoutMillis int32, reply Reply) {
	switch name := sender.TransactionalID; {
	case name == "" || len(name) > journal.MaxNameBytes:
		reply(Nobody, wire.InvalidRequest)
		return
	case timeoutMillis <= 0 || int64(timeoutMillis) > c.options.MaxTimeout.Milliseconds():
		reply(Nobody, wire.InvalidTransactionTimeout)
		return
	}
	p := c.findOrAdd(sender.TransactionalID)
	if p == nil {
		reply(Nobody, overLimit)
		return
	}
	newcomer, retry := p.current == Nobody || sender.Identity == Nobody, p.wasPrevious(sender.Identity)
	switch {
	case p.busy():
		p.refuse(reply, wire.ConcurrentTransactions)
	case p.status == ongoing && (newcomer || retry || sender.ProducerID == p.current.ProducerID): // at any epoch, as in Kafka
		c.end(p, Ending{Bump: true}, func(_ Identity, code wire.ErrorCode) {
			if code == wire.None {
				code = wire.ConcurrentTransactions
			}
			reply(Nobody, code)
		})
	case newcomer || retry || sender.Identity == p.current:
		c.incarnate(p, sender.Identity, retry, timeoutMillis, reply)
	default:
		p.refuse(reply, wire.ProducerFenced)
	}
}

// incarnate unlocks the producer.
func (c *Coordinator) incarnate(p *producer, sender Identity, retry bool, timeoutMillis int32, reply Reply) {
	p.forgetSynced()
	next := p.state
	next.status, next.timeoutMillis, next.startMillis, next.updateMillis = empty, timeoutMillis, -1, c.nowMillis()
	next.savedIn = c.options.Store.LeaderEpoch()
	var err error
	if !retry {
		if p.current != Nobody {
			next.previous = sender
		}
		next.current, err = c.successor(p.current)
	}
	if err == nil {
		err = c.write(p, next)
	}
	if err != nil {
		if p.current == Nobody {
			c.remove(p)
		}
		p.refuse(reply, journal.Unavailable)
		return
	}
	c.save(p, reply)
}

// findOrAdd returns the producer, locked, or nil if there is no room for it.
func (c *Coordinator) findOrAdd(name string) *producer {
	for {
		if p := c.find(name); p != nil {
			return p
		}
		if !c.hasRoomForID(name) {
			return nil
		}
		fresh := &producer{name: strings.Clone(name), state: state{current: Nobody, previous: Nobody}}
		fresh.mu.Lock()
		c.mu.Lock()
		_, taken := c.producers[name]
		if !taken {
			c.producers[fresh.name] = fresh
		}
		c.mu.Unlock()
		if !taken {
			return fresh
		}
	}
}

// refuse unlocks the producer.
func (p *producer) refuse(reply Reply, code wire.ErrorCode) {
	p.mu.Unlock()
	reply(Nobody, code)
}
