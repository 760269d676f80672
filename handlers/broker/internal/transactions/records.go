package transactions

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

// A producer's record is Kafka's TransactionLogValue, under a key of our own kind. Our additions are tagged fields.
const (
	valueVersion = 1

	previousTag = 10000 // producer id (8) | epoch (2)
	owedTag     = 10001 // each: topic id (16) | partition (4) | below (8) | producer id (8) | epoch (2) | commit (1)
	savedInTag  = 10002 // leader epoch (4)

	identityBytes = 10
	owedBytes     = 39
	savedInBytes  = 4
)

func keyOf(name string) []byte {
	key := kmsg.TxnMetadataKey{Version: int16(journal.Transaction), TransactionalID: name}
	return key.AppendTo(make([]byte, 0, 4+len(name)))
}

func appendIdentity(dst []byte, identity Identity) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(dst, uint64(identity.ProducerID)), uint16(identity.Epoch))
}

func readIdentity(data []byte) Identity {
	return Identity{int64(binary.BigEndian.Uint64(data)), int16(binary.BigEndian.Uint16(data[8:]))}
}

func (p *producer) record(s *state) journal.Record {
	value := kmsg.NewTxnMetadataValue()
	value.Version, value.ProducerID, value.ProducerEpoch = valueVersion, s.current.ProducerID, s.current.Epoch
	value.TimeoutMillis, value.State, value.StartTimestamp, value.LastUpdateTimestamp = s.timeoutMillis, s.status, s.startMillis, s.updateMillis
	if s.status == ongoing {
		value.Topics = p.topics()
	}
	tags := appendIdentity(make([]byte, 0, identityBytes+len(s.owed)*owedBytes+savedInBytes), s.previous)
	for _, owed := range s.owed {
		if owed.below == 0 {
			continue
		}
		tags = binary.BigEndian.AppendUint32(append(tags, owed.topicID[:]...), uint32(owed.index))
		tags = appendIdentity(binary.BigEndian.AppendUint64(tags, uint64(owed.below)), Identity{owed.marker.ProducerID, owed.marker.ProducerEpoch})
		tags = append(tags, 0)
		if owed.marker.Commit {
			tags[len(tags)-1] = 1
		}
	}
	value.UnknownTags.Set(previousTag, tags[:identityBytes])
	value.UnknownTags.Set(owedTag, tags[identityBytes:])
	value.UnknownTags.Set(savedInTag, binary.BigEndian.AppendUint32(tags[len(tags):], uint32(s.savedIn)))
	return journal.Record{Key: keyOf(p.name), Value: value.AppendTo(make([]byte, 0, 64+len(tags)))}
}

// readValue leaves out the partitions of topics that have been deleted.
func (c *Coordinator) readValue(p *producer, data []byte) error {
	var value kmsg.TxnMetadataValue
	if err := value.ReadFrom(data); err != nil {
		return err
	}
	status := value.State
	if value.Version != valueVersion || status != empty && status != ongoing && status != committed && status != aborted {
		return journal.ErrUnknownRecord
	}
	p.state = state{
		current: Identity{value.ProducerID, value.ProducerEpoch}, previous: Nobody, status: status,
		timeoutMillis: value.TimeoutMillis, startMillis: value.StartTimestamp, updateMillis: value.LastUpdateTimestamp,
		savedIn: c.options.Store.LeaderEpoch() - 1, // unless the record says
	}
	for _, topic := range value.Topics {
		for _, index := range topic.Partitions {
			if partition, ok := PartitionOf(c.options.Store.Topic(topic.Topic), index); ok {
				p.enlist(partition, 0)
			}
		}
	}
	var err error
	value.UnknownTags.Each(func(tag uint32, data []byte) {
		switch {
		case tag == previousTag && len(data) == identityBytes:
			p.previous = readIdentity(data)
		case tag == owedTag && len(data)%owedBytes == 0:
			p.owed = c.readOwed(data)
		case tag == savedInTag && len(data) == savedInBytes:
			p.savedIn = int32(binary.BigEndian.Uint32(data))
		case tag == previousTag || tag == owedTag || tag == savedInTag:
			err = fmt.Errorf("tag %d cannot have %d bytes", tag, len(data))
		}
	})
	return err
}

func (c *Coordinator) readOwed(data []byte) (all []owedMarker) {
	for ; len(data) > 0; data = data[owedBytes:] {
		partition, ok := PartitionOf(c.options.Store.TopicByID([16]byte(data)), int32(binary.BigEndian.Uint32(data[16:])))
		if !ok {
			continue
		}
		identity := readIdentity(data[28:])
		marker := wire.Marker{ProducerID: identity.ProducerID, ProducerEpoch: identity.Epoch, Commit: data[38] == 1, CoordinatorEpoch: CoordinatorEpoch}
		all = append(all, owedMarker{Partition: partition, marker: marker, below: int64(binary.BigEndian.Uint64(data[20:]))})
	}
	return all
}
