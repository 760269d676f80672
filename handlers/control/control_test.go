package control_test

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/control"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// settings records the changes that it is given, and refuses any to an unknown name.
type settings struct {
	mutex   sync.Mutex
	applied []control.Change
}

func (*settings) Describe() []control.Setting {
	return []control.Setting{
		{Name: "num.io.threads", Value: "8", Source: control.SourceDynamic, Documentation: "Workers."},
		{Name: "max.connections", Value: "100", Source: control.SourceStatic},
		{Name: "log.dirs", Value: "./data", ReadOnly: true},
		{Name: "ssl.key.password", Value: "old-secret", Source: control.SourceStatic, Sensitive: true},
	}
}

func (s *settings) Alter(changes []control.Change, validateOnly bool) error {
	for _, change := range changes {
		if !slices.ContainsFunc(s.Describe(), func(setting control.Setting) bool { return setting.Name == change.Name }) {
			return errors.New("no setting is named " + change.Name)
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !validateOnly {
		s.applied = append(s.applied, changes...)
	}
	return nil
}

type plane struct {
	*testserver.Server
	settings settings
	audit    testserver.Log
}

// start serves node 7. Clients name their own address in a PROXY header, which
// lets a test on loopback come from elsewhere.
func start(t *testing.T, listener *handlers.Listener) *plane {
	plane := new(plane)
	answering, err := control.New(control.Config{
		Describe: plane.settings.Describe, Alter: plane.settings.Alter,
		NodeID: 7, ClusterID: "cluster", Logger: zerolog.New(&plane.audit).Level(zerolog.WarnLevel),
		SuperUsers: func() []string { return []string{"User:admin"} },
	})
	if err != nil {
		t.Fatal(err)
	}
	plane.Server = testserver.Start(t, reactor.ListenerConfig{
		NewSession: answering.Sessions(listener), TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
	})
	return plane
}

func (p *plane) dialFrom(t *testing.T, address string) *testserver.Client {
	client := p.Dial(t)
	client.SendBytes(fmt.Appendf(nil, "PROXY TCP4 %s 127.0.0.1 5555 9092\r\n", address))
	return client
}

func (p *plane) expectApplied(t *testing.T, want ...control.Change) {
	t.Helper()
	p.settings.mutex.Lock()
	defer p.settings.mutex.Unlock()
	if !slices.Equal(p.settings.applied, want) {
		t.Errorf("applied %+v, want %+v", p.settings.applied, want)
	}
}

type (
	entry    = kmsg.IncrementalAlterConfigsRequestResourceConfig
	resource = kmsg.IncrementalAlterConfigsRequestResource
)

func broker(entries ...entry) resource {
	return resource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "7", Configs: entries}
}

func alter(client *testserver.Client, validateOnly bool, target resource) (wire.ErrorCode, string) {
	request := &kmsg.IncrementalAlterConfigsRequest{Version: 1, ValidateOnly: validateOnly, Resources: []resource{target}}
	result := testserver.Ask[*kmsg.IncrementalAlterConfigsResponse](client, request).Resources[0]
	if result.ErrorMessage == nil {
		return wire.ErrorCode(result.ErrorCode), ""
	}
	return wire.ErrorCode(result.ErrorCode), *result.ErrorMessage
}

func describe(client *testserver.Client, name string, keys ...string) kmsg.DescribeConfigsResponseResource {
	return testserver.Ask[*kmsg.DescribeConfigsResponse](client, &kmsg.DescribeConfigsRequest{
		Version: 4, IncludeSynonyms: true, IncludeDocumentation: true,
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: name, ConfigNames: keys}},
	}).Resources[0]
}

func TestThePlaneIsOneBrokerWithoutTopics(t *testing.T) {
	client := start(t, &handlers.Listener{AdvertisedHost: "control.example", AdvertisedPort: 9093}).dialFrom(t, "192.0.2.1")
	metadata := testserver.Ask[*kmsg.MetadataResponse](client, &kmsg.MetadataRequest{Version: 13, Topics: []kmsg.MetadataRequestTopic{{Topic: new("orders")}}})
	if !reflect.DeepEqual(metadata.Brokers, []kmsg.MetadataResponseBroker{{NodeID: 7, Host: "control.example", Port: 9093}}) ||
		metadata.ControllerID != 7 || metadata.Topics[0].ErrorCode != int16(wire.UnknownTopicOrPartition) {
		t.Errorf("got %+v", metadata)
	}
	for version := range int16(3) {
		cluster := testserver.Ask[*kmsg.DescribeClusterResponse](client, &kmsg.DescribeClusterRequest{Version: version, EndpointType: 1})
		if !reflect.DeepEqual(cluster.Brokers, []kmsg.DescribeClusterResponseBroker{{NodeID: 7, Host: "control.example", Port: 9093}}) || cluster.ClusterID != "cluster" {
			t.Errorf("version %d: got %+v", version, cluster)
		}
	}
	client.Send(&kmsg.ProduceRequest{Version: 9})
	client.ExpectClose()
}

