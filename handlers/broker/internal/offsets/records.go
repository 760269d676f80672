package offsets

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
)

// An offset's record is Kafka's own, so its formatters can read it.
const offsetValueVersion = 4

// Our additions to an offset's value are tagged fields, each an int64, which Kafka's readers skip.
const (
	expireTag  = 10000 // absent: the broker's retention applies
	reachedTag = 10001 // absent: the offset itself
)

func offsetKey(group string, p partition) []byte {
	key := kmsg.OffsetCommitKey{Version: int16(journal.Offset), Group: group, Topic: p.topic, Partition: p.index}
	return key.AppendTo(nil)
}

func offsetRecord(group string, p partition, c committed) journal.Record {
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
	return journal.Record{Key: offsetKey(group, p), Value: value.AppendTo(nil)}
}

func readOffsetValue(data []byte) (committed, error) {
	var value kmsg.OffsetCommitValue
	if err := value.ReadFrom(data); err != nil {
		return committed{}, err
	}
	if value.Version != offsetValueVersion {
		return committed{}, journal.ErrUnknownRecord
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
