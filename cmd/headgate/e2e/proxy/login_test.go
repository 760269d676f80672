package proxy

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/xdg-go/scram"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	user, password  = "alice", "alice-secret"
	sessionLifetime = 2 * time.Second
)

func usersFile(t *testing.T, name, secret string) string {
	path := filepath.Join(t.TempDir(), "users")
	harness.Must(t, handlers.AddUser(path, name, secret))
	return path
}

func credentialsFlag(t *testing.T, secret string) string {
	text := fmt.Sprintf("mechanism=SCRAM-SHA-512\nusername=%s\npassword=%s\n", user, secret)
	return "--upstream-credentials-file=" + harness.WriteFile(t, "credentials", text)
}

// startGuardedBroker returns the address of an embedded broker, node 1, that demands SASL.
func startGuardedBroker(t *testing.T, arguments ...string) string {
	return harness.Serve(t, append(arguments, listenOn(t, "SASL_PLAINTEXT"), "--node-id=1", "--sasl-users-file", usersFile(t, user, password))...).Address()
}

// logIn runs a whole login, and reports whether it was accepted.
func (c *connection) logIn(handshakeVersion int16, mechanism, name, secret string) bool {
	c.t.Helper()
	handshake := ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: handshakeVersion, Mechanism: mechanism})
	equal(c.t, "handshake", wire.ErrorCode(handshake.ErrorCode), wire.None)
	round := func(token string) (string, bool) {
		if handshakeVersion == 0 {
			c.write(framed([]byte(token)))
			challenge, err := readFrame(c)
			return string(challenge), err == nil
		}
		response := ask[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(token)})
		return string(response.SASLAuthBytes), response.ErrorCode == 0
	}
	if mechanism == "PLAIN" {
		_, accepted := round("\x00" + name + "\x00" + secret)
		return accepted
	}
	client, err := scram.SHA256.NewClient(name, secret, "")
	harness.Must(c.t, err)
	conversation, challenge, accepted := client.NewConversation(), "", true
	for i := 0; i < 2 && accepted; i++ {
		token, err := conversation.Step(challenge)
		harness.Must(c.t, err)
		challenge, accepted = round(token)
	}
	return accepted
}

// The checks below take a broker, so that the interop tests can run them before Kafka.

func checkLoginsPassThrough(t *testing.T, broker string) {
	server := startProxy(t, "1="+broker)
	for _, version := range []int16{0, 1} {
		for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256"} {
			c := dial(t, nodeAddress(server, 1)) // cold: nobody has bootstrapped
			equal(t, "accepted", c.logIn(version, mechanism, user, password), true)
			equal(t, "rewriting resumes", c.brokers()[1], nodeAddress(server, 1))
			equal(t, "a wrong password accepted", dial(t, server.Address()).logIn(version, mechanism, user, "wrong"), false)
		}
	}
	harness.Eventually(t, "each failure to be logged", func() bool { return len(server.LogLines("SASL login failed")) == 4 })
	equal(t, "warnings", len(server.LogLines(`"level":"warn"`)), 4)

	c := dial(t, nodeAddress(server, 1))
	ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{})
	c.send(metadataRequest())
	c.expectEnd()
	server.WaitForLog("sent Metadata without logging in", "broker 1 demands SASL", c.LocalAddr().String())
}

// checkSessionsAreRenewed needs a broker whose sessions last sessionLifetime.
func checkSessionsAreRenewed(t *testing.T, broker string) {
	passthrough := dial(t, startProxy(t, "1="+broker).Address())
	own := dial(t, startProxy(t, broker, "--upstream-auth=own", credentialsFlag(t, password)).Address())
	unrenewed := dial(t, broker)
	equal(t, "accepted", unrenewed.logIn(1, "PLAIN", user, password), true)
	equal(t, "accepted", passthrough.logIn(1, "PLAIN", user, password), true)
	own.metadata()
	for range 2 {
		// Steady requests would race with the expiry: a renewal is due only 100 to 300 ms before it.
		time.Sleep(sessionLifetime)
		equal(t, "renewed", passthrough.logIn(1, "PLAIN", user, password), true)
		passthrough.metadata()
		own.send(metadataRequest(), metadataRequest(), metadataRequest())
		for range 3 {
			receive[*kmsg.MetadataResponse](own)
		}
	}
	unrenewed.send(metadataRequest())
	unrenewed.expectEnd() // so sessions did expire
}

func TestLoginsPassThrough(t *testing.T) {
	t.Parallel()
	checkLoginsPassThrough(t, startGuardedBroker(t))
}

func TestSessionsAreRenewed(t *testing.T) {
	t.Parallel()
	checkSessionsAreRenewed(t, startGuardedBroker(t, fmt.Sprint("--connections-max-reauth-ms=", sessionLifetime.Milliseconds())))
}

