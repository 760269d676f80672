//go:build interop

package outages

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func (s *site) restart(node *kafka.Node) func() {
	return func() {
		if !s.t.Failed() {
			harness.Must(s.t, node.Start(s.t.Context()))
		}
	}
}

func killBroker(s *site) func() {
	s.cluster.Node(1).Kill()
	return s.restart(s.cluster.Node(1))
}

func stopBroker(s *site) func() {
	harness.Must(s.t, s.cluster.Node(1).Stop(s.t.Context()))
	return s.restart(s.cluster.Node(1))
}

func freezeBroker(s *site) func() {
	pid := s.cluster.Node(1).PID()
	harness.Must(s.t, syscall.Kill(pid, syscall.SIGSTOP))
	return func() { harness.Must(s.t, syscall.Kill(pid, syscall.SIGCONT)) }
}

// leaderEpoch returns that of one of the clients' partitions, which all have the same leader.
func (s *site) leaderEpoch() int32 {
	observer := s.observer()
	defer observer.Close()
	topic := s.clients[0].topic
	return s.logEnds(observer)[topic][0].LeaderEpoch
}

// freezeThenKillBroker has the kernel accept connections and their first bytes for a broker that will never read them.
func freezeThenKillBroker(s *site) func() {
	freezeBroker(s)
	return func() { killBroker(s)() }
}

// killCoordinator's end waits for the broker to catch up, so that it can take over in its turn.
func killCoordinator(s *site) func() { return failOver(s, s.coordinator()) }

// killLeader is for a site of two brokers.
func killLeader(s *site) func() { return failOver(s, s.cluster.Node(3-s.coordinator().ID)) }

func failOver(s *site, node *kafka.Node) func() {
	node.Kill()
	return func() {
		s.restart(node)()
		observer := s.observer()
		defer observer.Close()
		harness.Eventually(s.t, "every replica to be in sync", func() bool {
			response, err := kmsg.NewPtrMetadataRequest().RequestWith(s.t.Context(), observer)
			return s.t.Failed() || err == nil && !slices.ContainsFunc(response.Topics, func(topic kmsg.MetadataResponseTopic) bool {
				return slices.ContainsFunc(topic.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) < len(p.Replicas) })
			})
		})
	}
}

func endProxies(end func(*harness.Server)) func(*site) func() {
	return func(s *site) func() {
		for _, proxy := range s.proxies {
			end(proxy)
		}
		return func() {
			for _, proxy := range s.proxies {
				proxy.Restart()
			}
		}
	}
}

// exhaustQuotas sets max.connections.per.ip in Headgate and in the brokers, so that each turns its own clients away.
func exhaustQuotas(s *site) func() {
	const setting = "max.connections.per.ip"
	for _, proxy := range s.proxies {
		harness.Must(s.t, proxy.Reload(setting+"=1"))
		harness.Dial(s.t, proxy.Address())
	}
	// The observer's connections stay open, which lets it lift the quota again.
	observer := s.observer(kgo.ConnIdleTimeout(patience))
	alter := func(operation kmsg.IncrementalAlterConfigOp, value *string) {
		for _, node := range s.cluster.Nodes() {
			request := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: fmt.Sprint(node.ID),
				Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: setting, Op: operation, Value: value}},
			}}}
			response, err := request.RequestWith(s.t.Context(), observer)
			harness.Must(s.t, err)
			harness.Must(s.t, kerr.ErrorForCode(response.Resources[0].ErrorCode))
		}
		for _, node := range s.cluster.Nodes() {
			harness.Eventually(s.t, "the broker to apply its quota", func() bool { return turnsAway(s.t, node) == (value != nil) })
		}
	}
	alter(kmsg.IncrementalAlterConfigOpSet, new("1"))
	return func() {
		defer observer.Close()
		for _, proxy := range s.proxies {
			harness.Must(s.t, proxy.Reload(defaultConfig))
		}
		alter(kmsg.IncrementalAlterConfigOpDelete, nil)
	}
}

// turnsAway reports whether a broker closes a new connection without answering it.
func turnsAway(t *testing.T, node *kafka.Node) bool {
	connection := harness.Dial(t, node.Address(plaintext))
	defer func() { _ = connection.Close() }()
	harness.Must(t, connection.SetDeadline(time.Now().Add(harness.Patience)))
	_, err := connection.Write(kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.ApiVersionsRequest{}, 0))
	if err == nil {
		_, err = connection.Read(make([]byte, 1))
	}
	return err != nil
}
