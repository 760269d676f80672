package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-kafka/headgate/handlers/proxy/internal/front"
)

// Check finds what would stop a proxy with these listeners from starting. It
// opens no socket and resolves no name.
func Check(config Config, listeners []Listener) error {
	if err := config.check(); err != nil {
		return err
	}
	var claims []claim
	for _, listener := range listeners {
		own, err := listener.check(&config)
		if err != nil {
			return err
		}
		claims = append(claims, own...)
	}
	for i, claimed := range claims {
		for _, earlier := range claims[:i] {
			if claimed.collides(earlier) {
				return fmt.Errorf("port %d is wanted for both %s and %s", claimed.port, earlier.purpose, claimed.purpose)
			}
		}
		if err := claimed.checkNotUpstream(config.Upstream.addresses()); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) check() error {
	switch {
	case len(c.Upstream.addresses()) == 0:
		return errNoUpstream
	case c.OwnAuth && c.Credentials == nil:
		return errors.New("--upstream-auth own needs --upstream-credentials-file")
	case c.ConnectTimeout < 0 || c.RefreshInterval < 0 || c.MaxRewriteBytes < 0 || c.MaxRequestBytes < 0 || c.MaxInFlight < 0:
		return errors.New("the proxy's durations and limits cannot be negative")
	}
	for _, address := range c.Upstream.addresses() {
		if err := checkAddress(address); err != nil {
			return fmt.Errorf("--upstream: %w", err)
		}
	}
	return nil
}

func (u Upstream) addresses() []string {
	return slices.Concat(u.Seeds, slices.Sorted(maps.Values(u.Nodes)))
}

// A claim is a port that is known, before the start, to be needed.
type claim struct {
	host    string
	port    int
	purpose string
}

func (c claim) address() string { return net.JoinHostPort(c.host, strconv.Itoa(c.port)) }

func (c claim) collides(other claim) bool {
	return c.port != 0 && (front.Reaches(c.address(), other.host, other.port) || front.Reaches(other.address(), c.host, c.port))
}

func (c claim) checkNotUpstream(addresses []string) error {
	for _, address := range addresses {
		if front.Reaches(address, c.host, c.port) {
			return fmt.Errorf("--upstream %s is Headgate's own address for %s, so it would relay to itself", address, c.purpose)
		}
	}
	return nil
}

// check returns the listener's claims, that of the bootstrap port first.
func (l *Listener) check(config *Config) ([]claim, error) {
	if l.Kafka == nil {
		return nil, errors.New("a proxy listener needs its Kafka settings")
	}
	host, portText, err := net.SplitHostPort(l.Address)
	port := parsePort(portText)
	if err != nil || port == 0 && portText != "0" {
		return nil, fmt.Errorf("listener %s: %q is not HOST:PORT", l.Kafka.Name, l.Address)
	}
	claims := []claim{{host, port, fmt.Sprintf("listener %s (--listeners)", l.Kafka.Name)}}
	if err := errors.Join(l.checkLogin(config, host), l.checkBrokerAddresses()); err != nil {
		return nil, fmt.Errorf("listener %s: %w", l.Kafka.Name, err)
	}
	plan := l.plan(port)
	if plan.HostPattern != "" {
		return claims, nil
	}
	nodes := slices.AppendSeq(slices.Collect(maps.Keys(config.Upstream.Nodes)), maps.Keys(l.BrokerPorts))
	slices.Sort(nodes)
	for _, node := range slices.Compact(nodes) {
		ports, err := plan.Ports(node)
		if err != nil {
			return nil, fmt.Errorf("listener %s: %w", l.Kafka.Name, err)
		}
		claims = append(claims, claim{host, ports.Bound, fmt.Sprintf("node %d of listener %s (%s)", node, l.Kafka.Name, plan.Setting(node))})
	}
	return claims, nil
}

func showsCertificate(config *tls.Config) bool {
	return config != nil && (len(config.Certificates) > 0 || config.GetClientCertificate != nil)
}

// checkLogin keeps strangers from acting as Headgate at the brokers.
func (l *Listener) checkLogin(config *Config, host string) error {
	var lender string
	switch {
	case config.OwnAuth && l.Kafka.SASL != nil:
		return l.Kafka.SASL.Check()
	case config.OwnAuth:
		lender = "--upstream-auth own"
	case l.Kafka.SASL == nil && showsCertificate(config.UpstreamTLS):
		lender = "--upstream-ssl-cert-file" // without a login, Kafka takes the certificate for the principal
	default:
		return nil
	}
	mutualTLS := l.Reactor.TLS != nil && l.Reactor.TLS.ClientAuth == tls.RequireAndVerifyClientCert
	local := front.IsLoopback(host) && len(l.Reactor.TrustedProxies) == 0 // a balancer brings clients from anywhere
	if mutualTLS || local || config.AllowUnauthenticated {
		return nil
	}
	return fmt.Errorf("with %s, anyone who reaches it would act as Headgate's Kafka user; "+
		"demand SASL or client certificates, or set --upstream-allow-unauthenticated", lender)
}

func (l *Listener) checkBrokerAddresses() error {
	ports := []int{l.BrokerPortBase, l.AdvertisedBrokerPortBase}
	for _, port := range l.BrokerPorts {
		ports = append(ports, port.Bound, port.Advertised)
	}
	switch {
	case slices.Min(ports) < 0 || slices.Max(ports) > math.MaxUint16:
		return errors.New("--broker-port-base, --advertised-broker-port-base and --broker-port-map take ports up to 65535")
	case l.BrokerHostPattern == "":
		return nil
	case l.Reactor.TLS == nil:
		return errors.New("--broker-host-pattern needs TLS, which carries the name that a client dialled")
	case strings.Count(l.BrokerHostPattern, front.NodePlaceholder) != 1 || strings.ContainsAny(l.BrokerHostPattern, ":/ "):
		return fmt.Errorf("--broker-host-pattern %q must be a host name that holds %s once", l.BrokerHostPattern, front.NodePlaceholder)
	}
	return nil
}

// resolved returns the IP addresses of those upstreams that are on the port.
// One that does not resolve is left out: the cluster may yet come up.
func (u Upstream) resolved(ctx context.Context, port int) (addresses []string) {
	for _, address := range u.addresses() {
		if host, portText, _ := net.SplitHostPort(address); parsePort(portText) == port {
			found, _ := net.DefaultResolver.LookupHost(ctx, host)
			for _, literal := range found {
				addresses = append(addresses, net.JoinHostPort(literal, portText))
			}
		}
	}
	return addresses
}
