//go:build interop

package network

import (
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// None of Kafka's keys may pass for a typing mistake, and none of its defaults for a bad value.
func TestEverySettingOfKafkaLoadsAtItsDefault(t *testing.T) {
	defaults, err := kafka.Run(t.Context(), "testdata/KafkaDefaults.java")
	harness.Must(t, err)
	ours := harness.Run(t, "config", "show").Stdout
	var file strings.Builder
	for line := range strings.Lines(defaults) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		unset := value == "" && (strings.Contains(ours, " "+key+"=") || key == "log.dirs" || key == "log.retention.minutes")
		if !unset && value != "GSSAPI" {
			file.WriteString(line)
		}
	}
	if lines := strings.Count(file.String(), "\n"); lines < 200 {
		t.Fatalf("Kafka listed only %d settings", lines)
	}
	wantOutput(t, harness.Run(t, "config", "check", "--config", harness.WriteFile(t, "server.properties", file.String())), "PLAINTEXT :9092")
}
