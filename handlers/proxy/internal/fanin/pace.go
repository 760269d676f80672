package fanin

import (
	"maps"
	"time"
)

const (
	// Up to maxUncrowdedSenders in a window have little to gain from each other, so none of them waits for another.
	crowdWindow         = 100 * time.Millisecond
	maxUncrowdedSenders = 8
	// A crowd's merged requests leave a headway apart, which is two round trips, so that the pools of several loops
	// merge as well as one would. Above maxShortHeadway it is only the share of a round trip that bounds the links.
	headwayRoundTrips = 2
	maxShortHeadway   = 8 * time.Millisecond
	headwayDivisor    = 4
	maxHeadway        = 25 * time.Millisecond
	// A crowd leaves sooner once a quorum waits, since producers that await their responses would be slowed. With one
	// busy pool on a loop that is half, so that the loop serves one half while the broker has the other. Each further
	// pool gives the loop other work meanwhile, and raises the quorum: to two thirds, and then to three quarters.
	maxQuorumParts = 4

	// slowTime is the wait for a response after which its partitions are kept apart from all others.
	slowTime = 200 * time.Millisecond
	// maxRemembered limits a pool's slow partitions, and its topics with a limit on fusing.
	maxRemembered = 4096
	// memorySpan is how often those are forgotten.
	memorySpan = 10 * time.Minute
)

// pace is what a pool has seen of its clients and its broker, from which follows whether waiting pays.
type pace struct {
	window      uint32
	windowStart time.Duration
	this, last  crowd
	previous    partition // of the latest request

	roundTrip      time.Duration // smoothed
	headwayStart   time.Duration // the latest departure, or the answer to half of the crowd
	throttledUntil time.Duration
}

// crowd is the arrivals of one window.
type crowd struct {
	senders   int
	mergeable bool // Batches with producer ids for one partition are not.
	unfusable bool // Some batch must go as it came, so all may not fit one merged request.
}

func (p *pace) noteArrival(r *produce, now time.Duration) {
	if age := now - p.windowStart; age > crowdWindow {
		p.window, p.windowStart, p.last, p.this = p.window+1, now, p.this, crowd{}
		if age > 2*crowdWindow {
			p.last = crowd{}
		}
	}
	if r.sender.window != p.window {
		r.sender.window = p.window
		p.this.senders++
	}
	first := &r.parts[0]
	p.this.mergeable = p.this.mergeable || first.fusing != whole || first.partition != p.previous
	p.this.unfusable = p.this.unfusable || first.fusing == whole
	p.previous = first.partition
}

// crowd is how many senders could gain from waiting for each other.
func (p *pace) crowd() (senders int) {
	for _, c := range [...]crowd{p.this, p.last} {
		if c.senders > maxUncrowdedSenders && c.mergeable {
			senders = max(senders, c.senders)
		}
	}
	return senders
}

// departure is until when so many requests wait for company, on a loop with so many busy pools.
func (p *pace) departure(waiting, busyPools int) time.Duration {
	parts := min(busyPools+1, maxQuorumParts)
	if waiting >= p.crowd()*(parts-1)/parts {
		return 0
	}
	return p.headwayStart + p.headway()
}

// patience is how long requests wait for one of so many busy links before another is opened. A crowd that fuses needs
// only enough of them to cover the usual round trip, and one late response is no reason for more.
func (p *pace) patience(links int) time.Duration {
	if links == 0 || p.crowd() == 0 || p.this.unfusable || p.last.unfusable || time.Duration(links)*p.headway() < p.roundTrip {
		return 0
	}
	return maxHeadway
}

// noteAnswer takes the round trip of a merged request that was not slow.
func (p *pace) noteAnswer(requests int, took, now time.Duration) {
	const smoothing = 8
	p.roundTrip += (took - p.roundTrip) / smoothing
	// Such producers send again as soon as they are answered. After a round trip that is
	// longer than the headway, the first few of them would otherwise leave without the rest.
	if requests >= p.crowd()/2 {
		p.headwayStart = now
	}
}

func (p *pace) headway() time.Duration {
	return max(min(headwayRoundTrips*p.roundTrip, maxShortHeadway), min(p.roundTrip/headwayDivisor, maxHeadway))
}

// noteResponse learns from the answer to a merged request.
func (p *pool) noteResponse(m *mergedRequest, now, throttle time.Duration) {
	// The quota is that of the pool's identity, so opening more links would only get around it.
	p.pace.throttledUntil = max(p.pace.throttledUntil, now+throttle)
	took := now - m.sentAt
	if took >= slowTime {
		p.slow.add(m)
		return
	}
	p.pace.noteAnswer(len(m.requests), took, now)
	if len(p.slow) > 0 {
		for _, e := range m.entries {
			delete(p.slow, e.first.partition)
		}
	}
}

// slowPartitions were last in a request that was slow. That does not tell which of them
// was the cause, so each goes by itself until it has been answered in time.
type slowPartitions map[partition]struct{}

func (s *slowPartitions) add(m *mergedRequest) {
	if *s == nil {
		*s = slowPartitions{}
	}
	for _, e := range m.entries {
		if len(*s) < maxRemembered {
			(*s)[e.first.partition] = struct{}{}
		}
	}
}

func (s slowPartitions) firstOf(r *produce) partition {
	for i := 0; i < len(r.parts) && len(s) > 0; i++ {
		if _, slow := s[r.parts[i].partition]; slow {
			return r.parts[i].partition
		}
	}
	return partition{}
}

// fuseLimits are the sizes, by topic, below which a broker has not refused a fused batch.
// Headgate may not be allowed to read max.message.bytes.
type fuseLimits map[string]int

func (l fuseLimits) of(topic string) int {
	if limit, learned := l[topic]; learned {
		return limit
	}
	return maxFusedBytes
}

func (l *fuseLimits) lower(topic string, limit int) {
	if *l == nil || len(*l) >= maxRemembered {
		*l = fuseLimits{}
	}
	(*l)[topic] = min(l.of(topic), limit)
}

// keepUp runs while the pool has links: often while they are busy, and otherwise seldom.
func (p *pool) keepUp() {
	now := clock()
	p.upkeepAt = 0
	for _, l := range p.links.all {
		if len(l.merged) > 0 && now-l.merged[0].sentAt >= slowTime {
			p.slow.add(l.merged[0])
		}
	}
	if now-p.links.forgottenAt > memorySpan {
		p.links.forgottenAt, p.slow, p.fuseLimits = now, nil, nil
	}
	maps.DeleteFunc(p.queries.byKey, func(_ string, q *query) bool { return p.forgetIfOld(q, now) })
	p.shrink(now)
	p.schedule()
}

func (p *pool) scheduleUpkeep(now time.Duration) {
	interval := time.Second
	if p.produces > 0 {
		interval = slowTime / 4
	}
	needed := len(p.links.all) > 0 || len(p.members) > 0 || len(p.queries.byKey) > 0
	if needed && (p.upkeepAt == 0 || now+interval < p.upkeepAt) {
		p.upkeepAt = now + interval
		p.upkeep.Reset(interval)
	}
}
