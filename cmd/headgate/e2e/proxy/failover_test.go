package proxy

import (
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// expectReset requires a reset. Clients take a clean close of a new connection for
// a wrong TLS or SASL setting, and some then fail their records.
func (c *connection) expectReset() {
	c.t.Helper()
	if n, err := c.Read(make([]byte, 64)); n > 0 || !errors.Is(err, syscall.ECONNRESET) {
		c.t.Fatalf("expected a reset; read %d bytes, error %v", n, err)
	}
}

func versionsRequest() *kmsg.ApiVersionsRequest { return &kmsg.ApiVersionsRequest{} }

func TestClientIsResetWhenNoBrokerCanBeDialled(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t)
	mock.add(1, reservedAddress(t))
	server := startProxy(t, mock.address(1), noRefresh)
	direct, bootstrap := dial(t, nodeAddress(server, 1)), dial(t, server.Address())
	mock.stop(1)
	for _, c := range []*connection{direct, bootstrap} {
		c.send(versionsRequest())
		c.expectReset()
	}
}

func TestClientIsResetWhenItsBrokerDiesDuringTheFirstRequest(t *testing.T) {
	t.Parallel()
	for name, requests := range map[string][]kmsg.Request{
		"ApiVersions":       {versionsRequest()},
		"SaslHandshake":     {&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}},
		"Produce":           {produceRequest(9, 1, nil)},
		"after ApiVersions": {versionsRequest(), metadataRequest()},
	} {
		t.Run(name, func(t *testing.T) {
			answered, fatal := requests[:len(requests)-1], requests[len(requests)-1]
			mock := newMockCluster(t, 1)
			mock.handle(func(e *exchange) bool {
				if int16(e.Key) == fatal.Key() {
					_ = e.conn.Close()
				}
				return int16(e.Key) == fatal.Key()
			})
			c := dial(t, nodeAddress(startProxy(t, mock.address(1)), 1))
			for _, request := range answered {
				ask[kmsg.Response](c, request)
			}
			c.send(fatal)
			c.expectReset()
		})
	}
}

func TestNewConnectionIsResetAtAStop(t *testing.T) {
	t.Parallel()
	server := startProxy(t, newMockCluster(t, 1).address(1))
	silent, greeted, served := dial(t, server.Address()), dial(t, server.Address()), dial(t, server.Address())
	ask[*kmsg.ApiVersionsResponse](greeted, versionsRequest())
	served.metadata()
	server.Signal(syscall.SIGTERM)
	silent.expectReset()
	greeted.expectReset()
	served.expectEnd()
}

func TestSeedThatFailsBetweenTwoProbesCostsNoClient(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*testing.T, *exchange){
		"frozen":   func(t *testing.T, _ *exchange) { <-t.Context().Done() },
		"hangs up": func(_ *testing.T, e *exchange) { _ = e.conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mock := newMockCluster(t, 1, 2, 3)
			server := startProxy(t, mock.address(1)+","+mock.address(2)+","+mock.address(3), noRefresh)
			harness.Eventually(t, "the seed is in use", func() bool { return dial(t, server.Address()).node() == 2 })
			// The seed fails at a client's request. A probe that is left from the start must not find out first.
			var failed atomic.Bool
			mock.intercept(func(e *exchange) {
				if e.node == 2 && (string(e.ClientID) == clientID || failed.Load()) {
					failed.Store(true)
					fail(t, e)
				}
			})
			for range 6 {
				c := dial(t, server.Address())
				ask[*kmsg.ApiVersionsResponse](c, versionsRequest())
				equal(t, "served by the failed seed", c.node() == 2, false)
			}
			equal(t, "a client met the failure", server.Metric("headgate_upstream_connect_failures_total") > 0, true)
		})
	}
}

