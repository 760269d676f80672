package offsets

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
)

// Readers loads the store in the journal's replay, before anything else uses it.
func (s *Store) Readers() journal.Readers {
	return journal.Readers{journal.Offset: s.replay, journal.Marker: s.replayMarker}
}

func (s *Store) replayMarker(r journal.Record) error {
	marker, ok := r.Batch.Marker()
	if !ok {
		return journal.ErrUnknownRecord
	}
	s.settle(marker)
	return nil
}

func (s *Store) replay(r journal.Record) error {
	var key kmsg.OffsetCommitKey
	if err := key.ReadFrom(r.Key); err != nil {
		return err
	}
	p := partition{key.Topic, key.Partition}
	if r.Value == nil {
		s.drop(key.Group, p)
		return nil
	}
	value, err := readOffsetValue(r.Value)
	switch {
	case err != nil:
		return err
	case r.Batch != nil && r.Batch.IsTransactional():
		s.stage(r.Batch.ProducerID(), key.Group, p, value)
	default:
		s.set(key.Group, p, value)
	}
	return nil
}

// Recover squares the replayed offsets with the topics as they were recovered.
//
// It moves a committed offset back to the end of its log if the records before it were lost. Some clients would take
// it for out of range and reset. And if the partition was restored by hand, new records reuse those offsets. The loss
// cannot be seen once the log has grown again, so the correction must be on disk before the broker serves. An offset
// that was committed beyond the end of a log that has lost nothing stays, as in Kafka.
//
// Such a group's members must go too: disband removes them, and returns the records that say so.
func (h Held) Recover(disband func(group string) []journal.Record) error {
	s := h.store
	s.dropOrphans(func(string) bool { return true })
	var corrections []journal.Record
	for group, offsets := range s.groups {
		for p, value := range offsets {
			log := s.options.Topics.Topic(p.topic).Partition(p.index)
			_, end := log.Offsets()
			if value.reached <= end {
				continue
			}
			s.options.Logger.Warn().Str("group", group).Str("topic", p.topic).Int32("partition", p.index).
				Int64("committed", value.offset).Int64("end", end).Msg("moved a committed offset back to the end of the recovered log")
			corrections = append(corrections, disband(group)...) // first, since the offset gives nothing away once corrected
			value.offset, value.reached, value.leaderEpoch = end, end, min(value.leaderEpoch, log.EpochAt(end-1))
			s.set(group, p, value)
			corrections = append(corrections, offsetRecord(group, p, value))
		}
	}
	if len(corrections) == 0 {
		return nil
	}
	err := s.options.Journal.WriteMany(slices.Values(corrections))
	if err == nil {
		err = s.options.Journal.Sync()
	}
	if err != nil {
		return fmt.Errorf("move committed offsets back to the recovered logs' ends: %w", err)
	}
	return nil
}
