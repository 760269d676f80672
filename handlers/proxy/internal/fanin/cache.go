package fanin

import (
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// cacheTime is how long an answer is used, from when it was asked for.
	cacheTime = time.Second
	// settlingTime is how long nothing is cached after a change, which takes a moment to reach every broker.
	settlingTime = 500 * time.Millisecond
	// maxWatchedBytes is the largest response on a dedicated connection that is searched for errors. A failure has no records.
	maxWatchedBytes = 4 << 10
)

var (
	outcomes = schema.Responses(schema.ErrorCode | schema.Throttle)
	remarks  = schema.Responses(schema.ErrorCode | schema.Throttle | schema.Host)
)

// Invalidate ends the use of every cached answer, and of those that are on their way.
func (f *FanIn) Invalidate() { f.staleAt.Store(int64(clock())) }

// Watch is shown the start of each response on a dedicated connection, and invalidates if that calls for it.
func (f *FanIn) Watch(key wire.APIKey, version int16, start []byte, size int) {
	switch key {
	case wire.CreateTopics, wire.DeleteTopics, wire.CreatePartitions, wire.ElectLeaders, wire.AlterPartitionReassignments,
		wire.CreateACLs, wire.DeleteACLs, wire.UpdateFeatures:
		f.Invalidate()
	case wire.Produce, wire.Fetch, wire.ListOffsets:
		if size <= maxWatchedBytes && tellsOfStaleMetadata(key, version, start, size) {
			f.Invalidate()
		}
	default:
	}
}

// tellsOfStaleMetadata looks at the error codes of a response, as far as that has arrived.
func tellsOfStaleMetadata(key wire.APIKey, version int16, start []byte, size int) bool {
	walker := outcomes.Walk(key, version, size)
	for {
		field, err := walker.Next(start, 0)
		if err != nil || field.Kind == schema.End {
			return false
		}
		if field.Kind == schema.ErrorCode && meansStaleMetadata(wire.ErrorCode(field.Number)) {
			return true
		}
	}
}

// lacks reports whether a whole response is well formed, and all the fields that a query finds in it are zero or empty.
func lacks(fields *schema.Query, key wire.APIKey, version int16, frame []byte) bool {
	walker := fields.Walk(key, version, len(frame))
	for {
		field, err := walker.Next(frame, 0)
		if err != nil || field.Kind == schema.End || field.Number != 0 {
			return err == nil && field.Kind == schema.End
		}
	}
}

func meansStaleMetadata(code wire.ErrorCode) bool {
	switch code {
	case wire.UnknownTopicOrPartition, wire.UnknownTopicID, wire.InconsistentTopicID, wire.LeaderNotAvailable, wire.NotLeaderOrFollower,
		wire.ReplicaNotAvailable, wire.FencedLeaderEpoch, wire.KafkaStorageError:
		return true
	}
	return false
}

// isCurrent reports whether a query's answer, cached or to come, will do for one who asks now.
func (f *FanIn) isCurrent(q *query, now time.Duration) bool {
	changedAt := time.Duration(f.staleAt.Load())
	if q.listing {
		changedAt = max(changedAt, time.Duration(f.creationAt.Load()))
	}
	switch {
	case q.sentAt == 0:
		return true
	case q.answer == nil:
		return q.sentAt > changedAt
	}
	return q.sentAt > changedAt+settlingTime && now-q.sentAt < cacheTime
}

// cacheOrForget keeps only an answer without any error, so that no topic is called unknown once it exists.
func (p *pool) cacheOrForget(q *query, frame []byte) {
	faulty := frame == nil || q.api == wire.Metadata && !lacks(outcomes, q.api, q.version, frame)
	if faulty && frame != nil && !q.listing {
		p.fanIn.creationAt.Store(int64(clock()))
	}
	if faulty || p.queries.cachedBytes+len(frame) > p.fanIn.config.MaxHeldBytes {
		delete(p.queries.byKey, q.key)
		return
	}
	q.answer = frame
	p.queries.cachedBytes += q.cachedBytes()
}

func (q *query) cachedBytes() int {
	if q.answer == nil {
		return 0
	}
	return queryBytes + len(q.key) + len(q.answer)
}

// forgetIfOld reports whether a query is to leave the cache.
func (p *pool) forgetIfOld(q *query, now time.Duration) bool {
	if q.answer == nil || now-q.sentAt < cacheTime {
		return false
	}
	p.queries.cachedBytes -= q.cachedBytes()
	return true
}
