package gate

import (
	"cmp"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/sasl"
)

// checkLoginFrame refuses a frame that is too large for a client that is logging in.
func checkLoginFrame(settings *handlers.SASL, size int) error {
	if limit := cmp.Or(max(settings.MaxFrameBytes, 0), handlers.DefaultLoginFrameBytes); size > limit {
		return fmt.Errorf("a frame of %d bytes before the login is over sasl.server.max.receive.size, which is %d", size, limit)
	}
	return nil
}

func enabledMechanisms(settings *handlers.SASL) []string {
	var mechanisms []string
	switch {
	case len(settings.Mechanisms) > 0:
		return settings.Mechanisms
	case settings.Users != nil:
		mechanisms = sasl.Mechanisms()
	}
	if settings.Tokens != nil {
		mechanisms = append(mechanisms, sasl.OAuthBearer)
	}
	return mechanisms
}

// sessionLifetime returns 0 for a login that holds for ever.
func sessionLifetime(settings *handlers.SASL, mechanism string) time.Duration {
	lifetime, ok := settings.MechanismLifetimes[mechanism]
	if !ok {
		lifetime = settings.MaxSessionLifetime
	}
	return max(lifetime, 0)
}
