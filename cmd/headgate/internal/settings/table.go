package settings

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/broker"
	"github.com/headgate-kafka/headgate/handlers/proxy"
	"github.com/headgate-kafka/headgate/reactor"
)

// setting is one row of the table.
type setting struct {
	key     string
	aliases []alias // other names, strongest first
	value   value
	help    string
	// defaultText describes a default that depends on the machine or on other settings.
	defaultText string

	backend backend
	change  change

	// perListener lets the key take the prefix "listener.name.NAME.", which sets
	// listenerValue. A row names that field only if the plain key is a limit on the
	// whole server. Otherwise the plain key is just what listeners inherit.
	perListener   bool
	listenerValue value
	onlyInherited bool
	needs         requirement

	group string
}

// alias is another key for a setting. A bare number under it is in unit.
type alias struct{ key, unit string }

func (s setting) keys() []string {
	keys := []string{s.key}
	for _, alias := range s.aliases {
		keys = append(keys, alias.key)
	}
	return keys
}

// backend says which back end a setting affects.
type backend int

const (
	bothBackends backend = iota
	embeddedOnly
	proxyOnly
)

func (b backend) String() string { return [...]string{"both", "embedded", "proxy"}[b] }

// change says how a setting can get a new value.
type change int

const (
	byRestart change = iota
	byReload         // by SIGHUP only: it names files or grants rights
	live             // by SIGHUP or over the control plane
)

func (c change) String() string { return [...]string{"restart", "reload", "live"}[c] }

// requirement says which listeners a per-listener setting affects.
type requirement int

const (
	anyListener requirement = iota
	tlsListener
	saslListener
	loginListener // a SASL listener whose logins Headgate checks
)

const (
	// Far more threads than any machine has, yet a slip of the finger cannot exhaust memory.
	mostLoops   = 1024
	mostWorkers = 4096
	maxInt32    = math.MaxInt32
)

const (
	mechanismsKey      = "sasl.enabled.mechanisms"
	keySetKey          = "sasl.oauthbearer.jwks.endpoint.url"
	oauthBearer        = "OAUTHBEARER"
	tlsVersionsKey     = "ssl.enabled.protocols"
	sessionLifetimeKey = "connections.max.reauth.ms"
)

// What Headgate supports, and what else Kafka does.
var (
	mechanisms       = []string{oauthBearer, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}
	kafkaMechanisms  = []string{"GSSAPI", oauthBearer}
	tlsVersions      = []string{"TLSv1.2", "TLSv1.3"}
	kafkaTLSVersions = []string{"SSLv2Hello", "SSLv3", "TLSv1", "TLSv1.1"}
)

// table returns every setting, bound to c's fields.
func (c *Config) table() []setting { return c.tableFor(&c.inherited) }

// tableFor binds the per-listener settings to one listener's options.
func (c *Config) tableFor(o *ListenerOptions) []setting {
	return slices.Concat(
		group("Listeners", bothBackends, c.listenerSettings(o)),
		group("Embedded log", embeddedOnly, c.embeddedSettings()),
		group("Topic defaults", embeddedOnly, c.topicSettings()),
		group("Consumer groups", embeddedOnly, append(c.groupSettings(), c.consumerGroupSettings()...)),
		group("Transactions", embeddedOnly, c.transactionSettings()),
		group("Proxy", proxyOnly, c.proxySettings(o)),
		group("TLS toward the cluster", proxyOnly, c.upstreamTLSSettings()),
		group("TLS", bothBackends, c.tlsSettings(o)),
		group("Login and access", bothBackends, c.loginSettings(o)),
		group("Connections", bothBackends, c.connectionSettings(o)),
		group("Threads and memory", bothBackends, c.reactorSettings()),
		group("Process", bothBackends, c.processSettings()),
	)
}

func group(name string, backend backend, rows []setting) []setting {
	for i := range rows {
		row := &rows[i]
		row.group, row.backend = name, backend
		if row.listenerValue.set != nil {
			row.perListener = true
		} else if row.perListener {
			row.listenerValue, row.onlyInherited = row.value, true
		}
	}
	return rows
}

