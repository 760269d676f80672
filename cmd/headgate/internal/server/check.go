package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers/proxy"
)

// Route is one address that a server would listen on, and where it leads.
type Route struct {
	Name, Protocol    string
	Bound, Advertised string
	Target            string
}

// Check makes every check of a start that needs no port and no data directory, and
// returns the addresses that would be served and the warnings about the files.
func Check(config *settings.Config) (routes []Route, warnings []string, err error) {
	listeners, upstream, err := load(config, nil)
	if err != nil {
		return nil, nil, err
	}
	if _, err := openPolicy(config); err != nil {
		return nil, nil, err
	}
	for _, options := range config.Listeners {
		advertised := options.Advertised
		advertised.Port = cmp.Or(advertised.Port, options.Port)
		route := Route{Name: options.Name, Protocol: options.Protocol, Bound: options.Address(), Advertised: asDialled(advertised.Address())}
		switch {
		case options.Control:
			route.Target = "the control plane"
		case config.Proxying():
			route.Target = "any of " + config.UpstreamText()
		default:
			route.Target = "the embedded log in " + config.Broker.Directory
		}
		routes = append(routes, route)
		if config.Proxying() && !options.Control {
			nodes, err := nodeRoutes(config, listeners[options.Name], route)
			if err != nil {
				return nil, nil, err
			}
			routes = append(routes, nodes...)
		}
	}
	if config.HTTPAddress != settings.Off {
		routes = append(routes, Route{Name: "-", Protocol: "HTTP", Bound: config.HTTPAddress, Advertised: "-", Target: "/metrics, /healthz, /readyz"})
	}
	return routes, fileWarnings(config, listeners, upstream), nil
}

// Probe dials the upstream as a server with these settings would, and says how far it came with each broker.
func Probe(ctx context.Context, config *settings.Config) ([]proxy.Probed, error) {
	listeners, upstream, err := load(config, nil)
	if err != nil {
		return nil, err
	}
	var fronts []proxy.Listener
	for _, options := range config.Listeners {
		if !options.Control {
			fronts = append(fronts, listeners[options.Name].forProxy())
		}
	}
	return proxy.Probe(ctx, upstream.forProxy(config), fronts)
}

// fileWarnings are those that need the files to have been read.
func fileWarnings(config *settings.Config, listeners map[string]*listener, upstream *upstream) []string {
	warnings := certificateWarnings(config, listeners, upstream)
	if config.Proxy.FanInLinger > 0 && !config.Proxy.FanIn {
		warnings = append(warnings, "fan.in.linger has no effect without fan.in")
	}
	if config.PolicyDryRun {
		warnings = append(warnings, "policy.dry.run is on: nothing is denied or throttled")
	}
	for _, options := range config.Listeners {
		if config.Proxy.FanIn && !options.Control && !upstream.forProxy(config).Shares(listeners[options.Name].forProxy()) {
			warnings = append(warnings, fmt.Sprintf(
				"listener %s: fan.in has no effect, because each client logs in to Kafka itself; see upstream.auth=own", options.Name))
		}
	}
	return warnings
}

// nodeRoutes lists the nodes that the settings name. Of nodes that are left to
// discovery it shows node 0, from which the others count up.
func nodeRoutes(config *settings.Config, l *listener, route Route) (routes []Route, err error) {
	upstream, front := config.Proxy.Upstream, l.forProxy()
	targets := map[int32]string{}
	if len(upstream.Seeds) > 0 {
		targets[0] = "node 0 if there is one, and so on for each node discovered"
	}
	for node := range front.BrokerPorts {
		targets[node] = fmt.Sprintf("node %d, once discovered", node)
	}
	for node, address := range upstream.Nodes {
		targets[node] = fmt.Sprintf("node %d at %s", node, address)
	}
	for _, node := range slices.Sorted(maps.Keys(targets)) {
		route.Bound, route.Advertised, err = front.NodeAddresses(node)
		if _, declared := upstream.Nodes[node]; err != nil && declared {
			return nil, err
		} else if err == nil {
			route.Advertised, route.Target = asDialled(route.Advertised), targets[node]
			routes = append(routes, route)
		}
	}
	return routes, nil
}

func asDialled(address string) string {
	if strings.HasPrefix(address, ":") {
		return "(as dialled)" + address
	}
	return address
}
