//go:build interop

package proxy

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// teamGrants are what Kafka's documentation gives a Streams application and a transactional producer.
const teamGrants = `  "User:NAME":
    allow:
      - {topic: NAME-in, operations: [Read, Write]}
      - {topic: NAME-out, operations: [Read, Write]}
      - {topic: "NAME-app*", operations: [All]}
      - {group: "NAME-*", operations: [Read]}
      - {transactional_id: "NAME-*", operations: [Write]}
`

func (g guarded) javaProperties(name string) string {
	return harness.WriteFile(g.t, "client.properties", fmt.Sprintf("bootstrap.servers=%s\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"+
		"sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username=%q password=%q;\n", g.Address(), name, password))
}

func (g guarded) kcat(name string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(within(g.t), clients.Program(g.t, "kcat"), append([]string{
		"-b", g.Address(), "-Xsecurity.protocol=SASL_PLAINTEXT", "-Xsasl.mechanism=PLAIN", "-Xsasl.username=" + name, "-Xsasl.password=" + password,
	}, arguments...)...)
	command.SysProcAttr = harness.DieWithTheTest()
	return command
}

func TestAPolicyBeforeAnOpenKafka(t *testing.T) {
	cluster, err := kafka.Start(within(t), kafka.Config{})
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	direct, err := kgo.NewClient(kgo.SeedBrokers(cluster.Bootstrap()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(64<<10))
	harness.Must(t, err)
	t.Cleanup(direct.Close)
	t.Run("two teams keep apart", func(t *testing.T) { checkTeams(t, cluster.Bootstrap(), direct) })
	t.Run("quotas hold", func(t *testing.T) { checkQuotas(t, cluster.Bootstrap(), direct) })
}

func checkTeams(t *testing.T, upstream string, direct *kgo.Client) {
	topics := []string{"alice-in", "alice-out", "bob-in", "bob-out"}
	_, err := kadm.NewClient(direct).CreateTopics(within(t), 1, 1, nil, topics...)
	harness.Must(t, err)
	harness.AwaitLeaders(t, direct, topics...)
	g := startGuarded(t, "principals:\n"+strings.ReplaceAll(teamGrants, "NAME", "alice")+strings.ReplaceAll(teamGrants, "NAME", "bob"),
		"--upstream", upstream, "--upstream-auth=own", "--fan-in")
	for _, team := range [][2]string{{"alice", "bob"}, {"bob", "alice"}} {
		own, other := team[0], team[1]
		output, err := kafka.Run(within(t), "testdata/Team.java", g.javaProperties(own), own, other)
		harness.Must(t, err)
		harness.ExpectText(t, output, "classic: tea=3", "consumer: tea=3",
			strings.ReplaceAll("topics: [@-app-counts-changelog, @-app-counts-repartition, @-in, @-out]", "@", own),
			strings.ReplaceAll("groups: [@-app, @-classic, @-consumer]", "@", own),
			"write: TopicAuthorizationException", "read: TopicAuthorizationException", "delete: TopicAuthorizationException",
			"join: GroupAuthorizationException", "join anew: GroupAuthorizationException", "fence: TransactionalIdAuthorizationException")

		for arguments, want := range map[string]string{
			"-P -t OWN-out": "", "-C -e -t OWN-in": "tea\ntea\ntea", "-G OWN-kcat -o beginning -c 1 OWN-in": "tea", "-L": "4 topics",
			"-P -t OTHER-in": "Topic authorization failed", "-C -e -t OTHER-in": "Topic authorization failed", "-G OTHER-app OWN-in": "denied by Headgate's policy",
		} {
			command := g.kcat(own, strings.Fields(strings.NewReplacer("OWN", own, "OTHER", other).Replace(arguments))...)
			command.Stdin = strings.NewReader("from kcat\n")
			printed, err := command.CombinedOutput()
			harness.ExpectText(t, string(printed), want)
			equal(t, arguments+" fails", err != nil, strings.Contains(arguments, "OTHER"))
		}
	}
}

// endless gives lines of a thousand bytes.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("v", 999)+"\n"), nil }

type byteCounter struct{ atomic.Int64 }

func (c *byteCounter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

// checkQuotas has each client go as fast as it can, far below what the machine could carry.
func checkQuotas(t *testing.T, upstream string, direct *kgo.Client) {
	const quota, window, neighbourInterval = 1 << 20, 20 * time.Second, 50 * time.Millisecond
	producers, admin := []string{"java", "java-0", "librdkafka", "librdkafka-0"}, kadm.NewClient(direct)
	topics := append([]string{"stock", "neighbour"}, producers...)
	_, err := admin.CreateTopics(within(t), 1, 1, nil, topics...)
	harness.Must(t, err)
	harness.AwaitLeaders(t, direct, topics...)
	var stock []*kgo.Record
	for range 60_000 {
		stock = append(stock, &kgo.Record{Topic: "stock", Value: make([]byte, 999)})
	}
	harness.Must(t, direct.ProduceSync(within(t), stock...).FirstErr())
	g := startGuarded(t, `principals:
  "User:*": {allow: [{topic: "*", operations: All}, {group: "*", operations: All}]}
  "User:alice": {client_quotas: {"*": {producer_byte_rate: 1MiB, consumer_byte_rate: 1MiB}}}`, "--upstream", upstream, "--upstream-auth=own")

	used := map[string]func() int64{}
	start := func(name string, command *exec.Cmd, run func() error) {
		counter := new(byteCounter)
		command.Stdin, command.Stdout, used[name] = endless{}, counter, counter.Load
		if !strings.HasSuffix(name, "consumer") {
			command.Stdout, used[name] = io.Discard, func() int64 {
				ends, err := admin.ListEndOffsets(within(t), name)
				harness.Must(t, err)
				return 1000 * ends[name][0].Offset
			}
		}
		harness.Must(t, run())
		t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	}
	java := func(name, program string, arguments ...string) {
		command, err := kafka.Command(within(t), program, append(arguments, "--bootstrap-server", g.Address(), "--command-config", g.javaProperties("alice"))...)
		harness.Must(t, err)
		start(name, command.Cmd, command.Start)
	}
	kcat := func(name string, arguments ...string) {
		command := g.kcat("alice", append(arguments, "-Xclient.id="+name)...)
		start(name, command, command.Start)
	}
	for suffix, acks := range map[string]string{"": "all", "-0": "0"} {
		java("java"+suffix, kafka.ProducerPerformance, "--topic", "java"+suffix, "--num-records=200000", "--record-size=999", "--throughput=-1",
			"--command-property", "acks="+acks, "client.id=java"+suffix)
		kcat("librdkafka"+suffix, "-P", "-t", "librdkafka"+suffix, "-Xacks="+acks)
	}
	java("java consumer", kafka.ConsoleConsumer, "--topic=stock", "--from-beginning")
	kcat("librdkafka consumer", "-C", "-t", "stock")
	for name, read := range used {
		harness.Eventually(t, name+" to be under way", func() bool { return read() > 2*quota })
	}

	neighbour, err := kgo.NewClient(kgo.SeedBrokers(g.Address()), kgo.SASL(plain.Auth{User: "bob", Pass: password}.AsMechanism()))
	harness.Must(t, err)
	defer neighbour.Close()
	before, began := map[string]int64{}, map[string]time.Time{}
	for name, read := range used {
		before[name], began[name] = read(), time.Now()
	}
	var acknowledged atomic.Int64
	var sending sync.WaitGroup
	for range window / neighbourInterval {
		sending.Add(1)
		neighbour.Produce(t.Context(), &kgo.Record{Topic: "neighbour", Value: noise(100 << 10)}, func(_ *kgo.Record, err error) {
			if err == nil {
				acknowledged.Add(1)
			}
			sending.Done()
		})
		time.Sleep(neighbourInterval)
	}
	kept := acknowledged.Load()
	for name, read := range used {
		share := float64(read()-before[name]) / time.Since(began[name]).Seconds() / quota
		if t.Logf("%s: %.3f of its quota", name, share); share < 0.9 || share > 1.1 {
			t.Errorf("%s is not within a tenth of its quota", name)
		}
	}
	sending.Wait()
	if sent := int64(window / neighbourInterval); kept < sent*9/10 {
		t.Errorf("the neighbour, at twice that quota, had only %d of %d records acknowledged in time", kept, sent)
	}
}

func TestKafkasToolsShowThePolicy(t *testing.T) {
	g := startGuarded(t, ordersPolicy+"    quotas: {producer_byte_rate: 1MiB}\n    client_quotas: {etl: {consumer_byte_rate: 2000}}\n")
	run := func(program string, arguments ...string) string {
		output, err := kafka.Run(within(t), program, append(arguments, "--bootstrap-server", g.Address(), "--command-config", g.javaProperties("root"))...)
		return fmt.Sprint(output, err)
	}
	harness.ExpectText(t, run(kafka.ACLs, "--list"), "name=orders-, patternType=PREFIXED", "principal=User:alice, host=*, operation=ALL, permissionType=DENY")
	harness.ExpectText(t, run(kafka.Configs, "--describe", "--entity-type=users"), "'alice'", "producer_byte_rate=1048576")
	harness.ExpectText(t, run(kafka.Configs, "--describe", "--user=alice", "--client=etl"), "consumer_byte_rate=2000")
	harness.ExpectText(t, run(kafka.ACLs, "--add", "--allow-principal=User:bob", "--operation=Read", "--topic=t"), g.file)
	harness.ExpectText(t, run(kafka.Configs, "--alter", "--user=bob", "--add-config=producer_byte_rate=1"), g.file)
}