func TestDescribingGivesSourcesAndNoSecret(t *testing.T) {
	client := start(t, &handlers.Listener{}).dialFrom(t, "127.0.0.1")
	summarize := func(result kmsg.DescribeConfigsResponseResource) (lines []string) {
		for _, config := range result.Configs {
			value := "null"
			if config.Value != nil {
				value = *config.Value
			}
			if !reflect.DeepEqual(config.ConfigSynonyms[0].Value, config.Value) {
				t.Errorf("the synonym of %s has another value", config.Name)
			}
			lines = append(lines, fmt.Sprint(config.Name, "=", value, " ", config.Source, " ", config.ReadOnly, " ", *config.Documentation))
		}
		return lines
	}
	all := []string{
		"num.io.threads=8 DYNAMIC_BROKER_CONFIG false Workers.", "max.connections=100 STATIC_BROKER_CONFIG false ",
		"log.dirs=./data DEFAULT_CONFIG true ", "ssl.key.password=null STATIC_BROKER_CONFIG false ",
	}
	if got := summarize(describe(client, "7")); !slices.Equal(got, all) {
		t.Errorf("got %q", got)
	}
	if got := summarize(describe(client, "7", "log.dirs", "unknown")); !slices.Equal(got, all[2:3]) {
		t.Errorf("by name: got %q", got)
	}
	if got := summarize(describe(client, "")); !slices.Equal(got, []string{"num.io.threads=8 DYNAMIC_DEFAULT_BROKER_CONFIG false Workers."}) {
		t.Errorf("the default broker: got %q", got)
	}
}

func TestAChangeIsAppliedAndLoggedWithWhoMadeIt(t *testing.T) {
	plane := start(t, &handlers.Listener{})
	client := plane.dialFrom(t, "127.0.0.1")
	change := broker(entry{Name: "max.connections", Value: new("5")}, entry{Name: "ssl.key.password", Value: new("new-secret")},
		entry{Name: "num.io.threads", Op: kmsg.IncrementalAlterConfigOpDelete})
	for _, validateOnly := range []bool{true, false} {
		if code, message := alter(client, validateOnly, change); code != wire.None {
			t.Fatal(code, message)
		}
	}
	plane.expectApplied(t, control.Change{Name: "max.connections", Value: "5"}, control.Change{Name: "ssl.key.password", Value: "new-secret"},
		control.Change{Name: "num.io.threads", Delete: true})
	if len(plane.audit.Lines("User:ANONYMOUS", "127.0.0.1:5555", "max.connections=5", "num.io.threads deleted")) != 1 || plane.audit.Lines("new-secret") != nil {
		t.Errorf("logged %q", plane.audit.Lines())
	}
}

func TestARefusalSaysWhyAndChangesNothing(t *testing.T) {
	plane := start(t, &handlers.Listener{})
	client, good := plane.dialFrom(t, "127.0.0.1"), entry{Name: "max.connections", Value: new("5")}
	for why, target := range map[string]resource{
		"no setting is named sasl.jaas.config": broker(good, entry{Name: "sasl.jaas.config", Value: new("new-secret")}),
		"named twice":                          broker(good, good),
		"needs a value":                        broker(good, entry{Name: "num.io.threads"}),
		"only be set or deleted":               broker(good, entry{Name: "num.io.threads", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("1")}),
		"--entity-name 7":                      {ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1", Configs: []entry{good}},
		"--entity-type brokers":                {ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "7", Configs: []entry{good}},
	} {
		if code, message := alter(client, false, target); code == wire.None || !strings.Contains(message, why) {
			t.Errorf("got %v %q, want %q", code, message, why)
		}
	}
	if plane.expectApplied(t); len(plane.audit.Lines("refused", "sasl.jaas.config")) != 1 || plane.audit.Lines("new-secret") != nil {
		t.Errorf("logged %q", plane.audit.Lines())
	}
}

func TestAlterConfigsDeletesWhatItLeavesOut(t *testing.T) {
	plane := start(t, &handlers.Listener{})
	testserver.Ask[*kmsg.AlterConfigsResponse](plane.dialFrom(t, "127.0.0.1"), &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "max.connections", Value: new("5")}},
	}}})
	plane.expectApplied(t, control.Change{Name: "max.connections", Value: "5"}, control.Change{Name: "num.io.threads", Delete: true})
}

func TestSettingsNeedLoopbackOrASuperUser(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.json")
	added := errors.Join(handlers.AddUser(path, "admin", "secret"), handlers.AddUser(path, "alice", "secret"))
	users, err := handlers.LoadUsers(path)
	if err := errors.Join(added, err); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		user, address string
		want          wire.ErrorCode
	}{
		{"", "192.0.2.1", wire.ClusterAuthorizationFailed},
		{"alice", "192.0.2.1", wire.ClusterAuthorizationFailed},
		{"alice", "127.0.0.1", wire.None},
		{"admin", "192.0.2.1", wire.None},
	} {
		listener := &handlers.Listener{}
		if test.user != "" {
			listener.SASL = &handlers.SASL{Users: users}
		}
		plane := start(t, listener)
		client := plane.dialFrom(t, test.address)
		if test.user != "" {
			testserver.Ask[*kmsg.SASLHandshakeResponse](client, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
			testserver.Ask[*kmsg.SASLAuthenticateResponse](client, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + test.user + "\x00secret")})
		}
		altered, _ := alter(client, false, broker(entry{Name: "max.connections", Value: new("5")}))
		replaced := testserver.Ask[*kmsg.AlterConfigsResponse](client, &kmsg.AlterConfigsRequest{
			Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker}},
		}).Resources[0]
		described := describe(client, "7")
		if altered != test.want || replaced.ErrorCode != int16(test.want) || described.ErrorCode != int16(test.want) || (described.Configs == nil) != (test.want != wire.None) {
			t.Errorf("%+v: got %v, %+v and %+v", test, altered, replaced, described)
		}
		if test.want != wire.None {
			plane.expectApplied(t)
		}
		if plane.audit.Lines("User:"+test.user, test.address) == nil {
			t.Errorf("%+v: logged %q", test, plane.audit.Lines())
		}
	}
}
