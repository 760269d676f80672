package proxy

import (
	"cmp"
	"crypto/tls"
	"net"
	"strconv"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/front"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire/client"
)

// Config describes the cluster and how to stand before it. A zero limit or
// duration takes its value from [DefaultConfig].
type Config struct {
	Upstream Upstream
	// ClusterID is the id of the only cluster whose brokers are relayed to.
	// Empty means the id that the seeds agree on at the start.
	ClusterID string
	// Learned, if set, is what an earlier proxy knew. It counts only if the two have an address of Upstream in common.
	Learned *Learned
	// UpstreamTLS is nil for plaintext. An empty ServerName means each broker's host.
	UpstreamTLS *tls.Config
	// Credentials are Headgate's own. They serve discovery, and with OwnAuth
	// every client's connection too.
	Credentials *client.Credentials
	// OwnAuth has Headgate check its clients itself, and log in for them if it has Credentials.
	// Otherwise their logins pass through to Kafka.
	OwnAuth bool
	// AllowUnauthenticated permits OwnAuth, or a client certificate in UpstreamTLS,
	// behind a listener that others can reach and that does not authenticate them.
	AllowUnauthenticated bool

	// FanIn lets the producers that do not log in to Kafka themselves share connections to
	// the brokers. Their requests are merged, and small batches without a producer id fused.
	FanIn bool
	// FanInLinger is how long a Produce request waits for others. With zero, a lone one goes at once.
	FanInLinger time.Duration
	// FanInHeldBytes limits the requests that one loop holds for one broker. Beyond it, clients get connections of their own.
	FanInHeldBytes int

	// ConnectTimeout bounds connecting to one address, and logging in there.
	ConnectTimeout time.Duration
	// RefreshInterval is how often discovery asks for the cluster's brokers.
	RefreshInterval time.Duration
	// MaxRewriteBytes is the largest Fetch or ShareFetch response that is gathered
	// so that its leader hints can be rewritten. Larger ones are streamed, and
	// lose their hints.
	MaxRewriteBytes int
	// MaxRequestBytes is the largest request; a larger one ends its connection.
	MaxRequestBytes int
	// MaxInFlight is how many of one client's requests may be unanswered before
	// its socket is no longer read.
	MaxInFlight int
	// The socket buffers toward the brokers. Zero leaves them to the kernel.
	SendBufferBytes, ReceiveBufferBytes int
	// OtherAddresses are what else the program listens on, each a host:port under
	// a description for messages. No listener's or broker's port may fall on one.
	OtherAddresses map[string]string

	Logger zerolog.Logger
}

// DefaultConfig returns the default limits, with no upstream.
func DefaultConfig() Config {
	return Config{
		ConnectTimeout: 5 * time.Second, RefreshInterval: 10 * time.Second,
		MaxRewriteBytes: 64 << 10, MaxRequestBytes: 100 << 20, MaxInFlight: 256, FanInHeldBytes: 8 << 20,
	}
}

func (c Config) withDefaults() Config {
	defaults := DefaultConfig()
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, defaults.ConnectTimeout)
	c.RefreshInterval = cmp.Or(c.RefreshInterval, defaults.RefreshInterval)
	c.MaxRewriteBytes = cmp.Or(c.MaxRewriteBytes, defaults.MaxRewriteBytes)
	c.MaxRequestBytes = cmp.Or(c.MaxRequestBytes, defaults.MaxRequestBytes)
	c.MaxInFlight = cmp.Or(c.MaxInFlight, defaults.MaxInFlight)
	c.FanInHeldBytes = cmp.Or(c.FanInHeldBytes, defaults.FanInHeldBytes)
	return c
}

// Shares reports whether fan-in can serve a listener's clients. It cannot if they log in to Kafka themselves,
// which credentials without OwnAuth also show.
func (c Config) Shares(listener Listener) bool {
	return c.FanIn && (listener.ownAuth(&c) || listener.Kafka.SASL == nil && c.Credentials == nil)
}

// Listener describes one way in for clients.
type Listener struct {
	// Kafka gives the name, the advertised address, the deny list and the
	// metrics. If its SASL is set, nothing is relayed before a login: against its
	// users with [Config.OwnAuth], and otherwise at the broker.
	Kafka *handlers.Listener
	// OwnAuth, if set, replaces [Config.OwnAuth] for this listener.
	OwnAuth *bool
	// Reactor gives TLS, quotas and socket options. Its NewProtocol is ignored.
	Reactor reactor.ListenerConfig
	// Address is the host and port for bootstrapping. Broker ports share the host.
	Address string

	// BrokerPortBase plus a node's id is that node's port. Zero means the port in
	// Address plus one; if that port is zero too, the kernel picks each.
	BrokerPortBase int
	// AdvertisedBrokerPortBase is the base as clients see it. Zero means
	// BrokerPortBase if that is set, and otherwise the advertised port plus one.
	AdvertisedBrokerPortBase int
	// BrokerPorts are for nodes whose ids do not fit above the base.
	BrokerPorts map[int32]BrokerPort
	// BrokerHostPattern, such as "b{id}.kafka.example.com", serves every node on
	// the bootstrap port and tells them apart by TLS server name.
	BrokerHostPattern string
}

// BrokerPort is where one node is served. A zero Advertised means Bound.
type BrokerPort struct {
	Bound, Advertised int
}

// NodeAddresses returns where a node is served, and what clients are told, as
// host:port. It opens no socket. A port that the kernel will pick is 0, and a
// host that depends on what the client dialled is empty.
func (l *Listener) NodeAddresses(node int32) (bound, advertised string, err error) {
	host, portText, err := net.SplitHostPort(l.Address)
	if err != nil {
		return "", "", err
	}
	port := parsePort(portText)
	plan := l.plan(port)
	if plan.HostPattern != "" {
		return l.Address, net.JoinHostPort(plan.Host(node), strconv.Itoa(cmp.Or(l.Kafka.AdvertisedPort, port))), nil
	}
	ports, err := plan.Ports(node)
	if err != nil {
		return "", "", err
	}
	return net.JoinHostPort(host, strconv.Itoa(ports.Bound)), net.JoinHostPort(l.Kafka.AdvertisedHost, strconv.Itoa(ports.Advertised)), nil
}

func (l *Listener) ownAuth(config *Config) bool { return *cmp.Or(l.OwnAuth, &config.OwnAuth) }

// plan applies the defaults, given the port in Address.
func (l *Listener) plan(port int) front.Plan {
	plan := front.Plan{
		Base: l.BrokerPortBase, AdvertisedBase: cmp.Or(l.AdvertisedBrokerPortBase, l.BrokerPortBase),
		Exceptions: map[int32]front.Ports{}, HostPattern: l.BrokerHostPattern,
	}
	if plan.Base == 0 && port != 0 {
		plan.Base = port + 1
	}
	if plan.AdvertisedBase == 0 && plan.Base != 0 {
		plan.AdvertisedBase = cmp.Or(l.Kafka.AdvertisedPort, port) + 1
	}
	for node, ports := range l.BrokerPorts {
		plan.Exceptions[node] = front.Ports{Bound: ports.Bound, Advertised: cmp.Or(ports.Advertised, ports.Bound)}
	}
	return plan
}

// Upstream says where the cluster is.
type Upstream struct {
	// Seeds are addresses of brokers, from which the others are discovered.
	Seeds []string
	// Nodes are seeds whose ids are known, so that their ports open at once.
	Nodes map[int32]string
}
