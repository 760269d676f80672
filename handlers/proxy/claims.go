package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-kafka/headgate/handlers/proxy/internal/front"
)

// usualNodes are the ids whose ports must be free when the nodes are left to
// discovery: those of three brokers, counted from 0 or from 1. Demanding more
// would refuse layouts that work.
var usualNodes = []int32{0, 1, 2, 3}

// An endpoint with port 0 is one that is not known before the start.
type endpoint struct {
	host string
	port int
}

func parseEndpoint(address string) endpoint {
	host, port, _ := net.SplitHostPort(address)
	return endpoint{host, parsePort(port)}
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(e.port)) }

// overlaps reports whether two sockets could not both be bound.
func (e endpoint) overlaps(other endpoint) bool {
	return e.port != 0 && (front.Reaches(e.String(), other.host, other.port) || front.Reaches(other.String(), e.host, e.port))
}

// A claim is a port that is known, before the start, to be needed.
type claim struct {
	bound, advertised endpoint
	purpose           string
	assumed           bool // it is for one of usualNodes, which may not exist
	foreign           bool // it is one of Config.OtherAddresses
}

// claims returns the listener's own port and those of the nodes.
func (l *Listener) claims(upstream Upstream) ([]claim, error) {
	bound := parseEndpoint(l.Address)
	advertised := endpoint{l.Kafka.AdvertisedHost, cmp.Or(l.Kafka.AdvertisedPort, bound.port)}
	claims := []claim{{bound: bound, advertised: advertised, purpose: fmt.Sprintf("listener %s (--listeners)", l.Kafka.Name)}}
	plan := l.plan(bound.port)
	if plan.HostPattern != "" {
		return claims, nil
	}
	nodes := slices.AppendSeq(slices.Collect(maps.Keys(upstream.Nodes)), maps.Keys(l.BrokerPorts))
	assumed := len(nodes) == 0
	if assumed {
		nodes = slices.Clone(usualNodes)
	}
	slices.Sort(nodes)
	for _, node := range slices.Compact(nodes) {
		ports, err := plan.Ports(node)
		if err != nil && assumed {
			break // the ports end here
		}
		if err != nil {
			return nil, err
		}
		claims = append(claims, claim{
			bound: endpoint{bound.host, ports.Bound}, advertised: endpoint{advertised.host, ports.Advertised}, assumed: assumed,
			purpose: fmt.Sprintf("node %d of listener %s (%s)", node, l.Kafka.Name, plan.Setting(node)),
		})
	}
	return claims, nil
}

func checkClaims(claims []claim, upstream Upstream) error {
	for i, claimed := range claims {
		for _, earlier := range claims[:i] {
			if err := earlier.checkApart(claimed); err != nil {
				return err
			}
		}
		if err := claimed.checkNotUpstream(upstream.addresses()); err != nil {
			return err
		}
	}
	return nil
}

func (c claim) checkApart(other claim) error {
	var remedy string
	if c.assumed || other.assumed {
		remedy = "; node N takes the listener's port + 1 + N, so leave a port for each broker, or move the brokers' ports"
	}
	switch told := c.advertised; {
	case c.assumed && other.foreign: // It works unless that very node exists.
	case c.bound.overlaps(other.bound):
		return fmt.Errorf("port %d is wanted for both %s and %s%s", c.bound.port, c.purpose, other.purpose, remedy)
	case told.host != "" && told.port != 0 && strings.EqualFold(told.String(), other.advertised.String()):
		return fmt.Errorf("%s is advertised for both %s and %s; change --advertised-listeners or --advertised-broker-port-base",
			told, c.purpose, other.purpose)
	}
	return nil
}

func (c claim) checkNotUpstream(addresses []string) error {
	for _, address := range addresses {
		if !c.assumed && front.Reaches(address, c.bound.host, c.bound.port) {
			return fmt.Errorf("--upstream %s is Headgate's own address for %s, so it would relay to itself", address, c.purpose)
		}
	}
	return nil
}
