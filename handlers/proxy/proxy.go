// Package proxy stands before an Apache Kafka cluster, so that clients see only
// Headgate.
//
// Each client connection is paired with one connection to one broker, on the
// same loop. The port that the client dialled, or the TLS server name, says
// which. Frames are relayed by their headers alone, and only responses that
// name a broker are touched. The proxy never acknowledges a request, and
// never repeats one that could change anything: if either side closes, so does
// the other, and the client recovers as it would from losing a broker.
//
// With [Config.FanIn], producers share connections instead: see package fanin.
//
// A proxy holds no state that matters. Any number of them with the same
// settings can stand behind a load balancer.
package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/fanin"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/front"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/relay"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire/client"
)

// Proxy relays its listeners' clients to one cluster. It is safe for concurrent use.
type Proxy struct {
	config   Config
	reactor  *reactor.Reactor
	cluster  *cluster.Cluster
	counters relay.Counters
	fanIn    *fanin.FanIn // nil if it is off

	stopDiscovery context.CancelFunc
	discovery     sync.WaitGroup

	mu     sync.Mutex              // guards fronts; loops take it, so nothing slow is done under it
	fronts map[string]*front.Front // by listener name
}

// Stats is a snapshot of a proxy.
type Stats struct {
	Brokers         int  // known now
	Reachable       bool // whether one of them answers where its clients are relayed to
	ConnectFailures uint64
	Rewritten       uint64 // responses whose addresses or versions were replaced
	HintsRemoved    uint64 // streamed responses that lost their leader hints
	Denied          uint64 // requests refused by the deny list or the policy
	FanIn           FanInStats
}

// FanInStats are all zero without [Config.FanIn].
type FanInStats struct {
	Connections, Clients int // shared connections to brokers, and the clients that share them
	// UpstreamRequests counts the Produce requests sent on those connections. They have carried
	// Requests of clients, with Records, as Batches after fusing.
	UpstreamRequests, Requests, Records, Batches uint64
	RefusedBatches                               uint64 // fused ones whose parts were sent again singly
	CachedAnswers                                uint64 // ApiVersions and Metadata requests that no broker saw
}

// New starts discovering the cluster, without waiting for it.
func New(network *reactor.Reactor, config Config) (*Proxy, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	config = config.withDefaults()
	p := &Proxy{config: config, reactor: network, fronts: map[string]*front.Front{}}
	p.cluster = cluster.New(cluster.Config{
		Seeds: config.Upstream.Seeds, Nodes: config.Upstream.Nodes, ID: config.ClusterID,
		Security:       cluster.Security{TLS: config.UpstreamTLS, Credentials: config.Credentials},
		ConnectTimeout: config.ConnectTimeout, RefreshInterval: config.RefreshInterval,
		Logger: config.Logger, Changed: p.reconcile, Owns: p.owns,
	})
	p.adoptLearned()
	if config.FanIn {
		p.fanIn = fanin.New(fanin.Config{
			Cluster: p.cluster, Linger: config.FanInLinger, MaxHeldBytes: config.FanInHeldBytes,
			ConnectTimeout: config.ConnectTimeout, SendBufferBytes: config.SendBufferBytes, ReceiveBufferBytes: config.ReceiveBufferBytes,
		})
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.stopDiscovery = cancel
	p.discovery.Go(func() { p.cluster.Discover(ctx, network.Loop()) })
	return p, nil
}

// Listen opens a listener and the ports of the brokers known so far, and returns
// the bootstrap address. Nothing is accepted until the caller starts the listener,
// so that several can be opened all or none.
func (p *Proxy) Listen(listener Listener) (*reactor.Listener, netip.AddrPort, error) {
	if err := Check(p.config, []Listener{listener}); err != nil {
		return nil, netip.AddrPort{}, err
	}
	(*metrics.Listener)(listener.Kafka.Metrics).SetBrokers(p.cluster.Brokers)
	f := &front.Front{
		Kafka: listener.Kafka, Cluster: p.cluster,
		Logger: p.config.Logger.With().Str("listener", listener.Kafka.Name).Logger(),
	}
	shared := &relay.Config{
		Front: f, Cluster: p.cluster, Counters: &p.counters, FanIn: p.fanIn, Owns: p.owns, OwnAuth: listener.ownAuth(&p.config),
		ConnectTimeout: p.config.ConnectTimeout, MaxRewriteBytes: p.config.MaxRewriteBytes,
		MaxRequestBytes: p.config.MaxRequestBytes, MaxInFlight: p.config.MaxInFlight,
		SendBufferBytes: p.config.SendBufferBytes, ReceiveBufferBytes: p.config.ReceiveBufferBytes,
	}
	options := listener.Reactor
	options.Name, options.NewSession, options.NewProtocol = listener.Kafka.Name, nil, shared.Acceptor()
	network, err := p.reactor.NewListener(options)
	if err != nil {
		return nil, netip.AddrPort{}, err
	}
	f.Listener = network
	if err := p.open(f, &listener); err != nil {
		_ = f.Listener.Close(context.Background()) // it has no connections to wait for
		return nil, netip.AddrPort{}, fmt.Errorf("listener %s: %w", listener.Kafka.Name, err)
	}
	return f.Listener, f.Bootstrap, nil
}

func (p *Proxy) open(f *front.Front, listener *Listener) error {
	port, err := f.Listener.Bind(listener.Address)
	if err != nil {
		return err
	}
	f.Bootstrap = port.Address()
	if parseEndpoint(listener.Address).host != "" {
		f.Host = f.Bootstrap.Addr().String()
	}
	f.Plan = listener.plan(parseEndpoint(listener.Address).port)

	ctx, cancel := context.WithTimeout(context.Background(), p.config.ConnectTimeout)
	defer cancel()
	bound := claim{bound: parseEndpoint(f.Bootstrap.String()), purpose: "bootstrapping"}
	if err := bound.checkNotUpstream(p.config.Upstream.resolved(ctx, int(f.Bootstrap.Port()))); err != nil {
		return err
	}

	name := listener.Kafka.Name
	p.mu.Lock()
	_, taken := p.fronts[name]
	if !taken {
		p.fronts[name] = f
	}
	p.mu.Unlock()
	if taken {
		return fmt.Errorf("the name %s is in use", name)
	}
	// A discovered node may or may not be known by now, so its trouble shows in
	// Ready. A declared one's is the operator's to mend before the start.
	f.Reconcile()
	if err := f.Unserved(slices.Sorted(maps.Keys(p.config.Upstream.Nodes))); err != nil {
		p.forget(name)
		return err
	}
	return nil
}

// RemoveListener closes a listener's ports and drains its connections.
func (p *Proxy) RemoveListener(ctx context.Context, name string) error {
	f := p.forget(name)
	if f == nil {
		return fmt.Errorf("there is no listener %s", name)
	}
	return f.Listener.Close(ctx)
}

func (p *Proxy) forget(name string) *front.Front {
	p.mu.Lock()
	f := p.fronts[name]
	delete(p.fronts, name)
	p.mu.Unlock()
	if f != nil {
		f.Close()
	}
	return f
}

func (p *Proxy) allFronts() []*front.Front {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.fronts))
}

