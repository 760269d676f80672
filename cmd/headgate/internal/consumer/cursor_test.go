package consumer

import "testing"

// The log runs from 2 to 20, and a transaction is open at 10.
func TestAnOpenTransactionMovesTheEndButNotAChosenStart(t *testing.T) {
	const earlyTime, timeBehindIt, timeAfterAll = 100, 200, 300
	answers := map[lookup]int64{
		logStart: 2, lastStableOffset: 10, highWatermark: 20, {time: earlyTime}: 5, {time: timeBehindIt}: 15, {time: timeAfterAll}: -1,
	}
	for from, want := range map[Position]int64{
		{}: 2, {kind: atEnd}: 10, {atOffset, 15}: 15, {atOffset, 99}: 20,
		{atTime, earlyTime}: 5, {atTime, timeBehindIt}: 15, {atTime, timeAfterAll}: 20,
	} {
		at := newCursor(0, from, &Options{})
		for !at.placed {
			if _, err := at.found(answers[at.lookups[0]]); err != nil {
				t.Fatal(err)
			}
		}
		if at.offset != want || at.end != 10 {
			t.Errorf("from %v it reads %d to %d, want %d to 10", from, at.offset, at.end, want)
		}
	}
}
