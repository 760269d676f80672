package files

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func ping(connection net.Conn) error {
	if _, err := connection.Write(new(kmsg.RequestFormatter).AppendRequest(nil, &kmsg.ApiVersionsRequest{}, 1)); err != nil {
		return err
	}
	var size uint32
	if err := binary.Read(connection, binary.BigEndian, &size); err != nil {
		return err
	}
	_, err := io.CopyN(io.Discard, connection, int64(size))
	return err
}

func connect(t *testing.T, server *harness.Server, config *tls.Config) *tls.Conn {
	config.ServerName = "localhost"
	return tls.Client(harness.Dial(t, server.Address()), config)
}

func wantEnded(t *testing.T, server *harness.Server, connection net.Conn, principal string) {
	t.Helper()
	if _, err := connection.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the connection of %s is open: %v", principal, err)
	}
	server.WaitForLog("no longer trusted", principal, connection.LocalAddr().String())
}

func contentOf(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(content)
}

func TestRemovingAnAuthorityEndsItsClientsConnections(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{
		"by a reload": "--ssl-reload-interval-ms=off", "by a renewal": "--ssl-reload-interval-ms=20", "in the proxy": "--upstream=" + startBroker(t),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			staying, leaving := harness.NewAuthority(t), harness.NewAuthority(t)
			pair := staying.Issue("server")
			trusted := harness.WriteFile(t, "ca.pem", contentOf(t, staying.File)+contentOf(t, leaving.File))
			server := harness.Serve(t, flag, "--listeners=SSL://"+harness.Loopback(harness.FreePorts(t, 2)),
				"--ssl-cert-file="+pair.CertFile, "--ssl-key-file="+pair.KeyFile, "--ssl-ca-file="+trusted)
			alice := connect(t, server, staying.ClientConfig(staying.Issue("alice")))
			mallory := connect(t, server, staying.ClientConfig(leaving.Issue("mallory")))
			harness.Must(t, errors.Join(ping(alice), ping(mallory)))

			harness.ReplaceFile(t, trusted, contentOf(t, staying.File))
			if name != "by a renewal" {
				harness.Must(t, server.Reload(""))
			}
			wantEnded(t, server, mallory, "User:CN=mallory")
			harness.Must(t, ping(alice))
		})
	}
}

func TestAHandshakeThatSpansTheChangeDoesNotEscapeIt(t *testing.T) {
	t.Parallel()
	authority, leaving := harness.NewAuthority(t), harness.NewAuthority(t)
	pair, own := authority.Issue("server"), leaving.Issue("mallory")
	server := harness.Serve(t, "--listeners=SSL://127.0.0.1:0", "--ssl-cert-file="+pair.CertFile, "--ssl-key-file="+pair.KeyFile, "--ssl-ca-file="+leaving.File)
	config := authority.ClientConfig()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		harness.ReplaceFile(t, leaving.File, contentOf(t, authority.File))
		return &own.TLS, server.Reload("")
	}
	mallory := connect(t, server, config)
	harness.Must(t, mallory.Handshake())
	wantEnded(t, server, mallory, "User:CN=mallory")
}

func TestDemandingCertificatesEndsTheConnectionsWithoutOne(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	pair := authority.Issue("server")
	settings := "listeners=SSL://127.0.0.1:0\nssl.cert.file=" + pair.CertFile + "\nssl.key.file=" + pair.KeyFile
	server := harness.Start(t, harness.Options{Config: settings})
	anonymous := connect(t, server, authority.ClientConfig())
	harness.Must(t, ping(anonymous))
	settings += "\nssl.ca.file=" + authority.File
	if server.Reload(settings+"\nnode.id=2") == nil {
		t.Fatal("the reload was not refused")
	}
	harness.Must(t, ping(anonymous))
	harness.Must(t, server.Reload(settings))
	wantEnded(t, server, anonymous, "User:ANONYMOUS")
}
