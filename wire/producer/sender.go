package producer

import (
	"fmt"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

const (
	// maxRequestBytes is the size beyond which a request takes no further batch.
	maxRequestBytes = 4 << 20
	// inlineCompressionBytes is the size up to which compressing a batch on the loop is quicker than handing it over.
	inlineCompressionBytes = 4 << 10
	// maxPasses is how many passes the sender makes before it lets the loop read its sockets. With AcksNone, callers
	// could keep it going for ever.
	maxPasses = 16
)

// A sender is the part of the pipeline that lives on the loop. It decides under the pipeline's lock, and encodes and
// writes outside it.
type sender struct {
	*pipeline
	cluster *client.Cluster
	run     func() // drain, bound once so that posting it allocates nothing
	timer   *reactor.Timer

	brokers  map[int32]*broker
	planned  []*request // those of the present pass
	spare    []*request
	turn     int       // where in the active list a pass starts, so that a full request starves no partition
	wakeAt   time.Time // the earliest deadline that the present pass has met
	draining bool
	again    bool
	stopped  bool

	identity    identity
	identifying prerequisite
	refreshing  prerequisite
}

// A broker is the sender's count of a node's requests.
type broker struct {
	inFlight int
	planned  *request
}

func newSender(p *pipeline, cluster *client.Cluster) *sender {
	s := &sender{pipeline: p, cluster: cluster, brokers: map[int32]*broker{}, identity: noIdentity}
	s.run = s.drain
	return s
}

// drain sends all that can be sent. Every event ends here: a record, a response, metadata, the timer.
func (s *sender) drain() {
	s.again = true
	if s.draining {
		return // a request ended inside its own Send: the loop below goes round once more
	}
	s.draining = true
	for passes := 0; s.again && !s.stopped; passes++ {
		if passes == maxPasses {
			s.loop.Post(s.run)
			break
		}
		s.mu.Lock()
		s.again = s.plan(time.Now())
		s.mu.Unlock()
		for _, r := range s.planned {
			r.send()
		}
		s.planned = s.planned[:0]
		s.requestPrerequisites()
	}
	s.draining = false
}

// plan makes one pass over the partitions, taking at most one batch of each, since a request has room for no more.
// It reports whether another pass might take more. It needs mu.
func (s *sender) plan(now time.Time) (more bool) {
	s.kicked, s.wakeAt = false, time.Time{}
	s.turn++
	for i := range s.active {
		part := s.active[(i+s.turn)%len(s.active)]
		s.settle(part, now)
		if len(part.batches) == 0 {
			continue
		}
		usable := s.prepare(part, now)
		if !usable {
			continue
		}
		taken := s.take(part, now)
		if taken {
			more = more || part.batches[len(part.batches)-1].state != inFlight
		}
	}
	s.active = slices.DeleteFunc(s.active, func(part *partition) bool {
		part.active = len(part.batches) > 0
		return !part.active
	})
	s.planPrerequisite(&s.identifying, now)
	s.planPrerequisite(&s.refreshing, now)
	s.setTimer(now)
	return more
}

// settle times out the oldest batches, and hands on those whose outcome is known and next in order.
func (s *sender) settle(part *partition, now time.Time) {
	settled := 0
	for _, b := range part.batches {
		if deadline := b.created.Add(s.config.DeliveryTimeout); b.state != ended && now.Before(deadline) {
			s.wakeBy(deadline)
			break
		}
		if b.state != ended {
			b.end(-1, s.timeoutError(part))
			part.acknowledged, part.outOfStep = time.Time{}, false // what was said of this batch is not said of the next
		}
		s.finish(b)
		settled++
	}
	part.batches = slices.Delete(part.batches, 0, settled)
}

func (s *sender) timeoutError(part *partition) error {
	if part.lastErr == nil {
		return fmt.Errorf("%w (%v)", ErrDeliveryTimeout, s.config.DeliveryTimeout)
	}
	return fmt.Errorf("%w (%v): %w", ErrDeliveryTimeout, s.config.DeliveryTimeout, part.lastErr)
}

// prepare asks for what a partition lacks, and reports whether it may send.
func (s *sender) prepare(part *partition, now time.Time) bool {
	if t := part.topic; t.checkedAt != now {
		// A lost connection makes metadata stale. With AcksNone that is a broker's only way to say that it no longer leads.
		t.checkedAt = now
		if _, fresh := s.cluster.Cached(t.name); !fresh && !s.refreshing.running {
			s.wantRefresh(t)
		}
	}
	if part.stalled {
		if part.inFlight > 0 || s.refreshing.ended < part.retryAfter {
			return false
		}
		if now.Before(part.retryAt) {
			s.wakeBy(part.retryAt)
			return false
		}
		part.stalled = false
		if part.outOfStep {
			id := part.identity.id
			renumbered := part.renumber()
			if !renumbered && id == s.identity.id {
				s.identity = noIdentity
			}
		}
	}
	if part.leader == client.NoLeader {
		if part.lastErr == nil {
			part.lastErr = wire.LeaderNotAvailable
		}
		s.stall(part, part.lastErr, now)
		return false
	}
	if s.config.idempotent() && part.identity == noIdentity {
		part.identity = s.identity
		if s.identity == noIdentity {
			s.identifying.wanted = true
			return false
		}
	}
	return true
}

// take adds the partition's next batch to its leader's request, if it is due and there is room.
func (s *sender) take(part *partition, now time.Time) bool {
	b := part.next(now, s.config.idempotent())
	if b == nil || b.state == compressing {
		return false
	}
	if b == part.openBatch() && !b.urgent && b.serial > s.hurried {
		if due := b.created.Add(s.config.Linger); now.Before(due) {
			s.wakeBy(due)
			return false
		}
	}
	to := s.brokers[part.leader]
	if to == nil {
		to = new(broker)
		s.brokers[part.leader] = to
	}
	if to.planned == nil && to.inFlight >= maxInFlight {
		return false
	}
	if b.encoded == nil && s.config.Compression != wire.Uncompressed && b.builder.Size() > inlineCompressionBytes {
		s.compressAhead(part)
		return false
	}
	if to.planned == nil {
		to.planned = s.newRequest(part.leader, to)
	} else if to.planned.size+b.queuedBytes > maxRequestBytes {
		return true // in the next pass
	}
	if s.config.idempotent() {
		part.number(b)
	}
	b.state = inFlight
	part.inFlight++
	part.sentTo = part.leader
	to.planned.add(b)
	return true
}

// compressAhead compresses a partition's next batch, and the full ones soon after it, each on a goroutine, so that
// compression uses every core and holds up no broker.
func (s *sender) compressAhead(part *partition) {
	started := false
	for _, b := range part.batches[:min(maxInFlight, len(part.batches))] {
		if b.encoded != nil || b.state != open && b.state != sealed || started && b == part.openBatch() {
			continue
		}
		b.state, started = compressing, true
		go func() {
			encoded, err := b.builder.Finish(s.config.Compression)
			s.loop.Post(func() {
				s.mu.Lock()
				if b.state == compressing {
					b.state, b.encoded = sealed, encoded
					if err != nil {
						b.end(-1, err)
					}
				}
				s.mu.Unlock()
				s.drain()
			})
		}()
	}
}

func (s *sender) wakeBy(deadline time.Time) {
	if s.wakeAt.IsZero() || deadline.Before(s.wakeAt) {
		s.wakeAt = deadline
	}
}

// setTimer leaves alone a timer that is due sooner than needed, so that a steady stream rarely touches it.
func (s *sender) setTimer(now time.Time) {
	if s.wakeAt.IsZero() || !s.timerDue.IsZero() && !s.wakeAt.Before(s.timerDue) {
		return
	}
	if s.timer == nil {
		s.timer = s.loop.NewTimer(func() {
			s.mu.Lock()
			s.timerDue = time.Time{}
			s.mu.Unlock()
			s.drain()
		})
	}
	s.timerDue = s.wakeAt
	s.timer.Reset(s.wakeAt.Sub(now))
}

// stop fails what is left and closes the connections.
func (s *sender) stop() {
	s.stopped = true
	if s.timer != nil {
		s.timer.Stop()
	}
	s.mu.Lock()
	for _, part := range s.active {
		for _, b := range part.batches {
			b.end(-1, ErrClosed)
		}
		s.settle(part, time.Now())
	}
	s.active = nil
	s.mu.Unlock()
	s.cluster.Close()
}
