package reactor

import (
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
)

// evictionPause is the least time between two rounds of eviction, each of which visits every connection.
const evictionPause = 100 * time.Millisecond

// tlsPool is charged what crypto/tls holds. That keeps a read buffer for each connection, which grows with the records
// that it sees and never shrinks. Setting the largest aside for everyone would admit a fifth of the idle connections
// that fit. So while the pool is over its limit no buffer may grow, and connections are drained to make room.
type tlsPool struct {
	meteredPool
	evicting atomic.Bool
}

// reserve returns a claim if c must stay unread, because reading could make its session grow.
func (p *tlsPool) reserve(c *Conn) (refused memory.Claim) {
	if p.Fits(0, memory.Arrived) {
		return refused
	}
	r, client := c.loop.reactor, c
	if !c.accepted() {
		client = c.partner
	}
	leaving := client == nil || client.phase == hurrying || client.phase > serving || c.transport.HungUp()
	if leaving || c.in.Exempt() || !c.transport.MayGrow() {
		return refused
	}
	wasEvicting := p.evicting.Swap(true)
	if !wasEvicting {
		r.running.Go(func() { p.makeRoom(r) })
	}
	return memory.Claim{Pool: &p.Pool}
}

// makeRoom runs for as long as connections wait for the pool.
func (p *tlsPool) makeRoom(r *Reactor) {
	if r.tlsWarnings.Allow() {
		r.config.Logger.Warn("TLS connections have filled their share of memory, so the quietest are drained: raise the memory limit", "bytes", p.Limit)
	}
	for another := false; !another; another = p.evicting.Swap(true) {
		// Some memory stays for now: that of connections with no client, and of those whose drain is slow.
		staying := 0
		r.eachConn(func(c *Conn) {
			if !c.accepted() && c.partner == nil || c.accepted() && c.phase > serving && c.loop.now-c.watchdog.activeAt() > time.Second {
				staying += tlsBytes(c)
			}
		})
		r.evict(int(p.Limit/8*7)-staying, tlsBytes)
		time.Sleep(evictionPause)
		p.evicting.Store(false)
		if p.Waiting() == 0 {
			return
		}
	}
}

// tlsBytes is what the pool gets back when c and its partner close.
func tlsBytes(c *Conn) int {
	if c.partner == nil {
		return c.transport.TLSBytes()
	}
	return c.transport.TLSBytes() + c.partner.transport.TLSBytes()
}
