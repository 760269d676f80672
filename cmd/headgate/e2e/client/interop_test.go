//go:build interop

package client

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire/client"
)

const sessionLifetime = 3 * time.Second

func TestWithEmbeddedBroker(t *testing.T) {
	server := harness.Serve(t)
	t.Run("Java agrees", func(t *testing.T) { compareWithJava(t, server.Address(), "keys") })
	t.Run("kill -9", func(t *testing.T) {
		s := startStream(t, server.Address(), "stream")
		s.awaitProgress()
		server.Kill()
		server.Restart()
		s.awaitProgress()
		s.finish()
	})
}

func TestWithKafka(t *testing.T) {
	authority := harness.NewAuthority(t)
	certificate := authority.Issue("broker")
	cluster, err := kafka.Start(patient(t), kafka.Config{
		Nodes: 3, Listeners: []kafka.Listener{{Name: "SECURE", Protocol: "SASL_SSL"}}, Users: map[string]string{"alice": "secret"},
		CertificateFile: certificate.CertFile, KeyFile: certificate.KeyFile, CAFile: authority.File,
		Properties: map[string]string{
			"min.insync.replicas": "2", "listener.name.secure.connections.max.reauth.ms": fmt.Sprint(sessionLifetime.Milliseconds()),
		},
	})
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	proxy := harness.Serve(t, "--upstream", cluster.Bootstrap())
	proxy.WaitUntilReady()

	t.Run("Java agrees", func(t *testing.T) { compareWithJava(t, cluster.Bootstrap(), "keys") })
	t.Run("Java agrees through the proxy", func(t *testing.T) { compareWithJava(t, proxy.Address(), "proxied-keys") })
	t.Run("transactions", func(t *testing.T) {
		createTopic(t, cluster.Bootstrap(), "transactions", 1, nil)
		checkTransactions(t, cluster.Bootstrap(), "transactions")
	})
	t.Run("logins", func(t *testing.T) {
		createTopic(t, cluster.Bootstrap(), "secure", 1, nil)
		checkLogins(t, cluster.Addresses("SECURE"), authority)
	})
	t.Run("a topic with a small batch limit", func(t *testing.T) {
		createTopic(t, cluster.Bootstrap(), "small", 1, map[string]*string{"max.message.bytes": new("2000")})
		topic, lines := at(t, cluster.Bootstrap(), "small"), ""
		for number := range 1000 {
			lines += fmt.Sprintf("line %d\n", number)
		}
		result := topic.run("produce", lines+strings.Repeat("x", 3000)+"\n"+lines)
		harness.ExpectText(t, result.Stderr, "line 1001: ", "MESSAGE_TOO_LARGE", "1 of 2001 records failed")
		topic.expect(lines + lines)
	})
	t.Run("the leader is killed, with and without the proxy", func(t *testing.T) {
		streams := []*stream{startStream(t, cluster.Bootstrap(), "stream"), startStream(t, proxy.Address(), "proxied-stream")}
		const victim = 2
		for _, s := range streams {
			s.awaitProgress()
			s.expectLeader(victim)
		}
		cluster.Node(victim).Kill()
		for _, s := range streams {
			s.awaitProgress()
			s.finish()
		}
	})
}

func createTopic(t *testing.T, brokers, name string, partitions int32, configs map[string]*string) {
	c, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(brokers, ",")...))
	harness.Must(t, err)
	defer c.Close()
	admin := kadm.NewClient(c)
	nodes, err := admin.ListBrokers(patient(t))
	harness.Must(t, err)
	_, err = admin.CreateTopic(patient(t), partitions, int16(len(nodes)), configs, name)
	harness.Must(t, err)
	harness.AwaitLeaders(t, c, name)
}

