//go:build interop

package deploy

import (
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// The balancer and each replica have this many ports: those of haproxy.cfg, then one for HTTP.
const hostPorts = 34

func startSecureCluster(t *testing.T, authority *harness.Authority) (seeds string) {
	pair := authority.Issue("broker")
	cluster, err := kafka.Start(within(t), kafka.Config{
		Nodes: 3, Listeners: []kafka.Listener{{Name: "SECURE", Protocol: "SASL_SSL"}},
		Users:           map[string]string{user: password, "headgate": "headgate-secret"},
		CertificateFile: pair.CertFile, KeyFile: pair.KeyFile,
	})
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	direct, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addresses("PLAINTEXT")...))
	harness.Must(t, err)
	defer direct.Close()
	_, err = kadm.NewClient(direct).CreateTopic(within(t), 6, 3, nil, topic)
	harness.Must(t, err)
	harness.AwaitLeaders(t, direct, topic)
	return strings.Join(cluster.Addresses("SECURE"), ",")
}

// startBalancer runs deploy/haproxy.cfg. The replicas share its host, so their ports are offset.
func startBalancer(t *testing.T, port int) background {
	server := func(index int) string {
		return fmt.Sprintf("127.0.0.1:+%d port %d", index*hostPorts, port+(index+1)*hostPorts-1)
	}
	config := localize(t, shipped(t, "deploy/haproxy.cfg"),
		":9092-9124", fmt.Sprintf("%s-%d", harness.Loopback(port), port+hostPorts-2),
		"maxconn 8000", "maxconn 400", // fits any descriptor limit
		"192.0.2.11 port 9644", server(1),
		"192.0.2.12 port 9644", server(2),
	)
	command := exec.CommandContext(t.Context(), program(t, "haproxy", "haproxy"), "-db", "-f", harness.WriteFile(t, "haproxy.cfg", config))
	command.SysProcAttr = harness.DieWithTheTest()
	balancer := newBackground(t, command)
	harness.Must(t, command.Start())
	harness.Eventually(t, "HAProxy to listen", func() bool {
		connection, err := net.Dial("tcp", harness.Loopback(port))
		return err == nil && connection.Close() == nil
	})
	return balancer
}

func requests(replica *harness.Server, api string) float64 {
	return replica.Metric("headgate_requests_total", `api="`+api+`"`)
}

func TestReplicasRestartInTurnWithNoFailedRecord(t *testing.T) {
	harness.Must(t, kafka.Install(t.Context()))
	authority := harness.NewAuthority(t)
	seeds, credentials := startSecureCluster(t, authority), credentialsFile(t, "headgate", "headgate-secret")
	port := harness.FreePorts(t, 3*hostPorts)
	var replicas []*harness.Server
	for _, first := range []int{port + hostPorts, port + 2*hostPorts} {
		replica := harness.Start(t, harness.Options{Config: replicaConfig(t, authority, seeds, credentials, port, first, first+hostPorts-1)})
		replica.WaitUntilReady()
		replicas = append(replicas, replica)
	}
	balancer := startBalancer(t, port)
	load := startLoad(t, harness.Loopback(port), authority)
	load.flows()

	// As docs/deployment.md has it: the next one stops the moment that the last is ready.
	for i, replica := range replicas {
		harness.Eventually(t, "the replica to carry records", func() bool { return requests(replica, "Produce")+requests(replica, "Fetch") > 0 })
		replica.Stop()
		if i == 0 {
			load.flows() // through the other alone
		}
		replica.Restart()
		replica.WaitUntilReady()
	}
	load.flows()
	load.finish()

	if requests(replicas[0], "Produce") == 0 {
		t.Error("no record went through the replica that was restarted first")
	}
	// Clients' retries would hide a balancer that was late to turn away, or had nowhere to turn.
	log := balancer.log()
	harness.ExpectText(t, log, "kafka/one is DOWN, reason: Layer7 wrong status, code: 503", "kafka/two is DOWN, reason: Layer7 wrong status, code: 503")
	if refused := regexp.MustCompile(`(?m)^.*(<NOSRV>|no server available| [Ss]C |/\+?[1-9]\d* \d+/\d+$).*`).FindAllString(log, 5); refused != nil {
		t.Errorf("HAProxy refused or retried connections:\n%s", strings.Join(refused, "\n"))
	}
}
