package handlers

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/sasl"
)

// DefaultLoginFrameBytes limits a frame before login, unless [SASL] says otherwise.
const DefaultLoginFrameBytes = 64 << 10

// SASL says how the clients of a listener log in.
type SASL struct {
	// Users checks passwords, and Tokens checks OAUTHBEARER. One of them may be nil.
	Users  *Users
	Tokens *TokenIssuer
	// Mechanisms are those that clients may choose: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512
	// and OAUTHBEARER. Empty means all that can be checked.
	Mechanisms []string
	// MaxFrameBytes limits a frame while a client logs in. 0 means
	// [DefaultLoginFrameBytes].
	MaxFrameBytes int
	// FailureDelay is the pause before a failed login is answered.
	FailureDelay time.Duration
	// MaxSessionLifetime is how long a login holds before the client must renew
	// it. 0 means for ever.
	MaxSessionLifetime time.Duration
	// MechanismLifetimes replaces MaxSessionLifetime for single mechanisms.
	MechanismLifetimes map[string]time.Duration
}

// Check returns an error if clients could not log in with these settings.
func (s *SASL) Check() error {
	needsUsers := s.Tokens == nil || slices.ContainsFunc(s.Mechanisms, func(mechanism string) bool { return mechanism != sasl.OAuthBearer })
	if s.Users == nil && needsUsers {
		return errors.New("SASL needs a users file")
	}
	known := sasl.Mechanisms()
	if s.Tokens != nil {
		known = append(known, sasl.OAuthBearer)
	}
	named := slices.Clone(s.Mechanisms)
	for mechanism := range s.MechanismLifetimes {
		named = append(named, mechanism)
	}
	for _, mechanism := range named {
		if !slices.Contains(known, mechanism) {
			return fmt.Errorf("SASL mechanism %q is not supported: choose from %s", mechanism, strings.Join(known, ", "))
		}
	}
	return nil
}
