package groups

// The records of consumer groups and group configs, whose layout docs/storage.md states. A member's profile is large and
// seldom changes, so it is kept apart from its assignment.

import (
	"bytes"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
)

const valueVersion = 0

func keyOf(kind journal.Kind, parts ...string) []byte {
	key := kbin.AppendUint16(nil, uint16(kind))
	for _, part := range parts {
		key = kbin.AppendCompactString(key, part)
	}
	return key
}

func consumerGroupKey(group string) []byte { return keyOf(journal.ConsumerGroup, group) }

func memberKey(kind journal.Kind, group, member string) []byte { return keyOf(kind, group, member) }

func patternRecordKey(group string, key patternKey) []byte {
	return keyOf(journal.ConsumerPattern, group, key.text, key.viewer)
}

func newValue() []byte { return kbin.AppendInt16(nil, valueVersion) }

func consumerGroupRecord(g *consumerGroup, topicsHash uint64) journal.Record {
	value := kbin.AppendInt32(kbin.AppendInt32(newValue(), g.epoch), g.targetEpoch)
	value = kbin.AppendInt64(kbin.AppendInt64(value, int64(topicsHash)), g.emptiedMillis)
	return journal.Record{Key: consumerGroupKey(g.id), Value: value}
}

func (g *consumerGroup) readHeader(value *kbin.Reader) {
	g.epoch, g.targetEpoch, g.topicsHash, g.emptiedMillis = value.Int32(), value.Int32(), uint64(value.Int64()), value.Int64()
}

func profileRecord(g *consumerGroup, m *consumerMember) journal.Record {
	value := kbin.AppendCompactNullableString(kbin.AppendCompactNullableString(newValue(), m.instanceID), m.rack)
	for _, text := range []string{m.client.ID, m.client.Host, m.pattern.text, m.pattern.viewer, m.assignor} {
		value = kbin.AppendCompactString(value, text)
	}
	value = kbin.AppendInt32(kbin.AppendInt32(value, m.rebalanceMillis), m.sessionMillis)
	value = kbin.AppendCompactArrayLen(appendNames(value, m.topics), len(m.protocols))
	for _, p := range m.protocols {
		value = kbin.AppendCompactBytes(kbin.AppendCompactString(value, p.name), p.metadata)
	}
	return journal.Record{Key: memberKey(journal.ConsumerProfile, g.id, m.id), Value: value}
}

func readProfile(value *kbin.Reader) (p consumerProfile) {
	p.instanceID, p.rack = value.CompactNullableString(), value.CompactNullableString()
	for _, text := range []*string{&p.client.ID, &p.client.Host, &p.pattern.text, &p.pattern.viewer, &p.assignor} {
		*text = value.CompactString()
	}
	p.rebalanceMillis, p.sessionMillis, p.topics = value.Int32(), value.Int32(), readNames(value)
	for range value.CompactArrayLen() {
		p.protocols = append(p.protocols, protocol{value.CompactString(), bytes.Clone(value.CompactBytes())})
	}
	return p
}

func assignmentRecord(g *consumerGroup, m *consumerMember) journal.Record {
	value := kbin.AppendInt8(kbin.AppendInt32(kbin.AppendInt32(newValue(), m.epoch), m.previousEpoch), int8(m.progress))
	value = appendPartitionList(value, m.target)
	for _, held := range []holdings{m.assigned, m.revoking} {
		partitions := sortedPartitions(held)
		value = appendPartitionList(value, partitions)
		for _, p := range partitions {
			value = kbin.AppendVarint(value, held[p])
		}
	}
	return journal.Record{Key: memberKey(journal.ConsumerAssignment, g.id, m.id), Value: value}
}

func (m *consumerMember) readAssignment(value *kbin.Reader) {
	m.epoch, m.previousEpoch, m.progress, m.target = value.Int32(), value.Int32(), progress(value.Int8()), readPartitionList(value)
	for _, held := range []holdings{m.assigned, m.revoking} {
		for _, p := range readPartitionList(value) {
			held[p] = value.Varint()
		}
	}
}

func patternRecord(g *consumerGroup, key patternKey) journal.Record {
	return journal.Record{Key: patternRecordKey(g.id, key), Value: appendNames(newValue(), g.patterns[key].topics)}
}

// configRecord is a tombstone if there are no configs.
func configRecord(group string, configs map[string]string) journal.Record {
	r := journal.Record{Key: keyOf(journal.GroupConfigs, group)}
	if len(configs) > 0 {
		r.Value = kbin.AppendCompactArrayLen(newValue(), len(configs))
		for _, name := range slices.Sorted(maps.Keys(configs)) {
			r.Value = kbin.AppendCompactString(kbin.AppendCompactString(r.Value, name), configs[name])
		}
	}
	return r
}

func readConfigs(value *kbin.Reader) map[string]string {
	configs := make(map[string]string)
	for range value.CompactArrayLen() {
		name := value.CompactString()
		configs[name] = value.CompactString()
	}
	return configs
}

func appendNames(value []byte, names []string) []byte {
	value = kbin.AppendCompactArrayLen(value, len(names))
	for _, name := range names {
		value = kbin.AppendCompactString(value, name)
	}
	return value
}

func readNames(value *kbin.Reader) (names []string) {
	for range value.CompactArrayLen() {
		names = append(names, value.CompactString())
	}
	return names
}

// appendPartitionList writes each topic's count, id and indexes, and ends with a count of none.
func appendPartitionList(value []byte, partitions []partition) []byte {
	for id, indexes := range byTopic(partitions) {
		value = kbin.AppendUuid(kbin.AppendCompactArrayLen(value, len(indexes)), id)
		for _, index := range indexes {
			value = kbin.AppendVarint(value, index)
		}
	}
	return kbin.AppendCompactArrayLen(value, 0)
}

func readPartitionList(value *kbin.Reader) (partitions []partition) {
	for count := value.CompactArrayLen(); count > 0; count = value.CompactArrayLen() {
		id := value.Uuid()
		for range count {
			partitions = append(partitions, partition{Topic: id, Index: value.Varint()})
		}
	}
	return partitions
}
