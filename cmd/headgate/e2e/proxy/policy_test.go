package proxy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/wire"
)

const ordersPolicy = `principals:
  "User:alice":
    allow:
      - {topic: "orders-*", operations: [Read, Write]}
      - {topic: "orders-new-*", operations: [Create]}
      - {group: "alice-*", operations: [Read]}
    deny:
      - {topic: orders-audit, operations: [All]}
`

func usersFileOf(t *testing.T, names ...string) string {
	path := filepath.Join(t.TempDir(), "users.json")
	for _, name := range names {
		harness.Must(t, handlers.AddUser(path, name, password))
	}
	return path
}

// guarded is a server with a policy, whose users are alice, bob and the super user root.
type guarded struct {
	*harness.Server
	t    *testing.T
	file string
}

func startGuarded(t *testing.T, policy string, flags ...string) guarded {
	file := harness.WriteFile(t, "policy.yaml", policy)
	server := harness.Serve(t, append(flags, listenOn(t, "SASL_PLAINTEXT"), "--policy-file", file,
		"--sasl-users-file", usersFileOf(t, "alice", "bob", "root"), "--super-users=User:root")...)
	server.WaitUntilReady()
	return guarded{server, t, file}
}

func (g guarded) as(name string) *connection {
	g.t.Helper()
	c := dial(g.t, g.Address())
	equal(g.t, "accepted", c.logIn(1, "PLAIN", name, password), true)
	return c
}

func (g guarded) change(policy string) {
	applied := len(g.LogLines("policy applied"))
	harness.ReplaceFile(g.t, g.file, policy)
	harness.Eventually(g.t, "the policy to apply", func() bool { return len(g.LogLines("policy applied")) > applied })
}

func onEachBackEnd(t *testing.T, policy string, test func(*testing.T, guarded), flags ...string) {
	t.Parallel()
	for name, extra := range map[string][]string{"embedded": nil, "proxy": {"--upstream-auth=own"}, "fan-in": {"--upstream-auth=own", "--fan-in"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if extra != nil {
				extra = append(extra, "--upstream", harness.Serve(t).Address())
			}
			test(t, startGuarded(t, policy, slices.Concat(extra, flags)...))
		})
	}
}

// topics asks for Metadata, and returns each topic with its error.
func (c *connection) topics(create bool, names ...string) (summary string, ids map[string][16]byte) {
	request, ids := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: create}, map[string][16]byte{}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	var found []string
	for _, topic := range ask[*kmsg.MetadataResponse](c, request).Topics {
		found, ids[*topic.Topic] = append(found, fmt.Sprint(*topic.Topic, ":", topic.ErrorCode)), topic.TopicID
	}
	slices.Sort(found)
	return strings.Join(found, " "), ids
}

func produceToAll(t *testing.T, acks int16, value string, topics ...string) *kmsg.ProduceRequest {
	request := produceTo(topics[0], 0, batchOf(t, value))
	for _, topic := range topics[1:] {
		request.Topics = append(request.Topics, produceTo(topic, 0, batchOf(t, value)).Topics[0])
	}
	request.Acks = acks
	return request
}

func (c *connection) produceErrors(value string, topics ...string) (codes string) {
	for _, topic := range ask[*kmsg.ProduceResponse](c, produceToAll(c.t, -1, value, topics...)).Topics {
		codes += fmt.Sprint(topic.Topic, ":", topic.Partitions[0].ErrorCode, " ")
	}
	return strings.TrimSpace(codes)
}

func fetchByID(ids ...[16]byte) *kmsg.FetchRequest {
	request, partition := fetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = 10 << 20
	for _, id := range ids {
		request.Topics = append(request.Topics, kmsg.FetchRequestTopic{TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{partition}})
	}
	return request
}

// fetched gives each topic's error and end.
func (c *connection) fetched(ids ...[16]byte) (results []string) {
	for _, topic := range ask[*kmsg.FetchResponse](c, fetchByID(ids...)).Topics {
		p := topic.Partitions[0]
		results = append(results, fmt.Sprint(p.ErrorCode, ":", p.HighWatermark, ":", len(p.RecordBatches) > 0))
	}
	return results
}

