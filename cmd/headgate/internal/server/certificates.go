package server

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/pemfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
)

var clientAuthTypes = map[string]tls.ClientAuthType{
	"none": tls.NoClientCert, "requested": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert,
}

func loadListenerTLS(options *settings.Listener) (*tls.Config, error) {
	pair, err := pemfile.ReadPair(options.CertFile, options.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("ssl.cert.file and ssl.key.file: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: clientAuthTypes[options.ClientAuth], MinVersion: tls.VersionTLS12}
	if !slices.Contains(options.TLSVersions, "TLSv1.2") {
		config.MinVersion = tls.VersionTLS13
	}
	if !slices.Contains(options.TLSVersions, "TLSv1.3") {
		config.MaxVersion = tls.VersionTLS12
	}
	if config.ClientCAs, err = pemfile.ReadAuthorities(options.CAFile); err != nil {
		return nil, fmt.Errorf("ssl.ca.file: %w", err)
	}
	return config, nil
}

// loadUpstreamTLS returns nil for plaintext.
func loadUpstreamTLS(files settings.UpstreamFiles) (*tls.Config, error) {
	if !files.TLS {
		return nil, nil
	}
	authorities, err := pemfile.ReadAuthorities(files.CAFile)
	if err != nil {
		return nil, fmt.Errorf("upstream.ssl.ca.file: %w", err)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: !files.Verify, RootCAs: authorities}
	if files.CertFile == "" {
		return config, nil
	}
	pair, err := pemfile.ReadPair(files.CertFile, files.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("upstream.ssl.cert.file and upstream.ssl.key.file: %w", err)
	}
	config.Certificates = []tls.Certificate{pair}
	// Go would withhold a certificate whose issuer the broker does not list, and hide the real fault.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return config, nil
}

// ownCertificate returns the certificate that config shows to peers, or nil.
func ownCertificate(config *tls.Config) *x509.Certificate {
	if config == nil || len(config.Certificates) == 0 {
		return nil
	}
	return config.Certificates[0].Leaf
}

func checkDates(config *tls.Config) error {
	if certificate := ownCertificate(config); certificate != nil {
		return pemfile.CheckDates(certificate, time.Now())
	}
	return nil
}

// checkReplacement keeps a certificate that peers would refuse from taking over. One
// that expires while in use must not stand in the way of other changes.
func checkReplacement(was, next *tls.Config) error {
	if ownCertificate(was).Equal(ownCertificate(next)) {
		return nil
	}
	return checkDates(next)
}

// dateWarnings names each certificate that is outside its dates. They do not stop a
// start, because the other listeners can serve until a renewal is found.
func dateWarnings(config *settings.Config, listeners map[string]*listener, upstream *tls.Config) (warnings []string) {
	for _, options := range config.Listeners {
		if err := checkDates(listeners[options.Name].tls.Load()); err != nil {
			warnings = append(warnings, fmt.Sprintf("listener %s: %v", options.Name, err))
		}
	}
	if err := checkDates(upstream); err != nil {
		warnings = append(warnings, "upstream: "+err.Error())
	}
	return warnings
}

func (s *server) warnOfDates() {
	now := s.current.Load()
	for _, warning := range dateWarnings(now.config, now.listeners, s.upstream.Load().tls) {
		s.logger.Warn().Msg(warning)
	}
}

// renewCertificates reads the PEM files again, for those who renew them in place
// and send no signal. A file caught half written is tried again next time.
func (s *server) renewCertificates() {
	s.changing.Lock()
	defer s.changing.Unlock()
	now := s.current.Load()
	for _, options := range now.config.Listeners {
		if !options.TLS() {
			continue
		}
		serving := &now.listeners[options.Name].tls
		logger := s.logger.With().Str("listener", options.Name).Logger()
		if next, err := loadListenerTLS(options); acceptRenewal(logger, serving.Load(), next, err) {
			serving.Store(next)
		}
	}
	if was := s.upstream.Load(); was.tls != nil {
		logger := s.logger.With().Str("upstream", now.config.UpstreamText()).Logger()
		if next, err := loadUpstreamTLS(now.config.Upstream); acceptRenewal(logger, was.tls, next, err) {
			s.renewUpstream(&upstream{tls: next, credentials: was.credentials})
		}
	}
}

// acceptRenewal reports whether next, which was loaded with err, is new and fit for use, and logs that.
func acceptRenewal(logger zerolog.Logger, was, next *tls.Config, err error) bool {
	if err == nil {
		err = checkReplacement(was, next)
	}
	switch {
	case err != nil:
		logger.Warn().Err(err).Msg("keeping the old certificate")
		return false
	case ownCertificate(next) != nil && !slices.EqualFunc(was.Certificates[0].Certificate, next.Certificates[0].Certificate, slices.Equal):
		logger.Info().Time("expires", ownCertificate(next).NotAfter).Msg("certificate renewed")
		return true
	case !was.RootCAs.Equal(next.RootCAs) || !was.ClientCAs.Equal(next.ClientCAs):
		logger.Info().Msg("authorities renewed")
		return true
	}
	return false
}
