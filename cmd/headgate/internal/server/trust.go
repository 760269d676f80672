package server

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/reactor"
)

const (
	// A handshake that began under the old authorities can end after they were replaced.
	// The reactor gives it ten seconds, so the connections are looked at for a little longer.
	trustWatchDuration = 15 * time.Second
	trustWatchInterval = 250 * time.Millisecond
)

// replaceTLS has a listener use next for new handshakes, and ends the open
// connections that next would not admit.
func (s *server) replaceTLS(l *listener, next *tls.Config) {
	was := l.tls.Swap(next)
	if next == nil || next.ClientAuth == was.ClientAuth && next.ClientCAs.Equal(was.ClientCAs) {
		return
	}
	judged := s.disconnectUntrusted(l, nil)
	go func() {
		for end := time.Now().Add(trustWatchDuration); time.Now().Before(end) && !s.stopping.Load(); {
			time.Sleep(trustWatchInterval)
			judged = s.disconnectUntrusted(l, judged)
		}
	}()
}

// disconnectUntrusted judges the listener's connections, except those that were judged
// before. It returns all that are open.
func (s *server) disconnectUntrusted(l *listener, judged map[*reactor.Peer]bool) map[*reactor.Peer]bool {
	open := map[*reactor.Peer]bool{}
	verdicts := map[string]error{} // by the chain, since many connections share one
	for _, peer := range l.network.Peers() {
		open[peer] = true
		if judged[peer] {
			continue
		}
		chain := peer.TLS().PeerCertificates
		var der []byte
		for _, certificate := range chain {
			der = append(der, certificate.Raw...)
		}
		cause, known := verdicts[string(der)]
		if !known {
			cause = checkClient(l.tls.Load(), chain)
			verdicts[string(der)] = cause
		}
		if cause == nil {
			continue
		}
		s.logger.Warn().Str("listener", l.options.Name).Stringer("peer", peer.Remote()).Str("principal", principalOf(chain)).
			Err(cause).Msg("ended a connection that is no longer trusted")
		peer.Disconnect(cause)
	}
	return open
}

// principalOf keeps the parts of a subject in the certificate's order, as super.users does.
func principalOf(chain []*x509.Certificate) string {
	if len(chain) == 0 {
		return handlers.Anonymous
	}
	var subject pkix.RDNSequence
	_, _ = asn1.Unmarshal(chain[0].RawSubject, &subject) // The certificate has been parsed.
	return "User:" + subject.String()
}

// checkClient returns why config would not admit a client that showed chain, or nil.
func checkClient(config *tls.Config, chain []*x509.Certificate) error {
	switch {
	case len(chain) == 0 && config.ClientAuth == tls.RequireAndVerifyClientCert:
		return errors.New("it showed no certificate, and one is now required")
	case len(chain) == 0 || config.ClientAuth == tls.NoClientCert:
		return nil
	}
	options := x509.VerifyOptions{Roots: config.ClientCAs, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	// A connection outlives its certificate, and a change to the authorities must not end it for that.
	if expiry := chain[0].NotAfter; time.Now().After(expiry) {
		options.CurrentTime = expiry
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("its certificate is no longer trusted: %w", err)
	}
	return nil
}
