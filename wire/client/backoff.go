package client

import (
	"cmp"
	"math/rand/v2"
	"time"
)

// Backoff says how long to wait before another attempt. The zero value waits 50 ms at first and at most 1 s,
// as Kafka's clients do.
type Backoff struct {
	Initial time.Duration // the wait after the first failure
	Max     time.Duration // the longest wait
}

// Delay returns the wait after so many failures in a row: Initial, doubled for each further failure up to Max,
// and then moved by up to a fifth either way, so that clients which failed together do not return together.
// It is never more than Max, and is zero when nothing has failed.
func (b Backoff) Delay(failures int) time.Duration {
	if failures <= 0 {
		return 0
	}
	delay := cmp.Or(b.Initial, 50*time.Millisecond)
	limit := cmp.Or(b.Max, max(delay, time.Second))
	for ; failures > 1 && delay < limit; failures-- {
		delay += min(delay, limit-delay)
	}
	delay = min(delay, limit)
	// Drawing from the range that is left, where Kafka clips the draw, keeps half of all clients from meeting at Max.
	return between(delay-delay/5, delay+min(delay/5, limit-delay))
}

func between(low, high time.Duration) time.Duration {
	return low + rand.N(high-low+1)
}
