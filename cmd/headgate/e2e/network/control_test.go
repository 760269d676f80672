package network

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

const withControlPlane = `
listeners=PLAINTEXT://127.0.0.1:0,CONTROL://127.0.0.1:0
listener.security.protocol.map=CONTROL:PLAINTEXT,MORE:PLAINTEXT
control.plane.listener.name=CONTROL
`

// alter sets KEY=VALUE, and deletes a bare KEY.
func (c *client) alter(t *testing.T, changes ...string) error {
	t.Helper()
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}
	for _, change := range changes {
		key, value, set := strings.Cut(change, "=")
		config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: &value}
		if !set {
			config.Op, config.Value = kmsg.IncrementalAlterConfigOpDelete, nil
		}
		resource.Configs = append(resource.Configs, config)
	}
	request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	result := ask[*kmsg.IncrementalAlterConfigsResponse](t, c, request).Resources[0]
	if err := wire.ErrorCode(result.ErrorCode).Err(); err != nil && result.ErrorMessage != nil {
		return errors.Join(err, errors.New(*result.ErrorMessage))
	}
	return wire.ErrorCode(result.ErrorCode).Err()
}

func (c *client) wantSetting(t *testing.T, key, value string, source kmsg.ConfigSource) {
	t.Helper()
	request := &kmsg.DescribeConfigsRequest{Version: 1, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1", ConfigNames: []string{key}},
	}}
	configs := ask[*kmsg.DescribeConfigsResponse](t, c, request).Resources[0].Configs
	if len(configs) != 1 || *configs[0].Value != value || configs[0].Source != source {
		t.Fatalf("%s: got %+v, want %s from %v", key, configs, value, source)
	}
}

func TestAChangeOverTheControlPlaneLastsUntilAReload(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		server := b.start(t, withControlPlane)
		operator := dial(t, server.Listeners["CONTROL"])
		harness.Must(t, operator.alter(t, "num.network.threads=2", "num.io.threads=9", "max.connections=50"))
		waitForMetric(t, server, 2, "headgate_loops", `plane="data"`)
		waitForMetric(t, server, 9, "headgate_workers", `plane="data"`)
		operator.wantSetting(t, "num.io.threads", "9", kmsg.ConfigSourceDynamicBrokerConfig)
		server.WaitForLog("User:ANONYMOUS", operator.LocalAddr().String(), "num.io.threads=9")

		harness.Must(t, operator.alter(t, "max.connections"))
		operator.wantSetting(t, "max.connections", "unlimited", kmsg.ConfigSourceDefaultConfig)

		harness.Must(t, server.Reload(""))
		operator.wantSetting(t, "num.io.threads", "4", kmsg.ConfigSourceStaticBrokerConfig)
		waitForMetric(t, server, 4, "headgate_workers", `plane="data"`)
		for name, want := range map[string]float64{"headgate_loops": 1, "headgate_workers": 1, "headgate_request_queue_capacity": 20} {
			waitForMetric(t, server, want, name, `plane="control"`)
		}
	})
}

func TestTheControlPlaneRefusesWholeAndSaysWhy(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Config: withControlPlane})
	operator := dial(t, server.Listeners["CONTROL"])
	for change, want := range map[string]string{
		"listeners=PLAINTEXT://127.0.0.1:0,CONTROL://127.0.0.1:0,MORE://127.0.0.1:0": "cannot be added",

		"listeners=PLAINTEXT://127.0.0.1:0": "CONTROL is not among the listeners",
		"num.network.threads=0":             "from 1 to",
		"fsync=never":                       "cannot change while running",
	} {
		if err := operator.alter(t, "num.io.threads=9", change); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", change, err, want)
		}
	}
	if err := dial(t, server.Address()).alter(t, "num.io.threads=9"); err == nil {
		t.Error("a data listener took a change of settings")
	}
	operator.wantSetting(t, "num.io.threads", "4", kmsg.ConfigSourceStaticBrokerConfig)
}

func TestTheControlPlaneRemovesAListener(t *testing.T) {
	t.Parallel()
	const staying = "listeners=PLAINTEXT://127.0.0.1:0,CONTROL://127.0.0.1:0"
	more := harness.Loopback(harness.FreePorts(t, 1))
	server := harness.Start(t, harness.Options{Config: withControlPlane + staying + ",MORE://" + more})
	visitor := dial(t, more)
	harness.Must(t, visitor.ping())
	harness.Must(t, dial(t, server.Listeners["CONTROL"]).alter(t, staying))
	wantClosed(t, visitor.pong())
	if accepting(more) {
		t.Error("the removed listener still accepts")
	}
	harness.Must(t, server.Reload(""))
	harness.Must(t, dial(t, more).ping())
}

func TestBeyondLoopbackOnlySuperUsersChangeSettings(t *testing.T) {
	t.Parallel()
	users := filepath.Join(t.TempDir(), "users")
	addUser(t, users, "admin", "first")
	addUser(t, users, "guest", "second")
	server := harness.Start(t, harness.Options{
		Config: withControlPlane + behindBalancer + "listener.security.protocol.map=CONTROL:SASL_PLAINTEXT\nsuper.users=User:admin\nsasl.users.file=" + users,
	})
	const remote = "192.0.2.1" // Only ever text in a PROXY header.
	guest, admin := dialAs(t, server.Listeners["CONTROL"], remote), dialAs(t, server.Listeners["CONTROL"], remote)
	harness.Must(t, errors.Join(guest.login(t, "guest", "second"), admin.login(t, "admin", "first")))
	if err := guest.alter(t, "max.connections=1"); !errors.Is(err, wire.ClusterAuthorizationFailed) {
		t.Errorf("got %v", err)
	}
	harness.Must(t, admin.alter(t, "max.connections=9"))
	server.WaitForLog("User:admin", remote, "max.connections=9")
}

// Relaying never enters the ring, so the pool and the limit are what can fill up.
func TestTheControlPlaneAnswersWhileTheProxyIsFull(t *testing.T) {
	t.Parallel()
	const data, requests = `plane="data"`, `pool="requests"`
	server := harness.Start(t, harness.Options{Config: withControlPlane + "upstream=1=" + harness.Serve(t).Address() + `
listener.name.plaintext.deny.apis=Produce
queued.max.request.bytes=1MiB
socket.request.stall.ms=10m
max.connections=3`})
	for range 3 { // A denied request is gathered whole.
		c := dial(t, server.Address())
		frame := c.frame(produceRequest(t, "topic", 1, make([]byte, 2<<20)))
		go func() { _ = c.write(frame[:len(frame)-1]) }() // It ends when the test closes c.
	}
	poolIsFull := func() bool {
		return server.Metric("headgate_memory_pool_available_bytes", data, requests) <= 0 &&
			server.Metric("headgate_memory_pool_waiting_connections", data, requests) > 0
	}
	harness.Eventually(t, "the pool to run out", poolIsFull)
	waitForMetric(t, server, 3, "headgate_connections", `listener="PLAINTEXT"`)
	waiting := dialAndWait(t, server.Address())

	harness.Must(t, dial(t, server.Listeners["CONTROL"]).alter(t, "max.connections=4"))
	harness.Must(t, waiting.pong())
	if !poolIsFull() {
		t.Error("the pool did not stay full")
	}
}
