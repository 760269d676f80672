package offsets

import (
	"math"
	"slices"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

const firstCommitVersionByID = 10

// A Commit is one partition of a request, and the place for its verdict in the response.
type Commit struct {
	partition partition
	value     committed
	code      *int16
}

// Partition says what is committed.
func (c Commit) Partition() (topicID [16]byte, index int32) {
	return c.value.topicID, c.partition.index
}

// Commit stores offsets, all in one batch, and replies when that is on disk.
func (s *Store) Commit(request *kmsg.OffsetCommitRequest, reply func(*kmsg.OffsetCommitResponse)) {
	sender := Committer{
		Group: request.Group, MemberID: request.MemberID, InstanceID: request.InstanceID, Generation: request.Generation, Version: request.Version,
	}
	if request.Version == 0 {
		sender.Generation = -1
	}
	s.mu.Lock()
	response, commits := s.readCommits(request)
	commits, code := s.admit(sender, commits)
	if code == wire.None {
		code = s.apply(request.Group, commits)
	}
	s.mu.Unlock()

	s.finish(commits, code, func() { reply(response) })
}

// finish gives the commits their verdict, after a sync if they were written, and then replies.
func (s *Store) finish(commits []Commit, code wire.ErrorCode, reply func()) {
	finish := func(code wire.ErrorCode) {
		for _, each := range commits {
			*each.code = int16(code)
		}
		reply()
	}
	if code != wire.None || len(commits) == 0 {
		finish(code)
		return
	}
	s.options.Journal.AfterSync(func(err error) { finish(journal.Code(err)) })
}

// readCommits lays out the response and returns the commits whose partitions exist. It needs the lock, or a topic
// could be deleted, and its offsets with it, before these are stored.
func (s *Store) readCommits(request *kmsg.OffsetCommitRequest) (*kmsg.OffsetCommitResponse, []Commit) {
	now := s.nowMillis()
	response := &kmsg.OffsetCommitResponse{Topics: make([]kmsg.OffsetCommitResponseTopic, len(request.Topics))}
	var commits []Commit
	for i, asked := range request.Topics {
		results := make([]kmsg.OffsetCommitResponseTopicPartition, len(asked.Partitions))
		response.Topics[i] = kmsg.OffsetCommitResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: results}
		topic, unknown := s.findTopic(request.Version >= firstCommitVersionByID, asked.Topic, asked.TopicID)
		for j, p := range asked.Partitions {
			results[j].Partition = p.Partition
			if topic == nil || topic.Partition(p.Partition) == nil {
				results[j].ErrorCode = int16(unknown)
				continue
			}
			value := newCommitted(topic, p.Partition, p.Offset, p.LeaderEpoch, p.Metadata, now)
			if retention := request.RetentionTimeMillis; request.Version >= 2 && request.Version <= 4 && retention != -1 {
				value.expireMillis = now + min(max(retention, 0), math.MaxInt64-now)
			}
			commits = append(commits, Commit{partition{topic.Name, p.Partition}, value, &results[j].ErrorCode})
		}
	}
	return response, commits
}

// admit checks the sender and the limits. It returns the commits that have no verdict of their own, and theirs.
func (s *Store) admit(sender Committer, commits []Commit) ([]Commit, wire.ErrorCode) {
	if len(commits) == 0 {
		return nil, wire.None
	}
	if code := s.options.Membership.AdmitCommit(sender, commits); code != wire.None {
		return commits, code
	}
	commits = s.refuseLongMetadata(commits)
	if !s.fit(sender, commits) {
		return commits, wire.InvalidCommitOffsetSize
	}
	return commits, wire.None
}

func (s *Store) refuseLongMetadata(commits []Commit) []Commit {
	return slices.DeleteFunc(commits, func(each Commit) bool {
		metadata := each.value.metadata
		// Despite the setting's name, Kafka counts characters.
		if len(metadata) <= journal.MaxNameBytes && utf8.RuneCountInString(metadata) <= s.options.MaxMetadataBytes {
			return false
		}
		*each.code = int16(wire.OffsetMetadataTooLarge)
		return true
	})
}

// fit checks the commits against the limits of one batch and of the whole state.
func (s *Store) fit(sender Committer, commits []Commit) bool {
	group := sender.Group
	existing := s.groups[group]
	var batchBytes, growth int64
	for _, each := range commits {
		size := offsetBytes(each.partition, each.value)
		batchBytes += size + int64(len(group))
		switch old, ok := existing[each.partition]; {
		case sender.Transactional && (!ok || len(s.pending[group][each.partition]) > 1):
			size += pendingOverheadBytes
		case ok: // Two pending offsets beside it are let in even when the state is full, so that its group goes on working.
			size = max(0, size-offsetBytes(each.partition, old)) // no credit: a partition may be named twice
		}
		growth += size
	}
	return batchBytes <= s.options.Budget.maxCommitBytes() && s.options.Budget.HasRoom(group, growth)
}

func recordsOf(group string, commits []Commit) []journal.Record {
	records := make([]journal.Record, len(commits))
	for i, each := range commits {
		records[i] = offsetRecord(group, each.partition, each.value)
	}
	return records
}

func (s *Store) apply(group string, commits []Commit) wire.ErrorCode {
	if err := s.options.Journal.Write(recordsOf(group, commits)...); err != nil {
		return journal.Unavailable
	}
	for _, each := range commits {
		s.set(group, each.partition, each.value)
	}
	return wire.None
}
