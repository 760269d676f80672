// Package front holds the addresses that clients see: for one listener, a port
// or a TLS server name for each broker.
//
// It answers two questions that are each other's inverse: which address to name
// in place of a broker's, and which broker a client meant by the address that
// it dialled. A port is bound before it is named, so it refuses a client only
// while its broker would.
//
// Everything here is safe for concurrent use.
package front

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/rewrite"
	"github.com/headgate-kafka/headgate/reactor"
)

// Front is one listener's set of broker addresses. Its exported fields are
// set before the listener starts, and never change.
type Front struct {
	Kafka     *handlers.Listener
	Listener  *reactor.Listener
	Bootstrap netip.AddrPort
	// Host is where the brokers' ports are bound. It is that of Bootstrap, or empty for both families: [::] would be IPv6 alone.
	Host    string
	Plan    Plan
	Cluster *cluster.Cluster
	Logger  zerolog.Logger

	// mu guards the rest. It is held while binding, so a connection to a new
	// port cannot be routed before the port is on record.
	mu     sync.Mutex
	ports  map[int32]*port
	nodes  map[uint16]int32 // by bound port
	closed bool
}

// Advertise learns a broker's address and returns the one that the peer should
// dial instead, or false if the broker cannot be served.
func (f *Front) Advertise(peer *reactor.Peer, broker rewrite.Endpoint) (rewrite.Endpoint, bool) {
	f.Cluster.Learn(broker.Node, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	host, bootstrapPort := f.Kafka.Advertised(peer)
	if f.Plan.HostPattern != "" {
		return rewrite.Endpoint{Node: broker.Node, Host: f.Plan.Host(broker.Node), Port: bootstrapPort}, true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	served := f.ports[broker.Node]
	if f.closed && served == nil {
		// The listener is draining, or another process opens the ports. Naming no broker
		// at all would read as an outage, where a closed port reads as what it is.
		ports, err := f.Plan.Ports(broker.Node)
		return rewrite.Endpoint{Node: broker.Node, Host: host, Port: int32(ports.Advertised)}, err == nil && ports.Advertised != 0
	}
	if served == nil { // a port that could not be bound is left to Reconcile
		served = f.open(broker.Node)
	}
	return rewrite.Endpoint{Node: broker.Node, Host: host, Port: int32(served.advertised)}, served.err == nil
}

// Route returns the node that a peer meant, or [cluster.AnyNode].
func (f *Front) Route(peer *reactor.Peer) (int32, error) {
	if f.Plan.HostPattern != "" {
		return f.routeByName(peer.TLS().ServerName)
	}
	dialled := peer.Local().Port()
	if dialled == f.Bootstrap.Port() {
		return cluster.AnyNode, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if node, found := f.nodes[dialled]; found {
		return node, nil
	}
	return 0, fmt.Errorf("port %d no longer stands for a broker", dialled)
}

func (f *Front) routeByName(name string) (int32, error) {
	if node, found := f.Plan.Node(name); found {
		return node, nil
	}
	// A client that dialled an IP address sends no name. And with no advertised
	// host there is nothing to tell a wrong name by.
	if name == "" || f.Kafka.AdvertisedHost == "" || strings.EqualFold(name, f.Kafka.AdvertisedHost) {
		return cluster.AnyNode, nil
	}
	return 0, fmt.Errorf("the client asked for the TLS server name %q, which is neither %q (--advertised-listeners) nor of the form %q (--broker-host-pattern)",
		name, f.Kafka.AdvertisedHost, f.Plan.HostPattern)
}
