package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// Authority is a certificate authority that lives for one test.
type Authority struct {
	File string // its certificate, as PEM

	t           testing.TB
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// Certificate is a key pair that serves a server or a client.
type Certificate struct {
	CertFile, KeyFile string
	CertPEM, KeyPEM   string // the key is unencrypted PKCS #8
	TLS               tls.Certificate
}

// NewAuthority makes a new authority.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	a := &Authority{t: t}
	root := a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority " + rand.Text()},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.File, a.certificate = root.CertFile, root.TLS.Leaf
	a.key, _ = root.TLS.PrivateKey.(*ecdsa.PrivateKey)
	return a
}

// Issue makes a certificate for hosts, or for localhost, 127.0.0.1 and ::1.
func (a *Authority) Issue(commonName string, hosts ...string) Certificate {
	a.t.Helper()
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.sign(template)
}

// IssueExpired makes a certificate whose time ran out an hour ago.
func (a *Authority) IssueExpired(commonName string) Certificate {
	a.t.Helper()
	return a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(-time.Hour),
	})
}

// ClientConfig trusts this authority alone, and presents the given certificates.
func (a *Authority) ClientConfig(certificates ...Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	config.RootCAs.AddCert(a.certificate)
	for _, certificate := range certificates {
		config.Certificates = append(config.Certificates, certificate.TLS)
	}
	return config
}

// sign gives template a new key. The first certificate signs itself.
func (a *Authority) sign(template *x509.Certificate) Certificate {
	a.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(a.t, err)
	if template.NotAfter.IsZero() {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	}
	parent, signer := a.certificate, a.key
	if parent == nil {
		parent, signer = template, key
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	Must(a.t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Must(a.t, err)

	c := Certificate{
		CertPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER})),
		KeyPEM:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	}
	c.CertFile, c.KeyFile = WriteFile(a.t, "cert.pem", c.CertPEM), WriteFile(a.t, "key.pem", c.KeyPEM)
	c.TLS, err = tls.X509KeyPair([]byte(c.CertPEM), []byte(c.KeyPEM))
	Must(a.t, err)
	return c
}
