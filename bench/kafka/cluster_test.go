//go:build interop

package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/headgate-kafka/headgate/bench/kafka"
)

func TestCluster(t *testing.T) {
	cluster, err := kafka.Start(t.Context(), kafka.Config{
		Nodes:     2,
		Listeners: []kafka.Listener{{Name: "SASL", Protocol: "SASL_PLAINTEXT"}},
		Users:     map[string]string{"reader": "right"},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()

	t.Run("users log in with each mechanism", func(t *testing.T) {
		for _, password := range []string{"right", "wrong"} {
			for _, mechanism := range []sasl.Mechanism{
				plain.Auth{User: "reader", Pass: password}.AsMechanism(),
				scram.Auth{User: "reader", Pass: password}.AsSha256Mechanism(),
				scram.Auth{User: "reader", Pass: password}.AsSha512Mechanism(),
			} {
				client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Node(1).Address("SASL")), kgo.SASL(mechanism))
				if err != nil {
					t.Fatal(err)
				}
				if err := client.Ping(t.Context()); (err == nil) != (password == "right") {
					t.Errorf("%s with the %s password: %v", mechanism.Name(), password, err)
				}
				client.Close()
			}
		}
	})

	t.Run("a node returns at a new address", func(t *testing.T) {
		node := cluster.Node(1)
		before := node.Address("PLAINTEXT")
		if err := node.Stop(t.Context()); err != nil {
			t.Fatal(err)
		}
		if err := node.Readdress(); err != nil {
			t.Fatal(err)
		}
		if err := node.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
		got, err := kafka.Run(t.Context(), "testdata/ListNodes.java", cluster.Bootstrap())
		want := fmt.Sprintf("1=%s\n2=%s\n", node.Address("PLAINTEXT"), cluster.Node(2).Address("PLAINTEXT"))
		if err != nil || got != want || strings.Contains(got, before) {
			t.Errorf("Java lists %q (%v), want %q", got, err, want)
		}
	})
}

func TestFailingToolIsQuoted(t *testing.T) {
	_, err := kafka.Run(t.Context(), kafka.Topics, "--no-such-option")
	if err == nil || !strings.Contains(err.Error(), "no-such-option") {
		t.Errorf("got %v, want the tool's complaint", err)
	}
}
