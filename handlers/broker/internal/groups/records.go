package groups

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The records are Kafka's own, so its formatters can read them. A key starts with its kind, a value with its version.
const (
	offsetKeyKind      = 1
	offsetValueVersion = 4
	groupKeyKind       = 2
	groupValueVersion  = 3
)

// Our additions to an offset's value are tagged fields, each an int64, which Kafka's readers skip.
const (
	expireTag  = 10000 // absent: the broker's retention applies
	reachedTag = 10001 // absent: the offset itself
)

var errUnknownRecord = errors.New("unknown kind or version of record")

func offsetKey(groupID string, p partition) []byte {
	key := kmsg.OffsetCommitKey{Version: offsetKeyKind, Group: groupID, Topic: p.topic, Partition: p.index}
	return key.AppendTo(nil)
}

func groupKey(groupID string) []byte {
	key := kmsg.GroupMetadataKey{Version: groupKeyKind, Group: groupID}
	return key.AppendTo(nil)
}

func offsetRecord(groupID string, p partition, c committed) record {
	value := kmsg.OffsetCommitValue{
		Version: offsetValueVersion, Offset: c.offset, LeaderEpoch: c.leaderEpoch, Metadata: c.metadata,
		CommitTimestamp: c.commitMillis, TopicID: c.topicID,
	}
	if c.expireMillis != 0 {
		value.UnknownTags.Set(expireTag, binary.BigEndian.AppendUint64(nil, uint64(c.expireMillis)))
	}
	if c.reached != c.offset {
		value.UnknownTags.Set(reachedTag, binary.BigEndian.AppendUint64(nil, uint64(c.reached)))
	}
	return record{offsetKey(groupID, p), value.AppendTo(nil)}
}

func readOffsetValue(data []byte) (committed, error) {
	var value kmsg.OffsetCommitValue
	if err := value.ReadFrom(data); err != nil {
		return committed{}, err
	}
	if value.Version != offsetValueVersion {
		return committed{}, errUnknownRecord
	}
	c := committed{
		offset: value.Offset, leaderEpoch: value.LeaderEpoch, metadata: value.Metadata,
		commitMillis: value.CommitTimestamp, topicID: value.TopicID, reached: value.Offset,
	}
	fields := map[uint32]*int64{expireTag: &c.expireMillis, reachedTag: &c.reached}
	var err error
	value.UnknownTags.Each(func(tag uint32, data []byte) {
		switch field := fields[tag]; {
		case field == nil:
		case len(data) != 8:
			err = fmt.Errorf("tag %d has %d bytes, not 8", tag, len(data))
		default:
			*field = int64(binary.BigEndian.Uint64(data))
		}
	})
	return c, err
}

func groupRecord(g *group, members []*member) record {
	value := kmsg.GroupMetadataValue{
		Version: groupValueVersion, ProtocolType: g.protocolType, Generation: g.generation, CurrentStateTimestamp: g.stateMillis,
	}
	if len(members) > 0 {
		value.Protocol, value.Leader = &g.protocol, &g.leader
	}
	for _, m := range members {
		value.Members = append(value.Members, kmsg.GroupMetadataValueMember{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.client.ID, ClientHost: m.client.Host,
			RebalanceTimeoutMillis: m.rebalanceMillis, SessionTimeoutMillis: m.sessionMillis,
			Subscription: m.metadata(g.protocol), Assignment: m.assignment,
		})
	}
	return record{groupKey(g.id), value.AppendTo(nil)}
}

// readGroupValue returns a value that owns its bytes.
func readGroupValue(data []byte) (*kmsg.GroupMetadataValue, error) {
	value := new(kmsg.GroupMetadataValue)
	if err := value.ReadFrom(bytes.Clone(data)); err != nil {
		return nil, err
	}
	if value.Version != groupValueVersion {
		return nil, errUnknownRecord
	}
	if len(value.Members) > 0 && (value.Protocol == nil || value.Leader == nil) {
		return nil, errors.New("a group with members lacks its protocol or its leader")
	}
	return value, nil
}
