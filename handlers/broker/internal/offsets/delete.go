package offsets

import (
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

// Held is the store while its lock is held.
type Held struct{ store *Store }

// Hold runs work under the lock. It is for changes that depend on a group's members: work may take their lock too.
func (s *Store) Hold(work func(Held)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work(Held{s})
}

// Groups lists those for which Has is true.
func (h Held) Groups() iter.Seq[string] {
	return func(yield func(string) bool) {
		for group := range h.store.groups {
			if !yield(group) {
				return
			}
		}
		for group := range h.store.pending {
			if h.store.groups[group] == nil && !yield(group) {
				return
			}
		}
	}
}

// Has reports whether a group has offsets, committed or pending, which keep it from expiring.
func (h Held) Has(group string) bool {
	return h.store.groups[group] != nil || h.store.pending[group] != nil
}

// DeleteGroup removes all of a group's offsets.
func (h Held) DeleteGroup(group string) error {
	partitions := slices.Collect(maps.Keys(h.store.groups[group]))
	return h.store.delete(group, slices.AppendSeq(partitions, maps.Keys(h.store.pending[group])))
}

// Delete removes the offsets that a request names, except of topics that the group reads, and fills in the response.
func (h Held) Delete(request *kmsg.OffsetDeleteRequest, reads func(topic string) bool, response *kmsg.OffsetDeleteResponse) error {
	s := h.store
	selected := make(map[partition]bool)
	for _, asked := range request.Topics {
		topic := s.options.Topics.Topic(asked.Topic)
		results := make([]kmsg.OffsetDeleteResponseTopicPartition, len(asked.Partitions))
		for i, each := range asked.Partitions {
			results[i].Partition = each.Partition
			p := partition{asked.Topic, each.Partition}
			switch _, exists := s.groups[request.Group][p]; {
			case topic == nil || topic.Partition(p.index) == nil:
				results[i].ErrorCode = int16(wire.UnknownTopicOrPartition)
			case reads(p.topic):
				results[i].ErrorCode = int16(wire.GroupSubscribedToTopic)
			case exists || s.pending[request.Group][p] != nil:
				selected[p] = true
			}
		}
		response.Topics = append(response.Topics, kmsg.OffsetDeleteResponseTopic{Topic: asked.Topic, Partitions: results})
	}
	return s.delete(request.Group, slices.Collect(maps.Keys(selected)))
}

// Expire removes a group's offsets that nobody has used for the retention time. Those of topics that it reads are in
// use, and all were until usedMillis.
func (h Held) Expire(group string, reads func(topic string) bool, usedMillis int64) error {
	s := h.store
	now := s.nowMillis()
	var expired []partition
	for p, value := range s.groups[group] {
		due := value.expireMillis
		if due == 0 {
			due = max(value.commitMillis, usedMillis) + s.options.Retention.Milliseconds()
		}
		if now >= due && !reads(p.topic) && s.pending[group][p] == nil {
			expired = append(expired, p)
		}
	}
	return s.delete(group, expired)
}

// delete forgets the offsets only if their tombstones could be written, lest a restart bring them back.
func (s *Store) delete(group string, partitions []partition) error {
	err := s.options.Journal.WriteMany(func(yield func(journal.Record) bool) {
		for _, p := range partitions {
			if !yield(journal.Record{Key: offsetKey(group, p)}) {
				return
			}
		}
	})
	if err == nil {
		for _, p := range partitions {
			s.drop(group, p)
		}
	}
	return err
}

// TopicDeleted drops every group's offsets for a topic that has been deleted.
func (s *Store) TopicDeleted(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropOrphans(func(topic string) bool { return topic == name })
}

// dropOrphans removes offsets whose topic is gone or has been created anew. It need not wait for the disk, nor mind a
// failed write: the topic's ID gives such an offset away at the next start.
func (s *Store) dropOrphans(suspect func(topic string) bool) {
	for group, ofGroup := range s.pending {
		for p := range ofGroup {
			if suspect(p.topic) {
				s.unstage(group, p, func(each pending) bool { return s.isOrphan(p, each.value) })
			}
		}
	}
	for group, offsets := range s.groups {
		var orphans []partition
		for p, value := range offsets {
			if suspect(p.topic) && s.isOrphan(p, value) {
				orphans = append(orphans, p)
			}
		}
		if s.delete(group, orphans) != nil {
			for _, p := range orphans {
				s.drop(group, p)
			}
		}
	}
}

func (s *Store) isOrphan(p partition, value committed) bool {
	topic := s.options.Topics.Topic(p.topic)
	return topic == nil || topic.ID != value.topicID || topic.Partition(p.index) == nil
}
