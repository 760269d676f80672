//go:build interop

package broker

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestKafkasToolsDescribeTheCluster(t *testing.T) {
	server := harness.Serve(t, "--fsync=never")
	c, batch := dial(t, server.Address()), batchOf(t, []byte("value"))
	createTopic(t, c, "orders", 2)
	createTopic(t, c, "paged", 2001)
	ask[kmsg.Response](t, c, produceRequest("orders", batch))
	for command, want := range map[string][]string{
		"LogDirsCommand --describe --topic-list orders": {
			fmt.Sprintf(`{"partition":"orders-0","size":%d,`, len(batch)), `{"partition":"orders-1","size":0,`, `"error":null`,
		},
		"MetadataQuorumCommand describe --status":                                      {"LeaderId: 1", "MaxFollowerLag: 0", `CurrentVoters: [{"id": 1`, "CurrentObservers: []"},
		"MetadataQuorumCommand describe --replication":                                 {"Status 1 ", " Leader"},
		"FeatureCommand describe":                                                      {"Feature: metadata.version", "FinalizedVersionLevel: 4.1-IV1"},
		"LeaderElectionCommand --election-type preferred --topic orders --partition 1": {"Valid replica already elected for partitions orders-1"},
		"reassign.ReassignPartitionsCommand --list":                                    {"No partition reassignments found."},
		"TopicCommand --describe": {
			"Topic: orders Partition: 1 Leader: 1 Replicas: 1 Isr: 1 Elr: LastKnownElr:", "PartitionCount: 2001", "Topic: paged Partition: 2000 Leader: 1",
		},
		"ConfigCommand --describe --entity-type broker-loggers --entity-name 1": {"root=INFO"},
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			words := strings.Fields(command)
			printed, err := kafka.Run(ctx, "org.apache.kafka.tools."+words[0], append([]string{"--bootstrap-server", server.Address()}, words[1:]...)...)
			harness.Must(t, err)
			harness.ExpectText(t, strings.Join(strings.Fields(printed), " "), want...)
		})
	}
}
