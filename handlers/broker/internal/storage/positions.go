package storage

import "slices"

// Most reads begin where an append or another read has just been. These two
// memories find such a place without the index. The log's lock guards both.

// A place is where, in a segment's file, the batches from an offset on begin.
type place struct{ offset, position int64 }

// recentBatches remembers where the last few batches start, so that a
// consumer that keeps up is served without a search or a system call.
type recentBatches struct {
	places [32]place
	count  int
}

func (r *recentBatches) add(offset, position int64) {
	r.places[r.count%len(r.places)] = place{offset, position}
	r.count++
}

// find returns the place of the batch that holds offset.
func (r *recentBatches) find(offset int64) (place, bool) {
	for i := r.count - 1; i >= max(r.count-len(r.places), 0); i-- {
		if p := r.places[i%len(r.places)]; p.offset <= offset {
			return p, true
		}
	}
	return place{}, false
}

// bookmarks remembers where the last few reads of a segment ended, which is
// where a consumer that is catching up asks next. Nil holds none.
type bookmarks struct {
	places    [8]place // an unused one says that offset 0 is at position 0, which is true
	evictions int
}

func (b *bookmarks) find(offset int64) (place, bool) {
	if slot := b.slotOf(offset); slot >= 0 {
		return b.places[slot], true
	}
	return place{}, false
}

func (b *bookmarks) slotOf(offset int64) int {
	if b == nil {
		return -1
	}
	return slices.IndexFunc(b.places[:], func(p place) bool { return p.offset == offset })
}

// move replaces the mark at an offset, so that each consumer keeps to one slot.
func (b *bookmarks) move(offset int64, to place) {
	slot := b.slotOf(offset)
	if slot < 0 {
		slot = b.evictions % len(b.places)
		b.evictions++
	}
	b.places[slot] = to
}
