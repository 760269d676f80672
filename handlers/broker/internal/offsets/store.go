// Package offsets keeps the offsets that groups have committed. Who may commit is the business of a [Membership].
//
// The offsets have a lock of their own, which is taken before the membership's. A commit holds it from the check of
// its sender to its write. So whoever is given a partition after that check fetches the offset after that write, and
// yet no heartbeat waits for a commit.
//
// Nothing waits for the disk: a call that needs it takes a reply function, which runs exactly once, outside the lock,
// on any goroutine, and must not block. Requests are borrowed for the call.
package offsets

import (
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// overheadBytes is what an offset is charged beyond its strings: its struct and map entry.
const overheadBytes = 160

// Membership knows the groups. It is called under the offsets' lock.
type Membership interface {
	// AdmitCommit says whether the sender may commit these partitions now. An outsider's first commit makes its group.
	AdmitCommit(sender Committer, commits []Commit) wire.ErrorCode
	// AdmitFetch says whether the sender may read the group's offsets. An outsider has no member ID and a negative epoch.
	AdmitFetch(group string, memberID *string, epoch int32) wire.ErrorCode
}

// Committer is the sender of an OffsetCommit or a TxnOffsetCommit, as it presents itself.
type Committer struct {
	Group         string
	MemberID      string
	InstanceID    *string
	Generation    int32 // or member epoch; negative from an outsider, and in versions that lack it
	Version       int16 // of the request, on which some error codes depend
	Transactional bool
}

// Options is what a Store works with.
type Options struct {
	Topics           *storage.Store
	Journal          *journal.Journal
	Membership       Membership
	Budget           *Budget
	Retention        time.Duration // how long offsets outlive their last use
	MaxMetadataBytes int
	Now              func() time.Time
	Logger           zerolog.Logger
}

// Store holds every group's offsets. Its methods are safe for any goroutine.
type Store struct {
	options Options

	mu      sync.Mutex // guards the rest, in which no inner map is empty
	groups  map[string]map[partition]committed
	pending map[string]map[partition][]pending    // of open transactions, by group
	staged  map[int64]map[groupPartition]struct{} // the same, by producer id
	serial  uint64
}

// New returns an empty store, for the journal to be replayed into.
func New(options Options) *Store {
	return &Store{
		options: options, groups: make(map[string]map[partition]committed),
		pending: make(map[string]map[partition][]pending), staged: make(map[int64]map[groupPartition]struct{}),
	}
}

type partition struct {
	topic string
	index int32
}

type committed struct {
	offset       int64
	leaderEpoch  int32
	metadata     string
	commitMillis int64
	expireMillis int64    // set only by old clients that choose their own retention
	topicID      [16]byte // keeps the offset from passing to a later topic of the same name
	reached      int64    // offset, or the log's end at the commit if that was lower
	serial       uint64   // orders the records in the journal; not on disk
}

func newCommitted(topic *storage.Topic, index int32, offset int64, leaderEpoch int32, metadata *string, nowMillis int64) committed {
	_, end := topic.Partition(index).Offsets()
	value := committed{offset: offset, leaderEpoch: max(leaderEpoch, -1), commitMillis: nowMillis, topicID: topic.ID, reached: min(offset, end)}
	if metadata != nil {
		value.metadata = *metadata
	}
	return value
}

func offsetBytes(p partition, value committed) int64 {
	return int64(overheadBytes + len(p.topic) + len(value.metadata))
}

func (s *Store) nextSerial() uint64 {
	s.serial++
	return s.serial
}

// set takes in the journal's newest record.
func (s *Store) set(group string, p partition, value committed) {
	value.serial = s.nextSerial()
	s.put(group, p, value)
}

func (s *Store) put(group string, p partition, value committed) {
	offsets := s.groups[group]
	if offsets == nil {
		offsets = make(map[partition]committed)
		s.groups[group] = offsets
	}
	growth := offsetBytes(p, value)
	if old, ok := offsets[p]; ok {
		growth -= offsetBytes(p, old)
	}
	offsets[p] = value
	s.options.Budget.Charge(growth)
}

// drop takes in a tombstone, which also supersedes the pending offsets before it.
func (s *Store) drop(group string, p partition) {
	s.unstage(group, p, func(pending) bool { return true })
	offsets := s.groups[group]
	if old, ok := offsets[p]; ok {
		delete(offsets, p)
		s.options.Budget.Charge(-offsetBytes(p, old))
	}
	if len(offsets) == 0 {
		delete(s.groups, group)
	}
}

// findTopic finds a topic as a request names it. The code is for the partitions that it does not have.
func (s *Store) findTopic(byID bool, name string, id [16]byte) (*storage.Topic, wire.ErrorCode) {
	if !byID {
		return s.options.Topics.Topic(name), wire.UnknownTopicOrPartition
	}
	if topic := s.options.Topics.TopicByID(id); topic != nil {
		return topic, wire.UnknownTopicOrPartition
	}
	return nil, wire.UnknownTopicID
}

func (s *Store) nowMillis() int64 { return s.options.Now().UnixMilli() }
