package storage

import (
	"slices"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/wire"
)

// Damage can take a transaction's marker, and its records would then share the outcome of its producer's next. So no
// transaction that is open at a cut commits on the word of a later marker:
//
//   - If later segments stay, it gets an abort marker at the cut.
//   - If the cut freed too few offsets for that, or a whole segment is gone, its producer's next marker is made an abort.
//   - If it is still open at the log's end, InDoubt tells the coordinator, which may know how it ended.

// abortAtCut returns the abort markers for a cut of s, which now counts them as its own. The caller must write them in
// place of what is cut. They reuse lost offsets, but hide no record.
func (r *recovery) abortAtCut(s *segment) (markers []byte) {
	if len(r.bases) == 0 {
		return nil
	}
	all, limit := r.transactions.snapshot(), r.bases[0]
	if r.end+int64(len(all)) > limit {
		limit-- // the hole that is left shows InDoubt where the cut was
	}
	for _, open := range all {
		marker := wire.Marker{ProducerID: open.ProducerID, ProducerEpoch: open.ProducerEpoch}
		batch := marker.Batch(make([]byte, 0, wire.MarkerSize), max(s.MaxTimestamp, 0))
		batch.SetBaseOffset(r.end)
		if r.end >= limit || !s.canIndex(batch) {
			r.leaveUnmarked(open.ProducerID)
			continue
		}
		r.logger.Warn().Int64("producer_id", open.ProducerID).Int64("first_offset", open.FirstOffset).
			Msg("aborting a transaction whose marker may have been cut")
		if len(r.epochs) > 0 {
			batch.SetLeaderEpoch(r.epochs[len(r.epochs)-1].Epoch)
		}
		delete(r.unmarked, open.ProducerID)
		s.track(batch, r.config.Load().IndexIntervalBytes)
		r.followTransactions(s, batch, r.end)
		r.producers.record(batch, r.store.nowMillis())
		r.end, markers = s.Next, append(markers, batch...)
		s.inherited = s.Size // should the disk refuse the markers, reads must notice the damage that is still there
	}
	return markers
}

// leaveUnmarked notes that a producer's open transaction may have lost its marker here.
func (r *recovery) leaveUnmarked(producerID int64) {
	if r.unmarked == nil {
		r.unmarked = map[int64]bool{}
	}
	r.unmarked[producerID] = true
	r.noteLoss(r.end)
}

// crossHole judges the offsets that are missing between the log's end and the next segment. If a transaction is open
// there, a segment is lost or short: see keepsSegmentEnd.
func (r *recovery) crossHole(base int64) {
	all := r.transactions.snapshot()
	if len(all) == 0 {
		return
	}
	predatesRule := len(r.epochs) == 0 || r.epochs[len(r.epochs)-1].Epoch < r.store.segmentEndsSince
	if predatesRule && (!r.unguided || r.config.Load().Compact) {
		r.crossedOldHole = true
		return
	}
	r.logger.Warn().Int64("from", r.end).Int64("to", base).Int("transactions", len(all)).
		Msg("a segment is missing or short, and may have held the markers of open transactions")
	for _, open := range all {
		r.leaveUnmarked(open.ProducerID)
	}
}

// compareEpochs notices a lost marker by the producer's epoch. That is the same in all of a transaction's batches, and
// at most one more in its marker.
func (r *recovery) compareEpochs(batch wire.Batch) {
	open := r.transactions.of(batch.ProducerID())
	if open == nil || !batch.IsTransactional() {
		return
	}
	if ahead := int(batch.ProducerEpoch()) - int(open.ProducerEpoch); ahead > 1 || ahead == 1 && !batch.IsControl() {
		r.leaveUnmarked(open.ProducerID)
	}
}

// distrustMarker returns the batch that comes next in s, or an abort in its place if it would commit an unmarked transaction.
func (r *recovery) distrustMarker(s *segment, batch wire.Batch) wire.Batch {
	marker, ok := batch.Marker()
	if !ok || !r.unmarked[marker.ProducerID] {
		return batch
	}
	delete(r.unmarked, marker.ProducerID)
	if !marker.Commit {
		return batch
	}
	r.logger.Warn().Int64("producer_id", marker.ProducerID).Int64("first_offset", r.transactions.of(marker.ProducerID).FirstOffset).
		Int64("offset", batch.BaseOffset()).Msg("turning a commit into an abort, since an earlier marker of its producer may have been cut")
	marker.Commit = false
	abort, position := marker.Batch(make([]byte, 0, wire.MarkerSize), batch.MaxTimestamp()), s.Size
	abort.SetBaseOffset(batch.BaseOffset())
	abort.SetLeaderEpoch(batch.LeaderEpoch())
	r.repairData(s, func(file filesystem.File) error {
		_, err := file.WriteAt(abort, position)
		return err
	})
	last := len(r.repairs) - 1
	r.repairs = slices.Insert(r.repairs[:last:last], 0, r.repairs[last]) // before the evidence is cut away
	return abort
}

// InDoubt reports whether damage may have taken batches or the marker of an open transaction. If so, nothing is
// missing from its first offset up to intactBelow. It is for the start, when the coordinator takes such transactions over.
func (l *Log) InDoubt(open OpenTransaction) (intactBelow int64, inDoubt bool) {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch floor := l.bounds.Floor; {
	case open.FirstOffset >= floor:
		return 0, false
	case l.end >= floor: // it has been written to since, which hides where it ended
		return open.FirstOffset, true
	}
	for i, s := range l.segments {
		if s.Next > open.FirstOffset && i+1 < len(l.segments) && s.Next < l.segments[i+1].Base {
			return s.Next, true
		}
	}
	return l.end, true
}
