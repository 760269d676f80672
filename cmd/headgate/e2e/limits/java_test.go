//go:build interop

package limits

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestJavaConsumesManyPartitions(t *testing.T) {
	const group = "an-application-with-a-name-of-ordinary-length"
	x := &trial{T: t, budget: smallBudget}
	names := x.serveManyPartitions(1)
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	run := func(program string, arguments ...string) string {
		output, err := kafka.Run(ctx, program, append(arguments, "--bootstrap-server", x.server.Address(), "--group", group)...)
		if err != nil {
			t.Fatalf("%.2000s\nThe server closed connections: %q", err, x.server.LogLines("over the limit"))
		}
		return output
	}
	// The consumer commits every partition as it closes.
	output := run(kafka.ConsoleConsumer, "--topic", names[0], "--from-beginning", "--max-messages=1", "--timeout-ms="+strconv.Itoa(int(harness.Patience.Milliseconds())))
	if output != "the last\n" {
		t.Fatalf("got %q. The server closed connections: %.600q", output, x.server.LogLines("over the limit"))
	}
	if committed := strings.Count(run(kafka.ConsumerGroups, "--describe"), names[0]); committed != manyPartitions {
		t.Errorf("%d partitions have an offset", committed)
	}
	x.checkSurvival()
}