func TestItemsFailSinglyAndListsAreFiltered(t *testing.T) {
	onEachBackEnd(t, ordersPolicy, func(t *testing.T, g guarded) {
		root, alice := g.as("root"), g.as("alice")
		_, ids := root.topics(true, "orders-eu", "orders-audit", "secret")
		listed, _ := alice.topics(false)
		equal(t, "all topics", listed, "orders-eu:0")
		listed, _ = alice.topics(true, "secret", "absent", "orders-eu", "orders-typo", "orders-new-1")
		equal(t, "named topics", listed, "absent:29 orders-eu:0 orders-new-1:0 orders-typo:29 secret:29")
		listed, _ = root.topics(false)
		equal(t, "topics that exist", listed, "orders-audit:0 orders-eu:0 orders-new-1:0 secret:0")

		large := strings.Repeat("v", 500_000)
		equal(t, "produced", alice.produceErrors(large, "secret", "orders-eu", "orders-audit"), "secret:29 orders-eu:0 orders-audit:29")
		equal(t, "behind a large batch", alice.produceErrors(large, "orders-eu", "secret"), "orders-eu:0 secret:29")
		equal(t, "by id", fmt.Sprint(g.as("alice").fetched(ids["secret"], ids["orders-eu"], [16]byte{7})), "[29:-1:false 0:2:true 100:-1:false]")
		follower := fetchByID(ids["orders-eu"])
		follower.ReplicaState.ID = 2
		equal(t, "as a follower", ask[*kmsg.FetchResponse](alice, follower).Topics[0].Partitions[0].ErrorCode, 29)

		alice.send(produceToAll(t, 0, "unanswered", "orders-eu", "secret"))
		alice.expectEnd()
		harness.Eventually(t, "the allowed part of acks=0", func() bool {
			return fmt.Sprint(root.fetched(ids["orders-eu"], ids["secret"], ids["orders-audit"])) == "[0:3:true 0:0:false 0:0:false]"
		})
		equal(t, "a stranger", g.as("bob").produceErrors("v", "orders-eu"), "orders-eu:29")
		g.WaitForLog("denied a request", `"principal":"User:alice"`, `"resource":"secret"`, "no rule in "+g.file)
		equal(t, "denials are counted", g.Metric("headgate_denied_requests_total") >= 7, true)
	})
}

func TestAChangedPolicyAppliesWholeToOpenConnections(t *testing.T) {
	onEachBackEnd(t, ordersPolicy, func(t *testing.T, g guarded) {
		g.as("root").topics(true, "orders-eu")
		alice := g.as("alice")
		equal(t, "at first", alice.produceErrors("v", "orders-eu"), "orders-eu:0")
		harness.ReplaceFile(t, g.file, strings.Replace(ordersPolicy, "orders-audit", "orders-eu", 1)+"    quota: {}\n")
		g.WaitForLog("policy refused", "line 9", "did you mean quotas?")
		equal(t, "after a mistake", alice.produceErrors("v", "orders-eu"), "orders-eu:0")
		g.change(strings.Replace(ordersPolicy, "orders-audit", "orders-eu", 1))
		equal(t, "after the change", alice.produceErrors("v", "orders-eu"), "orders-eu:29")
		g.WaitForLog("denied a request", "line 8 denies it")
	})
}

func TestADryRunOnlyLogs(t *testing.T) {
	onEachBackEnd(t, ordersPolicy+"    quotas: {producer_byte_rate: 1, connections: 1}\n", func(t *testing.T, g guarded) {
		for range 2 {
			alice := g.as("alice")
			alice.topics(true, "secret")
			response := ask[*kmsg.ProduceResponse](alice, produceToAll(t, -1, "v", "secret"))
			equal(t, "error and throttle", fmt.Sprint(response.Topics[0].Partitions[0].ErrorCode, response.ThrottleMillis), "0 0")
		}
		for _, line := range []string{"would deny a request", "would throttle a client", "would close a connection"} {
			g.WaitForLog(line, "User:alice")
		}
		equal(t, "denials", g.Metric("headgate_denied_requests_total"), 0)
	}, "--policy-dry-run")
}

