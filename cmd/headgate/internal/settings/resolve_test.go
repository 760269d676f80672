package settings

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

// load takes flags, NAME=value variables and lines of the file, told apart by their form.
func load(t *testing.T, inputs ...string) (*Config, error) {
	t.Helper()
	sources := Sources{}
	var arguments, lines []string
	for _, input := range inputs {
		switch {
		case strings.HasPrefix(input, "--"):
			arguments = append(arguments, input)
		case strings.HasPrefix(input, variablePrefix):
			sources.Environment = append(sources.Environment, input)
		default:
			lines = append(lines, input)
		}
	}
	if len(lines) > 0 {
		path := filepath.Join(t.TempDir(), "server.properties")
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		arguments = append(arguments, "--config", path)
	}
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	sources.RegisterFlags(flags)
	if err := flags.Parse(arguments); err != nil {
		t.Fatal(err)
	}
	return sources.Load()
}

func mustLoad(t *testing.T, inputs ...string) *Config {
	t.Helper()
	config, err := load(t, inputs...)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func entry(t *testing.T, config *Config, key string) Entry {
	t.Helper()
	entries := config.Entries()
	at := slices.IndexFunc(entries, func(e Entry) bool { return e.Key == key })
	if at < 0 {
		t.Fatalf("no entry for %s", key)
	}
	return entries[at]
}

func TestFlagsBeatVariablesBeatTheFile(t *testing.T) {
	inputs := []string{"--num-io-threads=7", "HEADGATE_NUM_IO_THREADS=6", "num.io.threads=5"}
	for i, want := range []Entry{{Value: "7", Source: FromFlag}, {Value: "6", Source: FromVariable}, {Value: "5", Source: FromFile}} {
		if got := entry(t, mustLoad(t, inputs[i:]...), "num.io.threads"); got.Value != want.Value || got.Source != want.Source {
			t.Errorf("%v: got %+v", inputs[i:], got)
		}
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct{ inputs, key, want string }{
		{"queued.max.request.bytes=67108864", "queued.max.request.bytes", "64MiB"},
		{"queued.max.request.bytes=1.5 gib", "queued.max.request.bytes", "1536MiB"},
		{"queued.max.request.bytes=2MB", "queued.max.request.bytes", "2000000"},
		{"socket.send.buffer.bytes=-1", "socket.send.buffer.bytes", "auto"},
		{"connections.max.idle.ms=90000", "connections.max.idle.ms", "90s"},
		{"connections.max.idle.ms=1h30m", "connections.max.idle.ms", "90m"},
		{"connections.max.idle.ms=-1", "connections.max.idle.ms", "off"},
		{"connections.max.idle.ms=9223372036854775807", "connections.max.idle.ms", "36500d"},
		{"offsets.retention.minutes=10080", "offsets.retention.minutes", "7d"},
		{"max.connections=2147483647", "max.connections", "unlimited"},
		{"max.connections.per.ip.overrides=::1:50, 127.0.0.2:0", "max.connections.per.ip.overrides", "127.0.0.2:0,::1:50"},
		{"auto.create.topics.enable=FALSE", "auto.create.topics.enable", "false"},
		{"--http-pprof", "http.pprof", "true"},
		{"listeners=plaintext://[::1]:0,", "listeners", "PLAINTEXT://[::1]:0"},
		{"log.dirs=/a", "data.dir", "/a"},
		{"log.retention.hours=48", "log.retention.ms", "2d"},
		{"log.retention.hours=-1", "log.retention.ms", "-1"},
		{"log.retention.minutes=5|log.retention.hours=48", "log.retention.ms", "5m"},
		{"log.retention.ms=5|--log-retention-hours=1", "log.retention.ms", "1h"},
		{"log.retention.hours=2147483647", "log.retention.ms", "9223372036854"},
		{"log.retention.ms=-2", "log.retention.ms", "-1"},
		{"socket.send.buffer.bytes=-2", "socket.send.buffer.bytes", "auto"},
		{"fetch.max.bytes=2147483647", "fetch.max.bytes", "1GiB"},
		{"group.min.session.timeout.ms=0", "group.min.session.timeout.ms", "1ms"},
		{"listeners=PLAINTEXT://::1:9092", "listeners", "PLAINTEXT://[::1]:9092"},
		{"log.dirs=/a, /b,", "data.dir", "/a"},
		{"upstream=sasl_ssl://127.0.0.1:1", "upstream.ssl", "true"},
		{"upstream=1=PLAINTEXT://127.0.0.1:1", "upstream.ssl", "false"},
		{"--upstream=a:1|--upstream=b:2", "upstream", "a:1,b:2"},
		{"--deny-apis=Produce|--set=deny.apis=DeleteTopics", "deny.apis", "Produce,DeleteTopics"},
		{"--super-users=User:a|--super-users=User:b", "super.users", "User:a;User:b"},
		{"--listeners=PLAINTEXT://[::1]:1|--listeners=PLAINTEXT://[::1]:2", "listeners", "PLAINTEXT://[::1]:2"},
		{"log.segment.bytes=16MiB", "log.segment.bytes", "16MiB"},
		{"--set=log.level=WARN", "log.level", "warn"},
		{"upstream=127.0.0.1:1|upstream.ssl.ca.file=ca.pem", "upstream.ssl", "true"},
		{"memory.limit=256MiB", "queued.max.request.bytes", "64MiB"},
		{"memory.limit=256MiB|queued.max.response.bytes=-1", "queued.max.response.bytes", "64MiB"},
		{"memory.limit=128MiB", "socket.request.max.bytes", "64MiB"},
		{"memory.limit=256MiB|socket.request.max.bytes=50MiB", "socket.request.max.bytes", "50MiB"},
		{"memory.limit=64GiB", "queued.max.request.bytes", "1GiB"},
	} {
		if got := entry(t, mustLoad(t, strings.Split(c.inputs, "|")...), c.key).Value; got != c.want {
			t.Errorf("%s: %s is %q, want %q", c.inputs, c.key, got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const tls = "listeners=SSL://127.0.0.1:1|ssl.cert.file=c|ssl.key.file=k|"
	const login = "listeners=SASL_PLAINTEXT://127.0.0.1:1|sasl.users.file=u|"
	for inputs, want := range map[string]string{
		"num.io.threads=0":        "from 1 to",
		"num.io.threads=":         "num.io.threads (from ",
		"num.io.threads=8 # more": "a comment needs a line of its own",
		`data.dir="/a"`:           "remove the quotes",
		"data.dir=/a,/b":          "one directory",
		"turn.bytes=64M":          "such as KiB",
		"turn.bytes=65.536":       "such as KiB",
		"turn.bytes=9999999TiB":   "such as KiB",
		"shutdown.timeout=30":     "with a unit",
		"max.connections=0":       "or unlimited",
		"log.segment.bytes=5":     "log.segment.bytes",

		"max.connections.per.ip=0":                        "admits nobody",
		"max.connections.per.ip.overrides=10.0.0.0/8:5":   "not a range",
		"memory.limit=64MiB|queued.max.request.bytes=1GB": "do not fit in memory.limit",

		"num.network.thread=2":                      "did you mean num.network.threads?",
		"Num-Network-Threads=2":                     "did you mean num.network.threads?",
		"connections.max.idle=2":                    "did you mean connections.max.idle.ms?",
		"HEADGATE_UPSTRAEM=a:1":                     "did you mean upstream?",
		"listener.name.plaintext.max.connection=2":  "did you mean listener.name.plaintext.max.connections?",
		"listener.name.extrnal.ssl.client.auth=one": "names no listener",
		"listener.name.plaintext.num.io.threads=2":  "for the whole server",
		"--set=zookeeper.connect=a":                 "no such setting",

		"listeners=127.0.0.1:9092":                              "NAME://HOST:PORT",
		"listeners=PLAINTEXT://localhost:70000":                 "for the port",
		"listeners=":                                            "none for clients",
		"listeners=PLAINTEXT://localhost:1,plaintext://[::1]:2": "named twice",
		"listeners=PLAINTEXT://127.0.0.1:1,SSL://0.0.0.0:1":     "the same port",
		"listeners=INSIDE://localhost:1":                        "INSIDE has no protocol",
		"advertised.listeners=PLAINTEXT://0.0.0.0:1":            "cannot dial",
		"advertised.listeners=SSL://a:1":                        "not among the listeners",
		"control.plane.listener.name=control":                   "CONTROL is not among the listeners",
		"control.plane.listener.name=plaintext":                 "none for clients",
		"listeners=SSL://localhost:1":                           "needs ssl.cert.file",
		"listeners=SASL_PLAINTEXT://localhost:1":                "needs sasl.users.file",
		tls + "ssl.client.auth=required":                        "needs ssl.ca.file",
		tls + "ssl.enabled.protocols=TLSv1.1":                   "TLSv1.2, TLSv1.3",
		tls + "ssl.keystore.location=store.jks":                 "keep one of them",
		"authorizer.class.name=a.B":                             "cannot be honoured",
		login + "sasl.enabled.mechanisms=GSSAPI":                "one or more of PLAIN",
		login + "sasl.enabled.mechanisms=":                      "one or more of PLAIN",
		login + "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA512":    "one or more of PLAIN",
		"--ssl-key-password=a":                                  "can see a flag",
		"upstream=SSL://a:1|upstream.ssl=false":                 "upstream.ssl is false",
		"upstream=SSL://a:1,PLAINTEXT://b:1":                    "in the same way",
		"listener.name.plaintext.plain.sasl.jaas.config=x":      "add-user",
		"delete.topic.enable=false":                             "deny.apis=DeleteTopics",
		"super.users=alice":                                     "User:NAME",

		"HEADGATE_UPSTREAM=":                            "it is empty",
		"upstream":                                      "it is empty",
		"upstream.servers=a:1":                          "no such setting",
		"--upstream-auth=passthrough":                   "upstream is not set",
		"listener.name.plaintext.broker.port.base=9000": "upstream is not set",
		"listeners=PLAINTEXT://:9092":                   "set data.dir",

		"upstream=a:1|upstream.ssl=false|upstream.ssl.ca.file=c":                "upstream.ssl is false",
		"upstream=a:1|listeners=SASL_PLAINTEXT://localhost:1|sasl.users.file=u": "logins pass through",
	} {
		if _, err := load(t, strings.Split(inputs, "|")...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", inputs, err, want)
		}
	}
}

func TestSecretsUnderKafkasKeysAreNeverRepeated(t *testing.T) {
	_, err := load(t, `sasl.jaas.config=Module required password="hunter2";`)
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	warnings := strings.Join(mustLoad(t, "ssl.key.password=hunter2").Warnings, "\n")
	if !strings.Contains(warnings, "ssl.key.password") || strings.Contains(warnings, "hunter2") {
		t.Errorf("got %s", warnings)
	}
}

func TestSettingsWithoutEffectAreNamed(t *testing.T) {
	for inputs, want := range map[string]string{
		"upstream=a:1|fsync=never|log.dirs=/a":          "no effect in proxy mode: fsync, log.dirs",
		"# to be filled in|--data-dir=d":                "holds no setting",
		"# to be filled in|--upstream=a:1":              "holds no setting",
		"ssl.cert.file=c":                               "without an SSL or SASL_SSL listener: ssl.cert.file",
		"sasl.users.file=u":                             "whose logins Headgate checks: sasl.users.file",
		"HEADGATE_BUILD=a|zookeeper.connect=b":          "ignored: HEADGATE_BUILD, zookeeper.connect",
		"listener.name.plaintext.num.network.threads=2": "ignored: listener.name.plaintext.num.network.threads",
	} {
		if warnings := mustLoad(t, strings.Split(inputs, "|")...).Warnings; len(warnings) != 1 || !strings.HasSuffix(warnings[0], want) {
			t.Errorf("%s: got %q, want %q", inputs, warnings, want)
		}
	}
}

func TestAnEmptyFileDoesNotStartABroker(t *testing.T) {
	for _, content := range []string{"", "# an export that failed"} {
		if _, err := load(t, content, "--log-level=warn"); err == nil || !strings.Contains(err.Error(), "holds no setting; to serve") {
			t.Errorf("%q: got %v", content, err)
		}
	}
}

func TestListenersInheritUnlessPrefixed(t *testing.T) {
	config := mustLoad(t,
		"listeners=IN://127.0.0.1:1,IN_SASL://[::1]:1", "listener.security.protocol.map=IN:PLAINTEXT,IN_SASL:SASL_PLAINTEXT",
		"advertised.listeners=IN_SASL://kafka.example.com:443", "sasl.users.file=u",
		"socket.listen.backlog.size=10", "HEADGATE_LISTENER_NAME_IN_SASL_SOCKET_LISTEN_BACKLOG_SIZE=20",
		"max.connections=100", "--set=listener.name.in.max.connections=5",
		"listener.name.in_sasl.scram-sha-256.connections.max.reauth.ms=1000")
	in, sasl := config.Listener("IN"), config.Listener("IN_SASL")
	if in.Reactor.Backlog != 10 || sasl.Reactor.Backlog != 20 {
		t.Errorf("backlogs are %d and %d", in.Reactor.Backlog, sasl.Reactor.Backlog)
	}
	if all := config.Reactor.Limits.MaxConnections; all != 100 || in.Reactor.Limits.MaxConnections != 5 || sasl.Reactor.Limits.MaxConnections != 0 {
		t.Errorf("limits are %d, %d and %d", all, in.Reactor.Limits.MaxConnections, sasl.Reactor.Limits.MaxConnections)
	}
	if in.Advertised.Host != "127.0.0.1" || sasl.Advertised.Address() != "kafka.example.com:443" {
		t.Errorf("advertised are %v and %v", in.Advertised, sasl.Advertised)
	}
	if in.Login || !sasl.Login || sasl.SASL.MechanismLifetimes["SCRAM-SHA-256"] != time.Second {
		t.Errorf("logins are %v and %+v", in.Login, sasl.SASL)
	}
}

func TestEveryValueShownIsAcceptedBack(t *testing.T) {
	for _, base := range [][]string{nil, {"upstream=a:1", "upstream.ssl=true", "broker.port.map=7=9000", "deny.apis=Produce"}} {
		var lines []string
		first := mustLoad(t, base...).Entries()
		for _, entry := range first {
			lines = append(lines, entry.Key+"="+entry.Value)
		}
		for i, entry := range mustLoad(t, lines...).Entries() {
			if entry.Value != first[i].Value {
				t.Errorf("%s was %q and came back as %q", entry.Key, first[i].Value, entry.Value)
			}
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"64MiB", "-1", "1.5d", "9223372036854775807", "A://[::1]:0", "A:SSL", "::1:5", "1=2:3", "10.0.0.0/8"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, row := range defaults().table() {
			// Overrides are left out because they look names up.
			if row.key == "max.connections.per.ip.overrides" || row.value.set(text) != nil {
				continue
			}
			shown := row.value.text()
			if err := row.value.set(shown); err != nil || row.value.text() != shown {
				t.Errorf("%s=%q is shown as %q, which reads back as %q, %v", row.key, text, shown, row.value.text(), err)
			}
		}
	})
}

func TestANetworkMayBeWrittenAsIPv4WithinIPv6(t *testing.T) {
	for text, want := range map[string]string{"::ffff:10.1.2.3/104": "10.0.0.0/8", "::ffff:10.1.2.3": "10.1.2.3/32", "::ffff:10.1.2.3/64": "::/64"} {
		if network, err := parseNetwork(text); err != nil || network.String() != want {
			t.Errorf("%s gives %v, %v, and not %s", text, network, err, want)
		}
	}
}
