package storage

import (
	"testing"
	"time"
)

func TestCachedRunCoversOnlyWhatWasSeenLately(t *testing.T) {
	var run cachedRun
	start := time.Now()
	check := func(why string, wanted span, after time.Duration, want bool) {
		t.Helper()
		if got := run.covers(wanted, start.Add(after)); got != want {
			t.Errorf("%s: covers(%v) = %t", why, wanted, got)
		}
	}
	check("nothing was seen", span{0, 1}, 0, false)
	run.add(span{100, 200}, start)
	run.add(span{200, 300}, start.Add(cachedFor/2))
	check("two runs that touch", span{100, 300}, cachedFor/2, true)
	check("a byte before", span{99, 300}, cachedFor/2, false)
	check("a byte after", span{100, 301}, cachedFor/2, false)
	check("growing does not renew the old bytes", span{100, 200}, cachedFor, false)
	run.add(span{300, 400}, start.Add(cachedFor))
	check("an expired run is not extended", span{200, 400}, cachedFor, false)
	run.add(span{401, 500}, start.Add(cachedFor))
	check("a gap", span{300, 500}, cachedFor, false)
	check("the run after the gap", span{401, 500}, cachedFor, true)
}