func TestAQuotaThrottlesAndMutes(t *testing.T) {
	const rights = `principals: {"User:*": {allow: [{topic: "*", operations: [All]}], quotas: {%s}}}`
	onEachBackEnd(t, fmt.Sprintf(rights, "producer_byte_rate: 1000, consumer_byte_rate: 1000, connections: 3"), func(t *testing.T, g guarded) {
		_, ids := g.as("root").topics(true, "t")
		producer, newcomer, consumer := g.as("alice"), g.as("alice"), g.as("alice")
		response := ask[*kmsg.ProduceResponse](producer, produceToAll(t, 1, strings.Repeat("v", 5000), "t"))
		equal(t, "about 4.6 s of throttle", response.ThrottleMillis > 4000 && response.ThrottleMillis < 5000, true)
		fetched := ask[*kmsg.FetchResponse](consumer, fetchByID(ids["t"]))
		equal(t, "the records come, and then the throttle", len(fetched.Topics[0].Partitions[0].RecordBatches) > 5000 && fetched.ThrottleMillis > 4000, true)
		newcomer.topics(false, "t")
		producer.send(produceToAll(t, 1, "ignores it", "t"))
		newcomer.send(produceToAll(t, 1, "connects anew", "t"))
		equal(t, "the neighbour comes second", ask[*kmsg.ProduceResponse](g.as("bob"), produceToAll(t, 1, "v", "t")).Topics[0].Partitions[0].BaseOffset, 1)

		fourth := g.as("alice")
		fourth.send(metadataRequest())
		fourth.expectEnd()
		g.WaitForLog("User:alice has reached its quota of 3 connections")
		g.change(fmt.Sprintf(rights, ""))
		for _, c := range []*connection{producer, newcomer} {
			equal(t, "throttle after the change", receive[*kmsg.ProduceResponse](c).ThrottleMillis, 0)
		}
		equal(t, "throttled requests", g.Metric("headgate_throttled_requests_total"), 2)
	})
}

func TestAPipelinedFetchWaitsForTheThrottleOfTheOneBefore(t *testing.T) {
	const rights = `principals: {"User:*": {allow: [{topic: "*", operations: [All]}], quotas: {%s}}}`
	onEachBackEnd(t, fmt.Sprintf(rights, "consumer_byte_rate: 100"), func(t *testing.T, g guarded) {
		_, ids := g.as("root").topics(true, "t")
		ask[*kmsg.ProduceResponse](g.as("root"), produceToAll(t, 1, strings.Repeat("v", 5000), "t"))
		consumer := g.as("alice")
		consumer.send(fetchByID(ids["t"]), fetchByID(ids["t"]))
		equal(t, "the first is throttled", receive[*kmsg.FetchResponse](consumer).ThrottleMillis > 40_000, true)
		g.change(fmt.Sprintf(rights, ""))
		equal(t, "throttle of the second, which ran after the change", receive[*kmsg.FetchResponse](consumer).ThrottleMillis, 0)
	})
}

func TestAFetchUnderAQuotaHoldsBackNoOtherKindOfRequest(t *testing.T) {
	t.Parallel()
	cluster := newMockCluster(t, 1)
	var produced atomic.Int32
	cluster.handleAll(func(e *exchange) bool {
		if e.Key == wire.Produce {
			produced.Add(1)
		}
		return e.Key == wire.Fetch || e.Key == wire.Produce // Neither is answered.
	})
	g := startGuarded(t, `principals: {"User:*": {quotas: {consumer_byte_rate: 1000}}}`, "--upstream", cluster.address(1), "--upstream-auth=own")
	g.as("root").send(fetchRequest(), produceToAll(t, 0, "v", "t"))
	harness.Eventually(t, "the Produce arrives", func() bool { return produced.Load() == 1 })
}

