//go:build interop

package applications

import (
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// The power cut is a kill, and then the data directory as it was a little earlier. The consumer is frozen until the log has
// more records than it had read. Only the first three clients would learn from the leader epoch what happened.
func TestConsumersSkipNothingAfterAPowerCut(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T) driver{
		"java":            javaConsole,
		"confluent-kafka": python(clients.ConfluentKafka, "confluent.py"),
		"franz-go":        goProgram("franz-go", ""),
		"kcat":            kcat,
		"kafka-python":    python(clients.KafkaPython, "kafka_python.py"),
		"sarama":          goProgram("sarama", ""),
	}, func(t *testing.T, prepare func(*testing.T) driver) {
		client, producer, s := prepare(t), kcat(t), newScene(t)
		s.produce(producer)
		consumer := s.consume(client)
		s.awaitCommit(s.sent, consumer)
		remains := t.TempDir()
		s.Signal(syscall.SIGSTOP) // or a checkpoint could rename a file under the copy
		harness.Must(t, os.CopyFS(remains, os.DirFS(s.DataDir)))
		s.Signal(syscall.SIGCONT)
		missing := func(values []string) []string {
			printed := consumer.lines()
			return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return slices.Contains(printed, value) })
		}
		lost := s.produce(producer)
		eventually(t, "the records that will be lost to be read", func() bool { return len(missing(lost)) == 0 })

		harness.Must(t, consumer.command.Process.Signal(syscall.SIGSTOP))
		s.Kill()
		harness.Must(t, os.RemoveAll(s.DataDir))
		harness.Must(t, os.CopyFS(s.DataDir, os.DirFS(remains)))
		s.Restart()
		next := s.produce(producer)
		s.produce(producer)
		last := s.produce(producer)
		harness.Must(t, consumer.command.Process.Signal(syscall.SIGCONT))

		eventually(t, "the last records to be read", func() bool { return len(missing(last)) == 0 })
		if skipped := missing(next); len(skipped) > 0 {
			t.Fatalf("skipped %v", skipped)
		}
	})
}