func (p *Proxy) owns(address netip.AddrPort) bool {
	return slices.ContainsFunc(p.allFronts(), func(f *front.Front) bool { return f.Owns(address) })
}

func (p *Proxy) reconcile() {
	for _, f := range p.allFronts() {
		f.Reconcile()
	}
}

// SetUpstreamSecurity replaces [Config.UpstreamTLS] and [Config.Credentials] for new
// connections and renewed logins. Clients' connections stay, and fan-in replaces its own. It refuses to add or remove
// TLS, a client certificate or credentials, because the listeners were checked against those.
func (p *Proxy) SetUpstreamSecurity(config *tls.Config, credentials *client.Credentials) error {
	first := p.config
	if (config == nil) != (first.UpstreamTLS == nil) || showsCertificate(config) != showsCertificate(first.UpstreamTLS) ||
		(credentials == nil) != (first.Credentials == nil) {
		return errors.New("upstream TLS, its client certificate and the credentials can be replaced, but not added or removed")
	}
	p.cluster.SetSecurity(cluster.Security{TLS: config, Credentials: credentials})
	if p.fanIn != nil {
		p.fanIn.Invalidate() // Another user may see other topics.
	}
	return nil
}

// Ready returns nil if clients can be served, and otherwise the reason why not:
// the seeds must not disagree on the cluster, a broker must answer where its clients
// are relayed to, and every known broker's port must be open. It does no I/O.
func (p *Proxy) Ready() error {
	if err := p.cluster.Disagreement(); err != nil {
		return err
	}
	if err := p.cluster.Unreachable(); err != nil {
		return fmt.Errorf("cannot reach the Kafka cluster: %w", err)
	}
	for _, f := range p.allFronts() {
		if err := f.Unserved(p.cluster.Nodes()); err != nil {
			return fmt.Errorf("listener %s: %w", f.Kafka.Name, err)
		}
	}
	return nil
}

// Stats returns a snapshot.
func (p *Proxy) Stats() Stats {
	stats := Stats{
		Brokers: len(p.cluster.Nodes()), Reachable: p.cluster.Unreachable() == nil, ConnectFailures: p.cluster.ConnectFailures(),
		Rewritten: p.counters.Rewritten.Load(), HintsRemoved: p.counters.HintsRemoved.Load(), Denied: p.counters.Denied.Load(),
	}
	if p.fanIn != nil {
		counters := &p.fanIn.Counters
		stats.FanIn = FanInStats{
			Connections: int(counters.Links.Load()), Clients: int(counters.Senders.Load()),
			UpstreamRequests: counters.Merged.Load(), Requests: counters.Requests.Load(), Records: counters.Records.Load(),
			Batches: counters.Batches.Load(), RefusedBatches: counters.Unfused.Load(), CachedAnswers: counters.Spared.Load(),
		}
	}
	return stats
}

// Close stops discovery. Draining and closing the connections is the reactor's job; call Close between its
// StopProcessingRequests and its Shutdown. It first waits, for at most ConnectTimeout,
// until the brokers have the requests that clients with acks=0 have left behind.
func (p *Proxy) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), p.config.ConnectTimeout)
	defer cancel()
	p.AwaitSent(ctx)
	p.stopDiscovery()
	p.discovery.Wait()
	p.FreezePorts()
}
