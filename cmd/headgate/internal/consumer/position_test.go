package consumer

import (
	"strings"
	"testing"
	"time"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.FixedZone("", 2*60*60))

func TestParsePosition(t *testing.T) {
	before := func(age time.Duration) Position { return Position{atTime, now.Add(-age).UnixMilli()} }
	for text, want := range map[string]Position{
		"beginning": {}, "end": {kind: atEnd}, "0": {atOffset, 0}, "42": {atOffset, 42},
		"15m": before(15 * time.Minute), "-15m": before(15 * time.Minute),
		"2026-03-01T09:00:00Z": before(time.Hour), "2026-03-01 09:00": before(3 * time.Hour), "2026-03-01": before(12 * time.Hour),
	} {
		if got, err := ParsePosition(text, now); err != nil || got != want {
			t.Errorf("%q is %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "01/02/2026", "yesterday"} {
		if got, err := ParsePosition(text, now); err == nil {
			t.Errorf("%q was taken for %+v", text, got)
		}
	}
}

func FuzzParsePosition(f *testing.F) {
	for _, seed := range []string{"1969-12-31T23:59:59.999Z", "999999h", "-2", "end"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// To ListOffsets, a negative time means something else.
		if position, _ := ParsePosition(text, now); position.value < 0 {
			t.Errorf("%q is %+v", text, position)
		}
	})
}

func TestOffsetThatFallsOutOfRangeIsNeverPassedOverInSilence(t *testing.T) {
	at := &cursor{placed: true, offset: 5, lookups: []lookup{logStart}}
	if notice, err := at.found(9); err != nil || at.offset != 9 || !strings.Contains(notice, "offsets 5 to 8 were deleted") {
		t.Errorf("after retention: offset %d, %q, %v", at.offset, notice, err)
	}
	at.lookups = []lookup{logStart}
	if _, err := at.found(0); err == nil || !strings.Contains(err.Error(), "truncated") {
		t.Errorf("after truncation: %v", err)
	}
}