func allKeys(table []setting) []string {
	var keys []string
	for _, row := range table {
		keys = append(keys, row.keys()...)
	}
	return keys
}

func optionalListenerName(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	return parseListenerName(text)
}

func parseNodeID(text string) (int32, error) {
	if text == "-1" { // Kafka's "choose one for me"
		return broker.DefaultConfig().NodeID, nil
	}
	return parseInteger[int32](text, 0, maxInt32)
}

func (c *Config) listenerSettings(o *ListenerOptions) []setting {
	return []setting{{
		key: "listeners", value: list(&c.endpoints, ",", parseEndpoint, Endpoint.String), change: live,
		help: "Where to listen, as NAME://HOST:PORT,... An empty host is every interface. Port 0 picks a free port, and the log names it.",
	}, {
		key: "advertised.listeners", value: list(&c.advertised, ",", parseEndpoint, Endpoint.String), change: live,
		defaultText: "as listeners",
		help:        "The address that clients of each listener are told. For a listener on every interface the default is the address that the client dialled.",
	}, {
		key: "listener.security.protocol.map", value: pairs(&c.protocols, ":", "NAME:PROTOCOL", parseProtocolPair), change: byReload,
		help: "NAME:PROTOCOL,... for listeners that are not named after their protocol: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.",
	}, {
		key: "control.plane.listener.name", value: bind(&c.controlListener, "name", optionalListenerName, identity),
		help: "The listener that answers for Headgate itself, with its own loop, ring and worker. It takes changes from kafka-configs.",
	}, {
		key: "controller.listener.names", value: list(&c.kafkaListeners, ",", parseListenerName, identity), change: byReload,
		help: "Listeners to skip. In a file from Kafka these belong to the KRaft controller.",
	}, {
		key: "node.id", aliases: []alias{{key: "broker.id"}}, value: bind(&c.Broker.NodeID, "number", parseNodeID, formatInteger),
		help: "The broker id of the embedded log and of the control plane.",
	}, {
		key: "proxy.protocol.trusted.addresses", value: list(&o.Reactor.TrustedProxies, ",", parseNetwork, netip.Prefix.String), perListener: true,
		help: "Addresses or ranges of load balancers. If set, each connection must come from one and start with a PROXY header (v1 or v2), whose client is what quotas and logs see.",
	}}
}

