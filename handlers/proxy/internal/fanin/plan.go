package fanin

import (
	"slices"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	// A merged request is answered when its slowest partition is, so these also bound how many others that delays.
	maxMergedRequests = 1024
	maxMergedBytes    = 1 << 20
	// maxMisses ends a plan that has run out of links, so that its cost follows what it sends and not what waits.
	maxMisses = 256
	// maxKeptPlaces limits the size of the map that is kept for the next plan, since clearing costs by its size.
	maxKeptPlaces = 256
)

// kind is what requests must agree on to be merged. The version decides which errors and hints a client understands.
type kind struct {
	version, acks int16
	timeout       int32     // rounded up, since some clients count down to a deadline
	slow          partition // if set, the requests are those that name this slow partition
}

func (p *pool) kindOf(r *produce) kind {
	const second = 1000
	k := kind{version: r.version, acks: r.acks, timeout: r.timeout, slow: p.slow.firstOf(r)}
	if k.acks == 0 {
		k.acks = 1 // A broker reports a failure of acks=0 by closing the connection, which others are using.
	}
	if k.timeout > second {
		k.timeout = (k.timeout - 1) / second * second
	}
	return k
}

// series is the merged requests of one kind. A request holds one batch for each partition, so the
// batches of a partition that cannot be fused go into successive ones. A rank is an index here.
type series struct {
	kind   kind
	merged []*mergedRequest
}

type placeKey struct {
	series int
	partition
}

// place is what a plan has given a partition within a series.
type place struct {
	nextRank int
	open     [wire.Zstd + 1]*entry // by codec: the latest that may take more parts
}

// plan puts waiting requests into merged requests, oldest first. Its memory is kept from one use to the next.
type plan struct {
	pass   uint32
	room   int // for further merged requests
	series []series
	places map[placeKey]*place
	spare  []*place
	merged []*mergedRequest // of all series, oldest first
}

// makePlan returns at most limit merged requests, whose slice is valid until the next call.
func (p *pool) makePlan(limit int) []*mergedRequest {
	plan := &p.plan
	plan.begin(limit)
	misses := 0
	for _, r := range p.waiting {
		s := r.sender
		if s.inFlight > 0 || s.pass == plan.pass && s.merged == nil {
			continue
		}
		if s.pass != plan.pass {
			s.pass, s.merged = plan.pass, nil
		}
		s.merged = p.assign(r)
		if s.merged == nil && plan.room == 0 {
			misses++
		}
		if misses == maxMisses {
			break
		}
	}
	plan.finish()
	return plan.merged
}

func (plan *plan) begin(limit int) {
	clear(plan.merged)
	plan.pass, plan.room, plan.merged = plan.pass+1, limit, plan.merged[:0]
	if plan.places == nil {
		plan.places = map[placeKey]*place{}
	}
}

func (plan *plan) finish() {
	for i := range plan.series {
		clear(plan.series[i].merged)
	}
	plan.series = plan.series[:0]
	if len(plan.places) > maxKeptPlaces {
		plan.places = nil
		return
	}
	for _, at := range plan.places {
		*at = place{}
		plan.spare = append(plan.spare, at)
	}
	clear(plan.places)
}

func (plan *plan) placeOf(key placeKey) *place {
	at := plan.places[key]
	if at != nil {
		return at
	}
	if last := len(plan.spare) - 1; last >= 0 {
		at, plan.spare = plan.spare[last], plan.spare[:last]
	} else {
		at = new(place)
	}
	plan.places[key] = at
	return at
}

// seriesOf returns -1 if the kind has none, and there is no room for one.
func (plan *plan) seriesOf(k kind) int {
	index := slices.IndexFunc(plan.series, func(s series) bool { return s.kind == k })
	if index >= 0 || plan.room == 0 {
		return index
	}
	index = len(plan.series)
	plan.series = slices.Grow(plan.series, 1)[:index+1]
	plan.series[index].kind, plan.series[index].merged = k, plan.series[index].merged[:0]
	return index
}

// assign puts all unanswered parts of a request into one merged request, or returns nil.
func (p *pool) assign(r *produce) *mergedRequest {
	plan, k, earlier := &p.plan, p.kindOf(r), r.sender.merged
	if earlier != nil && earlier.kind != k {
		return nil
	}
	index := plan.seriesOf(k)
	if index < 0 {
		return nil
	}
	series := &plan.series[index]
	free, rank := 0, -1 // the first rank at which no partition is taken, and one at which a batch could be fused
	for i := range r.parts {
		part := &r.parts[i]
		if part.result != nil {
			continue
		}
		part.place = plan.placeOf(placeKey{index, part.partition})
		free = max(free, part.place.nextRank)
		if open := part.openEntry(); open != nil {
			rank = max(rank, open.rank)
		}
	}
	if earlier != nil {
		rank = earlier.rank // On another link it could overtake.
	}
	if rank < 0 || !p.fits(r, series.merged[rank]) {
		if earlier != nil {
			return nil
		}
		for rank = free; rank < len(series.merged) && !series.merged[rank].hasRoom(r); {
			rank++
		}
	}
	if rank == len(series.merged) {
		if plan.room == 0 {
			return nil
		}
		plan.room--
		series.merged = append(series.merged, newMergedRequest(p, k, rank))
		plan.merged = append(plan.merged, series.merged[rank])
	}
	series.merged[rank].add(r)
	return series.merged[rank]
}

func (p *part) openEntry() *entry {
	if p.fusing == whole {
		return nil
	}
	return p.place.open[p.batch.Codec()]
}

// fits reports whether each part finds its partition free in a merged request, or can be fused there.
func (p *pool) fits(r *produce, m *mergedRequest) bool {
	for i := range r.parts {
		part := &r.parts[i]
		if part.result != nil || part.place.nextRank <= m.rank {
			continue
		}
		if open := part.openEntry(); open == nil || open.rank != m.rank || !open.admits(part, p.fuseLimits.of(part.topic)) {
			return false
		}
	}
	return m.hasRoom(r)
}