func TestAFetchSessionServesOneConnectionUnderOnePolicy(t *testing.T) {
	t.Parallel()
	cluster := newMockCluster(t, 1)
	var seen atomic.Int32
	cluster.handleAll(func(e *exchange) bool {
		request := kmsg.FetchRequest{Version: e.Version}
		if e.Key != wire.Fetch || wire.Decode(&request, e.body) != nil {
			return false
		}
		seen.Store(request.SessionID)
		e.reply(&kmsg.FetchResponse{SessionID: 42})
		return true
	})
	g := startGuarded(t, ordersPolicy, "--upstream", cluster.address(1), "--upstream-auth=own")
	fetch := func(c *connection, id, epoch int32) wire.ErrorCode {
		request := fetchRequest()
		request.SessionID, request.SessionEpoch = id, epoch
		return wire.ErrorCode(ask[*kmsg.FetchResponse](c, request).ErrorCode)
	}
	alice, bob := g.as("alice"), g.as("bob")
	equal(t, "opening", fetch(alice, 0, 0), wire.None)
	equal(t, "going on", fetch(alice, 42, 1), wire.None)
	equal(t, "the session at the broker", seen.Load(), 42)
	equal(t, "another's session", fetch(bob, 42, 2), wire.FetchSessionIDNotFound)
	equal(t, "closing another's", fetch(bob, 42, -1), wire.None)
	equal(t, "the session at the broker", seen.Load(), 0)
	g.change(ordersPolicy + "  \"User:bob\": {}\n")
	equal(t, "after a change", fetch(alice, 42, 2), wire.FetchSessionIDNotFound)
}

func TestWhatCannotBeCheckedIsRefused(t *testing.T) {
	t.Parallel()
	cluster := newMockCluster(t, 1)
	var mu sync.Mutex
	var reached []wire.APIKey
	cluster.handleAll(func(e *exchange) bool {
		if e.Key == wire.APIVersions || e.Key == wire.Metadata {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		reached = append(reached, e.Key)
		e.reply(kmsg.ResponseForKey(int16(e.Key)))
		return true
	})
	policy := ordersPolicy + `  "User:bob": {allow: [{topic: "*", operations: All}, {group: "*", operations: All}, {cluster: "*", operations: All}]}`
	g := startGuarded(t, policy, "--upstream", cluster.address(1), "--upstream-auth=own")
	alice, bob := g.as("alice"), g.as("bob")
	for pattern, want := range map[string]int16{".*": 29, "orders-eu" + strings.Repeat("x", 1024): 29, "orders-.*": 29, "orders-eu.*|secret": 29, "(?i)orders-eu.*": 29, "orders-eu.*": 0, "^orders-eu-[0-9]{1000}": 0} {
		heartbeat := &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "alice-1", SubscribedTopicRegex: &pattern}
		equal(t, pattern, ask[*kmsg.ConsumerGroupHeartbeatResponse](alice, heartbeat).ErrorCode, want)
	}
	equal(t, "a share group", ask[*kmsg.ShareGroupHeartbeatResponse](bob, &kmsg.ShareGroupHeartbeatRequest{Version: 1}).ErrorCode, 30)
	equal(t, "a share fetch", ask[*kmsg.ShareFetchResponse](bob, &kmsg.ShareFetchRequest{Version: 1}).ErrorCode, 30)
	harness.ExpectText(t, *ask[*kmsg.StreamsGroupHeartbeatResponse](bob, &kmsg.StreamsGroupHeartbeatRequest{}).ErrorMessage, "only super.users")
	equal(t, "a token", ask[*kmsg.CreateDelegationTokenResponse](bob, &kmsg.CreateDelegationTokenRequest{Version: 1}).ErrorCode, 65)
	equal(t, "a super user", ask[*kmsg.ShareGroupHeartbeatResponse](g.as("root"), &kmsg.ShareGroupHeartbeatRequest{Version: 1}).ErrorCode, 0)
	mu.Lock()
	defer mu.Unlock()
	equal(t, "what reached the broker", fmt.Sprint(reached), "[ConsumerGroupHeartbeat ConsumerGroupHeartbeat ShareGroupHeartbeat]")
}

// Kafka reads a tagged field's value and goes on from there, whatever size the field declares.
func TestATagCannotHideAnother(t *testing.T) {
	onEachBackEnd(t, ordersPolicy, func(t *testing.T, g guarded) {
		_, ids := g.as("root").topics(true, "orders-eu", "secret")
		for _, forgotten := range [][]kmsg.FetchRequestForgottenTopic{nil, {{TopicID: ids["secret"]}}} {
			request := fetchByID(ids["orders-eu"])
			request.ForgottenTopics = forgotten
			frame := wire.AppendRequest(nil, 1, clientID, request)
			hidden := append([]byte{0, 1, 13, 0, 0, 0, 2}, make([]byte, 9)...) // a null cluster id, and then the state of follower 2
			frame = slices.Concat(frame[:len(frame)-1], []byte{2, 0, byte(len(hidden))}, hidden, []byte{9, 0})
			alice := g.as("alice")
			alice.write(framed(frame))
			alice.expectEnd()
			g.WaitForLog("malformed request", alice.LocalAddr().String())
		}
	})
}

