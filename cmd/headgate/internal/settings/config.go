// Package settings turns a file, variables, flags and changes over the control
// plane into one checked Config.
//
// One table (table.go) gives each setting its key, its field, its form and its help.
// Flags, variables, help texts, the reference in docs and the rules for changes
// while running all come from it. Sources only collect assignments as text; resolve
// alone interprets them. Loading certificates and binding ports is the server's job.
package settings

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/clientfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/tlsfile"
	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/broker"
	"github.com/headgate-kafka/headgate/handlers/proxy"
	"github.com/headgate-kafka/headgate/reactor"
)

// DefaultHTTPAddress is where a server listens for HTTP, and where top and kick look for one.
const DefaultHTTPAddress = "127.0.0.1:9644"

// Off is the value that disables a setting.
const Off = "off"

// Config is every setting's value. It does not change once it is loaded.
type Config struct {
	Reactor   reactor.Config
	Broker    broker.Config
	Proxy     proxy.Config // without TLS and credentials, which are in Upstream's files
	Upstream  UpstreamSecurity
	Listeners []*Listener // the control plane's too

	HTTPAddress         string
	Pprof               bool
	SuperUsers          []string
	PolicyFile          string
	PolicyDryRun        bool
	CertificateInterval time.Duration
	LogLevel            zerolog.Level
	LogFormat           string
	ShutdownDelay       time.Duration
	ShutdownTimeout     time.Duration
	UpgradeTimeout      time.Duration
	UpgradeSpread       time.Duration

	RequestMetrics               bool
	PrincipalSeries, TopicSeries int
	SlowRequestThreshold         time.Duration
	AccessLogSample              int

	// Warnings are about settings that were given and have no effect.
	Warnings []string

	upstream        string
	endpoints       []Endpoint
	advertised      []Endpoint
	protocols       map[string]string
	controlListener string
	kafkaListeners  []string        // KRaft's controller listeners, which are skipped
	inherited       ListenerOptions // for listeners without a prefixed value
	memoryLimit     int64

	sources     Sources
	assignments []assignment          // all that were resolved, weakest first
	given       map[string]assignment // the winner for each plain key
}

// UpstreamSecurity says how to reach the cluster securely.
type UpstreamSecurity struct {
	Options         clientfile.Options
	CredentialsFile string

	// Options is worked out from these.
	tls, verify bool
	hostCheck   clientfile.Check
	schemes     clientfile.Schemes
}

// ListenerOptions are the settings that a listener can have its own value for.
type ListenerOptions struct {
	Reactor reactor.ListenerConfig // limits and socket options only

	Files       tlsfile.Sources
	ClientAuth  string // none, requested or required
	TLSVersions []string

	UsersFile string
	SASL      handlers.SASL // without Users and Tokens
	Tokens    TokenOptions
	OwnAuth   bool
	Deny      handlers.DenyList

	BrokerPortBase, AdvertisedBrokerPortBase int
	BrokerPorts                              map[int32]proxy.BrokerPort
	BrokerHostPattern                        string
}

// TokenOptions say how OAUTHBEARER is checked. It is off if there is no KeySet.
type TokenOptions struct {
	KeySet          string // a path or a URL
	RefreshInterval time.Duration
	Rules           handlers.TokenRules
}

// Proxying reports whether the back end is a Kafka cluster, not the embedded log.
func (c *Config) Proxying() bool { return c.upstream != "" }

// Backend names the back end.
func (c *Config) Backend() string {
	if c.Proxying() {
		return proxyOnly.String()
	}
	return embeddedOnly.String()
}

// UpstreamText returns the upstream setting as it was given.
func (c *Config) UpstreamText() string { return c.upstream }

// Listener returns the listener with that name, or nil.
func (c *Config) Listener(name string) *Listener {
	for _, listener := range c.Listeners {
		if listener.Name == name {
			return listener
		}
	}
	return nil
}

// ControlListener returns the control plane's listener, or nil.
func (c *Config) ControlListener() *Listener { return c.Listener(c.controlListener) }

func (c *Config) isGiven(key string) bool {
	_, given := c.given[key]
	return given
}

// standardReactor is taken before the server changes GOMAXPROCS, so that a reload finds the same defaults.
var standardReactor = reactor.DefaultConfig()

// CPUs is how many the process could use when it started.
func CPUs() int { return standardReactor.Loops }

// defaults starts from each package's own defaults, so that they are stated once.
func defaults() *Config {
	c := &Config{
		Reactor:  standardReactor,
		Broker:   broker.DefaultConfig(),
		Proxy:    proxy.DefaultConfig(),
		Upstream: UpstreamSecurity{verify: true},

		HTTPAddress:         DefaultHTTPAddress,
		RequestMetrics:      true,
		CertificateInterval: time.Minute,
		LogLevel:            zerolog.InfoLevel,
		LogFormat:           "auto",
		ShutdownTimeout:     30 * time.Second,
		UpgradeTimeout:      20 * time.Second,
		UpgradeSpread:       10 * time.Second,

		endpoints: []Endpoint{{Name: plaintext, Host: "127.0.0.1", Port: 9092}},
		inherited: ListenerOptions{
			Reactor:     reactor.ListenerConfig{LoginTimeout: 10 * time.Second},
			ClientAuth:  "auto",
			TLSVersions: tlsVersions,
			Tokens:      TokenOptions{RefreshInterval: time.Hour, Rules: handlers.TokenRules{UserClaim: "sub", ClockSkew: 30 * time.Second}},
			SASL: handlers.SASL{
				Mechanisms:    mechanisms,
				MaxFrameBytes: handlers.DefaultLoginFrameBytes,
				FailureDelay:  100 * time.Millisecond,
			},
		},
		given: map[string]assignment{},
	}
	c.Reactor.RequestMemoryBytes, c.Reactor.ResponseMemoryBytes = 0, 0 // until budgetMemory
	c.Reactor.Limits.IdleTimeout = 10 * time.Minute
	c.Broker.Directory, c.Broker.TopicDefaults = "./data", map[string]string{}
	return c
}
