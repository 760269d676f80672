package network

import (
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

func addUser(t *testing.T, file, name, password string) {
	t.Helper()
	command := harness.Command{Arguments: []string{"config", "add-user", name, "--sasl-users-file", file}, Stdin: password + "\r\n"}
	if result := command.Run(t); result.ExitCode != 0 {
		t.Fatalf("got %+v", result)
	}
}

func (c *client) login(t *testing.T, name, password string) error {
	t.Helper()
	ask[*kmsg.SASLHandshakeResponse](t, c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	request := &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00" + name + "\x00" + password)}
	return wire.ErrorCode(ask[*kmsg.SASLAuthenticateResponse](t, c, request).ErrorCode).Err()
}

func TestOneServerSpeaksAllFourProtocols(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	pair, users := authority.Issue("server"), filepath.Join(t.TempDir(), "users")
	addUser(t, users, "alice", "open sesame")
	server := harness.Serve(t,
		"--listeners=PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0,SASL_PLAINTEXT://[::1]:0,OUTSIDE://localhost:0",
		"--listener-security-protocol-map=OUTSIDE:SASL_SSL", "--sasl-users-file="+users, "--log-level=debug",
		"--ssl-cert-file="+pair.CertFile, "--ssl-key-file="+pair.KeyFile, "--set=listener.name.ssl.ssl.ca.file="+authority.File)

	for name, options := range map[string][]kgo.Opt{
		"PLAINTEXT":      nil,
		"SSL":            {kgo.DialTLSConfig(authority.ClientConfig(authority.Issue("client")))},
		"SASL_PLAINTEXT": {kgo.SASL(plain.Auth{User: "alice", Pass: "open sesame"}.AsMechanism())},
		"OUTSIDE":        {kgo.DialTLSConfig(authority.ClientConfig()), kgo.SASL(scram.Auth{User: "alice", Pass: "open sesame"}.AsSha512Mechanism())},
	} {
		producer, err := kgo.NewClient(append(options, kgo.SeedBrokers(server.Listeners[name]), kgo.AllowAutoTopicCreation())...)
		harness.Must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		harness.Must(t, producer.ProduceSync(ctx, &kgo.Record{Topic: name}).FirstErr())
		cancel()
		producer.Close()
		waitForMetric(t, server, 1, "headgate_requests_total", `api="Produce"`, `listener="`+name+`"`)
	}
	wantClosed(t, dialTLS(t, server.Listeners["SSL"], authority.ClientConfig()).ping())
	if _, metrics := server.Get("/metrics"); strings.Contains(server.Log()+metrics, "sesame") {
		t.Error("the password is in the log or the metrics")
	}
}

func TestAReloadReadsTheUsersAgain(t *testing.T) {
	t.Parallel()
	users := filepath.Join(t.TempDir(), "users")
	addUser(t, users, "alice", "first")
	server := harness.Serve(t, "--listeners=SASL_PLAINTEXT://127.0.0.1:0", "--sasl-users-file="+users)
	addUser(t, users, "bob", "second")
	wantOutput(t, harness.Run(t, "config", "remove-user", "alice", "--sasl-users-file", users), "")
	harness.Must(t, dial(t, server.Address()).login(t, "alice", "first"))

	harness.Must(t, server.Reload(""))
	harness.Must(t, dial(t, server.Address()).login(t, "bob", "second"))
	if err := dial(t, server.Address()).login(t, "alice", "first"); err == nil {
		t.Error("a removed user logged in")
	}
}

func TestOnlySASLListenersHaveALoginDeadline(t *testing.T) {
	t.Parallel()
	users := filepath.Join(t.TempDir(), "users")
	addUser(t, users, "alice", "first")
	server := harness.Serve(t, "--listeners=PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0",
		"--sasl-users-file="+users, "--sasl-login-timeout-ms=100")
	open := dial(t, server.Address())
	wantClosed(t, dial(t, server.Listeners["SASL_PLAINTEXT"]).pong())
	harness.Must(t, open.ping())
}

func servedName(t *testing.T, address string, config *tls.Config) string {
	t.Helper()
	c := dialTLS(t, address, config)
	harness.Must(t, c.ping())
	defer func() { _ = c.Close() }()
	connection, _ := c.Conn.(*tls.Conn)
	return connection.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func TestRenewedCertificatesAreFoundWithoutASignal(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	first, second := authority.Issue("first"), authority.Issue("second")
	server := harness.Serve(t, "--listeners=SSL://127.0.0.1:0", "--ssl-reload-interval-ms=20", "--ssl-enabled-protocols=TLSv1.3",
		"--ssl-cert-file="+first.CertFile, "--ssl-key-file="+first.KeyFile)
	for _, step := range []struct{ file, content, logged, served string }{
		{first.CertFile, second.CertPEM, "keeping the old certificate", "first"},
		{first.KeyFile, second.KeyPEM, "certificate renewed", "second"},
	} {
		harness.ReplaceFile(t, step.file, step.content)
		server.WaitForLog(step.logged)
		if name := servedName(t, server.Address(), authority.ClientConfig()); name != step.served {
			t.Errorf("got the %s certificate, want the %s", name, step.served)
		}
	}
	waitForMetric(t, server, float64(second.TLS.Leaf.NotAfter.Unix()), "headgate_certificate_expiry_timestamp_seconds")

	older := authority.ClientConfig()
	older.MaxVersion = tls.VersionTLS12
	wantClosed(t, dialTLS(t, server.Address(), older).ping())
}

func TestEachListenerAdvertisesItsOwnAddress(t *testing.T) {
	t.Parallel()
	port := harness.FreePorts(t, 1)
	server := harness.Serve(t, fmt.Sprintf("--listeners=A://127.0.0.1:%d,B://[::1]:%[1]d", port),
		"--listener-security-protocol-map=A:PLAINTEXT,B:PLAINTEXT", "--advertised-listeners=A://kafka.test:443")
	for name, want := range map[string]string{"A": "kafka.test 443", "B": fmt.Sprint("::1 ", port)} {
		broker := metadata(t, dial(t, server.Listeners[name])).Brokers[0]
		if got := fmt.Sprintf("%s %d", broker.Host, broker.Port); got != want {
			t.Errorf("%s advertises %s, want %s", name, got, want)
		}
	}
}

func TestAnAuthorityThatWasRemovedCannotResumeItsSessions(t *testing.T) {
	t.Parallel()
	authority, clients := harness.NewAuthority(t), harness.NewAuthority(t)
	pair := authority.Issue("server")
	server := harness.Serve(t, "--listeners=SSL://127.0.0.1:0",
		"--ssl-cert-file="+pair.CertFile, "--ssl-key-file="+pair.KeyFile, "--ssl-ca-file="+clients.File)
	config := authority.ClientConfig(clients.Issue("client"))
	config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	harness.Must(t, dialTLS(t, server.Address(), config).ping())
	resumed := dialTLS(t, server.Address(), config)
	harness.Must(t, resumed.ping())
	if !resumed.Conn.(*tls.Conn).ConnectionState().DidResume {
		t.Fatal("the session was not resumed")
	}
	harness.ReplaceFile(t, clients.File, pair.CertPEM)
	harness.Must(t, server.Reload(""))
	wantClosed(t, dialTLS(t, server.Address(), config).ping())
}
