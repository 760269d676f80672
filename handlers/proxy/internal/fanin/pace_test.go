package fanin

import (
	"testing"
	"time"
)

// crowded has just sent a merged request, at one second, to a broker that takes 10 ms.
func crowded(senders int) *pace {
	return &pace{this: crowd{senders: senders, mergeable: true}, roundTrip: 10 * time.Millisecond, headwayStart: time.Second}
}

func TestAFewProducersNeverWait(t *testing.T) {
	if at := crowded(maxUncrowdedSenders).departure(1, 3); at != 0 {
		t.Errorf("a request waits until %v", at)
	}
}

func TestTheQuorumGrowsWithTheLoopsOtherWork(t *testing.T) {
	for busyPools, quorum := range map[int]int{1: 60, 2: 80, 3: 90, 30: 90} {
		p := crowded(120)
		if short, full := p.departure(quorum-1, busyPools), p.departure(quorum, busyPools); short != time.Second+maxShortHeadway || full != 0 {
			t.Errorf("with %d busy pools, %d requests wait until %v and %d until %v", busyPools, quorum-1, short, quorum, full)
		}
	}
}

func TestOnlyAnAnswerToHalfOfTheCrowdStartsTheHeadwayAgain(t *testing.T) {
	const took = 10 * time.Millisecond
	for answered, start := range map[int]time.Duration{59: time.Second, 60: time.Second + took} {
		p := crowded(120)
		p.noteAnswer(answered, took, time.Second+took)
		if at := p.departure(1, 1); at != start+maxShortHeadway {
			t.Errorf("after an answer to %d of 120, the next request waits until %v, and not %v", answered, at, start+maxShortHeadway)
		}
	}
}

func TestOnlyAFusingCrowdWithEnoughLinksWaitsForOne(t *testing.T) {
	idempotent, lately := crowded(120), crowded(120)
	idempotent.noteArrival(&produce{sender: new(Sender), parts: []part{{fusing: whole}}}, 0)
	lately.last.unfusable = true
	for name, c := range map[string]struct {
		pace  *pace
		links int
		want  time.Duration
	}{
		"enough links":               {crowded(120), 2, maxHeadway},
		"too few for the round trip": {crowded(120), 1, 0},
		"none":                       {&pace{this: crowded(120).this}, 0, 0},
		"a few producers":            {crowded(maxUncrowdedSenders), 2, 0},
		"a batch that goes whole":    {idempotent, 2, 0},
		"one in the last window":     {lately, 2, 0},
	} {
		if got := c.pace.patience(c.links); got != c.want {
			t.Errorf("%s: requests wait %v for a link, and not %v", name, got, c.want)
		}
	}
}
