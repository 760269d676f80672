package storage

import (
	"slices"

	"github.com/headgate-kafka/headgate/wire"
)

// abortWindowOffsets is how far ahead compaction looks aborted transactions up, which bounds their memory.
const abortWindowOffsets = 1 << 16

// abortWindow has the aborted transactions that overlap some offsets of one segment.
type abortWindow struct {
	from, to   int64
	byProducer map[int64][]abort // each in order
}

// isAborted reports whether a batch of data belongs to an aborted transaction.
func (c *compaction) isAborted(s *segment, batch wire.Batch) (bool, error) {
	if !batch.IsTransactional() {
		return false, nil
	}
	w, offset := &c.aborted, batch.BaseOffset()
	if offset < w.from || offset >= w.to {
		*w = abortWindow{from: offset, to: min(offset+abortWindowOffsets, s.Next), byProducer: map[int64][]abort{}}
		collect := func(a abort) { w.byProducer[a.producerID] = append(w.byProducer[a.producerID], a) }
		if err := c.log.searchAborts(s, abortSearch{w.from, w.to, collect}); err != nil {
			return false, err
		}
	}
	aborts := w.byProducer[batch.ProducerID()]
	i, _ := slices.BinarySearchFunc(aborts, offset, func(a abort, offset int64) int { return int(min(max(a.last-offset, -1), 1)) })
	return i < len(aborts) && aborts[i].first <= offset, nil
}

// remains is what a pass has seen of a transaction whose marker is still to come.
type remains uint8

const (
	goneBefore remains = iota // no batch at all
	goneNow                   // this pass dropped every batch
	someKept
)

// noteBatch records the fate of a batch of data.
func (c *compaction) noteBatch(batch wire.Batch, kept bool) {
	if !batch.IsTransactional() {
		return
	}
	fate := goneNow
	if kept {
		fate = someKept
	}
	c.transactions[batch.ProducerID()] = max(c.transactions[batch.ProducerID()], fate)
}

// keepsMarker lets a marker outlive its transaction's batches as a tombstone outlives its value. Markers have
// keys, but none supersedes another.
func (c *compaction) keepsMarker(batch wire.Batch) bool {
	left, offset := c.transactions[batch.ProducerID()], batch.BaseOffset()
	delete(c.transactions, batch.ProducerID())
	switch {
	case left == someKept || offset >= c.mapped:
		return true
	case left == goneNow || offset >= c.dirty:
		c.tombstones = true
		return true
	}
	return offset >= c.horizon || batch.NextOffset() >= c.end
}

// keepsSegmentEnd keeps a new segment's last batch, if only empty, while a transaction goes on into the next. So
// compaction leaves no hole between segments inside a transaction, and a start that finds one knows of a loss.
func (c *compaction) keepsSegmentEnd(batch wire.Batch) bool {
	if batch.NextOffset() < c.groupEnd {
		return false
	}
	for _, left := range c.transactions {
		if left == someKept {
			return true
		}
	}
	return false
}
