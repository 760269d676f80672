//go:build interop

package proxy

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// realCluster is three Kafka brokers. Besides PLAINTEXT they have GUARDED, whose
// password only Headgate knows, BRIEF, whose sessions soon expire, and MUTUAL.
type realCluster struct {
	*kafka.Cluster
	admin     *kadm.Client // direct, for setting the scene
	direct    *kgo.Client
	authority *harness.Authority
}

func startRealCluster(t *testing.T) *realCluster {
	harness.Must(t, kafka.Install(t.Context()))
	authority := harness.NewAuthority(t)
	certificate := authority.Issue("broker")
	cluster, err := kafka.Start(within(t), kafka.Config{
		Nodes: 3, Users: map[string]string{user: password},
		Listeners:       []kafka.Listener{{Name: "GUARDED", Protocol: "SASL_PLAINTEXT"}, {Name: "BRIEF", Protocol: "SASL_PLAINTEXT"}, {Name: "MUTUAL", Protocol: "SSL"}},
		CertificateFile: certificate.CertFile, KeyFile: certificate.KeyFile, CAFile: authority.File,
		Properties: map[string]string{
			"listener.name.brief.connections.max.reauth.ms": fmt.Sprint(sessionLifetime.Milliseconds()),
			"listener.name.mutual.ssl.client.auth":          "required",
			"auto.leader.rebalance.enable":                  "false",
		},
	})
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	direct, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addresses("PLAINTEXT")...), kgo.MetadataMinAge(50*time.Millisecond))
	harness.Must(t, err)
	t.Cleanup(direct.Close)
	return &realCluster{cluster, kadm.NewClient(direct), direct, authority}
}

func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

// guardedProxy needs no login from its clients, which therefore have none to offer a broker.
func (c *realCluster) guardedProxy(t *testing.T, arguments ...string) *harness.Server {
	return startProxy(t, c.Addresses("GUARDED")[0], append(arguments, "--upstream-auth=own", credentialsFlag(t, password))...)
}

// trespasses counts the requests that reached a guarded port without a login.
func (c *realCluster) trespasses() (count int) {
	for _, node := range c.Nodes() {
		for line := range strings.Lines(node.Log()) {
			if strings.Contains(line, "GUARDED-SASL_PLAINTEXT") && strings.Contains(line, "Unexpected error from") {
				count++
			}
		}
	}
	return count
}

// createTopic makes one partition for each list of replicas, and waits for its leader.
func (c *realCluster) createTopic(t *testing.T, name string, replicas ...[]int32) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for partition, nodes := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(partition), Replicas: nodes})
	}
	response, err := (&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: 60_000}).RequestWith(within(t), c.direct)
	harness.Must(t, err)
	equal(t, "creating "+name, response.Topics[0].ErrorCode, 0)
	c.awaitReplicas(t, name)
	harness.AwaitLeaders(t, c.direct, name)
}

func (c *realCluster) awaitReplicas(t *testing.T, topic string) {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	for _, node := range c.Nodes() {
		harness.Eventually(t, "every broker sees every replica in sync", func() bool {
			_, _ = request.RequestWith(t.Context(), c.direct) // learns of brokers that have come back
			response, err := request.RequestWith(t.Context(), c.direct.Broker(int(node.ID)))
			if err != nil || response.Topics[0].ErrorCode != 0 {
				return false
			}
			for _, partition := range response.Topics[0].Partitions {
				if partition.Leader < 0 || len(partition.ISR) < len(partition.Replicas) {
					return false
				}
			}
			return true
		})
	}
}

var onEveryBroker = [][]int32{{1, 2, 3}, {2, 3, 1}, {3, 1, 2}}

// One cluster serves all of these, because starting it is most of their time.
func TestBeforeKafka(t *testing.T) {
	cluster := startRealCluster(t)

	t.Run("clients", cluster.testClients)
	t.Run("removed hints", cluster.testRemovedHints)
	t.Run("no client dialled a broker", func(t *testing.T) {
		equal(t, "requests that bypassed Headgate", cluster.trespasses(), 0)
		// One that does is seen, whether or not it begins with ApiVersions.
		dial(t, cluster.Addresses("GUARDED")[2]).send(metadataRequest())
		c := dial(t, cluster.Addresses("GUARDED")[1])
		ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{})
		c.send(metadataRequest())
		c.expectEnd()
		harness.Eventually(t, "the brokers log both", func() bool { return cluster.trespasses() == 2 })
	})
	t.Run("old librdkafka still compresses", cluster.testCompression)
	t.Run("logins pass through", func(t *testing.T) { checkLoginsPassThrough(t, cluster.Node(1).Address("GUARDED")) })
	t.Run("sessions are renewed", func(t *testing.T) { checkSessionsAreRenewed(t, cluster.Node(1).Address("BRIEF")) })
	t.Run("mutual TLS", func(t *testing.T) {
		own := cluster.authority.Issue("headgate")
		broker, trusting := cluster.Node(1).Address("MUTUAL"), "--upstream-ssl-ca-file="+cluster.authority.File
		server := startProxy(t, broker, trusting, "--upstream-ssl-cert-file", own.CertFile, "--upstream-ssl-key-file", own.KeyFile)
		cluster.createTopic(t, "secure", onEveryBroker...)
		s := startStream(t, server, "secure", 4<<10, 10*time.Millisecond)
		s.flows()
		s.check(server)

		harness.Serve(t, "--upstream", broker).WaitForLog("set --upstream-ssl")
		harness.Serve(t, "--upstream", broker, trusting).WaitForLog("--upstream-ssl-cert-file")
		harness.Serve(t, "--upstream", cluster.Node(1).Address("PLAINTEXT"), trusting).WaitForLog("drop --upstream-ssl")
	})
	t.Run("seeds of two clusters", cluster.testSecondCluster)
	t.Run("kill -9", func(t *testing.T) {
		server := startProxy(t, cluster.Bootstrap())
		cluster.createTopic(t, "killed", onEveryBroker...)
		s := startStream(t, server, "killed", 100, time.Millisecond)
		s.surviveKills(server)
		s.check(server)
	})
	t.Run("rolling restart", func(t *testing.T) {
		server := startProxy(t, cluster.Node(1).Address("PLAINTEXT"))
		cluster.createTopic(t, "rolled", onEveryBroker...)
		s := startStream(t, server, "rolled", 100, 5*time.Millisecond)
		for _, node := range cluster.Nodes() {
			s.flows()
			harness.Must(t, node.Stop(within(t)))
			s.flows()
			if node.ID == 2 {
				harness.Must(t, node.Readdress())
			}
			harness.Must(t, node.Start(within(t)))
			cluster.awaitReplicas(t, "rolled")
		}
		s.flows()
		s.check(server)
		equal(t, "brokers behind the moved one's port", len(dial(t, nodeAddress(server, 2)).brokers()), 3)
	})
	t.Run("a frozen seed", cluster.testFrozenSeed) // last, since Kafka may fence that broker
}
