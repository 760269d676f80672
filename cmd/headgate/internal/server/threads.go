package server

import (
	"os"
	"runtime"
	"slices"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
)

// keepThreads lets each of a plaintext proxy's loops keep a thread, and returns how many that is. Go gets one more for all
// else. Workers and TLS handshakes are quicker on the thread of the loop that starts them, which a spare one would prevent.
func keepThreads(config *settings.Config) int {
	shakesHands := slices.ContainsFunc(config.Listeners, func(l *settings.Listener) bool { return l.TLS() && !l.Control })
	if !config.Proxying() || shakesHands || os.Getenv("GOMAXPROCS") != "" {
		return 0
	}
	runtime.GOMAXPROCS(settings.CPUs() + 1)
	return settings.CPUs()
}
