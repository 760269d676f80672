package upgrade

import (
	"errors"
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

func dialAsJava(t *testing.T, s *site) *client {
	c := dial(t, s.Address())
	ask[*kmsg.ApiVersionsResponse](t, c, &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "apache-kafka-java", ClientSoftwareVersion: "4.4.0"})
	return c
}

// The member has paused its partitions, so it never fetches. Java's own client is in clients_linux_test.go.
func TestAJavaMemberHasTimeToMissItsCoordinator(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, proxied bool) {
		s := newSite(t, proxied, harness.Options{})
		broker, coordinator := dialAsJava(t, s), dialAsJava(t, s)
		ask[*kmsg.ListOffsetsResponse](t, broker, &kmsg.ListOffsetsRequest{Version: 2})
		joined := ask[*kmsg.JoinGroupResponse](t, coordinator, &kmsg.JoinGroupRequest{
			Version: 2, Group: "group", SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000,
			ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
		})
		harness.Must(t, wire.ErrorCode(joined.ErrorCode).Err())
		signalled := time.Now()
		s.Signal(syscall.SIGUSR2)
		broker.awaitFIN(t)
		if took := time.Since(signalled); took < time.Second {
			t.Errorf("its only broker went after %v, though it had not asked for metadata", took)
		}
		coordinator.awaitFIN(t)
	})
}

func TestAProxyEndsAJavaConsumersOnlyBrokerAtAMetadataRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t, true, harness.Options{Config: "upgrade.spread=2400h"})
	c := dialAsJava(t, s)
	c.greet(t)
	harness.Must(t, s.Upgrade())
	harness.Eventually(t, "a request to go unanswered", func() bool {
		harness.Must(t, c.send(metadataRequest()))
		_, err := c.readFrame()
		return errors.Is(err, io.EOF)
	})
}
