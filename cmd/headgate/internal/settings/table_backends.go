package settings

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/clientfile"
	"github.com/headgate-kafka/headgate/handlers/broker"
	"github.com/headgate-kafka/headgate/handlers/proxy"
)

// either is a choice between two names for the two values of a field.
func either[T comparable](field *T, first string, firstValue T, second string, secondValue T) value {
	return bind(field, first+"|"+second, func(text string) (T, error) {
		name, err := parseChoice(text, []string{first, second})
		return map[string]T{first: firstValue, second: secondValue}[name], err
	}, func(v T) string { return map[T]string{firstValue: first, secondValue: second}[v] })
}

func (c *Config) embeddedSettings() []setting {
	b := &c.Broker
	return []setting{{
		key: "data.dir", aliases: []alias{{key: "log.dirs"}, {key: "log.dir"}}, value: plainText(&b.Directory, "path"),
		help: "Where the log is kept. It must be named to serve the embedded log beyond loopback.",
	}, {
		key: "fsync", value: either(&b.Fsync, "acks-all", broker.FsyncAcksAll, "never", broker.FsyncNever),
		help: "With acks-all, a Produce with acks=all is answered once it is on disk. Kafka does never, and relies on replicas.",
	}, {
		key: "auto.create.topics.enable", value: onOff(&b.AutoCreateTopics),
		help: "Creates a topic when a client asks for its metadata. With a policy before a cluster, set it as the cluster has it.",
	}, {
		key: "num.partitions", value: number(&b.DefaultPartitions, 1, maxInt32),
		help: "Partitions of a topic that is created without a count.",
	}, {
		key: "max.partitions", value: number(&b.MaxPartitions, 1, maxInt32),
		help: "Partitions of all topics together.",
	}, {
		key: "max.open.files", value: number(&b.MaxOpenFiles, 0, maxInt32), defaultText: "0, a share of the descriptor limit",
		help: "Segment files to keep open.",
	}, {
		key: "fetch.max.bytes", value: size(&b.MaxFetchBytes, kibibyte, gibibyte).within(kibibyte, kibibyte, gibibyte),
		help: "The most that one Fetch returns, unless its first batch is larger.",
	}, {
		key: "max.incremental.fetch.session.cache.slots", value: number(&b.FetchSessionSlots, 0, maxInt32),
		help: "Fetch sessions to keep. A consumer without one names all its partitions in every Fetch.",
	}, {
		key: "log.retention.check.interval.ms", value: duration(&b.RetentionCheckInterval, time.Millisecond, time.Millisecond),
		help: "How often to look for segments to delete.",
	}, {
		key: "log.cleaner.backoff.ms", value: duration(&b.CleanerBackoff, time.Millisecond, time.Millisecond).within(0, 1, math.MaxInt64),
		help: "How often to look for partitions to compact.",
	}, {
		key: "producer.id.expiration.ms", value: duration(&b.ProducerExpiration, time.Millisecond, time.Millisecond),
		help: "How long a quiet idempotent producer is remembered.",
	}}
}

var topicAliases = map[string][]alias{
	"log.retention.ms": {{"log.retention.minutes", "m"}, {"log.retention.hours", "h"}},
	"log.roll.ms":      {{"log.roll.hours", "h"}},
}

// topicSettings takes its rows from the broker, which also checks their values.
func (c *Config) topicSettings() []setting {
	var rows []setting
	for _, key := range broker.TopicDefaultKeys() {
		kind, parse, format := topicForm(key.Topic)
		rows = append(rows, setting{key: key.Server, aliases: topicAliases[key.Server], help: key.Help, value: value{
			kind: kind,
			set: func(text string) (err error) {
				c.Broker.TopicDefaults[key.Topic], err = parse(text)
				return err
			},
			text: func() string {
				if text, given := c.Broker.TopicDefaults[key.Topic]; given {
					return format(text)
				}
				return format(key.Default)
			},
		}})
	}
	return rows
}

