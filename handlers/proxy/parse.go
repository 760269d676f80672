package proxy

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// ParseUpstream reads seeds ("b1:9092,b2:9092") or declared nodes
// ("1=b1:9092,2=b2:9092").
func ParseUpstream(text string) (Upstream, error) {
	var upstream Upstream
	for _, entry := range entries(text) {
		id, address, declared := strings.Cut(entry, "=")
		if !declared {
			address = entry
		}
		address = strings.TrimSpace(address)
		if err := checkAddress(address); err != nil {
			return Upstream{}, err
		}
		if !declared {
			upstream.Seeds = append(upstream.Seeds, address)
		} else if err := addNode(&upstream.Nodes, id, address); err != nil {
			return Upstream{}, err
		}
	}
	if len(upstream.Seeds)+len(upstream.Nodes) == 0 {
		return Upstream{}, errNoUpstream
	}
	return upstream, nil
}

var errNoUpstream = errors.New("--upstream names no broker: give a list of HOST:PORT or of ID=HOST:PORT")

// ParseBrokerPorts reads a list such as "1001=9200,1002=9201:19201". A second
// port is the advertised one.
func ParseBrokerPorts(text string) (map[int32]BrokerPort, error) {
	var ports map[int32]BrokerPort
	for _, entry := range entries(text) {
		id, both, _ := strings.Cut(entry, "=")
		bound, advertised, differs := strings.Cut(both, ":")
		if !differs {
			advertised = bound
		}
		port := BrokerPort{Bound: parsePort(bound), Advertised: parsePort(advertised)}
		if port.Bound == 0 || port.Advertised == 0 {
			return nil, fmt.Errorf("%q is not ID=PORT or ID=PORT:ADVERTISED_PORT, with ports from 1 to 65535", entry)
		}
		if err := addNode(&ports, id, port); err != nil {
			return nil, err
		}
	}
	return ports, nil
}

func entries(list string) (trimmed []string) {
	for entry := range strings.SplitSeq(list, ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			trimmed = append(trimmed, entry)
		}
	}
	return trimmed
}

func addNode[Value any](nodes *map[int32]Value, id string, value Value) error {
	node, err := strconv.ParseUint(strings.TrimSpace(id), 10, 31)
	if err != nil {
		return fmt.Errorf("%q is not a node id", id)
	}
	if _, repeated := (*nodes)[int32(node)]; repeated {
		return fmt.Errorf("node %d is listed twice", node)
	}
	if *nodes == nil {
		*nodes = map[int32]Value{}
	}
	(*nodes)[int32(node)] = value
	return nil
}

// parsePort returns zero for anything that is not a port.
func parsePort(text string) int {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}

func checkAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" || strings.ContainsAny(address, "/ \t") || parsePort(port) == 0 {
		return fmt.Errorf("%q is not a broker's HOST:PORT", address)
	}
	return nil
}
