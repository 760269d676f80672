// Package front is the side of the proxy that clients see: for one listener, a
// port or a TLS server name for each broker.
//
// It answers two questions that are each other's inverse: which address to name
// in place of a broker's, and which broker a client meant by the address that
// it dialled. A port is bound before it is named, so no client is refused.
//
// Everything here is safe for concurrent use.
package front

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/rewrite"
	"github.com/headgate-kafka/headgate/reactor"
)

// Front is one listener's set of broker addresses. Its exported fields are
// set before the listener starts, and never change.
type Front struct {
	Kafka     *handlers.Listener
	Metrics   *metrics.Listener // those of Kafka
	Listener  *reactor.Listener
	Bootstrap netip.AddrPort
	Plan      Plan
	Cluster   *cluster.Cluster
	Logger    zerolog.Logger

	// mu guards the rest. It is held while binding, so a connection to a new
	// port cannot be routed before the port is on record.
	mu     sync.Mutex
	ports  map[int32]*port
	nodes  map[uint16]int32 // by bound port
	closed bool
}

// port is a node's port, or the reason why it has none.
type port struct {
	socket     *reactor.Port
	advertised int
	err        error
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
	if f.closed {
		// The listener is draining. Naming no broker at all would read as an
		// outage, where a closed port reads as what it is.
		ports, err := f.Plan.Ports(broker.Node)
		return rewrite.Endpoint{Node: broker.Node, Host: host, Port: int32(ports.Advertised)}, err == nil && ports.Advertised != 0
	}
	served := f.ports[broker.Node]
	if served == nil { // a port that could not be bound is left to Reconcile
		served = f.serve(broker.Node)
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

// Reconcile opens a port for each known broker that lacks one, and closes those
// of brokers that are gone.
func (f *Front) Reconcile() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed || f.Plan.HostPattern != "" {
		return
	}
	nodes := f.Cluster.Nodes()
	for node, served := range f.ports {
		if slices.Contains(nodes, node) {
			continue
		}
		delete(f.ports, node)
		if served.err == nil {
			delete(f.nodes, served.socket.Address().Port())
			f.Logger.Info().Int32("node", node).Err(served.socket.Close()).Msg("broker left the cluster; closed its port")
		}
	}
	for _, node := range nodes {
		f.serve(node)
	}
}

// Unserved returns why the port of one of the nodes failed to open, or nil.
func (f *Front) Unserved(nodes []int32) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, node := range nodes {
		if served := f.ports[node]; served != nil && served.err != nil {
			return served.err
		}
	}
	return nil
}

// Close stops the opening of ports. The reactor's listener closes them.
func (f *Front) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
}

// serve returns a node's port, binding it if need be. It needs mu.
func (f *Front) serve(node int32) *port {
	previous := f.ports[node]
	if previous != nil && previous.err == nil {
		return previous
	}
	if f.ports == nil {
		f.ports, f.nodes = map[int32]*port{}, map[uint16]int32{}
	}
	served := &port{}
	f.ports[node] = served
	targets := f.Cluster.Targets(node)
	served.socket, served.advertised, served.err = f.bind(node)
	if served.err != nil {
		if previous == nil {
			f.Logger.Error().Int32("node", node).Err(served.err).Msg("cannot serve a broker, so clients are not told of it")
		}
		return served
	}
	f.nodes[served.socket.Address().Port()] = node
	line := f.Logger.Info().Int32("node", node).Stringer("address", served.socket.Address()).Int("advertised_port", served.advertised)
	if len(targets) > 0 {
		line.Str("upstream", targets[0].Address)
	}
	line.Msg("serving broker")
	return served
}

func (f *Front) bind(node int32) (socket *reactor.Port, advertised int, err error) {
	ports, err := f.Plan.Ports(node)
	if err != nil {
		return nil, 0, err
	}
	// Taking the port of a broker that is down would make us our own upstream.
	for _, address := range f.Cluster.Addresses() {
		if Reaches(address, f.Bootstrap.Addr().String(), ports.Bound) {
			return nil, 0, fmt.Errorf("the port for node %d would be %s, which is a broker's own address: change %s",
				node, address, f.Plan.Setting(node))
		}
	}
	socket, err = f.Listener.Bind(netip.AddrPortFrom(f.Bootstrap.Addr(), uint16(ports.Bound)).String())
	if err != nil {
		return nil, 0, fmt.Errorf("cannot open port %d for node %d: %w; free it or change %s", ports.Bound, node, err, f.Plan.Setting(node))
	}
	if ports.Advertised == 0 {
		ports.Advertised = int(socket.Address().Port())
	}
	return socket, ports.Advertised, nil
}
