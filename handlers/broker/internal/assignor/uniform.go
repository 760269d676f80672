package assignor

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"slices"
)

// maxRounds bounds the evening out of members whose subscriptions differ. What is left is done at the next assignment.
const maxRounds = 32

// Uniform gives the members equally many partitions, as far as their subscriptions allow, and leaves each where it was
// unless that balance needs it elsewhere.
func Uniform(topics []Topic, previous [][]Partition) [][]Partition {
	owners := make(map[Partition]int)
	for member, share := range previous {
		for _, p := range share {
			owners[p] = member
		}
	}
	loads := make([]int, len(previous))
	pools := poolsOf(topics)
	for _, p := range pools {
		p.keep(owners, loads)
	}
	for _, p := range pools {
		p.deal(loads)
	}
	for round, moved := 0, true; moved && round < maxRounds; round++ {
		moved = false
		for _, p := range pools {
			moved = p.level(loads) || moved
		}
	}
	shares := make([][]Partition, len(previous))
	for _, p := range pools {
		for place, member := range p.members {
			shares[member] = append(shares[member], p.held[place]...)
		}
	}
	return sorted(shares)
}

// A pool is the topics that have the same subscribers, among whom any of their partitions can move. Most groups have one.
type pool struct {
	members []int
	free    []Partition
	held    [][]Partition // by place in members; the last is the first to go
}

// poolsOf lists first the pools with the least choice.
func poolsOf(topics []Topic) []*pool {
	var pools []*pool
	bySubscribers := make(map[string]*pool)
	var key []byte
	for _, topic := range topics {
		key = key[:0]
		for _, member := range topic.Subscribers {
			key = binary.AppendUvarint(key, uint64(member))
		}
		p := bySubscribers[string(key)]
		if p == nil {
			p = &pool{members: topic.Subscribers, held: make([][]Partition, len(topic.Subscribers))}
			bySubscribers[string(key)], pools = p, append(pools, p)
		}
		for index := range topic.Partitions {
			p.free = append(p.free, Partition{topic.ID, index})
		}
	}
	slices.SortStableFunc(pools, func(a, b *pool) int { return cmp.Compare(len(a.members), len(b.members)) })
	return pools
}

// keep returns partitions to their owners.
func (p *pool) keep(owners map[Partition]int, loads []int) {
	p.free = slices.DeleteFunc(p.free, func(partition Partition) bool {
		member, owned := owners[partition]
		place, subscribed := slices.BinarySearch(p.members, member)
		if owned && subscribed {
			p.give(place, partition, loads)
		}
		return owned && subscribed
	})
	for _, held := range p.held {
		// A member then gives up some of each topic, and not the whole of one, which may have all the traffic.
		slices.SortStableFunc(held, func(a, b Partition) int { return cmp.Compare(a.Index, b.Index) })
	}
}

func (p *pool) give(place int, partition Partition, loads []int) {
	p.held[place] = append(p.held[place], partition)
	loads[p.members[place]]++
}

// deal gives each free partition to the member who has least.
func (p *pool) deal(loads []int) {
	takers := p.queue(loads, +1)
	for _, partition := range p.free {
		p.give(takers.advance(), partition, loads)
	}
}

// level moves partitions from those who have most to those who have least, while that narrows a gap. In one call no
// giver becomes worth giving to, nor a taker worth taking from, so neither queue needs the other's changes.
func (p *pool) level(loads []int) (moved bool) {
	takers, givers := p.queue(loads, +1), p.queue(loads, -1)
	for len(*givers) > 0 && -(*givers)[0].rank-(*takers)[0].rank > 1 {
		if len(p.held[(*givers)[0].place]) == 0 {
			heap.Pop(givers)
			continue
		}
		from := givers.advance()
		last := len(p.held[from]) - 1
		p.give(takers.advance(), p.held[from][last], loads)
		p.held[from] = p.held[from][:last]
		loads[p.members[from]]--
		moved = true
	}
	return moved
}

// queue ranks the members by their loads times sign.
func (p *pool) queue(loads []int, sign int) *queue {
	q := make(queue, len(p.members))
	for place, member := range p.members {
		q[place] = turn{sign * loads[member], place}
	}
	heap.Init(&q)
	return &q
}

type turn struct{ rank, place int }

// A queue is a heap with the lowest rank first.
type queue []turn

// advance returns the first member's place, and raises its rank by one.
func (q *queue) advance() int {
	place := (*q)[0].place
	(*q)[0].rank++
	heap.Fix(q, 0)
	return place
}

func (q *queue) Len() int      { return len(*q) }
func (q *queue) Swap(i, j int) { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *queue) Push(x any)    { *q = append(*q, x.(turn)) }

func (q *queue) Less(i, j int) bool {
	a, b := (*q)[i], (*q)[j]
	return a.rank < b.rank || a.rank == b.rank && a.place < b.place
}

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
