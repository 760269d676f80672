package storage

import (
	"cmp"
	"slices"
	"sort"
)

// A power cut can take records that a consumer has read, and new ones then get
// their offsets. Leader epochs let the consumer find that out (KIP-320). Each
// start of the store is a new epoch, for all partitions, and each batch carries
// the one that it was written in. A consumer that sees the epoch change asks
// where the epoch of its last record ended, and goes back if that is behind it.

const (
	// noEpoch is Kafka's value for an epoch that is not known.
	noEpoch = -1
	// maxEpochs bounds a log's history. Beyond it the oldest is forgotten, and so
	// seems to end later than it did.
	maxEpochs = 256
)

// epochStart is the first offset that was written in an epoch. Its layout is
// part of the checkpoint's format.
type epochStart struct {
	Epoch  int32
	Offset int64
}

// epochHistory lists the epochs in which a log was written to, oldest first. It
// needs no write of its own: the checkpoint holds it, and the batches after
// the recovery point give the rest. The log's lock guards it.
type epochHistory []epochStart

// record notes that a batch of this epoch is in the log.
func (h *epochHistory) record(epoch int32, offset int64) {
	count := len(*h)
	if count > 0 && (*h)[count-1].Epoch >= epoch {
		return
	}
	if count >= maxEpochs {
		*h = slices.Delete(*h, 0, 1)
	}
	*h = append(*h, epochStart{epoch, offset})
}

// before returns the epochs that began below offset.
func (h epochHistory) before(offset int64) epochHistory {
	count, _ := slices.BinarySearchFunc(h, offset, func(e epochStart, offset int64) int { return cmp.Compare(e.Offset, offset) })
	return h[:count]
}

// LeaderEpoch is what appends are stamped with. It is fixed while the store is open.
func (l *Log) LeaderEpoch() int32 { return l.store.leaderEpoch }

// EpochAt returns the epoch in which an offset was written, or will be. It is
// -1 if the history does not reach back that far.
func (l *Log) EpochAt(offset int64) int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if offset >= l.end {
		return l.LeaderEpoch()
	}
	if begun := l.epochs.before(offset + 1); len(begun) > 0 {
		return begun[len(begun)-1].Epoch
	}
	return noEpoch
}

// EndOfEpoch returns the offset that follows all that is left of an epoch and
// those before it, and the last of them that the log knows. Both are -1 for an
// epoch that has not begun.
func (l *Log) EndOfEpoch(epoch int32) (known int32, end int64) {
	if epoch < 0 || epoch > l.LeaderEpoch() {
		return noEpoch, -1
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	known, end = epoch, l.end
	later := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].Epoch > epoch })
	if later < len(l.epochs) {
		end = l.epochs[later].Offset
	}
	if later > 0 && epoch < l.LeaderEpoch() {
		known = l.epochs[later-1].Epoch
	}
	return known, end
}

// isPastEpoch reports whether an earlier start can have stamped a batch so. The
// CRC does not cover the stamp.
func (s *Store) isPastEpoch(epoch int32) bool { return epoch >= 0 && epoch < s.leaderEpoch }

// ensureEpochSaved must succeed before a batch is stamped. It has work only after
// a start on a full disk. If such a start never saves its epoch, the next one
// takes the same, which is harmless: no record was written in it.
func (s *Store) ensureEpochSaved() error {
	if s.epochSaved.Load() {
		return nil
	}
	s.identity.Lock()
	defer s.identity.Unlock()
	switch {
	case s.closing.Load():
		return ErrClosed
	case s.epochSaved.Load():
		return nil
	}
	return s.fault("save the leader epoch in", markerName, s.writeMarker(s.marker))
}
