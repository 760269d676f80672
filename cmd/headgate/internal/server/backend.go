package server

import (
	"context"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers/broker"
	"github.com/headgate-kafka/headgate/handlers/proxy"
	"github.com/headgate-kafka/headgate/reactor"
)

// backend is what answers on the data listeners.
type backend interface {
	// open binds a listener. It accepts once its network is started.
	open(*listener) error
	// remove closes a listener's ports and drains its connections.
	remove(context.Context, *listener) error
	ready() error
	// describe adds where the data is to the start-up line.
	describe(*zerolog.Event)
	collect(samples)
	// leaveReactor comes between the reactor's two steps of stopping, and close after them.
	leaveReactor(context.Context)
	close() error
}

func (s *server) openBackend(config *settings.Config) (backend, error) {
	if config.Proxying() {
		proxyConfig := s.upstream.Load().forProxy(config)
		proxyConfig.Logger, proxyConfig.Learned = s.logger.Output(s.proxyLog), s.inherited.Learned
		opened, err := proxy.New(s.data, proxyConfig)
		return proxyBackend{opened, config.UpstreamText()}, err
	}
	brokerConfig := config.Broker
	brokerConfig.Logger, brokerConfig.Policy = s.logger, s.policy.current
	directory, err := filepath.Abs(brokerConfig.Directory)
	if err != nil {
		return nil, err
	}
	opened, err := broker.Open(brokerConfig)
	return embeddedBackend{opened, s.data, directory}, err
}

type embeddedBackend struct {
	broker    *broker.Broker
	plane     *reactor.Reactor
	directory string
}

func (b embeddedBackend) open(l *listener) error { return l.bind(b.plane, b.broker.Sessions(l.kafka)) }

func (embeddedBackend) remove(ctx context.Context, l *listener) error { return l.network.Close(ctx) }

func (b embeddedBackend) ready() error { return b.broker.Ready() }

func (b embeddedBackend) describe(line *zerolog.Event) { line.Str("data_dir", b.directory) }

func (embeddedBackend) leaveReactor(context.Context) {}

func (b embeddedBackend) close() error { return b.broker.Close() }

// lendingInterval is how soon the log gives descriptors back when clients come.
const lendingInterval = 100 * time.Millisecond

// lendDescriptors spares a log of many partitions from opening a file for each read, while clients are few.
func (s *server) lendDescriptors() {
	now, connections := s.current.Load(), 0
	for _, loop := range s.data.Stats().Loops {
		connections += loop.Connections
	}
	if embedded, is := now.backend.(embeddedBackend); is {
		embedded.broker.LendFiles(now.config.Descriptors().LentToLog(connections))
	}
}

type proxyBackend struct {
	proxy    *proxy.Proxy
	upstream string
}

func (b proxyBackend) open(l *listener) (err error) {
	l.network, l.address, err = b.proxy.Listen(l.forProxy())
	return err
}

func (b proxyBackend) remove(ctx context.Context, l *listener) error {
	return b.proxy.RemoveListener(ctx, l.options.Name)
}

func (b proxyBackend) ready() error { return b.proxy.Ready() }

func (b proxyBackend) describe(line *zerolog.Event) { line.Str("upstream", b.upstream) }

func (b proxyBackend) leaveReactor(ctx context.Context) {
	b.proxy.AwaitSent(ctx)
	b.proxy.Close()
}

func (proxyBackend) close() error { return nil }
