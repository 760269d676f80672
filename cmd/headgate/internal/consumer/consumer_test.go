package consumer

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

func TestARunToTheEndGivesUpOnAPartitionThatKeepsFailing(t *testing.T) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	defer cluster.Close()
	cluster.ControlKey(int16(kmsg.ListOffsets), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return &kmsg.ListOffsetsResponse{Version: request.GetVersion(), Topics: []kmsg.ListOffsetsResponseTopic{{
			Topic: "orders", Partitions: []kmsg.ListOffsetsResponseTopicPartition{{ErrorCode: int16(wire.LeaderNotAvailable)}},
		}}}, nil, true
	})
	from, err := ParsePosition("beginning", time.Now())
	if err != nil {
		t.Fatal(err)
	}
	options := Options{
		Client: client.Config{Seeds: cluster.ListenAddrs()}, Topic: "orders", From: from, StopAtEnd: true, GiveUpAfter: time.Millisecond,
	}
	if err := Run(t.Context(), options, NewTextSink(io.Discard, ""), io.Discard); !errors.Is(err, wire.LeaderNotAvailable) {
		t.Errorf("got %v, want the partition's error", err)
	}
}
