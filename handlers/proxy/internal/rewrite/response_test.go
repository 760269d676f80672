package rewrite

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	secretHost = "secret-broker"
	frontHost  = "front.example"
	frontBase  = 20000
)

// front serves every node but those whose id is a multiple of five.
type front struct{}

func (front) Advertise(broker Endpoint) (Endpoint, bool) {
	return Endpoint{broker.Node, frontHost, frontBase + broker.Node}, broker.Node%5 != 0
}

// fill gives every field a random value, unknown tags included.
func fill(random *rand.Rand, value reflect.Value, name string) {
	switch value.Kind() {
	case reflect.Struct:
		if tags, ok := value.Addr().Interface().(*kmsg.Tags); ok {
			for range random.IntN(3) {
				tags.Set(uint32(50+random.IntN(20000)), bytes.Repeat([]byte{7}, random.IntN(150)))
			}
			return
		}
		for i := range value.NumField() {
			fill(random, value.Field(i), value.Type().Field(i).Name)
		}
	case reflect.Slice:
		length := random.IntN(4)
		if value.Type().Elem().Kind() == reflect.Uint8 {
			length = random.IntN(400)
		}
		value.Set(reflect.MakeSlice(value.Type(), length, length))
		for i := range length {
			fill(random, value.Index(i), name)
		}
	case reflect.Pointer:
		if random.IntN(2) == 0 {
			value.Set(reflect.New(value.Type().Elem()))
			fill(random, value.Elem(), name)
		}
	case reflect.String:
		text := strings.Repeat("x", random.IntN(140))
		if name == "Host" {
			text = secretHost + text
		}
		value.SetString(text)
	case reflect.Int8:
		value.SetInt(1 + random.Int64N(2))
	case reflect.Int16, reflect.Int32, reflect.Int64:
		value.SetInt(random.Int64N(30))
	case reflect.Uint8, reflect.Uint16:
		value.SetUint(random.Uint64N(256))
	default:
	}
}

func randomResponse(random *rand.Rand, key, version int16) kmsg.Response {
	response := kmsg.ResponseForKey(key)
	fill(random, reflect.ValueOf(response).Elem(), "")
	response.SetVersion(version)
	return response
}

func encode(response kmsg.Response) []byte {
	header := []byte{0, 0, 0, 9}
	if response.IsFlexible() && response.Key() != int16(kmsg.ApiVersions) {
		header = append(header, 1, 77, 2, 'h', 'i') // a header tag of the future
	}
	return response.AppendTo(header)
}

// expect makes, on the decoded message, the change that Response should make.
func expect(response kmsg.Response) {
	coordinator := func(node *int32, host *string, port *int32, code *int16) {
		if *host, *port = frontHost, frontBase+*node; *node%5 == 0 {
			*node, *host, *port = -1, "", -1
			if *code == 0 {
				*code = errorCoordinatorNotAvailable
			}
		}
	}
	switch r := response.(type) {
	case *kmsg.FindCoordinatorResponse:
		coordinator(&r.NodeID, &r.Host, &r.Port, &r.ErrorCode)
		for i := range r.Coordinators {
			c := &r.Coordinators[i]
			coordinator(&c.NodeID, &c.Host, &c.Port, &c.ErrorCode)
		}
		return
	case *kmsg.DescribeQuorumResponse:
		for i := range r.Nodes {
			r.Nodes[i].Listeners = nil
		}
		return
	case *kmsg.DescribeClusterResponse:
		if r.Version >= 1 && r.EndpointType != endpointTypeBroker {
			r.Brokers = nil
		}
	}
	brokers := brokersOf(response)
	kept := reflect.MakeSlice(brokers.Type(), 0, 0)
	for _, broker := range brokers.Seq2() {
		if node := broker.FieldByName("NodeID").Int(); node%5 != 0 {
			broker.FieldByName("Host").SetString(frontHost)
			broker.FieldByName("Port").SetInt(frontBase + node)
			kept = reflect.Append(kept, broker)
		}
	}
	brokers.Set(kept)
}

func brokersOf(response kmsg.Response) reflect.Value {
	fields := reflect.ValueOf(response).Elem()
	if brokers := fields.FieldByName("Brokers"); brokers.IsValid() {
		return brokers
	}
	return fields.FieldByName("NodeEndpoints")
}

