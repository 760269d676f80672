package reactor

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// evict drains accepted connections until the weights of the others add up to no more than keep. Those that have
// been quiet for longest go first. A refused one is about to go anyway, and displaces nobody.
// It must not be called on a loop.
func (r *Reactor) evict(keep int, weigh func(*Conn) int) {
	type standing struct {
		activeAt time.Duration
		weight   int
	}
	candidates := make(map[*Conn]standing)
	r.eachConn(func(c *Conn) {
		if weight := weigh(c); weight > 0 && c.accepted() && !c.refused() && (c.phase == preparing || c.phase == serving) {
			candidates[c] = standing{c.watchdog.activeAt(), weight}
		}
	})
	newestFirst := func(a, b *Conn) int { return cmp.Compare(candidates[b].activeAt, candidates[a].activeAt) }
	for _, c := range slices.SortedFunc(maps.Keys(candidates), newestFirst) {
		keep -= candidates[c].weight
		if keep < 0 {
			break
		}
		delete(candidates, c)
	}
	r.eachConn(func(c *Conn) {
		if _, evicted := candidates[c]; evicted {
			delete(candidates, c)
			c.peer.countDrop(dropEvicted)
			c.beginDrain()
		}
	})
}