func (c *Config) loginSettings(o *ListenerOptions) []setting {
	return []setting{{
		key: "sasl.users.file", value: plainText(&o.UsersFile, "path"), perListener: true, needs: loginListener,
		help: "Users and their salted hashes, written by 'headgate config add-user'. SIGHUP reads it again.",
	}, {
		key: mechanismsKey, value: names(&o.SASL.Mechanisms, mechanisms), perListener: true, needs: loginListener,
		defaultText: "all that can be checked",
		help:        "The SASL mechanisms to offer, of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER. GSSAPI stays off, even if it is listed.",
	}, {
		key: keySetKey, value: plainText(&o.Tokens.KeySet, "url"), perListener: true, needs: loginListener,
		help: "Turns on OAUTHBEARER. The https URL, file: URL or path of the issuer's JSON Web Key Set.",
	}, {
		key: "sasl.oauthbearer.jwks.endpoint.refresh.ms", value: duration(&o.Tokens.RefreshInterval, time.Millisecond, time.Second).within(math.MinInt64, 1000, math.MaxInt64),
		perListener: true, needs: loginListener,
		help: "How often the keys are read again, at most once a second. That also happens on SIGHUP, and when a token names an unknown key.",
	}, {
		key: "sasl.oauthbearer.expected.issuer", value: plainText(&o.Tokens.Rules.Issuer, "text"), perListener: true, needs: loginListener,
		help: "The iss claim that a token must have.",
	}, {
		key: "sasl.oauthbearer.expected.audience", value: names(&o.Tokens.Rules.Audiences, nil), perListener: true, needs: loginListener,
		help: "A token's aud claim must hold one of these.",
	}, {
		key: "sasl.oauthbearer.sub.claim.name", value: plainText(&o.Tokens.Rules.UserClaim, "name"), perListener: true, needs: loginListener,
		help: "The claim that names the user.",
	}, {
		key: "sasl.oauthbearer.clock.skew.seconds", value: duration(&o.Tokens.Rules.ClockSkew, time.Second, 0).within(math.MinInt32, 0, math.MaxInt64),
		perListener: true, needs: loginListener,
		help: "How far the issuer's clock may differ.",
	}, {
		key: "sasl.server.max.receive.size", value: size(&o.SASL.MaxFrameBytes, 512, maxInt32).within(math.MinInt32, 512, maxInt32), perListener: true, needs: saslListener,
		help: "The largest request before a client has logged in.",
	}, {
		key: "sasl.login.timeout.ms", value: duration(&o.Reactor.LoginTimeout, time.Millisecond, time.Millisecond), perListener: true, needs: saslListener,
		help: "How long a client has to log in.",
	}, {
		key: "connection.failed.authentication.delay.ms", value: duration(&o.SASL.FailureDelay, time.Millisecond, 0), perListener: true, needs: loginListener,
		help: "The pause before a failed login is answered.",
	}, {
		key: sessionLifetimeKey, value: durationOrOff(&o.SASL.MaxSessionLifetime), perListener: true, needs: loginListener,
		help: "How long a login lasts before the client must renew it. For one mechanism: listener.name.NAME.MECHANISM.connections.max.reauth.ms.",
	}, {
		key: "super.users", value: list(&c.SuperUsers, ";", parsePrincipal, identity), change: byReload,
		help: "User:NAME;... who may do everything under a policy, change settings over the control plane from beyond loopback, and use top and kick from another machine.",
	}, {
		key: "policy.file", value: plainText(&c.PolicyFile, "path"),
		help: "ACLs and quotas, in YAML. What it does not allow is denied. It is read again when it changes, and on SIGHUP.",
	}, {
		key: "policy.dry.run", value: onOff(&c.PolicyDryRun),
		help: "Logs what the policy would deny or throttle, and lets it pass.",
	}, {
		key: "deny.apis", value: bind(&o.Deny, "list", handlers.ParseDenyList, handlers.DenyList.String), perListener: true,
		help: "APIs to refuse with Kafka's authorization error, such as DeleteTopics,Produce.",
	}}
}

