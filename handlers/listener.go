package handlers

import "github.com/headgate-kafka/headgate/reactor"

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
	Metrics        *ListenerMetrics // may be nil

	// MaxDecodedBytes limits a request, other than Produce and Fetch, that Headgate
	// answers itself. Doing so can take hundreds of times its size in memory. The
	// default, 2 MiB, is also the ceiling. A Fetch that Headgate answers may name
	// a quarter as many topics and partitions.
	MaxDecodedBytes int
}

// Advertised returns the address at which a client is told to find this server.
func (l *Listener) Advertised(peer *reactor.Peer) (host string, port int32) {
	host, port = l.AdvertisedHost, int32(l.AdvertisedPort)
	if host == "" {
		host = peer.Local().Addr().Unmap().WithZone("").String()
	}
	if port == 0 {
		port = int32(peer.Local().Port())
	}
	return host, port
}
