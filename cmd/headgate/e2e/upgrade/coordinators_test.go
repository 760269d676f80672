package upgrade

import (
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestAnOpenTransactionCommitsAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	s := newSite(t, false, harness.Options{})
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.Address()), kgo.DefaultProduceTopic(topic), kgo.AllowAutoTopicCreation(), kgo.TransactionalID("ledger"))
	harness.Must(t, err)
	defer producer.Close()
	harness.Must(t, producer.BeginTransaction())
	const records = 3
	for number := range records {
		harness.Must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(strconv.Itoa(number))).FirstErr())
		harness.Must(t, s.Upgrade())
	}
	harness.Must(t, producer.EndTransaction(t.Context(), kgo.TryCommit))

	reader, err := kgo.NewClient(kgo.SeedBrokers(s.Address()), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	harness.Must(t, err)
	defer reader.Close()
	expectNumbers(t, topic, readNumbers(t, reader, records), records)
}
