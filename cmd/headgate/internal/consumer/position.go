package consumer

import (
	"fmt"
	"strconv"
	"time"
)

// The times that ListOffsets takes for a log's two ends.
const (
	latest   = -1
	earliest = -2
)

// A Position is where reading starts in each partition. The zero value is the beginning.
type Position struct {
	kind  positionKind
	value int64 // an offset, or Unix milliseconds
}

type positionKind uint8

const (
	atBeginning positionKind = iota
	atEnd
	atOffset
	atTime
)

// ParsePosition reads "beginning", "end", an offset, a date or time (in now's zone unless it names one), or a
// duration before now.
func ParsePosition(text string, now time.Time) (Position, error) {
	switch text {
	case "beginning", "earliest":
		return Position{}, nil
	case "end", "latest":
		return Position{kind: atEnd}, nil
	}
	if offset, err := strconv.ParseInt(text, 10, 64); err == nil && offset >= 0 {
		return Position{atOffset, offset}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil {
		return Position{atTime, max(now.Add(-ago.Abs()).UnixMilli(), 0)}, nil
	}
	for _, layout := range []string{
		time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05", time.DateTime,
		"2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly,
	} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return Position{atTime, max(at.UnixMilli(), 0)}, nil
		}
	}
	return Position{}, fmt.Errorf("%q is not beginning, end, an offset, a time such as 2026-03-01T12:00:00Z, or an age such as 15m", text)
}