// compareWithJava writes the same keys with produce, under every codec, and with Kafka's console producer. Kafka's
// console consumer must then read exactly those records, in order, with each key in one partition.
func compareWithJava(t *testing.T, brokers, name string) {
	const keyCount, partitions = 10_000, 7
	createTopic(t, brokers, name, partitions, nil)
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("abcXYZ019 -_é漢🙂")
	keys := make([]string, keyCount)
	for i := range keys {
		for range random.IntN(24) {
			keys[i] += string(alphabet[random.IntN(len(alphabet))])
		}
	}
	lines := func(writer string, first, count int) string {
		var text strings.Builder
		for i := first; i < first+count; i++ {
			fmt.Fprintf(&text, "%s\t%s %d\n", keys[i], writer, i)
		}
		return text.String()
	}
	codecs := []string{"none", "gzip", "snappy", "lz4", "zstd"}
	for i, codec := range codecs {
		at(t, brokers, name).produce(lines("ours", i*keyCount/len(codecs), keyCount/len(codecs)), "-K", `\t`, "-z", codec)
	}
	java, err := kafka.Command(patient(t), kafka.ConsoleProducer, "--bootstrap-server", brokers, "--topic", name, "--reader-property", "parse.key=true")
	harness.Must(t, err)
	java.Stdin = strings.NewReader(lines("java", 0, keyCount))
	harness.Must(t, java.Run())

	output, err := kafka.Run(patient(t), kafka.ConsoleConsumer, "--bootstrap-server", brokers, "--topic", name, "--from-beginning",
		"--max-messages", fmt.Sprint(2*keyCount), "--formatter-property", "print.partition=true", "--formatter-property", "print.key=true")
	harness.Must(t, err)
	placed, next := map[string]*[keyCount]string{"ours": {}, "java": {}}, map[string]int{}
	for line := range strings.Lines(output) {
		var (
			writer string
			number int
			fields = strings.Split(strings.TrimSuffix(line, "\n"), "\t") // partition, key, value
		)
		if _, err := fmt.Sscan(fields[len(fields)-1], &writer, &number); err != nil || len(fields) != 3 ||
			fields[1] != keys[number] || number < next[writer+fields[0]] {
			t.Fatalf("%q was not written, or not in that order", line)
		}
		placed[writer][number], next[writer+fields[0]] = fields[0], number+1
	}
	for i, key := range keys {
		if ours, java := placed["ours"][i], placed["java"][i]; ours == "" || ours != java {
			t.Fatalf("key %q is in %q, and Java put it in %q", key, ours, java)
		}
	}
	if read := strings.Count(at(t, brokers, name).consume(), "\n"); read != 2*keyCount || len(next) != 2*partitions {
		t.Errorf("the topic holds %d records, from %d pairs of writer and partition", read, len(next))
	}
}

func checkLogins(t *testing.T, seeds []string, authority *harness.Authority) {
	secured := func(mechanism, password string) target {
		file := harness.WriteFile(t, "login", fmt.Sprintf("mechanism=%s\nusername=alice\npassword=%s\n", mechanism, password))
		return at(t, strings.Join(seeds, ","), "secure", "--ssl-ca-file", authority.File, "--credentials-file", file, "--connect-timeout", "1m")
	}
	want := ""
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		secured(mechanism, "secret").produce(mechanism)
		want += mechanism + "\n"
		secured(mechanism, "secret").expect(want)
		expectOneLine(t, secured(mechanism, "wrong").run("produce", "a"), 1, "login failed", "alice")
	}

	// Requests to one node are not repeated, so an expired session would show as an error.
	credentials, err := client.NewCredentials("SCRAM-SHA-512", "alice", "secret")
	harness.Must(t, err)
	c, err := client.New(client.Config{Seeds: seeds, ConnConfig: client.ConnConfig{TLS: authority.ClientConfig(), Credentials: credentials}})
	harness.Must(t, err)
	defer func() { harness.Must(t, c.Close()) }()
	// Steady requests would race with the expiry, which comes soon after a renewal is due.
	for _, pause := range []time.Duration{0, sessionLifetime, sessionLifetime} {
		time.Sleep(pause)
		_, err := c.Do(patient(t), 1, kmsg.NewPtrListGroupsRequest())
		harness.Must(t, err)
	}
}
