package server

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"sync/atomic"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/credentials"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers/proxy"
)

var clientAuthTypes = map[string]tls.ClientAuthType{
	"none": tls.NoClientCert, "requested": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert,
}

func loadServerTLS(options *settings.Listener) (*tls.Config, error) {
	pair, err := loadPair("ssl", options.CertFile, options.KeyFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{*pair}, ClientAuth: clientAuthTypes[options.ClientAuth], MinVersion: tls.VersionTLS12}
	if !slices.Contains(options.TLSVersions, "TLSv1.2") {
		config.MinVersion = tls.VersionTLS13
	}
	if !slices.Contains(options.TLSVersions, "TLSv1.3") {
		config.MaxVersion = tls.VersionTLS12
	}
	config.ClientCAs, err = loadAuthorities("ssl", options.CAFile)
	return config, err
}

// loadPair names its settings by their prefix, ssl or upstream.ssl.
func loadPair(prefix, certFile, keyFile string) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("%s.cert.file %s and %[1]s.key.file %[3]s must be a PEM certificate and its unencrypted key: %w", prefix, certFile, keyFile, err)
	}
	return &pair, nil
}

// loadAuthorities returns nil for no file.
func loadAuthorities(prefix, path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s.ca.file: %w", prefix, err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%s.ca.file: %s holds no PEM certificate", prefix, path)
	}
	return authorities, nil
}

// upstream is the proxy's settings with their files loaded.
type upstream struct {
	config proxy.Config
	pair   atomic.Pointer[tls.Certificate] // for the next handshake; nil without mutual TLS
}

func loadUpstream(config *settings.Config) (u *upstream, err error) {
	u = &upstream{config: config.Proxy}
	files := config.Upstream
	if files.CredentialsFile != "" {
		if u.config.Credentials, err = credentials.Read(files.CredentialsFile); err != nil {
			return nil, fmt.Errorf("upstream.credentials.file: %w", err)
		}
	}
	if !files.TLS {
		return u, nil
	}
	u.config.UpstreamTLS = &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: !files.Verify}
	if u.config.UpstreamTLS.RootCAs, err = loadAuthorities("upstream.ssl", files.CAFile); err != nil || files.CertFile == "" {
		return u, err
	}
	pair, err := loadPair("upstream.ssl", files.CertFile, files.KeyFile)
	u.pair.Store(pair)
	u.config.UpstreamTLS.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return u.pair.Load(), nil }
	return u, err
}

// renewCertificates reads the certificate files again, for those who renew them in
// place and send no signal. A pair caught half written is tried again next time.
func (s *server) renewCertificates() {
	s.changing.Lock()
	defer s.changing.Unlock()
	now := s.current.Load()
	report := func(owner string, was, pair *tls.Certificate, err error) {
		if err != nil {
			s.logger.Warn().Str("for", owner).Err(err).Msg("keeping the old certificate")
		} else if !pair.Leaf.Equal(was.Leaf) {
			s.logger.Info().Str("for", owner).Time("expires", pair.Leaf.NotAfter).Msg("certificate renewed")
		}
	}
	for _, options := range now.config.Listeners {
		if !options.TLS() {
			continue
		}
		if config, err := loadServerTLS(options); err != nil {
			report(options.Name, nil, nil, err)
		} else {
			report(options.Name, &now.listeners[options.Name].tls.Swap(config).Certificates[0], &config.Certificates[0], nil)
		}
	}
	if files := now.config.Upstream; files.CertFile != "" {
		if pair, err := loadPair("upstream.ssl", files.CertFile, files.KeyFile); err != nil {
			report("upstream", nil, nil, err)
		} else {
			report("upstream", s.upstream.pair.Swap(pair), pair, nil)
		}
	}
}
