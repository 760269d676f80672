package cluster

import (
	"net/netip"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func newCluster(seeds ...string) *Cluster {
	return New(Config{
		Seeds: seeds, ConnectTimeout: time.Hour, RefreshInterval: time.Hour, Logger: zerolog.Nop(),
		Changed: func() {}, Owns: func(netip.AddrPort) bool { return false },
	})
}

// answer takes a probe's answer, which names a broker on port 9092 of each host, with ids from 1.
func answer(c *Cluster, target *Target, askedAt time.Time, hosts ...string) {
	metadata := &kmsg.MetadataResponse{ClusterID: new("id")}
	for index, host := range hosts {
		metadata.Brokers = append(metadata.Brokers, kmsg.MetadataResponseBroker{NodeID: int32(index + 1), Host: host, Port: 9092})
	}
	outcome, _ := c.learnFrom(target, metadata, askedAt)
	c.record(target, outcome, nil)
}

func TestTheClusterIsNotReachableBeforeAllItsBrokersAreKnown(t *testing.T) {
	c := newCluster("a:9092", "b:9092")
	answer(c, c.seeds[0], time.Now(), "a", "b") // not believed, since the other seed has not answered
	c.config.Changed = func() {
		if c.Unreachable() == nil {
			t.Errorf("it is reachable while the ports of %v are still being opened", c.Nodes())
		}
	}
	answer(c, c.seeds[1], time.Now(), "a", "b")
	if err := c.Unreachable(); err != nil || len(c.Nodes()) != 2 {
		t.Errorf("got %v with nodes %v", err, c.Nodes())
	}
}

func TestASeedThatAnsweredIsPreferredToASilentOneBeforeTheIDIsPinned(t *testing.T) {
	c := newCluster("silent:9092", "a:9092")
	answer(c, c.seeds[1], time.Now(), "a")
	c.probeOneSoon()
	if len(c.seeds[1].probeSoon) == 0 {
		t.Error("a waiting client does not have it asked again")
	}
	c.firstAnswer = c.firstAnswer.Add(-c.config.ConnectTimeout) // the silent one has had its chance
	if got := c.Targets(AnyNode)[0].Address; got != "a:9092" {
		t.Errorf("clients go to %s first", got)
	}
}

func TestASlowProbeDoesNotUndoAMove(t *testing.T) {
	c := newCluster("seed:9092")
	seed := c.seeds[0]
	answer(c, seed, time.Now(), "old")
	askedAt := time.Now().Add(-time.Millisecond)
	c.Learn(1, "new:9092")
	answer(c, seed, askedAt, "old")
	if got := c.Targets(1)[0].Address; got != "new:9092" {
		t.Errorf("an answer from before the move took the broker to %s", got)
	}
	answer(c, seed, time.Now(), "old")
	if got := c.Targets(1)[0].Address; got != "old:9092" {
		t.Errorf("an answer from after the move left the broker at %s", got)
	}
}
