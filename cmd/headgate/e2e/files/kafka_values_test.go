//go:build interop

package files

import (
	"regexp"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
)

// unservable matches the values that Kafka's parser takes, and with which no server works: they admit
// no client, ask for more threads or partitions than the stated limits, or leave no session timeout.
var unservable = regexp.MustCompile(`^(max\.connections?(\.creation\.rate)?=0|num\.(io\.threads|network\.threads|partitions)=(65536|2147483647)|` +
	`group\.min\.session\.timeout\.ms=2147483647|group\.max\.session\.timeout\.ms=(-\d+|\+?\d{1,3}))$`)

func TestEveryValueThatKafkaTakesLoads(t *testing.T) {
	var keys []string
	for _, match := range regexp.MustCompile(`--([a-z-]+)`).FindAllStringSubmatch(settings.Help(), -1) {
		keys = append(keys, strings.ReplaceAll(match[1], "-", "."))
	}
	accepted, err := kafka.Run(t.Context(), "testdata/KafkaValues.java", keys...)
	harness.Must(t, err)
	lines := strings.Split(strings.TrimSpace(accepted), "\n")
	if len(lines) < 300 {
		t.Fatalf("Kafka accepted only %d values", len(lines))
	}
	for _, line := range lines {
		_, err := settings.Sources{File: harness.WriteFile(t, "server.properties", line)}.Load()
		if (err != nil) != unservable.MatchString(line) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
