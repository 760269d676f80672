package workload

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

func startTransacting(t *testing.T) (*kfake.Cluster, Config) {
	t.Parallel()
	cluster := kfake.MustCluster(kfake.NumBrokers(1))
	t.Cleanup(cluster.Close)
	return cluster, Config{
		Kind: Transact, Client: client.Config{Seeds: cluster.ListenAddrs()}, Connections: 2, Pipelining: 1, Threads: 1,
		Partitions: 3, RecordBytes: 100, BatchRecords: 2, Acks: -1, FetchBytes: 1000,
	}
}

func TestTransactionWaitsForTheMarkerOfTheLast(t *testing.T) {
	cluster, config := startTransacting(t)
	answerOnce(cluster, wire.ConcurrentTransactions)
	if sample, err := measure(t.Context(), t, config, slow); err != nil || sample.Latency.TotalCount() != 100 {
		t.Errorf("got %v and %v", sample.Values, err)
	}
}

func TestCommitThatAbortsFailsTheRun(t *testing.T) {
	cluster, config := startTransacting(t)
	cluster.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		request.(*kmsg.EndTxnRequest).Commit = false
		return nil, nil, false
	})
	if _, err := measure(t.Context(), t, config, slow); err == nil || !strings.Contains(err.Error(), "no commit") {
		t.Errorf("got %v", err)
	}
}
