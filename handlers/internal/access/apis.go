package access

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/refusal"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	groupKindDenial = "Headgate's policy does not cover share groups and streams groups, whose topics the broker chooses, so only super.users may use them"
	noRuleDenial    = "Headgate's policy has no rule for this API, so only super.users may use it"
)

// onCluster gives the APIs that need one operation on the cluster, whatever they name.
var onCluster = map[wire.APIKey]kmsg.ACLOperation{
	wire.DescribeACLs: describe, wire.CreateACLs: alter, wire.DeleteACLs: alter,
	wire.DescribeLogDirs: describe, wire.AlterReplicaLogDirs: alter,
	wire.ListPartitionReassignments: describe, wire.AlterPartitionReassignments: alter, wire.ElectLeaders: alter,
	wire.DescribeClientQuotas: describeConfigs, wire.AlterClientQuotas: alterConfigs, wire.ListConfigResources: describeConfigs,
	wire.DescribeUserSCRAMCredentials: describe, wire.AlterUserSCRAMCredentials: alter,
	wire.DescribeQuorum: describe, wire.AddRaftVoter: alter, wire.RemoveRaftVoter: alter,
	wire.UpdateFeatures: alter, wire.UnregisterBroker: alter, wire.UnregisterController: alter,
	wire.WriteTxnMarkers: alter,

	wire.InitializeShareGroupState: clusterAction, wire.ReadShareGroupState: clusterAction, wire.WriteShareGroupState: clusterAction,
	wire.DeleteShareGroupState: clusterAction, wire.ReadShareGroupStateSummary: clusterAction,
}

// decideByAPI is for the requests whose content does not matter.
func (c *check) decideByAPI(request kmsg.Request) {
	key := wire.APIKey(request.Key())
	if operation, listed := onCluster[key]; listed {
		if key != wire.WriteTxnMarkers || !c.mayOnCluster(clusterAction) {
			c.require(request, c.cluster(operation))
		}
		return
	}
	reason := refusal.Reason{Code: wire.ClusterAuthorizationFailed, Message: noRuleDenial}
	switch key {
	case wire.ShareGroupHeartbeat, wire.ShareGroupDescribe, wire.ShareFetch, wire.ShareAcknowledge,
		wire.DescribeShareGroupOffsets, wire.AlterShareGroupOffsets, wire.DeleteShareGroupOffsets,
		wire.StreamsGroupHeartbeat, wire.StreamsGroupDescribe, wire.StreamsGroupTopologyDescriptionUpdate:
		reason = refusal.Reason{Code: wire.GroupAuthorizationFailed, Message: groupKindDenial}
	case wire.CreateDelegationToken, wire.RenewDelegationToken, wire.ExpireDelegationToken, wire.DescribeDelegationToken:
		reason.Code = wire.DelegationTokenAuthorizationFailed
	default:
	}
	c.report(Denial{Reason: reason.Message})
	c.refuse(request, reason)
}

// Needs is the operation that a request needs on each topic, group and transactional id that it names.
// Zero means none.
type Needs struct{ Topic, Group, Transaction kmsg.ACLOperation }

// needs covers the frequent APIs. One that is allowed all of them passes as it is, and need not be decoded.
var needs = [wire.MaxAPIKey + 1]*Needs{
	wire.Produce:              {Topic: write, Transaction: write},
	wire.Fetch:                {Topic: read},
	wire.ListOffsets:          {Topic: describe},
	wire.OffsetForLeaderEpoch: {Topic: describe},
	wire.OffsetCommit:         {Topic: read, Group: read},
	wire.JoinGroup:            {Group: read},
	wire.SyncGroup:            {Group: read},
	wire.Heartbeat:            {Group: read},
	wire.LeaveGroup:           {Group: read},
	wire.AddOffsetsToTxn:      {Group: read, Transaction: write},
	wire.EndTxn:               {Transaction: write},
	wire.TxnOffsetCommit:      {Topic: read, Group: read, Transaction: write},

	wire.GetTelemetrySubscriptions: {},
	wire.PushTelemetry:             {},
}

// NeedsOf returns nil for an API that must always be given to [Decide].
func NeedsOf(key wire.APIKey) *Needs { return needs[key] }
