package server

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/clientfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers/proxy"
	"github.com/headgate-kafka/headgate/wire/client"
)

// upstream is what the proxy's files held when they were last read. It is immutable.
// A field is nil if it is not in use, as for the embedded log.
type upstream struct {
	tls         *tls.Config
	credentials *client.Credentials
	check       clientfile.Check
}

// loadUpstream returns an empty upstream with an error.
func loadUpstream(options settings.UpstreamSecurity) (*upstream, error) {
	file, err := clientfile.Read(options.CredentialsFile)
	if err != nil {
		return new(upstream), fmt.Errorf("upstream.credentials.file: %w", err)
	}
	security, err := file.Secure(options.Options)
	if err != nil {
		return new(upstream), fmt.Errorf("upstream: %w", err)
	}
	return &upstream{tls: security.TLS, credentials: security.Credentials, check: security.Check}, nil
}

// checkShape refuses a client file that has gained or lost something. The checks of
// the start depend on which of these there are.
func (u *upstream) checkShape(next *upstream) error {
	shape := func(u *upstream) [3]bool {
		return [...]bool{u.tls != nil, ownCertificate(u.tls) != nil, u.credentials != nil}
	}
	if shape(u) != shape(next) {
		return errors.New("TLS, a client certificate and a login cannot be added or removed while running: restart to change them")
	}
	return nil
}

func (u *upstream) forProxy(config *settings.Config) proxy.Config {
	complete := config.Proxy
	complete.UpstreamTLS, complete.Credentials = u.tls, u.credentials
	complete.OtherAddresses = map[string]string{}
	if control := config.ControlListener(); control != nil {
		complete.OtherAddresses["the control plane's listener "+control.Name+" (--listeners)"] = control.Address()
	}
	if config.HTTPAddress != settings.Off {
		complete.OtherAddresses["the HTTP port (--http-listen)"] = config.HTTPAddress
	}
	return complete
}

func (s *server) renewUpstream(next *upstream) {
	backend, proxying := s.current.Load().backend.(proxyBackend)
	if !proxying {
		return
	}
	// The proxy refuses only what checkShape has refused already.
	if err := backend.proxy.SetUpstreamSecurity(next.tls, next.credentials); err != nil {
		s.logger.Error().Err(err).Msg("keeping the old upstream files")
		return
	}
	s.upstream.Store(next)
}
