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
	for _, workload := range []string{"produce", "consume", "end-to-end", "churn"} {
		measure(t, workload, "--upstream", cluster.Bootstrap(), "--acks=all", "-z=snappy", "--batch-records=10", "--pipelining=2", "-d=2s").
			expect(t, []string{"direct", "proxy"}, "requests_per_second")
	}
	if topics, err := kafka.Run(t.Context(), kafka.Topics, "--bootstrap-server", cluster.Bootstrap(), "--list"); err != nil || strings.TrimSpace(topics) != "" {
		t.Errorf("Kafka is left with %q (%v)", topics, err)
	}
}