// topicForm converts between units and the bare numbers that topics use. A bare
// number passes as it is, since -1 and the largest int64 have meanings of their own.
func topicForm(topicKey string) (kind string, parse func(string) (string, error), format func(string) string) {
	withUnits := func(toNumber func(string) (int64, error), toText func(int64) string) {
		parse = func(text string) (string, error) {
			n, err := parseInteger[int64](text, math.MinInt64, math.MaxInt64)
			if err != nil {
				n, err = toNumber(text)
			}
			if topicKey == "retention.ms" {
				n = max(n, -1) // To a broker, any negative number means for ever.
			}
			return formatInteger(n), err
		}
		format = func(text string) string {
			if n, err := parseInteger[int64](text, 1, longestDuration.Milliseconds()); err == nil {
				return toText(n)
			}
			return text
		}
	}
	switch {
	case strings.HasSuffix(topicKey, ".ms"):
		withUnits(func(text string) (int64, error) {
			parsed, err := parseDuration(text, time.Millisecond)
			if parsed < 0 {
				return -1, err
			}
			return parsed.Milliseconds(), err
		}, func(n int64) string { return formatDuration(time.Duration(n) * time.Millisecond) })
		return "duration", parse, format
	case strings.HasSuffix(topicKey, ".bytes"):
		withUnits(parseSize, formatSize)
		return "size", parse, format
	}
	return "value", func(text string) (string, error) { return text, nil }, identity
}

func (c *Config) transactionSettings() []setting {
	t := &c.Broker.Transactions
	return []setting{{
		key: "transaction.max.timeout.ms", value: duration(&t.MaxTimeout, time.Millisecond, time.Millisecond),
		help: "The longest that a producer may ask to keep a transaction open.",
	}, {
		key: "transaction.abort.timed.out.transaction.cleanup.interval.ms", value: duration(&t.CheckInterval, time.Millisecond, time.Millisecond),
		help: "How often to look for transactions that have timed out, and for transactional ids that have expired.",
	}, {
		key: "transactional.id.expiration.ms", value: duration(&t.IDExpiration, time.Millisecond, time.Millisecond),
		help: "How long an idle transactional id is remembered.",
	}, {
		key: "transaction.max.state.bytes", value: size(&t.MaxStateBytes, kibibyte, math.MaxInt64),
		help: "Memory for all transactional ids and their open transactions. The default shrinks to a sixteenth of a small memory.limit.",
	}}
}

func (c *Config) groupSettings() []setting {
	g := &c.Broker.Groups
	return []setting{{
		key: "group.initial.rebalance.delay.ms", value: duration(&g.InitialRebalanceDelay, time.Millisecond, 0).within(math.MinInt32, 0, math.MaxInt64),
		help: "How long a new group waits for more members before its first assignment.",
	}, {
		key: "group.min.session.timeout.ms", value: duration(&g.MinSessionTimeout, time.Millisecond, time.Millisecond).within(math.MinInt32, 1, math.MaxInt64),
		help: "The shortest session timeout that a member may ask for.",
	}, {
		key: "group.max.session.timeout.ms", value: duration(&g.MaxSessionTimeout, time.Millisecond, time.Millisecond).within(math.MinInt32, 1, math.MaxInt64),
		help: "The longest session timeout that a member may ask for.",
	}, {
		key: "group.max.size", value: limit(&g.MaxGroupSize),
		help: "Members of one group.",
	}, {
		key: "group.max.state.bytes", value: size(&g.MaxStateBytes, kibibyte, math.MaxInt64),
		help: "Memory for all groups, members and offsets. The default shrinks to an eighth of a small memory.limit.",
	}, {
		key: "offsets.retention.minutes", value: duration(&g.OffsetsRetention, time.Minute, time.Millisecond),
		help: "How long the offsets of an empty group are kept.",
	}, {
		key: "offsets.retention.check.interval.ms", value: duration(&g.OffsetsRetentionCheckInterval, time.Millisecond, time.Millisecond),
		help: "How often to look for expired offsets.",
	}, {
		key: "offset.metadata.max.bytes", value: size(&g.MaxOffsetMetadataBytes, 1, math.MaxInt16).within(math.MinInt32, 1, math.MaxInt16),
		help: "The longest note that a client may commit with an offset.",
	}}
}

func formatBrokerPorts(ports map[int32]proxy.BrokerPort) string {
	var entries []string
	for _, node := range slices.Sorted(maps.Keys(ports)) {
		entries = append(entries, fmt.Sprintf("%d=%d:%d", node, ports[node].Bound, ports[node].Advertised))
	}
	return strings.Join(entries, ",")
}

