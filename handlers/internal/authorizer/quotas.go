package authorizer

import (
	"maps"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/handlers/policy"
)

const (
	// burst is how much unused quota is saved up.
	burst = 500 * time.Millisecond
	// maxBuckets bounds the quotas whose use is remembered. Beyond it, a principal's new client ids share one.
	maxBuckets = 65_536
	firstSweep = 64
)

// Rate names a quota that is counted each second.
type Rate uint8

// The rates.
const (
	ProducedBytes Rate = iota
	FetchedBytes
	Requests
	RateCount
)

// String returns the key in a policy file.
func (r Rate) String() string {
	return [...]string{"producer_byte_rate", "consumer_byte_rate", "request_rate"}[r]
}

// LimitOf returns one of the rates.
func LimitOf(q policy.Quotas, rate Rate) int64 {
	return [...]int64{q.ProducerByteRate, q.ConsumerByteRate, q.RequestRate}[rate]
}

// bucketKey says who shares a quota. It holds the limit, so that a reload with another starts afresh.
type bucketKey struct {
	rate                Rate
	limit               int64
	principal, clientID string
	byClient            bool
}

// bucketFor takes the most specific quota, in Kafka's order. Its limit is zero if there is none.
func (r *Rights) bucketFor(rate Rate, clientID string) bucketKey {
	ofClient := func(quotas map[string]policy.Quotas) int64 {
		if limit := LimitOf(quotas[clientID], rate); limit > 0 {
			return limit
		}
		return LimitOf(quotas[policy.AnyClient], rate)
	}
	for _, principal := range [...]*grants{r.own, r.common} {
		if limit := ofClient(principal.ClientQuotas); limit > 0 {
			return bucketKey{rate, limit, r.Principal, clientID, true}
		}
		if limit := LimitOf(principal.Quotas, rate); limit > 0 {
			return bucketKey{rate: rate, limit: limit, principal: r.Principal}
		}
	}
	return bucketKey{rate: rate, limit: ofClient(r.Rules.ClientQuotas), clientID: clientID, byClient: true}
}

// Bucket is the use of one quota, by all the connections that share it. It is safe for concurrent use.
// Times are on any one monotonic clock that starts at zero.
type Bucket struct {
	Limit int64 // each second

	paidAt atomic.Int64 // when all that was used will be within the quota
	users  int          // under the mutex of its Live
}

// Charge counts use, and returns how long its user must now wait. Users are served in the order of their charges.
func (b *Bucket) Charge(amount int, now time.Duration) time.Duration {
	cost := time.Duration(amount) * time.Second / time.Duration(b.Limit)
	for {
		before := b.paidAt.Load()
		after := max(time.Duration(before), now-burst) + cost
		if b.paidAt.CompareAndSwap(before, int64(after)) {
			return max(after-now, 0)
		}
	}
}

// Debt is how long a newcomer must wait, so that connecting anew gains nothing.
func (b *Bucket) Debt(now time.Duration) time.Duration {
	return max(time.Duration(b.paidAt.Load())-now, 0)
}

// Burst is the most that can be used at once without waiting.
func (b *Bucket) Burst() int64 { return max(b.Limit/int64(time.Second/burst), 1) }

// Buckets are those of one connection, by rate. One is nil if there is no such quota.
type Buckets [RateCount]*Bucket

// Join returns the buckets of a connection, which must Leave them.
func (l *Live) Join(rights *Rights, clientID string, now time.Duration) (buckets Buckets) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rate := range RateCount {
		key := rights.bucketFor(rate, clientID)
		if key.limit == 0 {
			continue
		}
		if l.buckets[key] == nil && !l.makeRoom(now) {
			key.clientID, key.byClient = "", false
		}
		if l.buckets[key] == nil {
			l.buckets[key] = &Bucket{Limit: key.limit}
			l.buckets[key].paidAt.Store(int64(-burst))
		}
		buckets[rate] = l.buckets[key]
		buckets[rate].users++
	}
	return buckets
}

// makeRoom forgets the buckets that are as good as new. It looks only as often as they grow, so its cost is spread.
func (l *Live) makeRoom(now time.Duration) (room bool) {
	l.untilSweep--
	if l.untilSweep <= 0 {
		maps.DeleteFunc(l.buckets, func(_ bucketKey, b *Bucket) bool { return b.users == 0 && b.Debt(now-burst) == 0 })
		l.untilSweep = max(len(l.buckets), firstSweep)
	}
	return len(l.buckets) < maxBuckets
}

// Leave ends a connection's part in its buckets.
func (l *Live) Leave(buckets Buckets) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range buckets {
		if b != nil {
			b.users--
		}
	}
}
