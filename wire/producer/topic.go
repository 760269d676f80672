package producer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// A topic is one that the producer has sent to. The pipeline's lock guards all but its name and its count.
type topic struct {
	name  string
	count atomic.Int32

	id         [16]byte
	partitions []*partition // never shrinks, so a count read before the lock was taken is still good
	batchBytes int          // lowered when the broker finds a batch too large

	sticky      *partition // where records without a partition go now
	stickyBytes int        // and how much has gone there

	wanted    bool      // its metadata is to be refreshed
	checkedAt time.Time // when the sender last asked whether it is stale
}

func (t *topic) learn(metadata client.Topic) {
	for index := len(t.partitions); index < len(metadata.Leaders); index++ {
		t.partitions = append(t.partitions, &partition{topic: t, index: int32(index), identity: noIdentity})
	}
	for index, part := range t.partitions {
		part.leader = client.NoLeader
		if index < len(metadata.Leaders) {
			part.leader = metadata.Leaders[index]
		}
		if metadata.ID != t.id {
			part.acknowledged = time.Time{} // a new topic under the old name knows nothing of our sequence numbers
		}
	}
	t.id = metadata.ID
	t.count.Store(int32(len(metadata.Leaders)))
}

// stick returns the partition for a record that may go anywhere, and whether a batch was left behind, to be sent now.
func (t *topic) stick(recordBytes int) (index int32, left bool) {
	if t.sticky == nil || t.stickyBytes+recordBytes > t.batchBytes || t.sticky.leader == client.NoLeader {
		if t.sticky != nil {
			if b := t.sticky.openBatch(); b != nil {
				b.urgent, left = true, true
			}
		}
		t.sticky, t.stickyBytes = t.nextSticky(), wire.BatchHeaderSize
	}
	t.stickyBytes += recordBytes
	return t.sticky.index, left
}

// nextSticky draws among the other partitions that have a leader.
func (t *topic) nextSticky() *partition {
	partitions := t.partitions[:t.count.Load()]
	next, seen := t.sticky, 0
	for _, part := range partitions {
		if part != t.sticky && part.leader != client.NoLeader {
			seen++
			if rand.IntN(seen) == 0 {
				next = part
			}
		}
	}
	if next == nil {
		return partitions[rand.IntN(len(partitions))]
	}
	return next
}

// topic returns a topic, after looking it up if it is new. Callers that want the same one share the lookup.
func (p *pipeline) topic(ctx context.Context, name string) (*topic, error) {
	if t := p.lastTopic.Load(); t != nil && t.name == name {
		return t, nil
	}
	var deadline time.Time
	for {
		p.mu.Lock()
		t, lookup := p.topics[name], p.lookups[name]
		if t == nil && lookup == nil {
			p.lookups[name] = make(chan struct{})
		}
		p.mu.Unlock()
		if t != nil {
			p.lastTopic.Store(t)
			return t, nil
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(p.config.TopicTimeout)
		}
		if lookup == nil {
			return p.addTopic(ctx, name, deadline)
		}
		select {
		case <-lookup:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (p *pipeline) addTopic(ctx context.Context, name string, deadline time.Time) (*topic, error) {
	metadata, err := p.lookUp(ctx, name, deadline)
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.lookups[name])
	delete(p.lookups, name)
	if err != nil {
		return nil, err
	}
	t := &topic{name: name, batchBytes: p.config.BatchBytes}
	t.learn(metadata)
	p.topics[name] = t
	return t, nil
}

// lookUp asks until a topic has partitions, since one that is being created has none at first. It does not insist
// where nothing has ever answered or even accepted a connection: that is far more often a wrong address than an outage.
func (p *pipeline) lookUp(ctx context.Context, name string, deadline time.Time) (client.Topic, error) {
	expired := time.After(time.Until(deadline))
	answers := make(chan client.Topic, 1)
	last := client.ErrTimeout
	for failures, pause := 0, time.After(0); ; {
		select {
		case <-pause:
			p.loop.Post(func() { p.sender.lookUp(name, answers) })
		case answer := <-answers:
			last = answer.Err
			somethingListens := p.reached.Load() || errors.Is(last, client.ErrHungUp) || errors.Is(last, wire.RebootstrapRequired)
			if last == nil || !client.Retriable(last) || !somethingListens {
				return answer, last
			}
			failures++
			pause = time.After(p.config.Client.Backoff.Delay(failures))
		case <-expired:
			return client.Topic{}, fmt.Errorf("found no partitions of %q within %v: %w", name, p.config.TopicTimeout, last)
		case <-p.closing:
			return client.Topic{}, ErrClosed
		case <-ctx.Done():
			return client.Topic{}, ctx.Err()
		}
	}
}
