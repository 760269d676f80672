package front

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/headgate-kafka/headgate/reactor"
)

// port is a node's port, or the reason why it has none.
type port struct {
	socket     *reactor.Port // nil while the broker is down, and with err
	bound      uint16
	advertised int
	err        error
}

// Reconcile makes the ports match the cluster: each known broker has one, which
// listens unless that broker is down.
//
// Accepting and then resetting would not do for a broker that is down. Some clients,
// franz-go among them, look for a new coordinator only when a dial fails.
func (f *Front) Reconcile() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed || f.Plan.HostPattern != "" {
		return
	}
	nodes := f.Cluster.Nodes()
	for node, served := range f.ports {
		if _, known := slices.BinarySearch(nodes, node); !known {
			delete(f.ports, node)
			delete(f.nodes, served.bound)
			served.stopListening()
			f.Logger.Info().Int32("node", node).Msg("broker left the cluster; closed its port")
		}
	}
	for _, node := range nodes {
		served, down := f.ports[node], f.Cluster.Down(node)
		// A new port is bound even for a broker that is down, so that a conflict shows now.
		if served == nil || served.err != nil || served.socket == nil && !down {
			served = f.open(node)
		}
		if down {
			served.stopListening()
		}
	}
}

func (p *port) stopListening() {
	if p.socket != nil {
		_ = p.socket.Close() // the descriptor is gone whatever it returns
		p.socket = nil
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

// open binds a node's port, and records the outcome. It needs mu.
func (f *Front) open(node int32) *port {
	if f.ports == nil {
		f.ports, f.nodes = map[int32]*port{}, map[uint16]int32{}
	}
	previous := f.ports[node]
	ports, err := f.Plan.Ports(node)
	if previous != nil && previous.err == nil {
		ports.Bound = int(previous.bound) // the kernel may have picked it, and clients remember it
		delete(f.nodes, previous.bound)
	}
	served := &port{err: err}
	f.ports[node] = served
	if err == nil {
		served.socket, served.err = f.bind(node, ports.Bound)
	}
	if served.err != nil {
		if previous == nil || previous.err == nil {
			f.Logger.Error().Int32("node", node).Err(served.err).Msg("cannot serve a broker, so clients are not told of it")
		}
		return served
	}
	served.bound = served.socket.Address().Port()
	served.advertised = cmp.Or(ports.Advertised, int(served.bound))
	f.nodes[served.bound] = node
	if previous == nil || previous.err != nil {
		line := f.Logger.Info().Int32("node", node).Stringer("address", served.socket.Address()).Int("advertised_port", served.advertised)
		if targets := f.Cluster.Targets(node); len(targets) > 0 {
			line.Str("upstream", targets[0].Address)
		}
		line.Msg("serving broker")
	}
	return served
}

func (f *Front) bind(node int32, number int) (*reactor.Port, error) {
	// Taking the port of a broker that is down would make us our own upstream.
	for _, address := range f.Cluster.Addresses() {
		if Reaches(address, f.Bootstrap.Addr().String(), number) {
			return nil, fmt.Errorf("the port for node %d would be %s, which is a broker's own address: change %s",
				node, address, f.Plan.Setting(node))
		}
	}
	socket, err := f.Listener.BindAs(strconv.Itoa(int(node)), net.JoinHostPort(f.Host, strconv.Itoa(number)))
	if err != nil {
		return nil, fmt.Errorf("cannot open port %d for node %d: %w; free it or change %s", number, node, err, f.Plan.Setting(node))
	}
	return socket, nil
}
