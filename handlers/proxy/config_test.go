package proxy

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/wire/client"
)

// outcome shows a value or an error, so that one table can hold both.
func outcome[Value any](value Value, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return fmt.Sprint(value)
}

func TestParseUpstream(t *testing.T) {
	for text, want := range map[string]string{
		"a:1, [::1]:2,":      "{[a:1 [::1]:2] map[]}",
		"1=a:1, 0 = b:2,c:3": "{[c:3] map[0:b:2 1:a:1]}",
		" , ":                "names no broker",
		"a":                  `"a" is not a broker's HOST:PORT`,
		":9092":              "is not a broker's",
		"a:0":                "is not a broker's",
		"a:65536":            "is not a broker's",
		"PLAINTEXT://a:9092": "is not a broker's",
		"-1=a:1":             `"-1" is not a node id`,
		"2147483648=a:1":     "is not a node id",
		"1=a:9092,1=b:9092":  "node 1 is listed twice",
	} {
		if got := outcome(ParseUpstream(text)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestParseBrokerPorts(t *testing.T) {
	for text, want := range map[string]string{
		"":                 "map[]",
		"1001=9200, 7=1:2": "map[7:{1 2} 1001:{9200 9200}]",
		"1001":             "is not ID=PORT",
		"1=70000":          "is not ID=PORT",
		"1=9200:":          "is not ID=PORT",
		"1=9200,1=9201":    "listed twice",
	} {
		if got := outcome(ParseBrokerPorts(text)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParseAndCheck(f *testing.F) {
	f.Add("1=a:1,b:2", "1001=9200:1")
	f.Fuzz(func(t *testing.T, upstreamText, portsText string) {
		upstream, err := ParseUpstream(upstreamText)
		if err != nil {
			return
		}
		if err := Check(Config{Upstream: upstream}, nil); err != nil {
			t.Fatalf("%q parses, but: %v", upstreamText, err)
		}
		ports, _ := ParseBrokerPorts(portsText)
		_ = Check(Config{Upstream: upstream}, []Listener{{Kafka: &handlers.Listener{}, Address: ":9092", BrokerPorts: ports}})
	})
}

func TestNodeAddresses(t *testing.T) {
	for want, listener := range map[string]Listener{
		":9096 :9096":       {Kafka: &handlers.Listener{}},
		":9096 front:30004": {Kafka: &handlers.Listener{AdvertisedHost: "front", AdvertisedPort: 30000}},
		":7003 :7003":       {Kafka: &handlers.Listener{AdvertisedPort: 30000}, BrokerPortBase: 7000},
		":7003 :8003":       {Kafka: &handlers.Listener{}, BrokerPortBase: 7000, AdvertisedBrokerPortBase: 8000},
		":50 :50":           {Kafka: &handlers.Listener{}, BrokerPorts: map[int32]BrokerPort{3: {Bound: 50}}},
		":9092 b3.x:443":    {Kafka: &handlers.Listener{AdvertisedPort: 443}, BrokerHostPattern: "b{id}.x"},
	} {
		listener.Address = ":9092"
		bound, advertised, err := listener.NodeAddresses(3)
		if got := outcome(bound+" "+advertised, err); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCheck(t *testing.T) {
	credentials, err := client.NewCredentials("PLAIN", "user", "password")
	if err != nil {
		t.Fatal(err)
	}
	seeds := Upstream{Seeds: []string{"broker:9092"}}
	ownAuth := func(c *Config) { c.OwnAuth, c.Credentials = true, credentials }
	for name, test := range map[string]struct {
		change func(c *Config, first, second *Listener)
		want   string // empty for no error
	}{
		"sound":             {func(*Config, *Listener, *Listener) {}, ""},
		"no upstream":       {func(c *Config, _, _ *Listener) { c.Upstream = Upstream{} }, "names no broker"},
		"negative limit":    {func(c *Config, _, _ *Listener) { c.MaxInFlight = -1 }, "negative"},
		"listener in range": {func(_ *Config, _, b *Listener) { b.Address = "127.0.0.1:9094" }, "node 1 of listener A (--broker-port-base) and listener B"},
		"shared base":       {func(_ *Config, _, b *Listener) { b.BrokerPortBase = 9093 }, "port 9094 is wanted for both"},
		"adjacent, nodes left to discovery": {func(c *Config, _, b *Listener) {
			c.Upstream, b.Address = seeds, "127.0.0.1:9093"
		}, "port 9093 is wanted for both node 0 of listener A"},
		"room for three brokers": {func(c *Config, _, b *Listener) { c.Upstream, b.Address = seeds, "127.0.0.1:9097" }, ""},
		"adjacent, on other hosts": {func(c *Config, a, b *Listener) {
			c.Upstream, a.Address, b.Address = seeds, "127.0.0.2:9092", "127.0.0.1:9093"
		}, ""},
		"adjacent, with ports of their own": {func(c *Config, a, b *Listener) {
			c.Upstream, b.Address = seeds, "127.0.0.1:9093"
			a.BrokerPorts, b.BrokerPorts = map[int32]BrokerPort{1001: {Bound: 9200}}, map[int32]BrokerPort{1001: {Bound: 9300}}
		}, ""},
		"advertised as adjacent": {func(c *Config, a, b *Listener) {
			c.Upstream = seeds
			a.Kafka.AdvertisedHost, a.Kafka.AdvertisedPort = "front", 30000
			b.Kafka.AdvertisedHost, b.Kafka.AdvertisedPort = "FRONT", 30002
		}, ":30002 is advertised for both node 1 of listener A"},
		"HTTP in range":               {func(c *Config, _, _ *Listener) { c.OtherAddresses = map[string]string{"HTTP": ":9094"} }, "node 1 of listener A (--broker-port-base) and HTTP"},
		"seed on the port of no node": {func(c *Config, _, _ *Listener) { c.Upstream = Upstream{Seeds: []string{"localhost:9093"}} }, ""},
		"map on the base":             {func(_ *Config, a, _ *Listener) { a.BrokerPorts = map[int32]BrokerPort{7: {Bound: 9094}} }, "gives node 7 the port"},
		"id too large":                {func(c *Config, _, _ *Listener) { c.Upstream.Nodes[100000] = "b:1" }, "--broker-port-map 100000=PORT"},
		"own wildcard":                {func(c *Config, _, _ *Listener) { c.Upstream.Seeds = []string{"localhost:9092"} }, "relay to itself"},
		"own broker port":             {func(c *Config, _, _ *Listener) { c.Upstream.Nodes[1] = "127.0.0.1:9094" }, "relay to itself"},
		"same port, remote":           {func(c *Config, _, _ *Listener) { c.Upstream.Seeds = []string{"kafka:9092"} }, ""},
		"names without TLS":           {func(_ *Config, a, _ *Listener) { a.BrokerHostPattern = "b{id}.x" }, "needs TLS"},
		"names without id":            {func(_ *Config, a, _ *Listener) { a.BrokerHostPattern, a.Reactor.TLS = "b.x", &tls.Config{} }, "holds {id} once"},
		"open to all":                 {func(c *Config, _, _ *Listener) { ownAuth(c) }, "--upstream-allow-unauthenticated"},
		"open under TLS": {func(c *Config, a, _ *Listener) {
			ownAuth(c)
			a.Reactor.TLS = &tls.Config{ClientAuth: tls.VerifyClientCertIfGiven}
		}, "--upstream-allow-unauthenticated"},
		"opted in": {func(c *Config, _, _ *Listener) { ownAuth(c); c.AllowUnauthenticated = true }, ""},
		"loopback": {func(c *Config, a, _ *Listener) { ownAuth(c); a.Address = "[::1]:9092" }, ""},
		"mutual TLS": {func(c *Config, a, _ *Listener) {
			ownAuth(c)
			a.Reactor.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert}
		}, ""},
	} {
		config := Config{Upstream: Upstream{Nodes: map[int32]string{1: "broker:9092"}}}
		first := Listener{Kafka: &handlers.Listener{Name: "A"}, Address: ":9092"}
		second := Listener{Kafka: &handlers.Listener{Name: "B"}, Address: "127.0.0.1:9192"}
		test.change(&config, &first, &second)
		err := Check(config, []Listener{first, second})
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}
