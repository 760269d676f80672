package storage

import (
	"sync"
	"time"
)

const (
	// cachedFor is how long pages that were written or read are trusted to stay in the page cache.
	cachedFor = time.Second
	// minNotedBatchBytes spares small appends the clock. They are mostly fetched by copying, which needs no check.
	minNotedBatchBytes = 4 << 10
)

// cachedRun is the latest run of a file's bytes that passed through the page cache. It serves consumers that follow a
// producer, or one another, closely.
type cachedRun struct {
	mu sync.Mutex
	span
	expiry time.Time // of its oldest bytes, and so of all
}

func (r *cachedRun) covers(wanted span, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.from <= wanted.from && wanted.to <= r.to && now.Before(r.expiry)
}

func (r *cachedRun) add(seen span, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if seen.from <= r.to && r.from <= seen.to && now.Before(r.expiry) {
		r.span = span{min(r.from, seen.from), max(r.to, seen.to)}
	} else {
		r.span, r.expiry = seen, now.Add(cachedFor)
	}
}

// Cached and NoteCached make a File a reactor.CacheMemo.
func (f *File) Cached(position, length int64) bool {
	return f.cached.covers(span{position, position + length}, time.Now())
}

// NoteCached records that a range is in the page cache now.
func (f *File) NoteCached(position, length int64) {
	f.cached.add(span{position, position + length}, time.Now())
}
