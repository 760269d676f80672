package dispatch_test

import (
	"testing"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

func TestEveryServedVersionCanBeDecoded(t *testing.T) {
	for key := range wire.MaxAPIKey + 1 {
		if versions, ok := dispatch.Served(key); ok && versions.Max > key.MaxVersion() {
			t.Errorf("%v is served up to %d, but decoded only up to %d", key, versions.Max, key.MaxVersion())
		}
	}
}

// librdkafka before 2.11.1 silently drops a feature unless the range holds one
// exact old version.
func TestServedRangesKeepEveryFeatureOfOldLibrdkafka(t *testing.T) {
	for key, needed := range map[wire.APIKey][]int16{
		wire.Produce: {0, 3, 7}, wire.Fetch: {4, 10}, wire.ListOffsets: {1}, wire.FindCoordinator: {0},
		wire.InitProducerID: {0, 3}, wire.OffsetCommit: {1, 2}, wire.OffsetFetch: {1}, wire.JoinGroup: {0},
		wire.SyncGroup: {0}, wire.Heartbeat: {0}, wire.LeaveGroup: {0}, wire.OffsetForLeaderEpoch: {2},
		wire.SASLHandshake: {0, 1}, wire.SASLAuthenticate: {0},
	} {
		for _, version := range needed {
			if versions, ok := dispatch.Served(key); !ok || !versions.Contains(version) {
				t.Errorf("%v is served in %v, without %d", key, versions, version)
			}
		}
	}
}
