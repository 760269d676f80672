package client

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestConsumeReadsOnlyWhatIsCommitted(t *testing.T) {
	address := harness.Serve(t).Address()
	admin, err := kgo.NewClient(kgo.SeedBrokers(address))
	harness.Must(t, err)
	defer admin.Close()
	// The second makes the log compress each batch anew, which must stay transactional.
	for _, compression := range []string{"producer", "zstd"} {
		_, err := kadm.NewClient(admin).CreateTopic(patient(t), 1, 1, map[string]*string{"compression.type": &compression}, compression)
		harness.Must(t, err)
		checkTransactions(t, address, compression)
	}
}

// checkTransactions needs an empty topic of one partition. A record's time is noon plus a second for each offset.
func checkTransactions(t *testing.T, brokers, name string) {
	topic, noon := at(t, brokers, name), time.Now().Add(-time.Hour).Truncate(time.Second)
	timeOf := func(offset int) time.Time { return noon.Add(time.Duration(offset) * time.Second) }
	writer := func(options ...kgo.Opt) *kgo.Client {
		c, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.DefaultProduceTopic(name))...)
		harness.Must(t, err)
		t.Cleanup(c.Close)
		return c
	}
	plain, first, second := writer(), writer(kgo.TransactionalID(name+"-first")), writer(kgo.TransactionalID(name+"-second"))
	write := func(c *kgo.Client, offset int, value string) {
		record := &kgo.Record{Value: []byte(value), Timestamp: timeOf(offset)}
		harness.Must(t, c.ProduceSync(patient(t), record).FirstErr())
		if record.Offset != int64(offset) {
			t.Fatalf("%q is at offset %d, want %d", value, record.Offset, offset)
		}
	}
	begin := func(c *kgo.Client, offset int, value string) {
		harness.Must(t, c.BeginTransaction())
		write(c, offset, value)
	}
	// A marker is written after its transaction's end has been answered.
	end := func(c *kgo.Client, outcome kgo.TransactionEndTry, markerAt string) {
		harness.Must(t, c.EndTransaction(patient(t), outcome))
		harness.Eventually(t, "the marker is written", func() bool {
			return !strings.Contains(topic.run("consume", "", "-e", "--from", "99").Stderr, "ends at offset "+markerAt+"\n")
		})
	}

	begin(first, 0, "aborted")
	begin(second, 1, "committed beside it")
	write(first, 2, "aborted too")
	end(first, kgo.TryAbort, "3")
	end(second, kgo.TryCommit, "4")
	begin(first, 5, "committed after it")
	end(first, kgo.TryCommit, "6")
	begin(first, 7, "open")
	write(plain, 8, "behind the open one")
	write(plain, 9, "last")

	topic.expect("committed beside it\ncommitted after it\n")
	topic.expect("committed after it\n", "--from", "2")
	topic.expect("committed beside it\n", "-c", "1")
	topic.expect("", "--from", "8")
	topic.expect("aborted\ncommitted beside it\naborted too\ncommitted after it\nopen\nbehind the open one\nlast\n",
		"--isolation-level", "read_uncommitted")
	harness.ExpectText(t, topic.run("consume", "", "-e").Stderr, "a transaction is open at offset 7")
	expectOneLine(t, topic.run("consume", "", "--isolation-level", "serializable"), 2, "read_uncommitted")

	fromTime, fromOffset := topic.start("consume", "--from", timeOf(1).Format(time.RFC3339)), topic.start("consume", "--from", "9")
	for _, want := range []string{"committed beside it", "committed after it"} {
		if line := fromTime.line(); line != want {
			t.Fatalf("got %q, want %q", line, want)
		}
	}
	end(first, kgo.TryAbort, "10")
	if line := fromTime.line(); line != "behind the open one" {
		t.Errorf("after the abort came %q", line)
	}
	if line := fromOffset.line(); line != "last" {
		t.Errorf("from offset 9 came %q", line)
	}
}
