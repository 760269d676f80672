package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/handover"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/keyset"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/proxy"
	"github.com/headgate-kafka/headgate/reactor"
)

// listener is a listener's settings with its files loaded, and once it is open, its port.
type listener struct {
	options *settings.Listener // as at its opening; the snapshot's config has the present limits
	kafka   *handlers.Listener
	tls     atomic.Pointer[tls.Config] // for the next handshake; nil on plaintext
	keys    *keyset.Source             // nil unless it checks tokens
	stock   *handover.Stock            // where its sockets come from, if they exist already; nil if it is never bound

	network *reactor.Listener
	address netip.AddrPort
}

// load reads every file that the settings name, and makes the checks that need
// them. It binds nothing.
func load(config *settings.Config, stock *handover.Stock) (map[string]*listener, *upstream, error) {
	listeners := map[string]*listener{}
	var fronts []proxy.Listener
	for _, options := range config.Listeners {
		l, err := loadListener(options)
		if err != nil {
			return nil, nil, fmt.Errorf("listener %s: %w", options.Name, err)
		}
		l.stock = stock
		l.kafka.MaxDecodedBytes, l.kafka.MaxDecodedElements = config.DecodingLimits()
		listeners[options.Name] = l
		if !options.Control {
			fronts = append(fronts, l.forProxy())
		}
	}
	if !config.Proxying() {
		return listeners, new(upstream), nil
	}
	upstream, err := loadUpstream(config.Upstream)
	if err != nil {
		return nil, nil, err
	}
	return listeners, upstream, proxy.Check(upstream.forProxy(config), fronts)
}

func loadListener(options *settings.Listener) (*listener, error) {
	l := &listener{options: options, kafka: &handlers.Listener{
		Name: options.Name, AdvertisedHost: options.Advertised.Host, AdvertisedPort: options.Advertised.Port, Deny: options.Deny,
	}}
	if options.TLS() {
		config, err := loadListenerTLS(options)
		if err != nil {
			return nil, err
		}
		l.tls.Store(config)
	}
	if options.SpeaksSASL() {
		l.kafka.SASL = new(options.SASL)
	}
	if !options.Login {
		return l, nil
	}
	var err error
	if options.UsersFile != "" {
		if l.kafka.SASL.Users, err = handlers.LoadUsers(options.UsersFile); err != nil {
			return nil, fmt.Errorf("sasl.users.file: %w", err)
		}
	}
	if options.Tokens.KeySet != "" {
		if l.keys, err = keyset.Open(options.Tokens.KeySet, options.Tokens.Rules); err != nil {
			return nil, fmt.Errorf("sasl.oauthbearer.jwks.endpoint.url: %w", err)
		}
		l.kafka.SASL.Tokens = l.keys.Issuer
	}
	return l, l.kafka.SASL.Check()
}

func (l *listener) forReactor() reactor.ListenerConfig {
	config := l.options.Reactor
	config.Name = l.options.Name
	config.Inherit = func(label, address string) (*os.File, error) {
		return l.stock.Take(portLabel(config.Name, label), address)
	}
	if !l.options.SpeaksSASL() {
		config.LoginTimeout = 0
	}
	if first := l.tls.Load(); first != nil {
		config.TLS = first.Clone()
		config.TLS.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return l.tls.Load(), nil }
	}
	return config
}

func (l *listener) forProxy() proxy.Listener {
	return proxy.Listener{
		Kafka: l.kafka, Reactor: l.forReactor(), Address: l.options.Address(), OwnAuth: &l.options.OwnAuth,
		BrokerPortBase: l.options.BrokerPortBase, AdvertisedBrokerPortBase: l.options.AdvertisedBrokerPortBase,
		BrokerPorts: l.options.BrokerPorts, BrokerHostPattern: l.options.BrokerHostPattern,
	}
}

func (l *listener) followKeys(logger zerolog.Logger) {
	if l.keys != nil {
		l.keys.Follow(l.options.Tokens.RefreshInterval, logger.With().Str("listener", l.options.Name).Logger())
	}
}

// bind opens the listener's port for requests that Headgate answers itself. It
// does not start accepting.
func (l *listener) bind(plane *reactor.Reactor, sessions func(*reactor.Peer) reactor.Session) (err error) {
	config := l.forReactor()
	config.NewSession, config.Observe = sessions, l.kafka.Metrics.Observe
	if l.network, err = plane.NewListener(config); err != nil {
		return err
	}
	port, err := l.network.Bind(l.options.Address())
	if err != nil {
		return errors.Join(fmt.Errorf("listener %s: %w", l.options.Name, err), l.network.Close(context.Background()))
	}
	l.address = port.Address()
	return nil
}

// openListeners opens those data listeners that are not open yet: all, or none.
func (s *server) openListeners(backend backend, config *settings.Config, listeners map[string]*listener) ([]*listener, error) {
	var opened []*listener
	for _, options := range config.Listeners {
		l := listeners[options.Name]
		if l.network != nil {
			continue
		}
		l.kafka.Metrics, l.kafka.Logger = s.metricsOf(config, options.Name), s.logger
		l.kafka.Policy = s.policy.current
		if err := backend.open(l); err != nil {
			s.removeListeners(backend, config, opened)
			return nil, err
		}
		l.followKeys(s.logger)
		opened = append(opened, l)
	}
	return opened, nil
}
