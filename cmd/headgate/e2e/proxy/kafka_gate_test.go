//go:build interop

package proxy

import (
	"encoding/base64"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// unsignedToken is a JWT as Kafka's default validator takes it.
func unsignedToken(subject string, lifetime time.Duration) string {
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	expiry := time.Now().Add(lifetime).Unix()
	return encode(`{"alg":"none"}`) + "." + encode(fmt.Sprintf(`{"sub":%q,"iat":%d,"exp":%d}`, subject, expiry-7200, expiry)) + "."
}

func TestTheGateBeforeKafka(t *testing.T) {
	cluster, err := kafka.Start(within(t), kafka.Config{
		Users:     map[string]string{user: password},
		Listeners: []kafka.Listener{{Name: "GUARDED", Protocol: "SASL_PLAINTEXT"}},
		Properties: map[string]string{
			"delegation.token.secret.key":                        "for-tests",
			"listener.name.guarded.sasl.enabled.mechanisms":      "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			"listener.name.guarded.oauthbearer.sasl.jaas.config": `org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		},
	})
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	guarded := cluster.Addresses("GUARDED")[0]

	t.Run("a client cannot take Headgate's identity", func(t *testing.T) { checkOwnIdentity(t, guarded) })
	t.Run("a refused bearer token is no login", func(t *testing.T) { checkBearerTokens(t, guarded) })
	t.Run("a denial of CreateTopics creates no topic", func(t *testing.T) { checkNoTopicIsCreated(t, cluster.Bootstrap()) })
}

func checkOwnIdentity(t *testing.T, broker string) {
	direct := dial(t, broker)
	equal(t, "accepted", direct.logIn(1, "PLAIN", user, password), true)
	creation := &kmsg.CreateDelegationTokenRequest{Version: 1, MaxLifetimeMillis: -1}
	equal(t, "directly", ask[*kmsg.CreateDelegationTokenResponse](direct, creation).ErrorCode, 0)

	server := startProxy(t, broker, "--upstream-auth=own", credentialsFlag(t, password))
	c := dial(t, server.Address())
	equal(t, "creating a token", wire.ErrorCode(ask[*kmsg.CreateDelegationTokenResponse](c, creation).ErrorCode), wire.DelegationTokenAuthorizationFailed)
	equal(t, "tokens shown", len(ask[*kmsg.DescribeDelegationTokenResponse](c, &kmsg.DescribeDelegationTokenRequest{Version: 1}).TokenDetails), 0)

	password := func(name string) kadm.UpsertSCRAM {
		return kadm.UpsertSCRAM{User: name, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "chosen"}
	}
	_, err := kadm.NewClient(newClient(t, server)).AlterUserSCRAMs(within(t), nil, []kadm.UpsertSCRAM{password(user), password("bob")})
	harness.ExpectText(t, fmt.Sprint(err), "CLUSTER_AUTHORIZATION_FAILED")
	harness.Eventually(t, "the other user's password to work", func() bool { return dial(t, broker).logIn(1, "SCRAM-SHA-256", "bob", "chosen") })
	equal(t, "the chosen password is Headgate's", dial(t, broker).logIn(1, "SCRAM-SHA-256", user, "chosen"), false)
}

func checkBearerTokens(t *testing.T, broker string) {
	server := startProxy(t, "1="+broker, listenOn(t, "SASL_PLAINTEXT"), "--deny-apis=DeleteTopics")
	deletion := &kmsg.DeleteTopicsRequest{TopicNames: []string{"t"}}

	c := dial(t, server.Address())
	ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "OAUTHBEARER"})
	refusal := ask[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{
		Version: 1, SASLAuthBytes: []byte("n,,\x01auth=Bearer " + unsignedToken("mallory", -time.Hour) + "\x01\x01"),
	})
	equal(t, "the refusal is a challenge", refusal.ErrorCode == 0 && len(refusal.SASLAuthBytes) > 0, true)
	c.send(deletion) // Headgate would answer this for a client that has logged in.
	c.expectEnd()
	server.WaitForLog("refused an OAUTHBEARER token", c.LocalAddr().String())
	equal(t, "failures", server.Metric("headgate_logins_total", `result="failed"`), 1)

	_, err := deletion.RequestWith(within(t), newClient(t, server, kgo.SASL(oauth.Auth{Token: unsignedToken("carol", time.Hour)}.AsMechanism())))
	harness.Must(t, err)
	server.WaitForLog("denied a request", `"principal":"User:carol"`)
}

func checkNoTopicIsCreated(t *testing.T, broker string) {
	denying, plain := dial(t, startProxy(t, broker, "--deny-apis=CreateTopics").Address()), dial(t, startProxy(t, broker).Address())
	for version := range wire.Metadata.MaxVersion() + 1 {
		equal(t, "error", topicError(denying, version, "denied"), wire.UnknownTopicOrPartition)
	}
	harness.Eventually(t, "a topic to be created without the denial", func() bool { return topicError(plain, 12, "source") == wire.None })
	equal(t, "a topic that exists", topicError(denying, 1, "source"), wire.None)

	join := func(c *connection, group string) wire.ErrorCode {
		heartbeat := kmsg.NewPtrStreamsGroupHeartbeatRequest()
		heartbeat.Group, heartbeat.MemberID, heartbeat.ProcessID, heartbeat.RebalanceTimeoutMillis = group, "member", new("process"), 60_000
		heartbeat.ActiveTasks, heartbeat.StandbyTasks, heartbeat.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
		heartbeat.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{
			SubtopologyID: "0", SourceTopics: []string{"source"}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: group + "-changelog"}},
		}}}
		ask[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{CoordinatorKey: group})
		return wire.ErrorCode(ask[*kmsg.StreamsGroupHeartbeatResponse](c, heartbeat).ErrorCode)
	}
	var topics []string
	harness.Eventually(t, "a streams group to create its topic without the denial", func() bool {
		denied, allowed := join(denying, "denied"), join(plain, "allowed")
		equal(t, "error", denied, wire.TopicAuthorizationFailed)
		topics = nil
		for _, topic := range ask[*kmsg.MetadataResponse](plain, &kmsg.MetadataRequest{Version: 12}).Topics {
			topics = append(topics, *topic.Topic)
		}
		return allowed == wire.None && slices.Contains(topics, "allowed-changelog")
	})
	equal(t, "topics", fmt.Sprint(slices.Sorted(slices.Values(topics))), "[__consumer_offsets allowed-changelog source]")
}
