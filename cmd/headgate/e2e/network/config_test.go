package network

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// wantOutput ignores how columns and lines are padded.
func wantOutput(t *testing.T, result harness.Result, fragments ...string) {
	t.Helper()
	output := strings.Join(strings.Fields(result.Stdout), " ")
	for _, fragment := range fragments {
		if result.ExitCode != 0 || !strings.Contains(output, fragment) {
			t.Errorf("want exit code 0 and %q, got %+v", fragment, result)
		}
	}
}

func TestShowSaysWhereEachValueCameFrom(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, "server.properties", "\uFEFFnum.partitions : 3  \r\nfsync=acks-all\r\n")
	wantOutput(t, harness.Command{
		Arguments:   []string{"config", "show", "--turn-bytes=65536", "--set=listener.name.plaintext.max.connections=7"},
		Environment: []string{"HEADGATE_CONFIG=" + file, "HEADGATE_FSYNC=never"},
	}.Run(t),
		file+" num.partitions=3", "HEADGATE_FSYNC fsync=never", "--turn-bytes turn.bytes=64KiB",
		"--set listener.name.plaintext.max.connections=7", "default listeners=PLAINTEXT://127.0.0.1:9092",
		"default data.dir=./data", "default http.listen=127.0.0.1:9644", "default shutdown.timeout=30s")
}

func TestCheckPrintsEachAddressAndBindsNone(t *testing.T) {
	t.Parallel()
	port := harness.FreePorts(t, 8)
	running := harness.Serve(t, "--listeners=PLAINTEXT://"+harness.Loopback(port))
	upstream := harness.Loopback(port + 7)
	wantOutput(t, harness.Run(t, "config", "check", "--listeners=PLAINTEXT://"+running.Address(),
		"--advertised-listeners=PLAINTEXT://kafka.test:7000", "--upstream=2="+upstream),
		running.Address()+" kafka.test:7000 any of 2="+upstream,
		fmt.Sprintf("%s kafka.test:7003 node 2 at %s", harness.Loopback(port+3), upstream))
}

func TestHelpIsGrouped(t *testing.T) {
	t.Parallel()
	wantOutput(t, harness.Run(t, "serve", "--help"),
		"Proxy (the proxy): --upstream list", "Embedded log (the embedded back end): --data-dir path",
		"--connections-max-idle-ms duration", "(default 10m; changes while running)")
	wantOutput(t, harness.Run(t, "version"), "headgate ")
}

func TestAFileFromKafkaServes(t *testing.T) {
	t.Parallel()
	port := harness.FreePorts(t, 2)
	server := harness.Start(t, harness.Options{Config: fmt.Sprintf(`
process.roles=broker,controller
node.id=7
controller.quorum.bootstrap.servers=localhost:%[2]d
listeners=PLAINTEXT://127.0.0.1:%[1]d,CONTROLLER://127.0.0.1:%[2]d
inter.broker.listener.name=PLAINTEXT
advertised.listeners=PLAINTEXT://localhost:%[1]d,CONTROLLER://localhost:%[2]d
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL
listener.name.controller.ssl.keystore.location=controller.jks
num.network.threads=3
num.io.threads=8
socket.send.buffer.bytes=102400
socket.receive.buffer.bytes=102400
socket.request.max.bytes=104857600
log.dirs=%[3]s
num.partitions=2
offsets.topic.replication.factor=1
log.retention.hours=168
log.segment.bytes=1073741824
log.retention.check.interval.ms=300000
`, port, port+1, t.TempDir())})

	response := metadata(t, dial(t, server.Address()), "topic")
	if broker := response.Brokers[0]; broker.NodeID != 7 || broker.Host != "localhost" || len(response.Topics[0].Partitions) != 2 {
		t.Errorf("got %+v", response)
	}
	if lines := server.LogLines("do not apply"); len(lines) != 1 {
		t.Errorf("want one warning, got %q", lines)
	}
	server.WaitForLog("do not apply", "process.roles", "inter.broker.listener.name", "offsets.topic.replication.factor")
	if accepting(harness.Loopback(port + 1)) {
		t.Error("the controller's listener is open")
	}
}
