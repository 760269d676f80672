package dispatch

import (
	"time"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/sasl"
)

// LoginFrameBytes returns the largest frame that a client may send while it logs in.
func LoginFrameBytes(settings *handlers.SASL) int {
	if settings.MaxFrameBytes <= 0 {
		return handlers.DefaultLoginFrameBytes
	}
	return settings.MaxFrameBytes
}

func enabledMechanisms(settings *handlers.SASL) []string {
	if len(settings.Mechanisms) == 0 {
		return sasl.Mechanisms()
	}
	return settings.Mechanisms
}

// sessionLifetime returns 0 for a login that holds for ever.
func sessionLifetime(settings *handlers.SASL, mechanism string) time.Duration {
	lifetime, ok := settings.MechanismLifetimes[mechanism]
	if !ok {
		lifetime = settings.MaxSessionLifetime
	}
	return max(lifetime, 0)
}