func decode(t *testing.T, key, version int16, encoded []byte) kmsg.Response {
	t.Helper()
	response := kmsg.ResponseForKey(key)
	response.SetVersion(version)
	header := 4
	if response.IsFlexible() && key != int16(kmsg.ApiVersions) {
		header += 5
	}
	if err := response.ReadFrom(encoded[header:]); err != nil {
		t.Fatalf("%s v%d does not decode: %v", kmsg.NameForKey(key), version, err)
	}
	return response
}

func rewriteWhole(t *testing.T, key, version int16, input []byte) []byte {
	t.Helper()
	head, replaced, err := Response(key, version, input, len(input), front{})
	if err != nil {
		t.Fatalf("%s v%d: %v", kmsg.NameForKey(key), version, err)
	}
	return append(head, input[replaced:]...)
}

// eachEditedVersion visits every version that can hold an address.
func eachEditedVersion(visit func(key, version int16)) {
	for key := range int16(len(rules)) {
		for version := range rules[key].maxVersion + 1 {
			if Needed(key, version) && key != int16(kmsg.ApiVersions) {
				visit(key, version)
			}
		}
	}
}

func TestOnlyAddressesChange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	eachEditedVersion(func(key, version int16) {
		for range 60 {
			response := randomResponse(random, key, version)
			got := rewriteWhole(t, key, version, encode(response))
			expect(response)
			// Encoding again drops a hints tag that has become empty, as kmsg does.
			if bytes.Contains(got, []byte(secretHost)) || !bytes.Equal(encode(decode(t, key, version, got)), encode(response)) {
				t.Fatalf("%s v%d:\n got %x\nwant %x", kmsg.NameForKey(key), version, got, encode(response))
			}
		}
	})
}

func TestAnyPrefixGivesTheSameResultOrAsksForMore(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	eachEditedVersion(func(key, version int16) {
		input := encode(randomResponse(random, key, version))
		want := rewriteWhole(t, key, version, input)
		for length := range input {
			head, replaced, err := Response(key, version, input[:length], len(input), front{})
			if !errors.Is(err, ErrShort) && (err != nil || !bytes.Equal(append(head, input[replaced:]...), want)) {
				t.Fatalf("%s v%d cut at %d of %d: differs (error %v)", kmsg.NameForKey(key), version, length, len(input), err)
			}
		}
	})
}

func TestMissingCoordinatorPassesUnchanged(t *testing.T) {
	for version := range int16(7) {
		input := encode(&kmsg.FindCoordinatorResponse{
			Version: version, ErrorCode: 15, NodeID: -1, Port: -1,
			Coordinators: []kmsg.FindCoordinatorResponseCoordinator{{Key: "g", ErrorCode: 15, NodeID: -1, Port: -1}},
		})
		if got := rewriteWhole(t, int16(kmsg.FindCoordinator), version, input); !bytes.Equal(got, input) {
			t.Errorf("v%d: got %x, want %x", version, got, input)
		}
	}
}

func TestVersionsAreCappedAndMinimumsKept(t *testing.T) {
	type api = kmsg.ApiVersionsResponseApiKey
	for version := range int16(6) {
		response := &kmsg.ApiVersionsResponse{Version: version, FinalizedFeaturesEpoch: 4, ApiKeys: []api{
			{ApiKey: 0, MaxVersion: 11},
			{ApiKey: 1, MinVersion: 40, MaxVersion: 41},
			{ApiKey: 3, MinVersion: 4, MaxVersion: 99},
			{ApiKey: int16(kmsg.Envelope)},
			{ApiKey: 9000},
		}}
		response.UnknownTags.Set(40, []byte("kept"))
		got := rewriteWhole(t, 18, version, encode(response))
		response.ApiKeys = []api{{ApiKey: 0, MaxVersion: 11}, {ApiKey: 3, MinVersion: 4, MaxVersion: 13}}
		if want := encode(response); !bytes.Equal(got, want) {
			t.Errorf("v%d: got %x, want %x", version, got, want)
		}
	}
}

func TestResponsesWithoutHintsCostNoAllocation(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.ShareFetch, kmsg.ShareAcknowledge} {
		response := randomResponse(random, int16(key), rules[key].maxVersion)
		brokersOf(response).SetZero()
		reflect.ValueOf(response).Elem().FieldByName("UnknownTags").SetZero()
		input := encode(response)
		allocations := testing.AllocsPerRun(20, func() {
			if _, replaced, err := Response(int16(key), response.GetVersion(), input, len(input), front{}); replaced != 0 || err != nil {
				t.Fatalf("%s: replaced %d, error %v", key.Name(), replaced, err)
			}
		})
		if allocations != 0 {
			t.Errorf("%s: %v allocations", key.Name(), allocations)
		}
	}
}

