package proxy

import (
	"crypto/tls"
	"net"
	"testing"

	"github.com/headgate-kafka/headgate/wire/client"
)

func TestUpstreamSecurityIsReplacedButNeverAddedOrRemoved(t *testing.T) {
	upstream, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = upstream.Close() }()
	credentials, err := client.NewCredentials("PLAIN", "user", "password")
	must(t, err)
	p, err := New(startReactor(t), Config{
		Upstream: Upstream{Seeds: []string{upstream.Addr().String()}}, UpstreamTLS: &tls.Config{}, Credentials: credentials,
	})
	must(t, err)
	defer p.Close()

	must(t, p.SetUpstreamSecurity(&tls.Config{MinVersion: tls.VersionTLS13}, credentials))
	for change, err := range map[string]error{
		"removing TLS":                p.SetUpstreamSecurity(nil, credentials),
		"removing the credentials":    p.SetUpstreamSecurity(&tls.Config{}, nil),
		"adding a client certificate": p.SetUpstreamSecurity(&tls.Config{Certificates: make([]tls.Certificate, 1)}, credentials),
	} {
		if err == nil {
			t.Errorf("%s was accepted", change)
		}
	}
}
