//go:build interop

package deploy

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const (
	topic      = "orders"
	keys       = 24 // for each producer, to reach every partition
	roundPause = 20 * time.Millisecond
	maxRounds  = 30_000
)

// A load is two producers, franz-go's and Java's, and a consumer in a group,
// all with their default retries. Each round writes its number under every key.
type load struct {
	t        *testing.T
	producer *kgo.Client
	java     *kafka.Cmd
	javaLog  background
	lines    io.WriteCloser // Java's input
	stop     func()         // ends the rounds

	mutex    sync.Mutex
	rounds   int            // written
	next     map[string]int // by key, the round that the consumer expects
	failures []error
}

func startLoad(t *testing.T, address string, authority *harness.Authority) *load {
	l := &load{t: t, next: map[string]int{}}
	connect := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.DialTLSConfig(authority.ClientConfig()),
			kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))...)
		harness.Must(t, err)
		t.Cleanup(client.Close)
		return client
	}
	l.producer = connect(kgo.DefaultProduceTopic(topic))
	consumer := connect(kgo.ConsumerGroup("shop"), kgo.ConsumeTopics(topic))
	l.startJava(address, authority)

	var writing, reading sync.WaitGroup
	stopped := make(chan struct{})
	writing.Go(func() { l.write(stopped) })
	reading.Go(func() { l.read(consumer) })
	l.stop = sync.OnceFunc(func() { close(stopped); writing.Wait() })
	t.Cleanup(func() { l.stop(); reading.Wait() })
	return l
}

func (l *load) startJava(address string, authority *harness.Authority) {
	t := l.t
	// The console producer lowers the library's retries and request timeout; these restore them.
	config := harness.WriteFile(t, "client.properties", fmt.Sprintf(`security.protocol=SASL_SSL
ssl.truststore.type=PEM
ssl.truststore.location=%s
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password=%q;
enable.idempotence=true
retries=2147483647
request.timeout.ms=30000
linger.ms=5
`, authority.File, user, password))
	var err error
	l.java, err = kafka.Command(within(t), kafka.ConsoleProducer, "--bootstrap-server", address, "--topic", topic,
		"--command-config", config, "--reader-property", "parse.key=true")
	harness.Must(t, err)
	l.lines, err = l.java.StdinPipe()
	harness.Must(t, err)
	l.javaLog = newBackground(t, l.java.Cmd)
	harness.Must(t, l.java.Start())
}

func (l *load) fail(err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if err != nil && len(l.failures) < 10 {
		l.failures = append(l.failures, err)
	}
}

func (l *load) write(stopped <-chan struct{}) {
	for round := range maxRounds {
		select {
		case <-stopped:
			return
		case <-time.After(roundPause):
		}
		var lines strings.Builder
		for key := range keys {
			record := kgo.KeyStringRecord(fmt.Sprint("go", key), strconv.Itoa(round))
			l.producer.Produce(l.t.Context(), record, func(_ *kgo.Record, err error) { l.fail(err) })
			fmt.Fprintf(&lines, "java%d\t%d\n", key, round)
		}
		_, err := io.WriteString(l.lines, lines.String())
		l.fail(err)
		l.mutex.Lock()
		l.rounds++
		l.mutex.Unlock()
	}
}

func (l *load) read(consumer *kgo.Client) {
	for l.t.Context().Err() == nil {
		// An error here is a lost connection, which the client mends. A lost record shows below.
		consumer.PollFetches(l.t.Context()).EachRecord(func(record *kgo.Record) {
			l.mutex.Lock()
			want := l.next[string(record.Key)]
			l.next[string(record.Key)]++
			l.mutex.Unlock()
			if string(record.Value) != strconv.Itoa(want) {
				l.fail(fmt.Errorf("key %s has round %s in place of %d", record.Key, record.Value, want))
			}
		})
	}
}

// snapshot also ends the test if a record has failed.
func (l *load) snapshot() (rounds int, next map[string]int) {
	l.t.Helper()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	harness.Must(l.t, errors.Join(l.failures...))
	return l.rounds, maps.Clone(l.next)
}

// await waits until the consumer has that many rounds of every key.
func (l *load) await(rounds int) {
	l.t.Helper()
	harness.Eventually(l.t, fmt.Sprintf("%d rounds to arrive", rounds), func() bool {
		_, next := l.snapshot()
		maps.DeleteFunc(next, func(_ string, count int) bool { return count < rounds })
		return len(next) == 2*keys
	})
}

// flows waits for records that are yet to be written to arrive.
func (l *load) flows() {
	l.t.Helper()
	rounds, _ := l.snapshot()
	l.await(rounds + 25)
}

// finish checks that every record was acknowledged, and arrived once and in order.
func (l *load) finish() {
	l.t.Helper()
	l.stop()
	harness.Must(l.t, l.producer.Flush(within(l.t)))
	harness.Must(l.t, l.lines.Close())
	harness.Must(l.t, l.java.Wait())
	if strings.Contains(l.javaLog.log(), "Error when sending message") {
		l.t.Error("Java's producer failed a record")
	}
	rounds, _ := l.snapshot()
	l.await(rounds)
	l.t.Logf("%d records", 2*keys*rounds)
}