// hostFields lists the paths to the fields of a type that may name a machine.
func hostFields(kind reflect.Type, path string) (paths []string) {
	for kind.Kind() == reflect.Slice || kind.Kind() == reflect.Pointer {
		kind = kind.Elem()
	}
	if kind.Kind() != reflect.Struct {
		return nil
	}
	for field := range kind.Fields() {
		if strings.Contains(field.Name, "Host") || strings.Contains(field.Name, "Address") {
			paths = append(paths, path+"."+field.Name)
		}
		paths = append(paths, hostFields(field.Type, path+"."+field.Name)...)
	}
	return paths
}

// A newer kmsg that adds a host to a response fails here until someone decides.
func TestEveryHostFieldHasADecision(t *testing.T) {
	rewritten := []string{
		"Produce.Brokers.Host", "Fetch.Brokers.Host", "Metadata.Brokers.Host",
		"FindCoordinator.Host", "FindCoordinator.Coordinators.Host",
		"DescribeQuorum.Nodes.Listeners.Host", "DescribeCluster.Brokers.Host",
		"ShareFetch.NodeEndpoints.Host", "ShareAcknowledge.NodeEndpoints.Host",
	}
	notBrokers := []string{
		"DescribeGroups.Groups.Members.ClientHost", "ConsumerGroupDescribe.Groups.Members.ClientHost",
		"ShareGroupDescribe.Groups.Members.ClientHost", "StreamsGroupDescribe.Groups.Members.ClientHost",
		"DescribeACLs.Resources.ACLs.Host", "DeleteACLs.Results.MatchingACLs.Host",
		"StreamsGroupHeartbeat.PartitionsByUserEndpoint.UserEndpoint.Host",
		"StreamsGroupDescribe.Groups.Members.UserEndpoint.Host",
	}
	seen := 0
	for key := range int16(kmsg.MaxKey + 1) {
		newest, ok := Relayable(key)
		if !ok {
			continue
		}
		response := kmsg.ResponseForKey(key)
		if newest != response.MaxVersion() {
			t.Errorf("%s: kmsg knows v%d, but layouts stop at v%d", kmsg.NameForKey(key), response.MaxVersion(), newest)
		}
		for _, path := range hostFields(reflect.TypeOf(response), kmsg.NameForKey(key)) {
			seen++
			if !slices.Contains(notBrokers, path) && (!slices.Contains(rewritten, path) || !Needed(key, newest)) {
				t.Errorf("%s has no decision: rewrite it, withhold its API, or list it as no broker's", path)
			}
		}
	}
	if want := len(rewritten) + len(notBrokers); seen != want {
		t.Errorf("found %d host fields, but %d are listed", seen, want)
	}
}

// strict fails the test if it is shown an address that front did not give.
type strict struct{ t *testing.T }

func (s strict) Advertise(broker Endpoint) (Endpoint, bool) {
	if want, served := (front{}).Advertise(broker); broker != want || !served {
		s.t.Errorf("%+v was left in", broker)
	}
	return broker, true
}

func FuzzResponse(f *testing.F) {
	random := rand.New(rand.NewPCG(7, 8))
	eachEditedVersion(func(key, version int16) { f.Add(key, version, encode(randomResponse(random, key, version))) })
	f.Add(int16(18), int16(3), encode(randomResponse(random, 18, 3)))
	f.Fuzz(func(t *testing.T, key, version int16, input []byte) {
		if !Needed(key, version) {
			return
		}
		head, replaced, err := Response(key, version, input, len(input), front{})
		if errors.Is(err, ErrShort) || replaced > len(input) {
			t.Fatalf("a whole response gave error %v, and %d of %d bytes replaced", err, replaced, len(input))
		}
		if err != nil {
			return
		}
		// What was rewritten must still parse, and every address in it is by now the front's.
		once := append(head, input[replaced:]...)
		if _, _, err := Response(key, version, once, len(once), strict{t}); err != nil {
			t.Fatalf("the rewritten %x does not parse: %v", once, err)
		}
	})
}

func ExampleRelayable() {
	fmt.Println(Relayable(int16(kmsg.Metadata)))
	fmt.Println(Relayable(int16(kmsg.Envelope)))
	// Output:
	// 13 true
	// 0 false
}
