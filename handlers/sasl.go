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
	Users *Users
	// Mechanisms are those that clients may choose: PLAIN, SCRAM-SHA-256 and
	// SCRAM-SHA-512. Empty means all three.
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
	if s.Users == nil {
		return errors.New("SASL needs a users file")
	}
	named := slices.Clone(s.Mechanisms)
	for mechanism := range s.MechanismLifetimes {
		named = append(named, mechanism)
	}
	for _, mechanism := range named {
		if known := sasl.Mechanisms(); !slices.Contains(known, mechanism) {
			return fmt.Errorf("SASL mechanism %q is not supported: choose from %s", mechanism, strings.Join(known, ", "))
		}
	}
	return nil
}
