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
		if err := listener.check(&config); err != nil {
			return err
		}
		own, err := listener.claims(config.Upstream)
		if err != nil {
			return fmt.Errorf("listener %s: %w", listener.Kafka.Name, err)
		}
		claims = append(claims, own...)
	}
	for _, purpose := range slices.Sorted(maps.Keys(config.OtherAddresses)) {
		claims = append(claims, claim{bound: parseEndpoint(config.OtherAddresses[purpose]), purpose: purpose, foreign: true})
	}
	return checkClaims(claims, config.Upstream)
}

func (c *Config) check() error {
	switch {
	case len(c.Upstream.addresses()) == 0:
		return errNoUpstream
	case c.ConnectTimeout < 0 || c.RefreshInterval < 0 || c.MaxRewriteBytes < 0 || c.MaxRequestBytes < 0 || c.MaxInFlight < 0,
		c.FanInLinger < 0 || c.FanInHeldBytes < 0:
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

func (l *Listener) check(config *Config) error {
	if l.Kafka == nil {
		return errors.New("a proxy listener needs its Kafka settings")
	}
	host, portText, err := net.SplitHostPort(l.Address)
	if err != nil || parsePort(portText) == 0 && portText != "0" {
		return fmt.Errorf("listener %s: %q is not HOST:PORT", l.Kafka.Name, l.Address)
	}
	if err := errors.Join(l.checkLogin(config, host), l.checkBrokerAddresses()); err != nil {
		return fmt.Errorf("listener %s: %w", l.Kafka.Name, err)
	}
	return nil
}

func showsCertificate(config *tls.Config) bool {
	return config != nil && (len(config.Certificates) > 0 || config.GetClientCertificate != nil)
}

// checkLogin keeps strangers from acting as Headgate at the brokers.
func (l *Listener) checkLogin(config *Config, host string) error {
	var lender string
	switch {
	case l.ownAuth(config) && l.Kafka.SASL != nil:
		return l.Kafka.SASL.Check()
	case l.ownAuth(config) && config.Credentials != nil:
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
