package groups

import (
	"bytes"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
)

// A classic group's record is Kafka's own, so its formatters can read it.
const groupValueVersion = 3

func groupKey(groupID string) []byte {
	key := kmsg.GroupMetadataKey{Version: int16(journal.ClassicGroup), Group: groupID}
	return key.AppendTo(nil)
}

func groupRecord(g *group, members []*member) journal.Record {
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
	return journal.Record{Key: groupKey(g.id), Value: value.AppendTo(nil)}
}

// readGroupValue returns a value that owns its bytes.
func readGroupValue(data []byte) (*kmsg.GroupMetadataValue, error) {
	value := new(kmsg.GroupMetadataValue)
	if err := value.ReadFrom(bytes.Clone(data)); err != nil {
		return nil, err
	}
	if value.Version != groupValueVersion {
		return nil, journal.ErrUnknownRecord
	}
	if len(value.Members) > 0 && (value.Protocol == nil || value.Leader == nil) {
		return nil, errors.New("a group with members lacks its protocol or its leader")
	}
	return value, nil
}