func (c *Config) connectionSettings(o *ListenerOptions) []setting {
	limits := &c.Reactor.Limits
	return []setting{{
		key: "max.connections", value: limit(&limits.MaxConnections), listenerValue: limit(&o.Reactor.Limits.MaxConnections), change: live,
		help: "Connections on all data listeners together; with a listener's prefix, on that listener. Further clients wait in the backlog.",
	}, {
		key: "max.connection.creation.rate", value: limit(&limits.MaxConnectionRate), listenerValue: limit(&o.Reactor.Limits.MaxConnectionRate), change: live,
		help: "New connections per second on all data listeners together; with a listener's prefix, on that listener. Further clients wait.",
	}, {
		key: "max.connections.per.ip", value: bind(&limits.MaxConnectionsPerAddress, "number", parseAddressLimit, formatAddressLimit), change: live,
		help: "Connections from one address. Further ones are closed. 0 admits only the addresses in the overrides.",
	}, {
		key: "max.connections.per.ip.overrides", value: pairs(&limits.AddressOverrides, ":", "HOST:COUNT", parseAddressOverride), change: live,
		help: "HOST:COUNT,... in place of max.connections.per.ip for those addresses.",
	}, {
		key: "max.connection.creation.rate.per.ip", value: limit(&limits.MaxConnectionRatePerAddress), change: live,
		help: "New connections per second from one address. Further ones are closed.",
	}, {
		key: "connections.max.idle.ms", value: durationOrOff(&limits.IdleTimeout), change: live,
		help: "Closes a connection that has been quiet for this long and is owed no reply.",
	}, {
		key: "connections.max.age.ms", value: durationOrOff(&o.Reactor.MaxConnectionAge), perListener: true,
		help: "Closes a connection of about this age once it is owed nothing, so that clients spread over new replicas.",
	}, {
		key: "socket.listen.backlog.size", value: number(&o.Reactor.Backlog, 0, maxInt32), perListener: true,
		help: "Connections that may wait to be accepted. 0 is the kernel's maximum, somaxconn.",
	}, {
		key: "socket.send.buffer.bytes", value: sizeOrAuto(&o.Reactor.SendBufferBytes, 1, maxInt32), perListener: true,
		help: "SO_SNDBUF of clients' sockets. With auto (or -1) the kernel tunes it.",
	}, {
		key: "socket.receive.buffer.bytes", value: sizeOrAuto(&o.Reactor.ReceiveBufferBytes, 1, maxInt32), perListener: true,
		help: "SO_RCVBUF of clients' sockets. With auto (or -1) the kernel tunes it.",
	}, {
		key: "socket.request.max.bytes", value: size(&c.Reactor.MaxFrameBytes, 1, maxInt32),
		help: "The largest request. A larger one closes its connection. On the embedded log the default shrinks to half of a small memory.limit.",
	}, {
		key: "socket.request.stall.ms", value: duration(&c.Reactor.FrameStallTimeout, time.Millisecond, time.Millisecond),
		help: "Closes a connection whose half-sent request makes no progress for this long, or that takes no replies for as long while others lack its memory.",
	}}
}

func parseAddressLimit(text string) (int, error) {
	if text == "0" {
		return reactor.RefuseAll, nil
	}
	return parseLimit(text)
}

func formatAddressLimit(n int) string {
	if n == reactor.RefuseAll {
		return "0"
	}
	return formatLimit(n)
}

func (c *Config) reactorSettings() []setting {
	r, standard := &c.Reactor, standardReactor
	derived := func(otherwise int64) string {
		return "a quarter of memory.limit up to " + formatSize(largestDerivedPool) + ", else " + formatSize(otherwise)
	}
	return []setting{{
		key: "num.network.threads", value: number(&r.Loops, 1, mostLoops), defaultText: "one per CPU", change: live,
		help: "Event loops, shared by the data listeners. The default follows a container's CPU limit.",
	}, {
		key: "num.io.threads", value: number(&r.Workers, 1, mostWorkers), defaultText: "two per CPU, at least 8", change: live,
		help: "Workers, which answer requests and do whatever could block a loop.",
	}, {
		key: "queued.max.requests", value: number(&r.QueuedRequests, 1, 1<<20).within(1, 1, 1<<20),
		help: "Entries in the ring between loops and workers, each one connection's run of requests. When it is full, reading pauses.",
	}, {
		key: "queued.max.request.bytes", value: sizeOrAuto(&r.RequestMemoryBytes, mebibyte, math.MaxInt64).within(1, mebibyte, math.MaxInt64), defaultText: derived(standard.RequestMemoryBytes),
		help: "Memory for requests that were read and not yet handled. When it is used up, reading pauses. Kafka's -1 means the default here.",
	}, {
		key: "queued.max.response.bytes", value: sizeOrAuto(&r.ResponseMemoryBytes, mebibyte, math.MaxInt64), defaultText: derived(standard.ResponseMemoryBytes),
		help: "Memory for responses that were not yet sent.",
	}, {
		key: "max.in.flight.requests", value: number(&r.MaxInFlight, 1, 1<<16),
		defaultText: fmt.Sprintf("%d, or %d in the proxy", standard.MaxInFlight, proxy.DefaultConfig().MaxInFlight),
		help:        "Unanswered requests per connection, past which it is not read.",
	}, {
		key: "max.unsent.bytes", value: size(&r.MaxUnsentBytes, kibibyte, maxInt32),
		help: "Unsent output per connection, past which it is not read.",
	}, {
		key: "turn.bytes", value: size(&r.TurnBytes, 4*kibibyte, 4*mebibyte),
		help: "What one connection may read in one turn of its loop, before the others have theirs.",
	}, {
		key: "busy.poll", value: duration(&r.BusyPoll, 0, 0),
		help: "How long an idle loop spins before it parks. It trades CPU for latency.",
	}, {
		key: "plain.calls", value: onOff(&r.PlainCalls),
		help: "Makes each read and send a system call of its own. Otherwise a busy loop gives small ones to io_uring together, where Linux allows that.",
	}, {
		key: "memory.limit", value: sizeOrAuto(&c.memoryLimit, 32*mebibyte, math.MaxInt64), defaultText: "the cgroup's limit",
		help: "One budget for the process. The request and response pools and Go's own soft limit derive from it.",
	}}
}

