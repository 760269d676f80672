package server

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/clientfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/tlsfile"
)

var clientAuthTypes = map[string]tls.ClientAuthType{
	"none": tls.NoClientCert, "requested": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert,
}

func loadListenerTLS(options *settings.Listener) (*tls.Config, error) {
	pair, err := options.Files.Pair()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: clientAuthTypes[options.ClientAuth], MinVersion: tls.VersionTLS12}
	if !slices.Contains(options.TLSVersions, "TLSv1.2") {
		config.MinVersion = tls.VersionTLS13
	}
	if !slices.Contains(options.TLSVersions, "TLSv1.3") {
		config.MaxVersion = tls.VersionTLS12
	}
	config.ClientCAs, err = options.Files.Pool()
	return config, err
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
		return tlsfile.CheckDates(certificate, time.Now())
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

// certificateWarnings names each certificate that is outside its dates, and each check
// that is off. Dates do not stop a start, because the other listeners can serve until
// a renewal is found.
func certificateWarnings(config *settings.Config, listeners map[string]*listener, upstream *upstream) (warnings []string) {
	for _, options := range config.Listeners {
		if err := checkDates(listeners[options.Name].tls.Load()); err != nil {
			warnings = append(warnings, fmt.Sprintf("listener %s: %v", options.Name, err))
		}
	}
	if err := checkDates(upstream.tls); err != nil {
		warnings = append(warnings, "upstream: "+err.Error())
	}
	if upstream.check == clientfile.Unchecked {
		warnings = append(warnings, "upstream.ssl.verify is false, or the client file turns verification off: anyone on the path can pose as a broker")
	}
	return warnings
}

func (s *server) warnOfFiles() {
	now := s.current.Load()
	for _, warning := range fileWarnings(now.config, now.listeners, s.upstream.Load()) {
		s.logger.Warn().Msg(warning)
	}
}

// renewCertificates reads the files again, for those who renew them in place
// and send no signal. A file caught half written is tried again next time.
func (s *server) renewCertificates() {
	s.changing.Lock()
	defer s.changing.Unlock()
	now := s.current.Load()
	for _, options := range now.config.Listeners {
		if !options.TLS() {
			continue
		}
		l := now.listeners[options.Name]
		next, err := loadListenerTLS(options)
		renew(s.logger.With().Str("listener", options.Name).Logger(), l.tls.Load(), next, err, func() { s.replaceTLS(l, next) })
	}
	if was := s.upstream.Load(); was.tls != nil {
		next, err := loadUpstream(now.config.Upstream)
		if err == nil {
			next.credentials = was.credentials // A login changes only by a reload.
			err = was.checkShape(next)
		}
		renew(s.logger.With().Str("upstream", now.config.UpstreamText()).Logger(), was.tls, next.tls, err, func() { s.renewUpstream(next) })
	}
}

// renew calls install if next, which was loaded with err, is new and fit for use. The log
// follows, since whoever reads the line may retire the old certificate at once.
func renew(logger zerolog.Logger, was, next *tls.Config, err error, install func()) {
	if err == nil {
		err = checkReplacement(was, next)
	}
	switch {
	case err != nil:
		logger.Warn().Err(err).Msg("keeping the old certificate")
	case ownCertificate(next) != nil && !slices.EqualFunc(was.Certificates[0].Certificate, next.Certificates[0].Certificate, slices.Equal):
		install()
		logger.Info().Time("expires", ownCertificate(next).NotAfter).Msg("certificate renewed")
	case !was.RootCAs.Equal(next.RootCAs) || !was.ClientCAs.Equal(next.ClientCAs):
		install()
		logger.Info().Msg("authorities renewed")
	}
}
