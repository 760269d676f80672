//go:build interop

package proxy

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// testSecondCluster mixes a broker of a second Kafka cluster into the seeds.
func (c *realCluster) testSecondCluster(t *testing.T) {
	second, err := kafka.Start(within(t), kafka.Config{
		Users: map[string]string{user: password}, Listeners: []kafka.Listener{{Name: "GUARDED", Protocol: "SASL_PLAINTEXT"}},
	})
	harness.Must(t, err)
	defer second.Close()
	ours, other := c.Node(1).Address("PLAINTEXT"), second.Bootstrap()
	ourID, otherID := *dial(t, ours).metadata().ClusterID, *dial(t, other).metadata().ClusterID

	const patient = "--upstream-connect-timeout-ms=60s"
	waitForReason(t, harness.Serve(t, "--upstream", other+","+ours, patient), ours, ourID, other, otherID)

	stated := startProxy(t, other+","+ours, "--upstream-cluster-id="+ourID)
	c.createTopic(t, "pinned", onEveryBroker...)
	const producers = 6
	for i := range producers {
		client, err := kgo.NewClient(kgo.SeedBrokers(stated.Address()))
		harness.Must(t, err)
		err = client.ProduceSync(within(t), &kgo.Record{Topic: "pinned", Key: fmt.Append(nil, i)}).FirstErr()
		client.Close()
		harness.Must(t, err)
	}
	ends, err := c.admin.ListEndOffsets(within(t), "pinned")
	harness.Must(t, err)
	equal(t, "records in the stated cluster", ends["pinned"][0].Offset+ends["pinned"][1].Offset+ends["pinned"][2].Offset, producers)

	// With no credentials of Headgate's, only the check after a client's login can tell.
	guarded := startProxy(t, c.Node(1).Address("GUARDED")+","+second.Node(1).Address("GUARDED"), patient)
	equal(t, "cluster", *loggedIn(t, guarded.Address()).metadata().ClusterID, ourID)
	stray := loggedIn(t, guarded.Address())
	stray.send(metadataRequest())
	stray.expectReset()
	waitForReason(t, guarded, ourID, otherID)
}

func (c *realCluster) testFrozenSeed(t *testing.T) {
	server := startProxy(t, strings.Join(c.Addresses("PLAINTEXT"), ","))
	frozen := c.Node(3)
	harness.Must(t, syscall.Kill(frozen.PID(), syscall.SIGSTOP))
	defer func() { harness.Must(t, syscall.Kill(frozen.PID(), syscall.SIGCONT)) }()
	for range 9 {
		client := dial(t, server.Address())
		ask[*kmsg.ApiVersionsResponse](client, versionsRequest())
		client.metadata()
	}
	server.WaitForLog("cannot reach a broker", frozen.Address("PLAINTEXT"))
	expectReady(t, server)
}