func (c *Config) processSettings() []setting {
	return []setting{{
		key: "http.listen", value: bind(&c.HTTPAddress, "address", parseHTTPAddress, identity),
		help: "HOST:PORT for /metrics, /healthz, /readyz, headgate top and headgate kick, or off.",
	}, {
		key: "http.pprof", value: onOff(&c.Pprof),
		help: "Serves Go's profiles under /debug/pprof/ too.",
	}, {
		key: "metrics.requests", value: onOff(&c.RequestMetrics),
		help: "Counts and times requests and logins. Without it there is no top, kick or request log. Turn it off only to measure its cost.",
	}, {
		key: "metrics.max.principals", value: number(&c.PrincipalSeries, 0, maxSeries),
		help: "How many principals get series of their own in /metrics. The rest count as other. With 0 there are no such series.",
	}, {
		key: "metrics.max.topics", value: number(&c.TopicSeries, 0, maxSeries),
		help: "The same for topics.",
	}, {
		key: "slow.request.threshold", value: durationOrOff(&c.SlowRequestThreshold), change: live,
		help: "Logs each request that takes this long, with where the time went. A wait that the request asks for does not count.",
	}, {
		key: "access.log.sample", value: number(&c.AccessLogSample, 0, math.MaxInt32), change: live,
		help: "Logs one in this many requests, chosen at random: 1 logs all, and 0 none.",
	}, {
		key: "log.level", value: bind(&c.LogLevel, strings.Join(logLevels, "|"), parseLogLevel, zerolog.Level.String), change: live,
		help: "The least severe messages to log.",
	}, {
		key: "log.format", value: choice(&c.LogFormat, "auto", "console", "json"),
		help: "With auto, console on a terminal and JSON otherwise.",
	}, {
		key: "shutdown.delay", value: duration(&c.ShutdownDelay, 0, 0), change: byReload,
		help: "How long to keep serving after SIGTERM while /readyz fails, so that a load balancer can turn away.",
	}, {
		key: "shutdown.timeout", value: duration(&c.ShutdownTimeout, 0, time.Millisecond), change: byReload,
		help: "The deadline, after that delay, for answering what was accepted.",
	}, {
		key: "upgrade.timeout", value: duration(&c.UpgradeTimeout, 0, time.Millisecond), change: byReload,
		help: "How long the new process may take for each step of an upgrade. Then it is killed, and the old one serves on.",
	}, {
		key: "upgrade.spread", value: duration(&c.UpgradeSpread, 0, 0), change: byReload, backend: proxyOnly,
		help: "The time over which the old process lets its connections go after an upgrade.",
	}}
}

// maxSeries keeps a scrape within what Prometheus takes in its stride: each name has six series.
const maxSeries = 10_000

var logLevels = []string{"debug", "info", "warn", "error"}

func parseLogLevel(text string) (zerolog.Level, error) {
	name, err := parseChoice(text, logLevels)
	if err != nil {
		return zerolog.NoLevel, err
	}
	return zerolog.ParseLevel(name)
}