func TestSessionsAreRenewedBehindALongPollAndOnSharedConnections(t *testing.T) {
	t.Parallel()
	broker := startGuardedBroker(t, "--connections-max-reauth-ms", sessionLifetime.String())
	server := startProxy(t, broker, "--upstream-auth=own", credentialsFlag(t, password), "--fan-in")
	consumer, producer := dial(t, nodeAddress(server, 1)), dial(t, nodeAddress(server, 1))
	producer.topics(true, "t")
	producer.send(produceTo("t", 0, batchOf(t, "before")))
	producer.expectResult(0, wire.None)
	consumer.send(&kmsg.FetchRequest{Version: 4, ReplicaID: -1, MaxWaitMillis: 60_000, MinBytes: 1, MaxBytes: 1 << 20,
		Topics: []kmsg.FetchRequestTopic{{Topic: "t", Partitions: []kmsg.FetchRequestTopicPartition{{FetchOffset: 1, PartitionMaxBytes: 1 << 20}}}}})

	time.Sleep(sessionLifetime * 5 / 4)
	consumer.send(&kmsg.ListGroupsRequest{}, &kmsg.ListGroupsRequest{})
	producer.send(produceTo("t", 0, batchOf(t, "after")))
	producer.expectResult(1, wire.None)
	equal(t, "the long poll got the record", len(receive[*kmsg.FetchResponse](consumer).Topics[0].Partitions[0].RecordBatches) > 0, true)
	for range 2 {
		receive[*kmsg.ListGroupsResponse](consumer)
	}
	equal(t, "requests through fan-in", server.Metric("headgate_fan_in_requests_total"), 2)
}

func TestWithoutCredentialsBrokersAreLearntFromClients(t *testing.T) {
	t.Parallel()
	server := startProxy(t, startGuardedBroker(t), "--upstream-refresh-interval-ms=10")
	equal(t, "closed at first", refuses(nodeAddress(server, 1)), true)
	c := dial(t, server.Address())
	c.logIn(1, "PLAIN", user, password)
	equal(t, "accepted on the broker's port", dial(t, c.brokers()[1]).logIn(1, "SCRAM-SHA-256", user, password), true)
	equal(t, "warnings", len(server.LogLines("Headgate has no credentials")), 1)
}

func TestOwnCredentialsServeOnlyDiscoveryByDefault(t *testing.T) {
	t.Parallel()
	server := startProxy(t, startGuardedBroker(t), credentialsFlag(t, password))
	c := dial(t, nodeAddress(server, 1))
	c.send(metadataRequest())
	c.expectEnd()
}

func TestWrongOwnCredentialsAreNamedButNotShown(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, "--upstream", startGuardedBroker(t), "--upstream-auth=own", credentialsFlag(t, "not-the-secret"))
	server.WaitForLog("cannot reach the Kafka cluster", "--upstream-credentials-file")
	c := dial(t, server.Address())
	c.send(metadataRequest())
	c.expectEnd()
	server.WaitForLog("cannot log in at the bootstrap broker")
	equal(t, "the password is in the log", strings.Contains(server.Log(), "not-the-secret"), false)
}

func TestOwnAuthChecksClientsAgainstTheUsersFile(t *testing.T) {
	t.Parallel()
	server := startProxy(t, startGuardedBroker(t), "--upstream-auth=own", credentialsFlag(t, password),
		listenOn(t, "SASL_PLAINTEXT"), "--sasl-users-file", usersFile(t, "bob", "bob-secret"))
	for _, version := range []int16{0, 1} {
		for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256"} {
			c := dial(t, server.Address())
			ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{})
			equal(t, "accepted", c.logIn(version, mechanism, "bob", "bob-secret"), true)
			equal(t, "broker", c.brokers()[1], nodeAddress(server, 1))

			c = dial(t, server.Address())
			equal(t, "Kafka's user accepted", c.logIn(version, mechanism, user, password), false)
			c.expectEnd()
		}
	}
	c := dial(t, server.Address())
	ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{}) // by now we are logged in upstream
	c.send(metadataRequest())
	c.expectEnd()
}

func TestOwnAuthKeepsAClientsLoginFromTheBroker(t *testing.T) {
	t.Parallel()
	c := dial(t, startProxy(t, startGuardedBroker(t), "--upstream-auth=own", credentialsFlag(t, password)).Address())
	handshake := ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	equal(t, "handshake", wire.ErrorCode(handshake.ErrorCode), wire.IllegalSASLState)
	equal(t, "brokers", len(c.brokers()), 1)
}

func TestMechanismThatCannotBeFollowedIsRefused(t *testing.T) {
	t.Parallel()
	server := startProxy(t, newMockCluster(t, 1).address(1))
	c := dial(t, server.Address())
	handshake := ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Mechanism: "GSSAPI"})
	equal(t, "handshake", wire.ErrorCode(handshake.ErrorCode), wire.UnsupportedSASLMechanism)
	c.expectEnd()
	server.WaitForLog("GSSAPI", "SaslHandshake v1")
}

func TestRefusedHandshakeOpensNoWayRoundTheRules(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1) // has no SASL
	handshake := &kmsg.SASLHandshakeRequest{Mechanism: "SCRAM-SHA-256"}

	server := startProxy(t, mock.address(1), "--deny-apis=DeleteTopics")
	c := dial(t, server.Address())
	c.send(handshake, metadataRequest(), &kmsg.DeleteTopicsRequest{TopicNames: []string{"t"}})
	receive[*kmsg.SASLHandshakeResponse](c)
	equal(t, "port", int(receive[*kmsg.MetadataResponse](c).Brokers[0].Port), portOf(nodeAddress(server, 1)))
	equal(t, "deletion", wire.ErrorCode(receive[*kmsg.DeleteTopicsResponse](c).Topics[0].ErrorCode), wire.TopicAuthorizationFailed)

	// A listener that promises SASL does not lay an open cluster bare.
	guarded := startProxy(t, mock.address(1), listenOn(t, "SASL_PLAINTEXT"))
	c = dial(t, guarded.Address())
	c.send(handshake, metadataRequest())
	receive[*kmsg.SASLHandshakeResponse](c)
	c.expectEnd()
	guarded.WaitForLog("without logging in")
}
