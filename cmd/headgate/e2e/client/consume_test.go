package client

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func connect(t *testing.T, cluster *kfake.Cluster, options ...kgo.Opt) *kgo.Client {
	c, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("t"))...)
	harness.Must(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestConsumeStartsWhereItIsTold(t *testing.T) {
	cluster, topic := startFake(t, 1)
	c, noon := connect(t, cluster), time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)
	var records []*kgo.Record // one batch, so that a start inside it is tested
	for hour := range 4 {
		records = append(records, &kgo.Record{Value: fmt.Append(nil, hour), Timestamp: noon.Add(time.Duration(hour) * time.Hour)})
	}
	harness.Must(t, c.ProduceSync(patient(t), records...).FirstErr())
	for from, want := range map[string]string{
		"beginning": "0\n1\n2\n3\n", "end": "", "2": "2\n3\n", "99": "",
		"2024-03-01T14:30:00+02:00": "1\n2\n3\n", "2024-02-01": "0\n1\n2\n3\n", "15m": "",
	} {
		topic.expect(want, "--from", from)
	}
	topic.expect("0\n1\n", "-c", "2")

	var upTo kadm.Offsets
	upTo.AddOffset("t", 0, 3, -1)
	_, err := kadm.NewClient(c).DeleteRecords(patient(t), upTo)
	harness.Must(t, err)
	result := topic.run("consume", "", "-e", "--from", "1")
	if result.Stdout != "3\n" || result.Stderr != "partition 0: it begins at offset 3\n" {
		t.Errorf("got %+v", result)
	}
}

func TestConsumeReadsTheChosenPartitions(t *testing.T) {
	_, topic := startFake(t, 3)
	topic.produce("zero", "-p", "0")
	topic.produce("two", "-p", "2", "-H", "a=b=c")
	topic.expect("two\n", "-p", "1,2")
	topic.expect("", "-p", "1")
	harness.ExpectText(t, topic.consume("--json"), `"value":"zero","headers":[]`, `"value":"two","headers":[{"key":"a","value":"b=c"}]`)
}

func TestConsumePrintsJSONThatLosesNothing(t *testing.T) {
	cluster, topic := startFake(t, 1)
	record := &kgo.Record{Key: []byte{0xff, 0}, Timestamp: time.UnixMilli(1700000000123), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("<é\n")}}}
	harness.Must(t, connect(t, cluster).ProduceSync(patient(t), record).FirstErr())
	topic.expect(`{"topic":"t","partition":0,"offset":0,"timestamp":1700000000123,"key":{"base64":"/wA="},"value":null,`+
		`"headers":[{"key":"h","value":"<é\n"}]}`+"\n", "--json")
}

func TestConsumeEndsAfterATransactionMarkerWithoutPrintingIt(t *testing.T) {
	cluster, topic := startFake(t, 1)
	c := connect(t, cluster, kgo.TransactionalID("writer"))
	harness.Must(t, c.BeginTransaction())
	harness.Must(t, c.ProduceSync(patient(t), kgo.StringRecord("committed")).FirstErr())
	harness.Must(t, c.EndTransaction(patient(t), kgo.TryCommit))
	topic.expect("committed\n")
}

func TestConsumeFollowsTheLeader(t *testing.T) {
	cluster, topic := startFake(t, 1)
	consuming := topic.start("consume")
	for round := range int32(3) {
		harness.Must(t, cluster.MoveTopicPartition("t", 0, round%2))
		topic.produce(fmt.Sprint(round))
		if line := consuming.line(); line != fmt.Sprint(round) {
			t.Fatalf("round %d printed %q", round, line)
		}
	}
	if rest, code := consuming.interrupt(); len(rest) > 0 || code != 0 {
		t.Errorf("it ended with %q and exit code %d: %s", rest, code, &consuming.stderr)
	}
}
