//go:build interop

package bench

import (
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/bench/kafka"
)

func TestAgainstKafkaDirectAndThroughTheProxy(t *testing.T) {
	cluster, err := kafka.Start(t.Context(), kafka.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	const records, writes = " -z=snappy --batch-records=10", " --acks=all --pipelining=2"
	for _, workload := range []string{"produce" + records + writes, "consume" + records, "end-to-end" + records + writes, "churn"} {
		measure(t, append(strings.Fields(workload), "--upstream", cluster.Bootstrap(), "-d=2s")...).
			expect(t, []string{"direct", "proxy"}, "requests_per_second")
	}
	upgraded := measure(t, "--through=upgrade", "--upstream", cluster.Bootstrap(), "--serve-flag=fan-in=true")
	if !strings.HasSuffix(upgraded.ending(t), "none was lost or doubled.") || upgraded.total("lost_connections") < 4 {
		t.Errorf("through an upgrade: %+v", upgraded)
	}
	if topics, err := kafka.Run(t.Context(), kafka.Topics, "--bootstrap-server", cluster.Bootstrap(), "--list"); err != nil || strings.TrimSpace(topics) != "" {
		t.Errorf("Kafka is left with %q (%v)", topics, err)
	}
}
