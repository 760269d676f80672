package harness

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// AwaitLeaders waits until a leader serves every partition of the topics, and returns the ends of their logs.
//
// Kafka names a leader a little before that broker takes records. If it refuses an idempotent producer's first batch
// then, and takes the second, it refuses the first for good (KAFKA-15591). So a test starts such a producer only after this.
func AwaitLeaders(t testing.TB, client *kgo.Client, topics ...string) (ends kadm.ListedOffsets) {
	t.Helper()
	Eventually(t, "a leader to serve every partition", func() bool {
		var err error
		ends, err = kadm.NewClient(client).ListEndOffsets(t.Context(), topics...)
		return err == nil && len(ends) == len(topics) && ends.Error() == nil
	})
	return ends
}