func (c *Config) proxySettings(o *ListenerOptions) []setting {
	p, u := &c.Proxy, &c.Upstream
	parseUpstream := func(text string) (_ string, err error) {
		if text == "" {
			return "", errors.New("it is empty; name a broker, or remove it to serve the embedded log")
		}
		var addresses string
		addresses, u.schemes, err = clientfile.CutSchemes(text)
		if err == nil {
			p.Upstream, err = proxy.ParseUpstream(addresses)
		}
		return text, err
	}
	return []setting{{
		key: "upstream", value: bind(&c.upstream, "list", parseUpstream, identity),
		help: "Selects the proxy. The cluster's seeds (b1:9092,b2:9092) or its declared nodes (1=b1:9092,2=b2:9092). An address may have a scheme, such as SSL://.",
	}, {
		key: "upstream.cluster.id", value: plainText(&p.ClusterID, "id"), defaultText: "the id that the seeds agree on",
		help: "The id of the Kafka cluster, as kafka-cluster.sh cluster-id prints it. No broker of another cluster is relayed to.",
	}, {
		key: "broker.port.base", value: number(&o.BrokerPortBase, 0, math.MaxUint16), perListener: true, defaultText: "the listener's port + 1",
		help: "Node N is served on this port + N.",
	}, {
		key: "advertised.broker.port.base", value: number(&o.AdvertisedBrokerPortBase, 0, math.MaxUint16), perListener: true, defaultText: "follows the advertised port",
		help: "Clients are told this port + N for node N.",
	}, {
		key: "broker.port.map", value: bind(&o.BrokerPorts, "list", proxy.ParseBrokerPorts, formatBrokerPorts), perListener: true,
		help: "NODE=PORT,... for node ids that do not fit above the base. NODE=PORT:ADVERTISED tells clients another port.",
	}, {
		key: "broker.host.pattern", value: plainText(&o.BrokerHostPattern, "pattern"), perListener: true, needs: tlsListener,
		help: "Serves all brokers on the TLS listener's one port, told apart by SNI: b{id}.kafka.example.com.",
	}, {
		key: "upstream.auth", value: either(&o.OwnAuth, "passthrough", false, "own", true), perListener: true,
		help: "With passthrough, Kafka checks each client's login. With own, Headgate checks it, and logs in to Kafka with its own credentials if it has any.",
	}, {
		key: "upstream.allow.unauthenticated", value: onOff(&p.AllowUnauthenticated),
		help: "Lets upstream.auth=own or upstream.ssl.cert.file lend Headgate's identity to clients beyond loopback, or behind a balancer, that did not authenticate.",
	}, {
		key: "upstream.credentials.file", value: plainText(&u.CredentialsFile, "path"),
		help: "A client file of Java's clients, librdkafka or kcat, with a login, TLS settings or both. With passthrough its login serves discovery only. SIGHUP reads it again.",
	}, {
		key: "upstream.connect.timeout.ms", value: duration(&p.ConnectTimeout, time.Millisecond, time.Millisecond),
		help: "How long to wait for a broker to accept a connection.",
	}, {
		key: "upstream.refresh.interval.ms", value: duration(&p.RefreshInterval, time.Millisecond, time.Millisecond),
		help: "How often to ask the cluster for its brokers.",
	}, {
		key: "fan.in", value: onOff(&p.FanIn),
		help: "Lets producers share a few connections to each broker, merges their requests and fuses their small batches.",
	}, {
		key: "fan.in.linger", value: duration(&p.FanInLinger, 0, 0),
		help: "With fan.in, how long a Produce request waits for others. It trades latency for larger batches.",
	}, {
		key: "upstream.rewrite.max.bytes", value: size(&p.MaxRewriteBytes, kibibyte, maxInt32),
		help: "A Fetch response up to this size is gathered and its leader hints are rewritten. A larger one is streamed and loses them.",
	}, {
		key: "upstream.send.buffer.bytes", value: sizeOrAuto(&p.SendBufferBytes, 1, maxInt32),
		help: "SO_SNDBUF toward the brokers. With auto the kernel tunes it.",
	}, {
		key: "upstream.receive.buffer.bytes", value: sizeOrAuto(&p.ReceiveBufferBytes, 1, maxInt32),
		help: "SO_RCVBUF toward the brokers. With auto the kernel tunes it.",
	}}
}
