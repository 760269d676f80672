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
		s.stage(r.Batch.ProducerID(), r.Batch.ProducerEpoch(), key.Group, p, value)
	default:
		s.set(key.Group, p, value)
	}
	return nil
}

// Recover squares the replayed offsets with the topics as they were recovered.
//
// It moves a committed or pending offset back to the end of its log if the records before it were lost. Some clients would take
// it for out of range and reset. And if the partition was restored by hand, new records reuse those offsets. The loss
// cannot be seen once the log has grown again, so the correction must be on disk before the broker serves. An offset
// that was committed beyond the end of a log that has lost nothing stays, as in Kafka.
//
// Such a group's members must go too: disband removes them, and returns the records that say so.
func (h Held) Recover(disband func(group string) []journal.Record) error {
	s := h.store
	s.dropOrphans(func(string) bool { return true })
	var corrections []journal.Record
	restaged := s.pendingToRestage()
	for _, each := range restaged {
		if s.isBeyondEnd(each.partition, each.value) {
			corrections = append(corrections, disband(each.group)...)
		}
	}
	for group, offsets := range s.groups {
		for p, value := range offsets {
			if !s.isBeyondEnd(p, value) {
				continue
			}
			corrections = append(corrections, disband(group)...) // first, since the offset gives nothing away once corrected
			value = s.movedBack(group, p, value)
			s.set(group, p, value)
			corrections = append(corrections, offsetRecord(group, p, value))
		}
	}
	if len(corrections)+len(restaged) == 0 {
		return nil
	}
	if err := s.writeCorrections(corrections, restaged); err != nil {
		return fmt.Errorf("move committed offsets back to the recovered logs' ends: %w", err)
	}
	return nil
}

type pendingOffset struct {
	groupPartition
	pending
}

// pendingToRestage returns the pending offsets that can still take effect, of each partition that needs a correction.
// The later record wins, so they are all written again, in their order.
func (s *Store) pendingToRestage() (all []pendingOffset) {
	for group, ofGroup := range s.pending {
		for p, candidates := range ofGroup {
			current := s.groups[group][p]
			isLost := func(each pending) bool { return s.isBeyondEnd(p, each.value) }
			if !s.isBeyondEnd(p, current) && !slices.ContainsFunc(candidates, isLost) {
				continue
			}
			for _, each := range candidates {
				if each.value.serial > current.serial {
					all = append(all, pendingOffset{groupPartition{group, p}, each})
				}
			}
		}
	}
	return all
}

func (s *Store) writeCorrections(corrections []journal.Record, restaged []pendingOffset) error {
	if len(corrections) > 0 {
		if err := s.options.Journal.WriteMany(slices.Values(corrections)); err != nil {
			return err
		}
	}
	for _, each := range restaged {
		if s.isBeyondEnd(each.partition, each.value) {
			each.value = s.movedBack(each.group, each.partition, each.value)
		}
		record := offsetRecord(each.group, each.partition, each.value)
		if err := s.options.Journal.WriteInTransaction(each.producerID, each.epoch, []journal.Record{record}); err != nil {
			return err
		}
		s.stage(each.producerID, each.epoch, each.group, each.partition, each.value)
	}
	return s.options.Journal.Sync()
}

func (s *Store) isBeyondEnd(p partition, value committed) bool {
	_, end := s.options.Topics.Topic(p.topic).Partition(p.index).Offsets()
	return value.reached > end
}

func (s *Store) movedBack(group string, p partition, value committed) committed {
	log := s.options.Topics.Topic(p.topic).Partition(p.index)
	_, end := log.Offsets()
	s.options.Logger.Warn().Str("group", group).Str("topic", p.topic).Int32("partition", p.index).
		Int64("committed", value.offset).Int64("end", end).Msg("moved a committed offset back to the end of the recovered log")
	value.offset, value.reached, value.leaderEpoch = end, end, min(value.leaderEpoch, log.EpochAt(end-1))
	return value
}
