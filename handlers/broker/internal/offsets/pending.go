package offsets

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

// A transaction's offsets are a transactional batch in the journal, as in Kafka. They are pending until its marker there.

const (
	firstStagingVersionWithMembers = 3
	firstStagingVersionByID        = 6
	// pendingOverheadBytes is what a pending offset is charged beyond a committed one: its entries in two maps.
	pendingOverheadBytes = 256
)

type pending struct {
	producerID int64
	epoch      int16
	value      committed
}

type groupPartition struct {
	group string
	partition
}

// Staging is a TxnOffsetCommit on its way. It belongs to the goroutine that handles the request.
type Staging struct {
	store    *Store
	request  *kmsg.TxnOffsetCommitRequest // borrowed until Reply
	response *kmsg.TxnOffsetCommitResponse
	commits  []Commit // those without a verdict of their own
	code     wire.ErrorCode
}

// NewStaging reads a request. Call Write, if the transaction allows that, and then Reply.
func (s *Store) NewStaging(request *kmsg.TxnOffsetCommitRequest) *Staging {
	staging := &Staging{store: s, request: request}
	staging.read()
	return staging
}

// Empty reports whether the request names no partition that exists.
func (t *Staging) Empty() bool { return len(t.commits) == 0 }

func (t *Staging) read() {
	s, request := t.store, t.request
	now := s.nowMillis()
	t.response = &kmsg.TxnOffsetCommitResponse{Topics: make([]kmsg.TxnOffsetCommitResponseTopic, len(request.Topics))}
	for i, asked := range request.Topics {
		results := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(asked.Partitions))
		t.response.Topics[i] = kmsg.TxnOffsetCommitResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: results}
		topic, unknown := s.findTopic(request.Version >= firstStagingVersionByID, asked.Topic, asked.TopicID)
		for j, p := range asked.Partitions {
			results[j].Partition = p.Partition
			if topic == nil || topic.Partition(p.Partition) == nil {
				results[j].ErrorCode = int16(unknown)
				continue
			}
			value := newCommitted(topic, p.Partition, p.Offset, p.LeaderEpoch, p.Metadata, now)
			t.commits = append(t.commits, Commit{partition{topic.Name, p.Partition}, value, &results[j].ErrorCode})
		}
	}
}

// Write checks the member, and makes the offsets pending. The caller keeps the transaction from ending meanwhile.
func (t *Staging) Write() {
	s, request := t.store, t.request
	sender := Committer{Group: request.Group, Generation: -1, Version: request.Version, Transactional: true}
	if request.Version >= firstStagingVersionWithMembers {
		sender.MemberID, sender.InstanceID, sender.Generation = request.MemberID, request.InstanceID, request.Generation
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t.commits = slices.DeleteFunc(t.commits, func(each Commit) bool {
		if s.isOrphan(each.partition, each.value) { // deleted since the request was read
			*each.code = int16(wire.UnknownTopicOrPartition)
		}
		return *each.code != 0
	})
	if t.commits, t.code = s.admit(sender, t.commits); t.code != wire.None || t.Empty() {
		return
	}
	if s.options.Journal.WriteInTransaction(request.ProducerID, request.ProducerEpoch, recordsOf(request.Group, t.commits)) != nil {
		t.code = journal.Unavailable
		return
	}
	for _, each := range t.commits {
		s.stage(request.ProducerID, request.ProducerEpoch, request.Group, each.partition, each.value)
	}
}

// Reply answers with refusal, if that is an error, and otherwise once the offsets are on disk: the transaction
// outlives a restart, and must not then commit without them.
func (t *Staging) Reply(refusal wire.ErrorCode, reply func(*kmsg.TxnOffsetCommitResponse)) {
	if refusal != wire.None {
		t.code = refusal
	}
	t.request = nil
	t.store.finish(t.commits, t.code, func() { reply(t.response) })
}

// EndTransaction writes a marker to the journal, with which the producer's pending offsets take effect or are dropped.
// It returns the offset after the marker.
func (s *Store) EndTransaction(marker wire.Marker) (end int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if end, err = s.options.Journal.WriteMarker(marker); err == nil {
		s.settle(marker)
	}
	return end, err
}

func pendingBytes(p partition, value committed) int64 {
	return offsetBytes(p, value) + pendingOverheadBytes
}

func (s *Store) stage(producerID int64, epoch int16, group string, p partition, value committed) {
	s.unstage(group, p, func(old pending) bool { return old.producerID == producerID })
	if s.pending[group] == nil {
		s.pending[group] = make(map[partition][]pending)
	}
	if s.staged[producerID] == nil {
		s.staged[producerID] = make(map[groupPartition]struct{})
	}
	value.serial = s.nextSerial()
	s.pending[group][p] = append(s.pending[group][p], pending{producerID, epoch, value})
	s.staged[producerID][groupPartition{group, p}] = struct{}{}
	s.options.Budget.Charge(pendingBytes(p, value))
}

// unstage drops some of a partition's pending offsets.
func (s *Store) unstage(group string, p partition, unwanted func(pending) bool) {
	ofGroup := s.pending[group]
	if ofGroup[p] == nil {
		return
	}
	ofGroup[p] = slices.DeleteFunc(ofGroup[p], func(each pending) bool {
		if !unwanted(each) {
			return false
		}
		s.options.Budget.Charge(-pendingBytes(p, each.value))
		if delete(s.staged[each.producerID], groupPartition{group, p}); len(s.staged[each.producerID]) == 0 {
			delete(s.staged, each.producerID)
		}
		return true
	})
	if len(ofGroup[p]) == 0 {
		delete(ofGroup, p)
	}
	if len(ofGroup) == 0 {
		delete(s.pending, group)
	}
}

// settle follows a marker. Of two offsets the one that was written later wins, since that is the one that compaction keeps.
func (s *Store) settle(marker wire.Marker) {
	for key := range s.staged[marker.ProducerID] {
		s.unstage(key.group, key.partition, func(each pending) bool {
			if each.producerID != marker.ProducerID {
				return false
			}
			if marker.Commit && each.value.serial > s.groups[key.group][key.partition].serial {
				s.put(key.group, key.partition, each.value)
			}
			return true
		})
	}
}
