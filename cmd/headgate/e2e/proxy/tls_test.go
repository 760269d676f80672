package proxy

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

func brokerTLS(authority *harness.Authority) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{authority.Issue("broker").TLS}}
}

func serveTLS(t *testing.T, certificate harness.Certificate, more ...string) []string {
	return append(more, listenOn(t, "SSL"), "--ssl-cert-file", certificate.CertFile, "--ssl-key-file", certificate.KeyFile)
}

func TestLargeFramesCrossTLSOnBothSides(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	demanding := brokerTLS(authority)
	demanding.ClientAuth, demanding.ClientCAs = tls.RequireAndVerifyClientCert, authority.ClientConfig().RootCAs
	mock := newMockClusterWithTLS(t, demanding, 1)
	mock.handle(func(e *exchange) bool {
		if e.Key == wire.Fetch {
			response := fetchResponse(noise(5 << 20))
			response.Brokers = []kmsg.FetchResponseBroker{{NodeID: 2, Host: "127.0.0.1", Port: int32(portOf(mock.address(1)))}}
			e.reply(response)
		}
		return e.Key == wire.Fetch
	})
	own := authority.Issue("headgate")
	server := startProxy(t, mock.address(1), serveTLS(t, own, "--upstream-ssl-ca-file", authority.File,
		"--upstream-ssl-cert-file", own.CertFile, "--upstream-ssl-key-file", own.KeyFile)...)
	c := dialTLS(t, nodeAddress(server, 1), authority.ClientConfig(), "localhost")
	ask[*kmsg.ProduceResponse](c, produceRequest(11, 1, noise(5<<20)))
	response := ask[*kmsg.FetchResponse](c, fetchRequest())
	equal(t, "records intact", bytes.Equal(response.Topics[0].Partitions[0].RecordBatches, noise(5<<20)), true)
	equal(t, "hints", len(response.Brokers), 0)
}

func TestUpstreamTLSMismatchNamesTheRemedy(t *testing.T) {
	t.Parallel()
	authority, stranger := harness.NewAuthority(t), harness.NewAuthority(t)
	demanding := brokerTLS(authority)
	demanding.ClientAuth = tls.RequireAnyClientCert
	misnamed := &tls.Config{Certificates: []tls.Certificate{authority.Issue("broker", "elsewhere.example.com").TLS}}
	trusting := []string{"--upstream-ssl-ca-file", authority.File}
	for name, test := range map[string]struct {
		broker    *tls.Config
		arguments []string
		remedy    string
	}{
		"plaintext to TLS":      {brokerTLS(authority), nil, "set --upstream-ssl"},
		"TLS to plaintext":      {nil, trusting, "drop --upstream-ssl"},
		"untrusted":             {brokerTLS(stranger), trusting, "--upstream-ssl-ca-file"},
		"wrong name":            {misnamed, trusting, "must name its host"},
		"no client certificate": {demanding, trusting, "--upstream-ssl-cert-file"},
	} {
		t.Run(name, func(t *testing.T) {
			mock := newMockClusterWithTLS(t, test.broker, 1)
			server := harness.Serve(t, append([]string{"--upstream", mock.address(1)}, test.arguments...)...)
			server.WaitForLog("cannot reach the Kafka cluster", mock.address(1), test.remedy)
			c := dial(t, server.Address())
			c.send(metadataRequest())
			c.expectEnd()
		})
	}
}

func TestClientTLSMismatchIsClosedAndLogged(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	mock := newMockCluster(t, 1)

	plain := startProxy(t, mock.address(1))
	c := dialTLS(t, plain.Address(), authority.ClientConfig(), "localhost")
	equal(t, "the handshake fails", c.Conn.(*tls.Conn).Handshake() != nil, true)
	plain.WaitForLog("TLS", c.LocalAddr().String())

	secure := startProxy(t, mock.address(1), serveTLS(t, authority.Issue("headgate"))...)
	c = dial(t, secure.Address())
	c.send(metadataRequest())
	_, _ = io.Copy(io.Discard, c) // at most an alert
	secure.WaitForLog("TLS", c.LocalAddr().String())
	equal(t, "connections at the broker", mock.open.Load(), 0)
}

func TestOneTLSPortServesEveryBrokerByName(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	mock := newMockCluster(t, 1, 100000)
	server := startProxy(t, mock.address(1), serveTLS(t, authority.Issue("headgate", "*.kafka.test"),
		"--advertised-listeners=SSL://bootstrap.kafka.test:443", "--broker-host-pattern=b{id}.kafka.test")...)
	byName := func(name string) *connection { return dialTLS(t, server.Address(), authority.ClientConfig(), name) }

	want := map[int32]string{1: "b1.kafka.test:443", 100000: "b100000.kafka.test:443"}
	equal(t, "brokers", fmt.Sprint(byName("bootstrap.kafka.test").brokers()), fmt.Sprint(want))
	equal(t, "node", byName("B1.kafka.test").node(), 1)
	equal(t, "node", byName("b100000.kafka.test").node(), 100000)
	equal(t, "no broker port", refuses(nodeAddress(server, 1)), true)

	mock.add(5, "127.0.0.1:0") // as if another replica had named it
	equal(t, "a node not heard of yet", byName("b5.kafka.test").node(), 5)

	byName("typo.kafka.test").expectEnd()
	server.WaitForLog("typo.kafka.test", "--broker-host-pattern")
}

func TestCertificatesAreSwappedUnderLiveConnections(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	mock := newMockCluster(t, 1)
	first, second, third := authority.Issue("first"), authority.Issue("second"), authority.Issue("third")
	server := startProxy(t, mock.address(1), serveTLS(t, first)...)
	connect := func() (*connection, string) {
		c := dialTLS(t, nodeAddress(server, 1), authority.ClientConfig(), "localhost")
		c.metadata()
		return c, c.Conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	live, _ := connect()

	live.send(metadataRequest())
	harness.ReplaceFile(t, first.CertFile, second.CertPEM)
	harness.ReplaceFile(t, first.KeyFile, second.KeyPEM)
	harness.Must(t, server.Reload(""))
	receive[*kmsg.MetadataResponse](live)
	_, name := connect()
	equal(t, "after the swap", name, "second")

	harness.ReplaceFile(t, first.CertFile, third.CertPEM)
	equal(t, "a broken pair is refused", server.Reload("") != nil, true)
	_, name = connect()
	equal(t, "after the refusal", name, "second")
	equal(t, "the live connection", live.node(), 1)
}