func TestAddressTakenOverBetweenTwoProbesGetsNoRequest(t *testing.T) {
	t.Parallel()
	for name, greeting := range map[string][]kmsg.Request{"at once": nil, "after ApiVersions": {versionsRequest()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ours, other, address := newMockCluster(t), newMockCluster(t), reservedAddress(t)
			var strays atomic.Int64
			other.handle(func(e *exchange) bool {
				if e.Key != wire.APIVersions {
					strays.Add(1)
				}
				return false
			})
			ours.add(1, address)
			server := startProxy(t, address, noRefresh, briefWait)
			ours.stop(1)
			other.add(1, address)

			c := dial(t, nodeAddress(server, 1))
			for _, request := range greeting {
				ask[kmsg.Response](c, request)
			}
			c.send(produceRequest(9, 0, nil), produceRequest(9, 1, nil))
			c.expectReset()
			server.WaitForLog(`"level":"error"`, address, other.id, ours.id)
			equal(t, "requests at the other cluster", strays.Load(), 0)
		})
	}
}

// startGuardedCluster starts a cluster of one embedded broker, node 1, that demands SASL.
func startGuardedCluster(t *testing.T, address string) (broker *harness.Server, id string) {
	broker = harness.Serve(t, "--listeners=SASL_PLAINTEXT://"+address, "--node-id=1", "--sasl-users-file", usersFile(t, user, password))
	return broker, *loggedIn(t, address).metadata().ClusterID
}

func loggedIn(t *testing.T, address string) *connection {
	t.Helper()
	c := dial(t, address)
	equal(t, "accepted", c.logIn(1, "PLAIN", user, password), true)
	return c
}

func TestAddressTakenOverIsFoundAfterALoginThatPassesThrough(t *testing.T) {
	t.Parallel()
	address := reservedAddress(t)
	ours, ourID := startGuardedCluster(t, address)
	server := startProxy(t, "1="+address, "--upstream-refresh-interval-ms=200")
	loggedIn(t, nodeAddress(server, 1)).metadata()
	ours.Kill()
	waitUntilUnready(t, server)
	other, otherID := startGuardedCluster(t, address)
	server.WaitUntilReady() // without credentials, probes cannot tell

	c := loggedIn(t, nodeAddress(server, 1))
	c.send(produceRequest(9, 1, nil))
	c.expectReset()
	server.WaitForLog(`"level":"error"`, address, otherID, ourID)
	equal(t, "Produce requests at the other cluster", other.Metric("headgate_requests_total", `api="Produce"`), 0)

	other.Kill()
	waitForReason(t, server, "refused")
	ours.Restart()
	server.WaitUntilReady()
	equal(t, "cluster", *loggedIn(t, nodeAddress(server, 1)).metadata().ClusterID, ourID)
}

func TestWithoutCredentialsEveryReplicaPinsTheFirstSeed(t *testing.T) {
	t.Parallel()
	first, second := reservedAddress(t), reservedAddress(t)
	_, firstID := startGuardedCluster(t, first)
	other, secondID := startGuardedCluster(t, second)
	for range 2 {
		server := startProxy(t, first+","+second, "--upstream-connect-timeout-ms=10m")
		equal(t, "cluster", *loggedIn(t, server.Address()).metadata().ClusterID, firstID)

		c := loggedIn(t, server.Address()) // the second seed's turn
		c.send(produceRequest(9, 1, nil))
		c.expectReset()
		waitForReason(t, server, first, firstID, second, secondID)
		for range 4 {
			equal(t, "cluster", *loggedIn(t, server.Address()).metadata().ClusterID, firstID)
		}
	}
	equal(t, "Produce requests at the other cluster", other.Metric("headgate_requests_total", `api="Produce"`), 0)
}

// reset ends the connection as a killed client's kernel does when it has unread bytes.
func (c *connection) reset() {
	c.t.Helper()
	harness.Must(c.t, c.Conn.(*net.TCPConn).SetLinger(0))
	harness.Must(c.t, c.Close())
}
