//go:build interop || soak

package outages

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// acks is a producer's default for the setting of that name.
type acks int

const (
	acksAll acks = iota
	acksLeader
	acksNone
)

// A library is a Kafka client, with what its defaults promise.
type library struct {
	name string
	// givesUp marks a producer whose retries run out within seconds. How many of its records fail while its
	// connections are refused depends on timing, directly too, so those counts are shown and not compared.
	givesUp    bool
	acks       acks
	idempotent bool

	words       []string // its program's command line, up to the common arguments
	environment []string
}

func installLibraries(t *testing.T) []library {
	goClients := filepath.Join(t.TempDir(), "goclients")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", goClients, "./testdata/goclients")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the Go clients: %v\n%s", err, output)
	}
	java, err := kafka.Command(t.Context(), "testdata/Stream.java")
	harness.Must(t, err)
	return []library{
		{name: "Java", idempotent: true, words: java.Args},
		{name: "librdkafka", words: []string{clients.Python(t, clients.ConfluentKafka), "testdata/confluent.py"}},
		{name: "kafka-python", idempotent: true, words: []string{clients.Python(t, clients.KafkaPython), "testdata/kafka_python.py"}},
		{name: "franz-go", idempotent: true, words: []string{goClients, "franz-go"}},
		{
			name: "KafkaJS", givesUp: true, words: []string{clients.Program(t, "node"), "testdata/kafkajs.js"},
			environment: []string{"NODE_PATH=" + clients.NodeModules(t, clients.KafkaJS)},
		},
		{name: "sarama", givesUp: true, acks: acksLeader, words: []string{goClients, "sarama"}},
		{name: "kafka-go", givesUp: true, acks: acksNone, words: []string{goClients, "kafka-go"}},
	}
}

func (l library) command(ctx context.Context, addresses, topic string, environment []string) *kafka.Cmd {
	command := exec.CommandContext(ctx, l.words[0], slices.Concat(l.words[1:], []string{addresses, topic})...)
	command.Env = slices.Concat(command.Environ(), l.environment, environment)
	return &kafka.Cmd{Cmd: command}
}
