package storage

import "slices"

// A record can be read before it is synced, so a power cut can take one that a
// consumer has seen. If its offset went to a new record, that consumer would
// skip the new one. So an offset is never used twice, by two rules:
//
//  1. A log holds at most offsetGap records beyond its recovery point.
//  2. After a start that may have lost such records, its next record skips offsetGap offsets.
//
// The marker lists those starts by their leader epochs. A log skips once for
// each that came after its last surviving batch, so a crash that takes the
// batch after a gap makes the next gap wider, and nothing is written for a log
// until it is appended to. Damage widens one log's gap through its bounds.
//
// Until that append the log's end stays where it was, so that consumers see no
// lag, and a read from within the gap finds nothing yet.

const (
	// offsetGap is more than a partition takes between two checkpoints, so rule 1
	// costs no sync. Every gap is a multiple of it, which is how recovery tells a
	// gap from lost batches. It is part of the format.
	offsetGap = 1_000_000_000
	// maxGapEpochs bounds the marker's list. Older entries are only counted,
	// which can make a gap wider but never narrower.
	maxGapEpochs = 256
	// unknownCache matches no cache id.
	unknownCache = "unknown"
)

func isGap(distance int64) bool { return distance%offsetGap == 0 }

// gapHistory is the starts that may have lost records.
type gapHistory struct {
	Epochs []int32 `json:"gap_epochs,omitempty"` // ascending
	Older  int32   `json:"older_gaps,omitempty"`
}

func (h *gapHistory) add(epoch int32) {
	if len(h.Epochs) >= maxGapEpochs {
		h.Epochs, h.Older = h.Epochs[1:], h.Older+1
	}
	h.Epochs = append(h.Epochs, epoch)
}

// since returns how many offsets a log must skip if it was last written to in an epoch.
func (h *gapHistory) since(epoch int32) int64 {
	first, _ := slices.BinarySearch(h.Epochs, epoch+1)
	count := int64(len(h.Epochs) - first)
	if first == 0 {
		count += int64(h.Older)
	}
	return count * offsetGap
}

// judgeLastRun decides whether this start leaves gaps. It need not after a clean
// stop, nor when only the process died and the page cache is still there.
func (s *Store) judgeLastRun() {
	last, current := s.marker.CacheID, s.files.CacheID(s.path(lockName))
	lost := last != "" && last != current
	s.marker.LostAcknowledged = s.marker.LostAcknowledged || lost && s.marker.NeverSync
	s.marker.NeverSync = s.options.NeverSync || s.marker.NeverSync && last != "" && !lost
	if lost {
		s.marker.add(s.leaderEpoch)
		s.options.Logger.Info().Int("gap", offsetGap).
			Msg("the last run did not stop cleanly, and records that it had not synced may be lost; new records skip their offsets")
	}
	if current == "" {
		current = unknownCache
	}
	s.marker.CacheID, s.gaps = current, s.marker.gapHistory
}

// LostUnsyncedSince reports whether the run with a leader epoch, or a later one, may have lost what it had not synced.
func (s *Store) LostUnsyncedSince(epoch int32) bool { return s.gaps.since(epoch) > 0 }

// LostAcknowledged reports whether a run with Options.NeverSync may have lost what AfterSync had called durable. Each
// start says so until ForgetLoss is called.
func (s *Store) LostAcknowledged() bool {
	s.identity.Lock()
	defer s.identity.Unlock()
	return s.marker.LostAcknowledged
}

// ForgetLoss ends that. If it cannot be written, the next start only says it again.
func (s *Store) ForgetLoss() {
	s.identity.Lock()
	defer s.identity.Unlock()
	next := s.marker
	next.LostAcknowledged = false
	_ = s.fault("write", markerName, s.writeMarker(next))
}

// setCacheID tells the next start how this run ended. If that cannot be written,
// the run counts as killed, so the error is of no use to the caller.
func (s *Store) setCacheID(id string) {
	s.identity.Lock()
	defer s.identity.Unlock()
	if s.marker.CacheID != id {
		s.marker.CacheID = id
		_ = s.fault("write", markerName, s.writeMarker(s.marker))
	}
}

// placeNext sets the offset of the next record, once the end of the log is known.
func (l *Log) placeNext() {
	written := l.createdIn
	if len(l.epochs) > 0 {
		written = l.epochs[len(l.epochs)-1].Epoch
	}
	gapsToFloor := (max(l.bounds.Floor-l.end, 0) + offsetGap - 1) / offsetGap
	l.next = l.end + gapsToFloor*offsetGap + l.store.gaps.since(written)
}
