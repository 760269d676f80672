//go:build interop

package upgrade

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const (
	user, password = "alice", "alice-secret"
	secured        = "SASL_SSL"
)

// A program is one library's running producers and consumer.
type program struct {
	name   string
	topics []string
	input  io.Writer
	log    strings.Builder // to be read only once it has stopped

	mutex    sync.Mutex
	received []int
	highest  int
	open     int      // its consumer's connections, if it tells
	sent     int      // once it has finished
	events   []string // all other lines
}

func (p *program) start(t *testing.T, words, environment []string, address string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	command := &kafka.Cmd{Cmd: exec.CommandContext(ctx, words[0], slices.Concat(words[1:], []string{address}, p.topics)...)}
	command.Env, command.Stderr = append(os.Environ(), environment...), &p.log
	var err error
	p.input, err = command.StdinPipe()
	harness.Must(t, err)
	output, err := command.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, command.Start())
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			p.note(lines.Text())
		}
		_ = command.Wait() // It ends only by being killed.
	})
	stop = func() { cancel(); reading.Wait() }
	t.Cleanup(func() {
		if stop(); t.Failed() {
			t.Logf("%s said %q, and its log ends with:\n%s", p.name, p.events, p.log.String()[max(0, p.log.Len()-16<<10):])
		}
	})
	return stop
}

func (p *program) note(line string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	event, rest, _ := strings.Cut(line, " ")
	switch number, _ := strconv.Atoi(rest); event {
	case "received":
		p.received, p.highest = append(p.received, number), max(p.highest, number)
	case "connections":
		p.open = number
	case "sent":
		p.sent = number
	default:
		p.events = append(p.events, line)
	}
}

// reasons returns the lines that led up to each rebalance that Java began, which the end of a long log would miss.
func (p *program) reasons() string {
	const leadingLines = 8
	var found []string
	lines := slices.Collect(strings.Lines(p.log.String()))
	for i, line := range lines {
		if strings.Contains(line, "Request joining group") && !strings.Contains(line, "with the given member-id") {
			found = append(found, lines[max(0, i-leadingLines):i+1]...)
		}
	}
	return strings.Join(found, "")
}

func (p *program) await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	harness.Eventually(t, p.name+" "+what, func() bool {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		return condition()
	})
}

// awaitFlow waits for records that went both ways after now.
func awaitFlow(t *testing.T, programs []*program) {
	t.Helper()
	const beyondThoseOnTheirWay = 40
	goals := make([]int, len(programs))
	for i, p := range programs {
		p.await(t, "", func() bool { goals[i] = p.highest + beyondThoseOnTheirWay; return true })
	}
	for i, p := range programs {
		p.await(t, "to receive new records", func() bool { return p.highest >= goals[i] })
		// Java may return to its coordinator only with its next heartbeat. Until then nothing can warn it of an upgrade.
		p.await(t, "to reach its coordinator", func() bool { return p.name != "java" || p.open >= 2 })
	}
}

func java(t *testing.T) []string {
	command, err := kafka.Command(t.Context(), "testdata/Numbers.java")
	harness.Must(t, err)
	return command.Args
}

func installLibraries(t *testing.T) map[string][]string {
	franz := filepath.Join(t.TempDir(), "franz")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", franz, "./testdata/franz").CombinedOutput(); err != nil {
		t.Fatalf("building the Go client: %v\n%s", err, output)
	}
	return map[string][]string{"java": java(t), "librdkafka": {clients.Python(t, clients.ConfluentKafka), "testdata/confluent.py"}, "franz-go": {franz}}
}

// security is what servers and clients need for TLS and SASL.
type security struct {
	authority   *harness.Authority
	certificate harness.Certificate
	users       string
}

func newSecurity(t *testing.T) security {
	s := security{authority: harness.NewAuthority(t), users: filepath.Join(t.TempDir(), "users.json")}
	s.certificate = s.authority.Issue("server")
	if added := (harness.Command{Arguments: []string{"config", "add-user", user, "--sasl-users-file", s.users}, Stdin: password + "\n"}).Run(t); added.ExitCode != 0 {
		t.Fatal(added.Stderr)
	}
	return s
}

func (s security) serve(t *testing.T, config string) *harness.Server {
	server := harness.Start(t, harness.Options{Config: fmt.Sprintf("listeners=%s://%s\nssl.cert.file=%s\nssl.key.file=%s\n%s",
		secured, harness.Loopback(harness.FreePorts(t, 8)), s.certificate.CertFile, s.certificate.KeyFile, config)})
	server.WaitUntilReady()
	return server
}

// Java's consumer starts a rebalance if it loses its only broker at the wrong moment, which most moments are.
func TestJavaKeepsItsPartitionsBeforeAClusterOfOneBroker(t *testing.T) {
	t.Parallel()
	s := newSecurity(t)
	server := s.serve(t, "upgrade.spread=500ms\nupstream.auth=own\nsasl.users.file="+s.users+"\nupstream="+harness.Serve(t).Address())
	liveThroughUpgrades(t, "one-broker", server, map[string][]string{"java": java(t)}, s.authority, 6)
}