func TestGreetingsCountAgainstTheQuotaOfRequestsOnceTheClientIsKnown(t *testing.T) {
	const policy = `principals: {"User:*": {quotas: {request_rate: 10}}}`
	expectThrottle := func(c *connection, request kmsg.Request) {
		began := time.Now()
		for range 18 {
			ask[kmsg.Response](c, request)
		}
		equal(c.t, "16 requests, of which 5 were saved up, take a second", time.Since(began) >= 900*time.Millisecond, true)
	}
	onEachBackEnd(t, policy, func(_ *testing.T, g guarded) {
		expectThrottle(g.as("alice"), &kmsg.ApiVersionsRequest{})
		expectThrottle(g.as("bob"), &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	})
	open := harness.Serve(t, "--policy-file", harness.WriteFile(t, "policy.yaml", policy))
	expectThrottle(dial(t, open.Address()), &kmsg.ApiVersionsRequest{})
	expectThrottle(dial(t, open.Address()), &kmsg.SASLAuthenticateRequest{Version: 1})
}

func TestALoginThatPassesThroughIsNotChargedToTheAnonymous(t *testing.T) {
	t.Parallel()
	cluster := startGuarded(t, ordersPolicy)
	server := harness.Serve(t, "--upstream", cluster.Address(), "--policy-file", harness.WriteFile(t, "policy.yaml", `principals: {"User:*": {quotas: {connections: 1}}}`))
	for _, name := range []string{"alice", "bob"} {
		c := dial(t, server.Address())
		c.write(framed(wire.AppendRequest(nil, 1, clientID, &kmsg.ApiVersionsRequest{Version: 99})))
		_, err := readFrame(c)
		harness.Must(t, err)
		ask[kmsg.Response](c, &kmsg.ApiVersionsRequest{})
		equal(t, "accepted", c.logIn(1, "SCRAM-SHA-256", name, password), true)
	}
}

// If the two responses were swapped, the client would see the gate's, and could shape the one that the gate believes.
func TestTheGatesQuestionWaitsForTheRequestsBeforeIt(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, ordersPolicy, "--upstream-auth=own", "--upstream", harness.Serve(t).Address())
	_, ids := g.as("root").topics(true, "orders-eu", "secret")
	const correlationID = 7
	list := &kmsg.ListOffsetsRequest{Version: 1, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: "orders-eu", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: -1}}},
	}}
	produce := produceRequest(13, 1, noise(100_000))
	produce.Topics[0].TopicID = ids["secret"]
	alice := g.as("alice")
	alice.metadata()
	alice.write(slices.Concat(framed(wire.AppendRequest(nil, correlationID, clientID, list)), framed(wire.AppendRequest(nil, correlationID, clientID, produce))[:200]))
	frame, err := readFrame(alice)
	harness.Must(t, err)
	response := kmsg.ListOffsetsResponse{Version: 1}
	harness.Must(t, wire.Decode(&response, frame[4:]))
	equal(t, "the first response", response.Topics[0].Topic, "orders-eu")
}

func TestEachPrincipalCanHaveItsOwnLoginAtTheBrokers(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--fan-in=false", "--fan-in"} {
		cluster := startGuarded(t, ordersPolicy+`  "User:bob": {allow: [{topic: secret, operations: Describe}]}`)
		cluster.as("root").topics(true, "orders-eu", "secret")
		login := func(name string) string {
			return "mechanism=SCRAM-SHA-256\nusername=" + name + "\npassword=" + password
		}
		own := harness.WriteFile(t, "alice.properties", login("alice"))
		policy := `principals: {"User:*": {allow: [{topic: "*", operations: All}]}, "User:alice": {upstream_credentials_file: "` + own + `"}}`
		g := startGuarded(t, policy, flag, "--upstream", cluster.Address(), "--upstream-auth=own",
			"--upstream-credentials-file", harness.WriteFile(t, "default.properties", login("bob")), "--num-network-threads=1")
		sees := func(c *connection) string {
			listed, _ := c.topics(false)
			return listed
		}
		alice := dial(t, g.Address())
		ask[kmsg.Response](alice, &kmsg.ApiVersionsRequest{}) // This is answered under the default login.
		equal(t, "accepted", alice.logIn(1, "PLAIN", "alice", password), true)
		equal(t, "by the default login", sees(g.as("bob")), "secret:0")
		equal(t, "by her own", sees(alice), "orders-eu:0")
		g.change(policy + "\n")
		equal(t, "after a reload", sees(alice), "orders-eu:0")

		harness.Must(t, os.WriteFile(own, []byte(login("root")), 0o600))
		g.change(policy)
		alice.send(metadataRequest())
		alice.expectEnd()
		equal(t, "by her new one", sees(g.as("alice")), "orders-eu:0 secret:0")
	}
}

