package clientfile

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"testing"
	"time"
)

func TestTheHostIsCheckedAsJavaChecksIt(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	sign := func(template, parent *x509.Certificate) *x509.Certificate {
		template.NotAfter = time.Now().Add(time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, template, parent, public, private)
		if err != nil {
			t.Fatal(err)
		}
		certificate, _ := x509.ParseCertificate(der)
		return certificate
	}
	authority := &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, ExcludedDNSDomains: []string{"excluded.test"}}
	authority = sign(authority, authority)
	trusted := x509.NewCertPool()
	trusted.AddCert(authority)

	loopback := []net.IP{net.IPv4(127, 0, 0, 1)}
	for _, c := range []struct {
		host, commonName string
		names            []string
		addresses        []net.IP
		want             bool
	}{
		{"b1.kafka.test", "B1.kafka.test", nil, nil, true},
		{"b1.kafka.test", "*.kafka.test", nil, nil, true},
		{"b1.kafka.test", "b1.kafka.test", nil, loopback, true},
		{"b1.kafka.test", "other", []string{"b1.kafka.test"}, nil, true},
		{"127.0.0.1", "A Broker", nil, loopback, true},
		{"b1.kafka.test", "b2.kafka.test", nil, nil, false},
		{"b1.kafka.test", "b1.kafka.test", []string{"b2.kafka.test"}, nil, false},
		{"b1.kafka.test", "", nil, nil, false},
		{"b1.excluded.test", "b1.excluded.test", nil, nil, false},
		{"127.0.0.1", "127.0.0.1", nil, nil, false},
		{"127.0.0.2", "localhost", nil, loopback, false},
		{"", "b1.kafka.test", nil, nil, false},
	} {
		leaf := sign(&x509.Certificate{Subject: pkix.Name{CommonName: c.commonName}, DNSNames: c.names, IPAddresses: c.addresses}, authority)
		state := tls.ConnectionState{ServerName: c.host, PeerCertificates: []*x509.Certificate{leaf}}
		if err := (verifier{trusted, AuthorityAndHost}).verify(state); (err == nil) != c.want {
			t.Errorf("%+v: got %v", c, err)
		}
		for _, check := range []Check{AuthorityAndHost, AuthorityOnly} {
			if (verifier{x509.NewCertPool(), check}).verify(state) == nil {
				t.Errorf("%+v: accepted without its authority", c)
			}
		}
	}
}
