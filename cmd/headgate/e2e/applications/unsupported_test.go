//go:build interop

package applications

import (
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/bench/kafka"
)

// What the embedded broker lacks must give a client an error that says so.
func TestMissingFeaturesGiveTheClientsOwnError(t *testing.T) {
	t.Parallel()
	client := start(t, javaTool(t, kafka.ConsoleShareConsumer, newScene(t).Address(), "--topic", topic))
	const want = "does not support the share group protocol"
	eventually(t, "the error "+want, func() bool { return strings.Contains(client.stderr.String(), want) })
}
