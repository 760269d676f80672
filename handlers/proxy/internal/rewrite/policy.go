package rewrite

import "github.com/twmb/franz-go/pkg/kmsg"

// rule is what the proxy does about one API.
type rule struct {
	withheld   bool
	maxVersion int16

	// The rest is set only for an API whose responses are edited.
	firstEdited   int16
	firstFlexible int16
	layouts       []layout // by version
	edit          func(*editor)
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
var rules [kmsg.MaxKey + 1]rule

func init() {
	for key := range rules {
		if request := kmsg.RequestForKey(int16(key)); request != nil {
			rules[key].maxVersion = request.MaxVersion()
		} else {
			rules[key].withheld = true
		}
	}
	for _, key := range withheldAPIs {
		rules[key].withheld = true
	}
	// The last versions are spelt out: a newer kmsg must not raise them before
	// someone has checked the layout.
	for _, api := range []struct {
		key                   kmsg.Key
		first, last, flexible int16
		describe              func(b *builder, version int16)
		edit                  func(*editor)
	}{
		{kmsg.Produce, 10, 13, 9, produceLayout, (*editor).taggedHints},
		{kmsg.Fetch, 16, 18, 12, fetchLayout, (*editor).taggedHints},
		{kmsg.Metadata, 0, 13, 9, metadataLayout, (*editor).metadata},
		{kmsg.FindCoordinator, 0, 6, 3, findCoordinatorLayout, (*editor).findCoordinator},
		{kmsg.ApiVersions, 0, 5, 3, nil, (*editor).apiVersions},
		{kmsg.DescribeQuorum, 2, 2, 0, describeQuorumLayout, (*editor).describeQuorum},
		{kmsg.DescribeCluster, 0, 2, 0, describeClusterLayout, (*editor).describeCluster},
		{kmsg.ShareFetch, 0, 2, 0, shareFetchLayout, (*editor).hints},
		{kmsg.ShareAcknowledge, 0, 2, 0, shareAcknowledgeLayout, (*editor).hints},
	} {
		layouts := make([]layout, api.last+1)
		for version := api.first; version <= api.last; version++ {
			var b builder
			b.fixed(4) // correlation id
			if api.describe != nil {
				if version >= api.flexible {
					b.tags()
				}
				api.describe(&b, version)
			}
			layouts[version] = b.steps
		}
		rules[api.key] = rule{
			maxVersion: api.last, firstEdited: api.first, firstFlexible: api.flexible,
			layouts: layouts, edit: api.edit,
		}
	}
}

// Relayable returns the newest version of an API that is safe to relay. It
// returns false for an unknown API, and for one that only brokers and
// controllers use.
func Relayable(key int16) (maxVersion int16, ok bool) {
	if key < 0 || int(key) >= len(rules) || rules[key].withheld {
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
