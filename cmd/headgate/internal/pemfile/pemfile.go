// Package pemfile reads certificates and keys for TLS.
//
// Go's decoder passes over whatever it cannot read, so a bundle that was cut short,
// or that an editor began with a byte-order mark, would lose a certificate without
// a word. Here marks are dropped, and a damaged block is an error.
package pemfile

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"os"
	"time"
)

// ReadPair returns a certificate chain with its unencrypted key.
func ReadPair(certFile, keyFile string) (tls.Certificate, error) {
	chain, err := read(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := read(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return pair, fmt.Errorf("%s and %s must be a PEM certificate and its unencrypted key: %w", certFile, keyFile, err)
	}
	return pair, nil
}

// ReadAuthorities returns the certificates in a file, or nil for an empty path.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	content, err := read(path)
	if err != nil {
		return nil, err
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return authorities, nil
}

// CheckDates returns why peers would refuse a certificate for its dates, or nil.
func CheckDates(certificate *x509.Certificate, now time.Time) error {
	switch {
	case now.After(certificate.NotAfter):
		return fmt.Errorf("the certificate of %q expired at %s", certificate.Subject, certificate.NotAfter.Format(time.RFC3339))
	case now.Before(certificate.NotBefore):
		return fmt.Errorf("the certificate of %q is not valid until %s", certificate.Subject, certificate.NotBefore.Format(time.RFC3339))
	}
	return nil
}

func read(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	content = bytes.ReplaceAll(content, []byte("\uFEFF"), nil) // In files joined with cat, any may have one.
	whole := 0
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		whole++
		// A lost line leaves valid base64. Only the outline is checked, because systems' bundles hold old certificates that Go cannot parse.
		if extra, err := asn1.Unmarshal(block.Bytes, new(asn1.RawValue)); block.Type == "CERTIFICATE" && (err != nil || len(extra) > 0) {
			return nil, fmt.Errorf("%s: PEM block %d is a damaged certificate", path, whole)
		}
	}
	if begun := bytes.Count(content, []byte("-----BEGIN ")); begun > whole {
		return nil, fmt.Errorf("%s: %d of its %d PEM blocks are cut short, indented or otherwise damaged", path, begun-whole, begun)
	}
	return content, nil
}
