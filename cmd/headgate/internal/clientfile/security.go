// Package clientfile works out how to reach brokers securely, for the proxy and for
// the commands alike. It joins settings or flags, an address's scheme and a client
// file of Java's clients, librdkafka or kcat.
//
// Whatever asks for TLS gets it. If another input forbids TLS, that is an error, so
// a password never travels in plaintext because of a contradiction.
package clientfile

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/tlsfile"
	"github.com/headgate-kafka/headgate/wire/client"
)

// Encryption is what an input says about TLS.
type Encryption int

// An input that says nothing leaves the choice to the others.
const (
	Unstated Encryption = iota
	Required
	Forbidden
)

// Check is how much of a broker's certificate is checked. A later one is weaker.
type Check int

// The checks.
const (
	AuthorityAndHost Check = iota
	AuthorityOnly
	Unchecked
)

// Options is what one input says about TLS.
type Options struct {
	Encryption Encryption
	Files      tlsfile.Sources
	Check      Check
	minVersion uint16
}

// Security is what connections to brokers use. A field is nil if it is not in use.
type Security struct {
	TLS         *tls.Config
	Credentials *client.Credentials
	Check       Check
}

// Secure loads the files that options and the client file name. Where both name
// the same part, options win. The zero File stands for no client file.
func (f File) Secure(options Options) (Security, error) {
	switch {
	case options.Encryption == Required && f.Encryption == Forbidden:
		return Security{}, fmt.Errorf("%s has a security.protocol without TLS, but an address or a setting asks for TLS", f.path)
	case options.Encryption == Forbidden && f.Encryption == Required:
		return Security{}, fmt.Errorf("%s asks for TLS, but a setting turns TLS off", f.path)
	case options.Encryption != Required && f.Encryption != Required:
		return Security{Credentials: f.Credentials}, nil
	}
	check := max(options.Check, f.Check)
	config, err := newTLSConfig(options.Files.Or(f.Files), check, max(f.minVersion, tls.VersionTLS12))
	return Security{TLS: config, Credentials: f.Credentials, Check: check}, err
}

func newTLSConfig(files tlsfile.Sources, check Check, minVersion uint16) (*tls.Config, error) {
	authorities, err := files.Pool()
	if err != nil {
		return nil, err
	}
	// Go's own check cannot be told to accept a host in the common name, so verifier takes its place.
	config := &tls.Config{MinVersion: minVersion, RootCAs: authorities, InsecureSkipVerify: true}
	if check != Unchecked {
		config.VerifyConnection = verifier{authorities, check}.verify
	}
	if files.HasHalfAPair() {
		return nil, errors.New("a client certificate and its key go together")
	}
	if !files.HasPair() {
		return config, nil
	}
	pair, err := files.Pair()
	if err != nil {
		return nil, err
	}
	config.Certificates = []tls.Certificate{pair}
	// Go would withhold a certificate whose issuer the broker does not list, and hide the real fault.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return config, nil
}
