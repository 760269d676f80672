package front

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// NodePlaceholder stands for a node's id in a host pattern.
const NodePlaceholder = "{id}"

// Ports are where one node is served, and where clients are told it is.
type Ports struct {
	Bound, Advertised int
}

// A Plan says where each node is served. It is a pure function of the
// settings, so replicas that share those agree without talking.
type Plan struct {
	// Base plus a node's id is its port. Zero leaves the choice to the kernel.
	Base, AdvertisedBase int
	Exceptions           map[int32]Ports
	// HostPattern, if set, puts every node on the bootstrap port under a TLS
	// server name of its own.
	HostPattern string
}

// Ports returns a node's ports. A zero is for the kernel to fill in.
func (p *Plan) Ports(node int32) (Ports, error) {
	if ports, found := p.Exceptions[node]; found {
		return ports, nil
	}
	var ports Ports
	if p.Base != 0 {
		ports.Bound = p.Base + int(node)
	}
	if p.AdvertisedBase != 0 {
		ports.Advertised = p.AdvertisedBase + int(node)
	}
	if highest := max(ports.Bound, ports.Advertised); highest > math.MaxUint16 {
		return Ports{}, fmt.Errorf("node %d would need port %d: lower --broker-port-base, or give it a port with --broker-port-map %d=PORT",
			node, highest, node)
	}
	for other, taken := range p.Exceptions {
		if taken.Bound == ports.Bound || taken.Advertised == ports.Advertised {
			return Ports{}, fmt.Errorf("--broker-port-map gives node %d the port that --broker-port-base gives node %d", other, node)
		}
	}
	return ports, nil
}

// Setting names what gave a node its port.
func (p *Plan) Setting(node int32) string {
	if _, found := p.Exceptions[node]; found {
		return "--broker-port-map"
	}
	return "--broker-port-base"
}

// Host returns a node's server name.
func (p *Plan) Host(node int32) string {
	return strings.Replace(p.HostPattern, NodePlaceholder, strconv.Itoa(int(node)), 1)
}

// Node is the inverse of Host.
func (p *Plan) Node(serverName string) (int32, bool) {
	prefix, suffix, _ := strings.Cut(p.HostPattern, NodePlaceholder)
	if len(serverName) <= len(prefix)+len(suffix) {
		return 0, false
	}
	node, err := strconv.ParseUint(serverName[len(prefix):len(serverName)-len(suffix)], 10, 31)
	return int32(node), err == nil && strings.EqualFold(p.Host(int32(node)), serverName)
}
