package transactions

import (
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

// Enlist adds partitions to the sender's transaction, all or none, and begins that if need be.
func (c *Coordinator) Enlist(sender Sender, partitions []Partition) wire.ErrorCode {
	p, code := c.findCurrent(sender)
	if code != wire.None {
		return code
	}
	defer p.mu.Unlock()
	fresh := make(map[partitionName]Partition)
	var growth int64
	for _, partition := range partitions {
		_, repeated := fresh[partition.partitionName]
		if _, known := p.partitions[partition.partitionName]; !known && !repeated {
			fresh[partition.partitionName] = partition
			growth += partition.bytes()
		}
	}
	if len(fresh) == 0 && p.status == ongoing {
		return wire.None
	}
	if !c.hasRoomForPartitions(p, growth) {
		return overLimit
	}
	for _, partition := range fresh {
		p.enlist(partition, 0)
	}
	// This is for a restart that comes before the partition's first batch. It needs no sync: see loss.
	p.forgetSynced()
	err := c.write(p, c.begun(p))
	if err != nil {
		for name := range fresh {
			delete(p.partitions, name)
		}
		p.partitionBytes -= growth
	}
	c.recharge(p)
	return journal.Code(err)
}

// Verify tells whether the sender could write to a partition without enlisting it.
func (c *Coordinator) Verify(sender Sender, topic string, index int32) wire.ErrorCode {
	p, code := c.findCurrent(sender)
	if code != wire.None {
		return code
	}
	defer p.mu.Unlock()
	if _, known := p.partitions[partitionName{topic, index}]; !known {
		return wire.TransactionAbortable
	}
	return wire.None
}

// Write runs write, which appends to the partition, if that is part of the sender's open transaction. With enlists it
// makes it so. The transaction cannot end meanwhile, so no batch arrives after its marker.
func (c *Coordinator) Write(sender Sender, partition Partition, enlists bool, write func()) wire.ErrorCode {
	p, code := c.findCurrent(sender)
	if code != wire.None {
		return code
	}
	defer p.mu.Unlock()
	entry, known := p.partitions[partition.partitionName]
	switch {
	case known:
	case !enlists && p.loss != enlistments:
		return wire.TransactionAbortable
	case !c.hasRoomForPartitions(p, partition.bytes()):
		return overLimit
	default:
		c.setState(p, c.begun(p))
	}
	write()
	if known && entry.log != partition.log && c.options.Store.TopicByID(partition.topicID) == nil {
		return wire.None // a late write to a deleted topic must not displace the topic that has its name now
	}
	_, end := partition.log.Offsets()
	p.enlist(partition, end)
	c.recharge(p)
	return wire.None
}

// begun returns the producer's state with a transaction open.
func (c *Coordinator) begun(p *producer) state {
	next := p.state
	next.updateMillis = c.nowMillis()
	if next.status != ongoing {
		next.status, next.startMillis = ongoing, next.updateMillis
	}
	return next
}

// enlist replaces the entry of a topic that has since been deleted and made anew.
func (p *producer) enlist(partition Partition, written int64) {
	if p.partitions == nil {
		p.partitions = make(map[partitionName]enlisted)
	}
	if _, known := p.partitions[partition.partitionName]; !known {
		p.partitionBytes += partition.bytes()
	}
	p.partitions[partition.partitionName] = enlisted{partition, written}
}
