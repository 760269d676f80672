package wheel

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTimersExpireOnTheirTickAndNeverEarly(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		span := func() time.Duration { return time.Duration(random.Int64N(1 << (10 + random.IntN(40)))) }
		var w Wheel[int]
		timers := make([]Timer[int], 50)
		due := map[int]time.Duration{} // the model
		now := time.Duration(0)
		for range 3000 {
			i := random.IntN(len(timers))
			switch timers[i].Owner = i; random.IntN(4) {
			case 0:
				w.Cancel(&timers[i])
				delete(due, i)
			case 1, 2:
				due[i] = now + span()
				w.Schedule(&timers[i], due[i])
			default:
				now += span() >> random.IntN(20)
				for expired := w.Expire(now); expired != nil; expired = w.Expire(now) {
					if at, scheduled := due[expired.Owner]; !scheduled || at > now {
						t.Fatalf("seed %d: a timer for %v (scheduled: %v) expired at %v", seed, at, scheduled, now)
					}
					delete(due, expired.Owner)
				}
			}
			next, pending := w.Next()
			if pending != (len(due) > 0) || pending && next <= now {
				t.Fatalf("seed %d: next is %v, %v at %v with %d timers", seed, next, pending, now, len(due))
			}
			for _, at := range due {
				if next > at+tick {
					t.Fatalf("seed %d: would sleep until %v, past %v", seed, next, at)
				}
			}
		}
	}
}
