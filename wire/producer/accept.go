package producer

import (
	"context"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/wire"
)

// deltaBytes is the most by which a record grows when it is not the first of its batch.
const deltaBytes = 14

// accept puts a record in the queue, on the caller's goroutine.
func (p *pipeline) accept(ctx context.Context, name string, chosen *int32, m *message, to recipient) error {
	var empty wire.BatchBuilder
	size := empty.SizeWith(m.timestamp, m.key, m.value, m.headers)
	if size > p.config.MaxRecordBytes {
		return fmt.Errorf("%w: it takes %d bytes, and the limit is %d", ErrRecordTooLarge, size, p.config.MaxRecordBytes)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	t, err := p.topic(ctx, name)
	if err != nil {
		return err
	}
	index, err := p.choosePartition(t, chosen, m)
	if err != nil {
		return err
	}

	p.mu.Lock()
	if p.closed || !p.hasRoom(size) {
		if err := p.awaitRoom(ctx, size); err != nil {
			p.mu.Unlock()
			return err
		}
	}
	recordBytes := size - wire.BatchHeaderSize + deltaBytes
	kick := false
	if index == Sticky {
		index, kick = t.stick(recordBytes)
	}
	hasWork := p.append(t.partitions[index], m, recordBytes, to)
	p.unlockAndKick(hasWork || kick)
	return nil
}

func (p *pipeline) choosePartition(t *topic, chosen *int32, m *message) (index int32, err error) {
	count := t.count.Load()
	if chosen != nil {
		index = *chosen
	} else {
		index = p.config.Partitioner(t.name, m.key, m.value, count)
		if index == Sticky {
			return Sticky, nil
		}
	}
	if index < 0 || index >= count {
		return 0, fmt.Errorf("%w: topic %q has partitions 0 to %d, not %d", ErrNoSuchPartition, t.name, count-1, index)
	}
	return index, nil
}

// append reports whether the sender has something new to do. It needs mu.
func (p *pipeline) append(part *partition, m *message, recordBytes int, to recipient) (kick bool) {
	b := part.openBatch()
	if b == nil || b.builder.Size()+recordBytes > part.topic.batchBytes {
		kick = b != nil // that one is full
		b = p.newBatch(part)
		// A timer that is due within the linger will see this batch in time.
		kick = kick || p.timerDue.IsZero() || p.timerDue.After(b.created.Add(p.config.Linger)) || p.config.Linger == 0
	}
	p.queuedRecords++
	p.queuedBytes += b.add(m, to)
	if !b.urgent && (to.waiter != nil || b.builder.Size() >= part.topic.batchBytes) {
		b.urgent, kick = true, true
	}
	return kick
}

func (p *pipeline) newBatch(part *partition) *batch {
	b := p.batches.Get().(*batch)
	p.serial++
	p.outstanding++
	b.partition, b.serial, b.created = part, p.serial, time.Now()
	part.batches = append(part.batches, b)
	if !part.active {
		part.active = true
		p.active = append(p.active, part)
	}
	return b
}

func (p *pipeline) hasRoom(size int) bool {
	return p.queuedRecords == 0 ||
		p.queuedRecords < p.config.MaxQueuedRecords && p.queuedBytes+size <= p.config.MaxQueuedBytes
}

// awaitRoom is called, and returns, with mu held.
func (p *pipeline) awaitRoom(ctx context.Context, size int) (err error) {
	var expired <-chan time.Time
	if p.config.QueueTimeout > 0 {
		timer := time.NewTimer(p.config.QueueTimeout)
		defer timer.Stop()
		expired = timer.C
	}
	for err == nil && !p.closed && !p.hasRoom(size) {
		if p.room == nil {
			p.room = make(chan struct{})
		}
		room := p.room
		// Batches that linger now would wait for records that cannot come.
		hurry := p.hurried != p.serial
		p.hurried = p.serial
		p.unlockAndKick(hurry)
		if p.config.QueueTimeout < 0 {
			err = ErrQueueFull
		} else {
			select {
			case <-room:
			case <-p.closing:
			case <-expired:
				err = fmt.Errorf("%w, and stayed so for %v", ErrQueueFull, p.config.QueueTimeout)
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		p.mu.Lock()
	}
	if p.closed {
		return ErrClosed
	}
	return err
}
