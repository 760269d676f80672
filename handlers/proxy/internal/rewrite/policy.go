package rewrite

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/wire"
)

// rule is what the proxy does about one API.
type rule struct {
	maxVersion int16 // -1 for an API that is not relayed

	// The rest is set only for an API whose responses are edited.
	firstEdited int16
	query       *schema.Query
	edit        func(e *editor, first schema.Field)
}

// withheldAPIs pass between brokers and controllers. Several carry addresses
// that have no counterpart at the proxy, and Envelope can wrap any response.
var withheldAPIs = []kmsg.Key{
	kmsg.LeaderAndISR, kmsg.StopReplica, kmsg.UpdateMetadata, kmsg.ControlledShutdown,
	kmsg.Vote, kmsg.BeginQuorumEpoch, kmsg.EndQuorumEpoch, kmsg.AlterPartition,
	kmsg.Envelope, kmsg.FetchSnapshot, kmsg.BrokerRegistration, kmsg.BrokerHeartbeat,
	kmsg.AllocateProducerIDs, kmsg.ControllerRegistration, kmsg.AssignReplicasToDirs,
	kmsg.UpdateRaftVoter,
}

// rules is filled by init, because editing ApiVersions reads it.
var rules [wire.MaxAPIKey + 1]rule

func init() {
	const address, list = schema.Node | schema.Host | schema.Port, schema.Array | schema.Element
	var (
		brokers      = schema.Responses(address | list | schema.EndpointType | schema.TagCount | schema.TagSize)
		coordinators = schema.Responses(address | schema.ErrorCode)
		listeners    = schema.Responses(schema.Host | list)
		versions     = schema.Responses(schema.ErrorCode | schema.APIKey | schema.MinVersion | schema.MaxVersion | list)
	)
	rules = [len(rules)]rule{
		wire.Produce:          {firstEdited: 10, query: brokers, edit: (*editor).taggedBrokers},
		wire.Fetch:            {firstEdited: 16, query: brokers, edit: (*editor).taggedBrokers},
		wire.Metadata:         {query: brokers, edit: (*editor).replaceBrokers},
		wire.FindCoordinator:  {query: coordinators, edit: (*editor).findCoordinator},
		wire.APIVersions:      {query: versions, edit: (*editor).apiVersions},
		wire.DescribeQuorum:   {firstEdited: 2, query: listeners, edit: (*editor).describeQuorum},
		wire.DescribeCluster:  {query: brokers, edit: (*editor).describeCluster},
		wire.ShareFetch:       {query: brokers, edit: (*editor).replaceBrokers},
		wire.ShareAcknowledge: {query: brokers, edit: (*editor).replaceBrokers},
	}
	for key := range rules {
		rules[key].maxVersion = schema.Newest(wire.APIKey(key))
	}
	for _, key := range withheldAPIs {
		rules[key].maxVersion = -1
	}
}

// Relayable returns the newest version of an API that is safe to relay. It
// returns false for an unknown API, and for one that only brokers and
// controllers use.
func Relayable(key int16) (maxVersion int16, ok bool) {
	if key < 0 || int(key) >= len(rules) || rules[key].maxVersion < 0 {
		return 0, false
	}
	return rules[key].maxVersion, true
}

// Needed reports whether responses of this API and version must go through
// [Response], or through a [Scanner].
func Needed(key, version int16) bool {
	maxVersion, ok := Relayable(key)
	return ok && rules[key].edit != nil && rules[key].firstEdited <= version && version <= maxVersion
}

// Streamable reports whether the API's only addresses are leader hints that
// follow record data, which [RemoveHints] can take out.
func Streamable(key int16) bool {
	return key == int16(kmsg.Fetch) || key == int16(kmsg.ShareFetch)
}