func TestThePolicyKnowsEveryKindOfPrincipal(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	pair, port := authority.Issue("server", "localhost"), harness.FreePorts(t, 24)
	policy := harness.WriteFile(t, "policy.yaml", `principals:
  "User:alice": {allow: [{topic: of-alice, operations: All}]}
  "User:bob": {allow: [{topic: of-bob, operations: All}]}
  "User:CN=carol": {allow: [{topic: of-carol, operations: All}]}`)
	server := startProxy(t, startGuardedBroker(t), "--policy-file", policy, credentialsFlag(t, password), "--config", harness.WriteFile(t, "server.properties", fmt.Sprintf(`
listener.security.protocol.map=PASSED:SASL_PLAINTEXT,OWN:SASL_PLAINTEXT
listener.name.own.upstream.auth=own
listener.name.own.sasl.users.file=%s
listener.name.ssl.upstream.auth=own`, usersFileOf(t, "bob"))),
		"--ssl-cert-file", pair.CertFile, "--ssl-key-file", pair.KeyFile, "--ssl-ca-file", authority.File,
		fmt.Sprintf("--listeners=PASSED://%s,OWN://%s,SSL://%s", harness.Loopback(port), harness.Loopback(port+8), harness.Loopback(port+16)))
	passed, own := dial(t, server.Listeners["PASSED"]), dial(t, server.Listeners["OWN"])
	equal(t, "accepted", passed.logIn(1, "SCRAM-SHA-256", "alice", password) && own.logIn(1, "PLAIN", "bob", password), true)
	for c, want := range map[*connection]string{
		passed: "of-alice:0 of-bob:29 of-carol:29", own: "of-alice:29 of-bob:0 of-carol:29",
		dialTLS(t, server.Listeners["SSL"], authority.ClientConfig(authority.Issue("carol")), "localhost"): "of-alice:29 of-bob:29 of-carol:0",
	} {
		listed, _ := c.topics(true, "of-alice", "of-bob", "of-carol")
		equal(t, "topics", listed, want)
	}
}

func TestExplainAndCheckNameTheLine(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, "policy.yaml", ordersPolicy)
	for question, want := range map[string]string{
		"User:alice Write topic orders-eu":    `0 User:alice may Write topic "orders-eu": the rule at FILE line 4 allows it`,
		"User:alice Describe group alice-1":   `0 User:alice may Describe group "alice-1": the rule at FILE line 6 allows it`,
		"User:alice Write topic orders-audit": `1 User:alice may not Write topic "orders-audit": the rule at FILE line 8 denies it`,
		"User:bob Alter cluster":              `1 User:bob may not Alter cluster "kafka-cluster": no rule in FILE allows it`,
		"User:root Alter cluster":             `0 User:root may Alter cluster "kafka-cluster": the principal is in super.users`,
		"alice Write topic t":                 "2 ",
		"User:alice Write group g":            "2 ",
	} {
		result := harness.Run(t, append([]string{"policy", "explain", "--policy-file", file, "--super-users=User:root"}, strings.Fields(question)...)...)
		equal(t, question, fmt.Sprint(result.ExitCode, " ", strings.ReplaceAll(strings.TrimSpace(result.Stdout), file, "FILE")), want)
	}
	result := harness.Run(t, "config", "check", "--policy-file", harness.WriteFile(t, "typo.yaml", strings.Replace(ordersPolicy, "Write", "Wirte", 1)))
	equal(t, "exit code", result.ExitCode != 0, true)
	harness.ExpectText(t, result.Stderr, "typo.yaml line 4", "did you mean Write?")
}
