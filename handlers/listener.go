package handlers

import (
	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/reactor"
)

// Anonymous is the principal of a client that has not proved who it is.
const Anonymous = "User:ANONYMOUS"

// Listener is what a back end needs to know of one listener. It must not change
// once the listener has started.
type Listener struct {
	Name           string
	AdvertisedHost string // empty: the address that the client dialled
	AdvertisedPort int    // 0: the port that the client dialled
	SASL           *SASL  // nil: clients do not log in
	Deny           DenyList
	Policy         *Policy          // nil: a client that is let in may do everything
	Metrics        *ListenerMetrics // may be nil

	// Logger gets the denied requests, the logins that a broker refuses and the sessions
	// that a reload ends. The zero value logs nothing.
	Logger zerolog.Logger

	// MaxDecodedBytes and MaxDecodedElements limit a request, other than Produce, that
	// Headgate answers itself: its size, and the elements of all its lists, such as
	// topics and partitions. Answering takes several times the size in memory, and
	// about 500 bytes for each element. The defaults, 100 MiB and 1,000,000, are also
	// the ceilings. Large requests take turns, so that together they stay within the limits.
	MaxDecodedBytes    int
	MaxDecodedElements int
}

// Advertised returns the address at which a client is told to find this server.
func (l *Listener) Advertised(peer *reactor.Peer) (host string, port int32) {
	host, port = l.AdvertisedHost, int32(l.AdvertisedPort)
	if host == "" {
		host = peer.Dialled().Addr().Unmap().WithZone("").String()
	}
	if port == 0 {
		port = int32(peer.Dialled().Port())
	}
	return host, port
}
