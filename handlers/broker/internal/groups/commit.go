package groups

import (
	"math"
	"slices"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const firstCommitVersionWithGroupNotFound = 9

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
}

func offsetBytes(p partition, value committed) int64 {
	return int64(offsetOverheadBytes + len(p.topic) + len(value.metadata))
}

func (c *Coordinator) setOffset(g *group, p partition, value committed) {
	c.dropOffset(g, p)
	g.offsets[p] = value
	c.charge(g, offsetBytes(p, value))
}

func (c *Coordinator) dropOffset(g *group, p partition) {
	if old, ok := g.offsets[p]; ok {
		delete(g.offsets, p)
		c.charge(g, -offsetBytes(p, old))
	}
}

// A commit is one partition of a request, and the place for its verdict in the response.
type commit struct {
	partition partition
	value     committed
	code      *int16
}

// CommitOffsets stores offsets, all in one batch, and replies when that is on disk.
func (c *Coordinator) CommitOffsets(request *kmsg.OffsetCommitRequest, reply func(*kmsg.OffsetCommitResponse)) {
	c.mu.Lock()
	defer c.unlock()
	response, commits := c.readCommits(request)
	finish := func(code wire.ErrorCode) {
		for _, each := range commits {
			*each.code = int16(code)
		}
		reply(response)
	}
	if len(commits) == 0 {
		post(c, reply, response)
		return
	}
	if code := c.checkCommitter(request); code != wire.None {
		post(c, finish, code)
		return
	}
	commits = c.refuseLongMetadata(commits)
	if code := c.applyCommits(request.Group, commits); code != wire.None {
		post(c, finish, code)
		return
	}
	c.whenDurable(finish)
}

// readCommits lays out the response and returns the commits whose partitions exist.
func (c *Coordinator) readCommits(request *kmsg.OffsetCommitRequest) (*kmsg.OffsetCommitResponse, []commit) {
	now := c.nowMillis()
	response := &kmsg.OffsetCommitResponse{Topics: make([]kmsg.OffsetCommitResponseTopic, len(request.Topics))}
	var commits []commit
	for i, asked := range request.Topics {
		results := make([]kmsg.OffsetCommitResponseTopicPartition, len(asked.Partitions))
		response.Topics[i] = kmsg.OffsetCommitResponseTopic{Topic: asked.Topic, Partitions: results}
		topic := c.store.Topic(asked.Topic)
		for j, p := range asked.Partitions {
			results[j].Partition = p.Partition
			if topic == nil || topic.Partition(p.Partition) == nil {
				results[j].ErrorCode = int16(wire.UnknownTopicOrPartition)
				continue
			}
			_, end := topic.Partition(p.Partition).Offsets()
			value := committed{
				offset: p.Offset, leaderEpoch: max(p.LeaderEpoch, -1), commitMillis: now, topicID: topic.ID, reached: min(p.Offset, end),
			}
			if p.Metadata != nil {
				value.metadata = *p.Metadata
			}
			if retention := request.RetentionTimeMillis; request.Version >= 2 && request.Version <= 4 && retention != -1 {
				value.expireMillis = now + min(max(retention, 0), math.MaxInt64-now)
			}
			commits = append(commits, commit{partition{topic.Name, p.Partition}, value, &results[j].ErrorCode})
		}
	}
	return response, commits
}

// checkCommitter lets members commit while joins are being collected, which is when they give up their partitions, but
// not between that and the new assignment. Outsiders may commit only to a group that has no members.
func (c *Coordinator) checkCommitter(request *kmsg.OffsetCommitRequest) wire.ErrorCode {
	g := c.groups[request.Group]
	outsider := request.Generation < 0 || request.Version == 0
	switch {
	case c.closed:
		return unavailable
	case len(request.Group) > maxNameBytes:
		return wire.InvalidGroupID
	case outsider && (g == nil || g.state == empty):
		return wire.None
	case g == nil && request.Version >= firstCommitVersionWithGroupNotFound:
		return wire.GroupIDNotFound
	case g == nil:
		return wire.IllegalGeneration
	}
	m, code := g.identify(request.MemberID, request.InstanceID)
	switch {
	case code != wire.None:
		return code
	case request.Generation != g.generation:
		return wire.IllegalGeneration
	case g.state == completing:
		return wire.RebalanceInProgress
	}
	c.renewSession(g, m)
	return wire.None
}

func (c *Coordinator) refuseLongMetadata(commits []commit) []commit {
	return slices.DeleteFunc(commits, func(each commit) bool {
		metadata := each.value.metadata
		// Despite the setting's name, Kafka counts characters.
		if len(metadata) <= maxNameBytes && utf8.RuneCountInString(metadata) <= c.config.MaxOffsetMetadataBytes {
			return false
		}
		*each.code = int16(wire.OffsetMetadataTooLarge)
		return true
	})
}

func (c *Coordinator) applyCommits(groupID string, commits []commit) wire.ErrorCode {
	if !c.commitsFit(groupID, commits) {
		return wire.InvalidCommitOffsetSize
	}
	records := make([]record, len(commits))
	for i, each := range commits {
		records[i] = offsetRecord(groupID, each.partition, each.value)
	}
	if code := c.write(slices.Values(records)); code != wire.None {
		return code
	}
	g := c.ensureGroup(groupID)
	for _, each := range commits {
		c.setOffset(g, each.partition, each.value)
	}
	return wire.None
}

// commitsFit checks the commits against the limits of one batch and of the whole state.
func (c *Coordinator) commitsFit(groupID string, commits []commit) bool {
	var existing map[partition]committed
	var batchBytes, growth int64
	if g := c.groups[groupID]; g != nil {
		existing = g.offsets
	} else {
		growth = groupBytes(groupID)
	}
	for _, each := range commits {
		size := offsetBytes(each.partition, each.value)
		batchBytes += size + int64(len(groupID))
		if old, ok := existing[each.partition]; ok {
			size = max(0, size-offsetBytes(each.partition, old)) // no credit: a partition may be named twice
		}
		growth += size
	}
	return batchBytes <= c.maxCommitBytes() && c.hasRoom(groupID, growth)
}
