package reactor

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxAddressHold limits how long a connection over its address's rate is held before it is closed.
	maxAddressHold = time.Second
	// minAddressSweep is the number of remembered addresses at which those that no longer matter are first forgotten.
	minAddressSweep = 1024
)

// quota counts the connections of the server, a listener or an address.
type quota struct {
	count, limit int
	rate         *rate.Limiter // nil: no limit
}

func (q *quota) full() bool { return q.limit > 0 && q.count >= q.limit }

func (q *quota) setRate(perSecond int) {
	if perSecond <= 0 {
		q.rate = nil
	} else if q.rate == nil || q.rate.Burst() != perSecond {
		q.rate = rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
}

// What the parts of a reactor keep open.
const (
	loopDescriptors = 7 // four for its poller, its batch and the ends of its pipe
	portDescriptors = 2 // its socket, and a client that waits for a quota
)

// descriptors counts what a reactor has open, or has promised.
type descriptors struct {
	own      int // of loops, ports and accepted connections
	promised int // a partner for each connection that has a Protocol
	dialled  int // partners, also those that outlive their client, and others
}

func (d *descriptors) add(change descriptors, sign int) {
	d.own += sign * change.own
	d.promised += sign * change.promised
	d.dialled += sign * change.dialled
}

// quotas guards every quota of a reactor. It is used once when a connection opens and once when it closes.
type quotas struct {
	mu          sync.Mutex
	limits      Limits
	server      quota
	descriptors descriptors
	addresses   map[netip.Addr]*quota
	sweepAt     int
	changed     chan struct{} // closed when a slot may be free; nil while nobody waits

	awaitedHellos int // refused connections that are kept until their TLS hello
}

func newQuotas() *quotas {
	return &quotas{addresses: make(map[netip.Addr]*quota), sweepAt: minAddressSweep}
}

// SetLimits replaces the connection limits.
func (r *Reactor) SetLimits(limits Limits) {
	overrides := make(map[netip.Addr]int, len(limits.AddressOverrides))
	for address, limit := range limits.AddressOverrides {
		overrides[address.Unmap().WithZone("")] = limit
	}
	limits.AddressOverrides = overrides
	q := r.quotas
	q.mu.Lock()
	q.limits = limits
	q.mu.Unlock()
	q.set(&q.server, limits.MaxConnections, limits.MaxConnectionRate)
	if r.idleTimeout.Swap(int64(limits.IdleTimeout)) != int64(limits.IdleTimeout) {
		r.eachConn(func(c *Conn) { c.watchdog.schedule() })
	}
	if limits.MaxConnections > 0 && q.count(&q.server) > limits.MaxConnections {
		r.evict(limits.MaxConnections, func(*Conn) int { return 1 })
	}
}

func (q *quotas) set(one *quota, limit, perSecond int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	one.limit = limit
	one.setRate(perSecond)
	q.announce()
}

func (q *quotas) count(one *quota) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return one.count
}

func (q *quotas) announce() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

func (q *quotas) watch() <-chan struct{} {
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return q.changed
}

// rateDelay counts one more connection against the server's and a listener's rate, and returns how long it must wait.
func (q *quotas) rateDelay(listener *quota) (delay time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, limiter := range [...]*rate.Limiter{q.server.rate, listener.rate} {
		if limiter != nil {
			delay = max(delay, limiter.Reserve().Delay())
		}
	}
	return delay
}

// tryAcquire takes a slot and returns nil, or returns a channel that closes when it is worth trying again.
func (q *quotas) tryAcquire(listener *Listener) (changed <-chan struct{}, lacksDescriptors bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if fits, lacksDescriptors := q.fitsAnother(listener); !fits {
		return q.watch(), lacksDescriptors
	}
	q.descriptors.add(listener.connectionCost(), 1)
	q.server.count++
	listener.quota.count++
	return nil, false
}

// fitsAnother reports whether a listener has a free slot. The caller holds the lock.
func (q *quotas) fitsAnother(listener *Listener) (fits, lacksDescriptors bool) {
	if q.server.full() || listener.quota.full() {
		return false, false
	}
	next, limit := q.descriptors, q.limits.MaxDescriptors
	next.add(listener.connectionCost(), 1)
	lacksDescriptors = limit > 0 && next.own+max(next.promised, next.dialled) > limit && q.server.count > 0
	return !lacksDescriptors, lacksDescriptors
}

func (l *Listener) connectionCost() descriptors {
	if l.config.NewProtocol != nil {
		return descriptors{own: 1, promised: 1}
	}
	return descriptors{own: 1}
}

// countDescriptors is for those that are opened (1) and closed (-1) without asking.
func (q *quotas) countDescriptors(change descriptors, sign int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.descriptors.add(change, sign)
	q.announce()
}

// admitAddress counts a peer against its address, or says why not and how long to hold it before closing.
func (q *quotas) admitAddress(peer *Peer) (hold time.Duration, err error) {
	address := peer.remote.Addr()
	q.mu.Lock()
	defer q.mu.Unlock()
	one := q.addresses[address]
	if one == nil {
		q.sweep()
		one = new(quota)
		q.addresses[address] = one
	}
	one.setRate(q.limits.MaxConnectionRatePerAddress)
	allowed := one.rate == nil || one.rate.Allow()
	if !allowed {
		hold = time.Duration((1 - one.rate.Tokens()) / float64(one.rate.Limit()) * float64(time.Second))
		return min(max(hold, time.Millisecond), maxAddressHold), fmt.Errorf("its address opens more than %d connections a second", one.rate.Burst())
	}
	limit, limited := q.limits.AddressOverrides[address]
	if !limited {
		limit = q.limits.MaxConnectionsPerAddress
		limited = limit > 0 || limit == RefuseAll
	}
	if limited && one.count >= limit {
		return 0, fmt.Errorf("its address has reached its limit of %d connections", max(limit, 0))
	}
	one.count++
	peer.quota = one
	return 0, nil
}

// tryAwaitHello reports whether one more refused connection may be kept. It may not if it has the last slot.
func (q *quotas) tryAwaitHello(listener *Listener) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if fits, _ := q.fitsAnother(listener); !fits || q.awaitedHellos >= maxAwaitedHellos {
		return false
	}
	q.awaitedHellos++
	return true
}

func (q *quotas) endAwaitingHello() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.awaitedHellos--
}

// sweep forgets addresses with no connection and no recent attempt, each time the table has doubled.
func (q *quotas) sweep() {
	if len(q.addresses) < q.sweepAt {
		return
	}
	maps.DeleteFunc(q.addresses, func(_ netip.Addr, one *quota) bool {
		return one.count == 0 && (one.rate == nil || one.rate.Tokens() >= float64(one.rate.Burst()))
	})
	q.sweepAt = max(2*len(q.addresses), minAddressSweep)
}

func (q *quotas) release(peer *Peer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if peer.quota != nil {
		peer.quota.count--
	}
	q.descriptors.add(peer.listener.connectionCost(), -1)
	q.server.count--
	peer.listener.quota.count--
	q.announce()
}

// awaitEmpty returns the connections that a listener has left when ctx ends, or zero as soon as it has none.
func (q *quotas) awaitEmpty(ctx context.Context, listener *quota) int {
	for {
		q.mu.Lock()
		left, changed := listener.count, q.watch()
		q.mu.Unlock()
		if left == 0 || ctx.Err() != nil {
			return left
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
