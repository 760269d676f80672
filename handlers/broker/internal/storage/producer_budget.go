package storage

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

const (
	// What the heap holds for a producer with its place in a map, for each of its
	// batches, and for the map of a log that has any.
	producerBytes      = 88
	producedBatchBytes = 28
	producerMapBytes   = 224

	// retryWindow is the default delivery.timeout.ms of Kafka's producer.
	retryWindow = 2 * time.Minute
)

func (p *producer) bytes() int64 { return producerBytes + int64(cap(p.batches))*producedBatchBytes }

// producerBudget bounds the producers of all logs together. Past the limit, those
// that were idle longest expire early. Such a producer can go on, because a log
// takes any sequence from one that it does not know. All that is lost is that a
// retry of its last batches would be written again, and a producer that retries
// has not been idle for long.
type producerBudget struct {
	limit    int64
	now      func() time.Time
	warnings zerolog.Logger

	used     atomic.Int64
	evicting sync.Mutex // taken before any producers.mu

	mu      sync.Mutex // taken after any producers.mu
	members map[*producers]struct{}
}

func (b *producerBudget) init(options Options) {
	b.limit, b.now, b.members = options.MaxProducerStateBytes, options.Now, map[*producers]struct{}{}
	b.warnings = options.Logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
}

func (b *producerBudget) join(member *producers) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.members[member] = struct{}{}
	b.used.Add(producerMapBytes)
}

func (b *producerBudget) leave(member *producers) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.members, member)
	b.used.Add(-producerMapBytes)
}

// enforce costs one atomic load while the limit holds. It evicts a quarter at a
// time, which spreads the cost of looking at all and spares appends a shared list.
func (b *producerBudget) enforce() {
	if b.used.Load() <= b.limit {
		return
	}
	b.evicting.Lock()
	defer b.evicting.Unlock()
	for b.used.Load() > b.limit {
		b.evictQuarter()
	}
}

func (b *producerBudget) evictQuarter() {
	b.mu.Lock()
	members := slices.Collect(maps.Keys(b.members))
	b.mu.Unlock()

	times := make([]int64, 0, b.used.Load()/producerBytes)
	for _, member := range members {
		member.mu.Lock()
		times = member.appendLastSeen(times)
		member.mu.Unlock()
	}
	if len(times) == 0 {
		return // they expired meanwhile
	}
	cutoff, ties := idlestQuarter(times)
	for _, member := range members {
		member.mu.Lock()
		ties = member.removeIdle(cutoff, ties)
		member.mu.Unlock()
	}
	if idle := b.now().Sub(time.UnixMilli(cutoff)); idle < retryWindow {
		b.warnings.Warn().Int64("limit_bytes", b.limit).Dur("idle", idle).
			Msg("the memory for idempotent producers is used up, so recently active ones were forgotten and their retries could be written twice; " +
				"use fewer, longer-lived producers or raise memory.limit")
	}
}

// idlestQuarter sorts the times. It returns the latest of the earliest quarter, and how many in that quarter equal it.
func idlestQuarter(times []int64) (cutoff int64, ties int) {
	slices.Sort(times)
	count := (len(times) + 3) / 4
	cutoff = times[count-1]
	earlier, _ := slices.BinarySearch(times, cutoff)
	return cutoff, count - earlier
}
