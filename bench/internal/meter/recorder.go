package meter

import (
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// minAbandonedWait keeps requests that fell due just as the window closed from counting as very fast ones.
const minAbandonedWait = time.Millisecond

// A Recorder paces and counts for one generator thread. Times are durations since the meter's start.
type Recorder struct {
	meter                    *Meter
	requests, records, bytes atomic.Int64 // Watch reads these

	// The rest belongs to the thread.
	latency, lateness *hdrhistogram.Histogram
	interval          float64 // nanoseconds between sends; zero in a closed loop
	phase             float64
	sent              int64
	abandoned         int64
	blockedUntil      time.Duration // sends due before this waited for the server, not for the generator
}

// Now returns the time on the meter's clock.
func (r *Recorder) Now() time.Duration { return time.Since(r.meter.start) }

// End returns the time at which sending stops.
func (r *Recorder) End() time.Duration { return r.meter.config.WarmUp + r.meter.config.Duration }

// Paced reports whether the loop is open: requests follow a schedule, not one another's replies.
func (r *Recorder) Paced() bool { return r.interval > 0 }

// Due returns when the next request is meant to be sent. In a closed loop that is always the past.
func (r *Recorder) Due() time.Duration {
	return time.Duration((float64(r.sent) + r.phase) * r.interval)
}

// Take claims the next request if it is due, and returns the time from which its latency counts.
func (r *Recorder) Take(now time.Duration) (intended time.Duration, due bool) {
	intended = r.Due()
	if intended > now || now >= r.End() {
		return 0, false
	}
	if !r.Paced() {
		return now, true
	}
	r.sent++
	if intended > r.blockedUntil {
		r.record(r.lateness, intended, now)
	}
	return intended, true
}

// Unblocked says that, until now, no connection could take another request.
func (r *Recorder) Unblocked(now time.Duration) { r.blockedUntil = now }

// Complete counts an answered request and its latency.
func (r *Recorder) Complete(intended, now time.Duration, records, bytes int) {
	r.requests.Add(1)
	r.records.Add(int64(records))
	r.bytes.Add(int64(bytes))
	r.record(r.latency, intended, now)
}

// Finish gives the requests that were due and never sent the latency that they had run up by the end. Leaving them
// out would flatter a server that fell behind.
func (r *Recorder) Finish() {
	for ; r.Paced() && r.Due() < r.End()-minAbandonedWait; r.sent++ {
		r.abandoned++
		r.record(r.latency, r.Due(), r.End())
	}
}

func (r *Recorder) record(histogram *hdrhistogram.Histogram, intended, now time.Duration) {
	if intended >= r.meter.config.WarmUp {
		_ = histogram.RecordValue(int64(min(max(now-intended, 0), maxLatency))) // fails only out of range
	}
}