func TestRealClientsLiveThroughTwentyUpgrades(t *testing.T) {
	libraries, s := installLibraries(t), newSecurity(t)
	authority, certificate, users := s.authority, s.certificate, s.users
	proxying := sync.OnceValue(func() string {
		cluster, err := kafka.Start(t.Context(), kafka.Config{
			Nodes: 2, Listeners: []kafka.Listener{{Name: secured, Protocol: secured}}, Users: map[string]string{user: password},
			CertificateFile: certificate.CertFile, KeyFile: certificate.KeyFile, Properties: map[string]string{"offsets.topic.num.partitions": "2"},
		})
		if err != nil {
			t.Error(err)
			return ""
		}
		t.Cleanup(cluster.Close)
		return fmt.Sprintf("\nupgrade.spread=1s\nupstream=%s\nupstream.ssl.ca.file=%s\n", cluster.Addresses(secured)[0], authority.File)
	})
	credentials := harness.WriteFile(t, "credentials", fmt.Sprintf("mechanism=PLAIN\nusername=%s\npassword=%s\n", user, password))
	// t.Parallel would run only as many at once as there are CPUs.
	var runs sync.WaitGroup
	for name, config := range map[string]string{
		"embedded": "sasl.users.file=" + users,
		"proxy":    "", // With no login of its own, it knows only the brokers that carry over.
		"fan-in":   "fan.in=true\nupstream.auth=own\nsasl.users.file=" + users + "\nupstream.credentials.file=" + credentials,
	} {
		runs.Go(func() {
			t.Run(name, func(t *testing.T) {
				if name != "embedded" {
					if config += proxying(); proxying() == "" {
						t.Fatal("Kafka did not start")
					}
				}
				liveThroughUpgrades(t, name, s.serve(t, config), libraries, authority, 20)
			})
		})
	}
	runs.Wait()
}

func liveThroughUpgrades(t *testing.T, name string, server *harness.Server, libraries map[string][]string, authority *harness.Authority, upgrades int) {
	access := []kgo.Opt{
		kgo.SeedBrokers(server.Address()), kgo.DialTLSConfig(authority.ClientConfig()), kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()),
	}
	var programs []*program
	var topics []string
	for library := range libraries {
		p := &program{name: library, topics: []string{name + "-" + library}}
		if server.DataDir == "" {
			p.topics = append(p.topics, p.topics[0]+"-acks0")
		}
		programs, topics = append(programs, p), append(topics, p.topics...)
	}
	brokers := createTopics(t, access, topics)
	before := restingDescriptors(t, server)
	var stops []func()
	for _, p := range programs {
		environment := []string{"CA_FILE=" + authority.File, "SASL_USER=" + user, "SASL_PASSWORD=" + password}
		stops = append(stops, p.start(t, libraries[p.name], environment, server.Address()))
	}
	awaitFlow(t, programs)

	stopKnocking := watch(t, 100*time.Millisecond, knock(append(brokers, server.Address())...))
	stopScraping := scrape(t, 200*time.Millisecond, server.HTTP)
	for range upgrades {
		harness.Must(t, server.Upgrade())
		awaitOneProcess(t, server)
		awaitFlow(t, programs)
	}
	stopKnocking()
	stopScraping()
	if name == "fan-in" && server.Metric("headgate_fan_in_requests_total") == 0 {
		t.Error("nothing went through fan-in")
	}

	for _, p := range programs {
		fmt.Fprintln(p.input)
	}
	for i, p := range programs {
		p.await(t, "to flush", func() bool { return p.sent > 0 })
		for _, topic := range p.topics {
			expectEachOnce(t, topic, p.sent, access...)
		}
		p.await(t, "to receive all", func() bool { return len(p.received) >= p.sent || t.Failed() })
		stops[i]()
		expectNumbers(t, p.name+"'s consumer", p.received, p.sent)
		if !slices.Equal(p.events, []string{"assigned"}) {
			t.Errorf("%s said %q, and should only have been assigned its partitions once:\n%s", p.name, p.events, p.reasons())
		}
		t.Logf("%s sent %d records to each of %v", p.name, p.sent, p.topics)
	}
	expectDescriptors(t, server, before)
	server.Stop()
}

// createTopics returns the brokers' addresses.
func createTopics(t *testing.T, access []kgo.Opt, topics []string) (brokers []string) {
	client, err := kgo.NewClient(access...)
	harness.Must(t, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	created, err := admin.CreateTopics(t.Context(), 4, 1, nil, topics...)
	harness.Must(t, err)
	harness.Must(t, created.Error())
	harness.AwaitLeaders(t, client, topics...)
	listed, err := admin.ListBrokers(t.Context())
	harness.Must(t, err)
	for _, broker := range listed {
		brokers = append(brokers, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	}
	return brokers
}
