//go:build interop

package top

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const picturePath = "../../../../docs/top.svg"

var update = flag.Bool("update", false, "write the screen to "+picturePath)

func createTopics(t *testing.T, cluster *kafka.Cluster) {
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addresses("PLAINTEXT")...))
	harness.Must(t, err)
	defer client.Close()
	for name, configs := range map[string]map[string]*string{"orders": nil, "events": nil, "invoices": {"max.message.bytes": new("2000")}} {
		_, err := kadm.NewClient(client).CreateTopic(t.Context(), 3, 3, configs, name)
		harness.Must(t, err)
		harness.AwaitLeaders(t, client, name)
	}
}

// expectNamed runs top once. It must print the finding, and blame none of the innocent in any.
func expectNamed(t *testing.T, server *harness.Server, finding, innocent string) string {
	t.Helper()
	output := run(t, server, "top", "--once")
	t.Log("\n" + output)
	if !regexp.MustCompile(`(?m)^[■▲] ` + finding).MatchString(output) {
		t.Errorf("no finding says %s", finding)
	}
	if blamed := regexp.MustCompile(`(?m)^[■▲] .*(` + innocent + `)`).FindString(output); blamed != "" {
		t.Errorf("a wrong finding: %s", blamed)
	}
	return output
}

func TestOneTopNamesEachIncident(t *testing.T) {
	cluster, err := kafka.Start(t.Context(), kafka.Config{Nodes: 3})
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	createTopics(t, cluster)
	server := harness.Serve(t, "--upstream", cluster.Bootstrap())
	server.WaitUntilReady()
	probe := []string{"config", "check", "--probe", "--upstream", cluster.Node(1).Address("PLAINTEXT")}
	if result := harness.Run(t, probe...); result.ExitCode != 0 || len(regexp.MustCompile(`(?m)^[123] .* ok +ok `).FindAllString(result.Stdout, -1)) != 3 {
		t.Errorf("the probe of a healthy cluster: %+v", result)
	}

	var fleet []*producer
	for i := range 199 {
		fleet = append(fleet, startProducer(t, server.Address(), fmt.Sprintf("shop-%03d", i), "orders", 200+i, 2*time.Second))
	}
	awaitDeliveries := func() {
		before := map[*producer]int64{}
		for _, p := range fleet {
			before[p] = p.delivered.Load()
		}
		harness.Eventually(t, "every producer of the fleet delivers twice", func() bool {
			return !slices.ContainsFunc(fleet, func(p *producer) bool { return p.delivered.Load() < before[p]+2 })
		})
	}
	awaitDeliveries()
	harness.Eventually(t, "top has no advice once the brokers are warm", func() bool {
		output := run(t, server, "top", "--once")
		t.Log("\n" + output)
		return strings.Contains(output, "Nothing stands out.")
	})

	shout := func() *producer {
		loud := startProducer(t, server.Address(), "backfill", "events", 8000, 2*time.Millisecond)
		harness.Eventually(t, "the loud producer delivers", func() bool { return loud.delivered.Load() > 500 })
		return loud
	}
	loud := shout()
	output := expectNamed(t, server, `Client "backfill" at 127.0.0.1 is loud`, `"shop-|is down`)
	command := regexp.MustCompile(`(?m)^  headgate (kick .*)$`).FindStringSubmatch(output)
	if command == nil {
		t.Fatal("no command is suggested")
	}
	if result := harness.Run(t, strings.Fields(command[1])...); !regexp.MustCompile(`^closed [1-9] conn`).MatchString(result.Stdout) {
		t.Errorf("%s: %+v", command[0], result)
	}
	loud.stop()

	blunder := func() *producer {
		failing := startProducer(t, server.Address(), "billing", "invoices", 3000, 200*time.Millisecond)
		harness.Eventually(t, "a record is refused", func() bool { return failing.failed.Load() > 0 })
		return failing
	}
	failing := blunder()
	expectNamed(t, server, `Client "billing" at 127.0.0.1 keeps getting MESSAGE_TOO_LARGE from Produce on topic "invoices"`, `"shop-|is loud|is down`)
	failing.stop()

	// With acks=all, a frozen broker stalls the other two as well.
	harness.Must(t, syscall.Kill(cluster.Node(3).PID(), syscall.SIGSTOP))
	expectNamed(t, server, `Broker 3 at \S+ is down`, `Broker [12] .* is (down|stalled)|is loud`)
	harness.Must(t, syscall.Kill(cluster.Node(3).PID(), syscall.SIGCONT))
	awaitDeliveries()

	stopped := cluster.Node(2).Address("PLAINTEXT")
	harness.Must(t, cluster.Node(2).Stop(t.Context()))
	expectNamed(t, server, `Broker 2 at `+stopped+` is down`, `Broker [13] .* is down|is loud`)

	x := openTerminal(t, 112, 32, "top", "--http", server.HTTP)
	if *update {
		x.await(`^requests/s +\S+ +[▁-▇]{8}`) // The plots then show the incidents begin.
	}
	shout()
	blunder()
	t.Log("\n" + x.await(`Broker 2 at .* is down`, `"billing" .* keeps getting`, `"backfill" .* is loud`, `^backfill `, `^shop-\d`))
	if *update {
		x.await(`^backfill .* [▁-▇]{10}`, `headgate kick`)
		harness.Must(t, os.WriteFile(picturePath, []byte(x.picture()), 0o600))
	}
}
