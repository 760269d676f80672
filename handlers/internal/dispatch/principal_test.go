package dispatch_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
	"github.com/headgate-kafka/headgate/reactor"
)

// selfSigned returns a certificate for both ends, and a pool that trusts it.
func selfSigned(t *testing.T) ([]tls.Certificate, *x509.CertPool) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "admin", Organization: []string{"Example, Inc"}}, DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour),
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := x509.ParseCertificate(encoded)
	if err != nil {
		t.Fatal(err)
	}
	pool := x509.NewCertPool()
	pool.AddCert(parsed)
	return []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: private}}, pool
}

func TestOnlyAVerifiedCertificateNamesThePrincipal(t *testing.T) {
	certificates, pool := selfSigned(t)
	for policy, want := range map[tls.ClientAuthType]string{
		tls.RequireAndVerifyClientCert: `User:CN=admin,O=Example\, Inc`,
		tls.RequireAnyClientCert:       handlers.Anonymous,
		tls.NoClientCert:               handlers.Anonymous,
	} {
		client := testserver.Start(t, reactor.ListenerConfig{
			NewSession: newTable().Sessions(&handlers.Listener{}),
			TLS:        &tls.Config{Certificates: certificates, ClientAuth: policy, ClientCAs: pool},
		}).Dial(t)
		client.Conn = tls.Client(client.Conn, &tls.Config{Certificates: certificates, RootCAs: pool, ServerName: "localhost"})
		if got := askPrincipal(client); got != want {
			t.Errorf("%v: got %q, want %q", policy, got, want)
		}
	}
}
