package relay

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/handlers/internal/sasl"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
)

// ownUsers returns the names under which Kafka may know Headgate: its SASL users, and its
// certificate's subject, whole or cut to the common name as mapping rules usually do.
func (c *Config) ownUsers() (users []string) {
	security := c.Cluster.Security()
	switch {
	case c.OwnAuth && security.Credentials != nil:
		users = append(users, security.Credentials.User())
	case c.OwnAuth:
		users = append(users, strings.TrimPrefix(handlers.Anonymous, "User:"))
	}
	if live := (*authorizer.Live)(c.Front.Kafka.Policy); live != nil {
		for _, principal := range live.Rules().Principals {
			if principal.Upstream != nil {
				users = append(users, principal.Upstream.User())
			}
		}
	}
	if shown := ownCertificate(security); shown != nil && len(shown.Certificate) > 0 {
		if leaf, err := x509.ParseCertificate(shown.Certificate[0]); err == nil {
			subject, _ := sasl.Subject(leaf.RawSubject) // It has just been parsed.
			users = append(users, subject, leaf.Subject.CommonName)
		}
	}
	return users
}

// ownCertificate returns the certificate that brokers are shown, or nil if there is none.
func ownCertificate(security cluster.Security) *tls.Certificate {
	switch config := security.TLS; {
	case config == nil:
		return nil
	case len(config.Certificates) > 0:
		return &config.Certificates[0]
	case config.GetClientCertificate != nil:
		return new(tls.Certificate) // Only a handshake can tell which.
	}
	return nil
}
