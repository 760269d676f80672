package server

import (
	"crypto/tls"
	"fmt"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/credentials"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers/proxy"
	"github.com/headgate-kafka/headgate/wire/client"
)

// upstream is what the proxy's files held when they were last read. It is immutable.
// A field is nil if its file is not named, so both are for the embedded log.
type upstream struct {
	tls         *tls.Config
	credentials *client.Credentials
}

func loadUpstream(files settings.UpstreamFiles) (u *upstream, err error) {
	u = new(upstream)
	if files.CredentialsFile != "" {
		if u.credentials, err = credentials.Read(files.CredentialsFile); err != nil {
			return nil, fmt.Errorf("upstream.credentials.file: %w", err)
		}
	}
	u.tls, err = loadUpstreamTLS(files)
	return u, err
}

func (u *upstream) forProxy(config *settings.Config) proxy.Config {
	complete := config.Proxy
	complete.UpstreamTLS, complete.Credentials = u.tls, u.credentials
	return complete
}

func (s *server) renewUpstream(next *upstream) {
	backend, proxying := s.current.Load().backend.(proxyBackend)
	if !proxying {
		return
	}
	// The proxy refuses only a file that comes or goes, which the settings allow by a restart alone.
	if err := backend.proxy.SetUpstreamSecurity(next.tls, next.credentials); err != nil {
		s.logger.Error().Err(err).Msg("keeping the old upstream files")
		return
	}
	s.upstream.Store(next)
}
