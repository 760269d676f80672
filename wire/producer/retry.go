package producer

import (
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// minBatchBytes is as far as a topic's batch size is lowered when its broker finds batches too large.
const minBatchBytes = 512

// judge decides what follows for a batch that has come back. It needs mu.
func (s *sender) judge(b *batch, v verdict, now time.Time) {
	part := b.partition
	part.inFlight--
	if b.state == ended { // it timed out meanwhile
		if v.err != nil {
			s.stall(part, v.err, now)
		}
		return
	}
	b.state = sealed
	if v.err == nil {
		b.end(v.baseOffset, nil)
		if !part.stalled {
			part.acknowledged, part.failures, part.lastErr = now, 0, nil
		}
		return
	}
	switch code := wire.CodeOf(v.err); {
	case code == wire.DuplicateSequenceNumber:
		b.end(-1, nil) // written before, and too long ago for the broker to know where
	case b.numbered && (code == wire.OutOfOrderSequenceNumber || code == wire.UnknownProducerID || code == wire.InvalidProducerEpoch):
		// Behind a batch that has failed, this is only that failure's echo.
		part.outOfStep = part.outOfStep || part.oldestUnended() == b
		s.stall(part, v.err, now)
	case (code == wire.MessageTooLarge || code == wire.RecordListTooLarge) && len(b.recipients) > 1:
		s.split(b)
	case client.Retriable(v.err):
		s.stall(part, v.err, now)
	default:
		b.end(-1, v.err)
		part.acknowledged = time.Time{}
	}
}

// stall stops a partition until it can start again from its oldest batch.
func (s *sender) stall(part *partition, cause error, now time.Time) {
	if part.stalled {
		return
	}
	part.failures++
	part.stalled, part.lastErr, part.acknowledged = true, cause, time.Time{}
	part.retryAt = now.Add(s.config.Client.Backoff.Delay(part.failures))
	part.retryAfter = s.refreshing.begun + 1 // one that is under way may have asked before the failure
	s.wantRefresh(part.topic)
}

// split halves a batch that is over its topic's limit, so that only a record that is too large by itself fails.
func (s *sender) split(b *batch) {
	part := b.partition
	part.acknowledged = time.Time{}
	halves, err := b.split()
	if err != nil {
		b.end(-1, err)
		return
	}
	part.topic.batchBytes = min(part.topic.batchBytes, max(b.queuedBytes/2, minBatchBytes))
	at := slices.Index(part.batches, b)
	part.batches = slices.Replace(part.batches, at, at+1, halves...)
	s.outstanding++
	for _, f := range s.flushes {
		if b.serial <= f.serial {
			f.remaining++
		}
	}
}

func (p *partition) oldestUnended() *batch {
	return p.batches[slices.IndexFunc(p.batches, func(b *batch) bool { return b.state != ended })]
}
