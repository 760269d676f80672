//go:build interop

package applications

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
)

// What the embedded broker lacks must give a client an error that says so.
func TestMissingFeaturesGiveTheClientsOwnError(t *testing.T) {
	t.Parallel()
	address := newScene(t).Address()
	type command = func(*testing.T) *exec.Cmd
	java := func(class string, arguments ...string) command {
		return func(t *testing.T) *exec.Cmd {
			return javaTool(t, class, address, append(arguments, "--topic", topic)...)
		}
	}
	confluent := python(clients.ConfluentKafka, "confluent.py")
	type failure struct {
		command command
		want    string
	}
	together(t, map[string]failure{
		"new group protocol/java": {java(kafka.ConsoleConsumer, "--command-property", "group.protocol=consumer"), "does not support the new CONSUMER group protocol"},
		"new group protocol/confluent-kafka in its debug log": {
			func(t *testing.T) *exec.Cmd { return confluent(t)(t, "consume", address, topic, group, "consumer") },
			"ConsumerGroupHeartbeatRequest not supported by broker",
		},
		"share groups/java": {java(kafka.ConsoleShareConsumer), "does not support the share group protocol"},
	}, func(t *testing.T, test failure) {
		client := start(t, test.command(t))
		eventually(t, "the error "+test.want, func() bool { return strings.Contains(client.stderr.String(), test.want) })
	})
}
