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
	options   *Options

	lookups []lookup // what is still to be asked of ListOffsets, in order, before it can fetch
	placed  bool     // offset has been set
	offset  int64    // the next to fetch
	end     int64    // of what could be read when reading began

	busy         bool // a request has it
	failures     int
	failingSince time.Time
	retryAt      time.Time
}

// A lookup is one question to ListOffsets.
type lookup struct {
	time      int64
	committed bool // the answer goes no further than the first open transaction
}

var (
	logStart         = lookup{time: earliest}
	highWatermark    = lookup{time: latest}
	lastStableOffset = lookup{time: latest, committed: true}
)

// newCursor looks for a time or an offset in the whole log. One that lies past an open transaction is still the place to
// start, and the fetch waits there.
func newCursor(partition int32, from Position, options *Options) *cursor {
	c := &cursor{partition: partition, from: from, options: options, lookups: []lookup{highWatermark}}
	if !options.ReadUncommitted {
		c.lookups = append(c.lookups, lastStableOffset)
	}
	switch from.kind {
	case atBeginning, atOffset:
		c.lookups = append(c.lookups, logStart)
	case atTime:
		c.lookups = append(c.lookups, lookup{time: from.value})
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
	case asked == highWatermark:
		c.offset, c.end = offset, offset
	case asked == lastStableOffset:
		if offset < c.end && c.options.StopAtEnd {
			notice = fmt.Sprintf("a transaction is open at offset %d, so reading ends there", offset)
		}
		c.end = min(c.end, offset)
		if c.from.kind == atEnd {
			c.offset = c.end
		}
	case wasPlaced && offset <= c.offset:
		return "", fmt.Errorf("partition %d now ends before offset %d: it was truncated, or the topic was made anew", c.partition, c.offset)
	case wasPlaced:
		notice = fmt.Sprintf("offsets %d to %d were deleted before they were read", c.offset, offset-1)
		c.offset = offset
	case c.from.kind == atOffset:
		logEnd := c.offset
		c.offset = max(min(c.from.value, logEnd), offset)
		if c.from.value < offset {
			notice = fmt.Sprintf("it begins at offset %d", offset)
		} else if c.from.value > logEnd {
			notice = fmt.Sprintf("it ends at offset %d", logEnd)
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
