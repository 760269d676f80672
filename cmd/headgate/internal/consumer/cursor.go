package consumer

import (
	"fmt"
	"time"
)

// A cursor is the place in one partition.
type cursor struct {
	partition int32
	leader    int32
	from      Position

	lookups []int64 // the times still to be asked of ListOffsets, in order, before it can fetch
	placed  bool    // offset has been set
	offset  int64   // the next to fetch
	end     int64   // of the log when reading began

	busy         bool // a request has it
	failures     int
	failingSince time.Time
	retryAt      time.Time
}

func newCursor(partition int32, from Position) *cursor {
	c := &cursor{partition: partition, from: from, lookups: []int64{latest}}
	switch from.kind {
	case atBeginning, atOffset:
		c.lookups = append(c.lookups, earliest)
	case atTime:
		c.lookups = append(c.lookups, from.value)
	case atEnd:
	}
	return c
}

// found takes the answer to the first lookup, and returns what the user should be told, if anything.
func (c *cursor) found(offset int64) (notice string, err error) {
	asked := c.lookups[0]
	c.lookups = c.lookups[1:]
	wasPlaced := c.placed
	c.placed = len(c.lookups) == 0
	switch {
	case asked == latest:
		c.offset, c.end = offset, offset
	case wasPlaced && offset <= c.offset:
		return "", fmt.Errorf("partition %d now ends before offset %d: it was truncated, or the topic was made anew", c.partition, c.offset)
	case wasPlaced:
		notice = fmt.Sprintf("offsets %d to %d were deleted before they were read", c.offset, offset-1)
		c.offset = offset
	case c.from.kind == atOffset:
		c.offset = max(min(c.from.value, c.end), offset)
		if c.from.value < offset {
			notice = fmt.Sprintf("it begins at offset %d", offset)
		} else if c.from.value > c.end {
			notice = fmt.Sprintf("it ends at offset %d", c.end)
		}
	case offset >= 0: // else no record is as late as the time asked for, and it stays at the end
		c.offset = offset
	}
	return notice, nil
}

// wants reports whether a record is at or after the place to start. A fetch brings whole batches, so some are not.
func (c *cursor) wants(offset int64) bool {
	return offset >= c.offset && (c.from.kind != atOffset || offset >= c.from.value)
}
