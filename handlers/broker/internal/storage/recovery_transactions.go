package storage

import "github.com/headgate-kafka/headgate/wire"

// abortAtCut ends the transactions that are open where s is cut, if later segments stay. The cut may have taken their
// markers, and each would then share the outcome of its producer's next. It returns the abort markers, which s now counts
// as its own, and which the caller must write in place of what is cut. They reuse lost offsets, but hide no record.
//
// At the log's end, a transaction may well be open still, or be owed its marker. That is for the coordinator to say.
func (r *recovery) abortAtCut(s *segment) (markers []byte) {
	for _, open := range r.transactions.snapshot() {
		logger := r.logger.With().Int64("producer_id", open.ProducerID).Int64("first_offset", open.FirstOffset).Logger()
		marker := wire.Marker{ProducerID: open.ProducerID, ProducerEpoch: open.ProducerEpoch}
		batch := marker.Batch(make([]byte, 0, wire.MarkerSize), max(s.MaxTimestamp, 0))
		batch.SetBaseOffset(r.end)
		if len(r.bases) == 0 || r.end >= r.bases[0] || !s.canIndex(batch) {
			logger.Warn().Msg("a transaction is open where the log is cut; if its marker was cut, it may end as its producer's next does")
			continue
		}
		logger.Warn().Msg("aborting a transaction whose marker may have been cut")
		if len(r.epochs) > 0 {
			batch.SetLeaderEpoch(r.epochs[len(r.epochs)-1].Epoch)
		}
		s.track(batch, r.config.Load().IndexIntervalBytes)
		r.followTransactions(s, batch, r.end)
		r.producers.record(batch, r.store.nowMillis())
		r.end, markers = s.Next, append(markers, batch...)
		s.inherited = s.Size // should the disk refuse the markers, reads must notice the damage that is still there
	}
	return markers
}
