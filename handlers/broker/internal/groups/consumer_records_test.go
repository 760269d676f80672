package groups

import (
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

// testdata/records.txt has a key and a value of each kind on a line, as format 3 wrote them. Users have such records,
// so it never changes.
func TestStoredRecordsKeepTheirMeaning(t *testing.T) {
	text, err := os.ReadFile("testdata/records.txt")
	f := newFixture(t, Config{})
	f.must(err)
	var stored []journal.Record
	for line := range strings.Lines(string(text)) {
		var r journal.Record
		_, err := fmt.Sscanf(line, "%x %x", &r.Key, &r.Value)
		f.must(err)
		stored = append(stored, r)
	}
	f.must(f.journal.Write(stored...))
	f.restart()

	want := sampleGroup()
	got := f.consumerGroups[testGroup]
	same(t, "header", fmt.Sprint(got.epoch, got.targetEpoch, got.emptiedMillis), "7 6 5")
	same(t, "member", dumpMember(got.members["a"]), dumpMember(want.members["a"]))
	same(t, "rack and assignor", *got.members["a"].rack+got.members["a"].assignor, "eastrange")
	same(t, "matches", fmt.Sprint(got.matchedBy(got.members["a"])), "[ever]")
	same(t, "session", f.timingOf(testGroup).Session.Milliseconds(), 50_000)
	for i, r := range sampleRecords() {
		same(t, "written again", hex.EncodeToString(slices.Concat(r.Key, r.Value)), hex.EncodeToString(slices.Concat(stored[i].Key, stored[i].Value)))
	}
}

func sampleGroup() *consumerGroup {
	g, m, key := newConsumerGroup(testGroup), newConsumerMember("a"), patternKey{"ev.r", "User:alice"}
	g.epoch, g.targetEpoch, g.emptiedMillis = 7, 6, 5
	g.put(m, m.id, consumerProfile{
		instanceID: new("one"), rack: new("east"), client: Client{"app", "/127.0.0.1"}, rebalanceMillis: 300_000, topics: []string{"gone"},
		pattern: key, assignor: "range", sessionMillis: 10_000, protocols: []protocol{{"sticky", subscribe("gone")}},
	})
	g.setMatches(key, matches{topics: []string{"ever"}})
	first, second := partition{Topic: [16]byte{1}, Index: 200}, partition{Topic: [16]byte{2}, Index: 3}
	m.epoch, m.previousEpoch, m.progress, m.target = 4, 3, revoking, []partition{first, second}
	m.assigned[first], m.revoking[partition{Topic: second.Topic}] = 2, 4
	return g
}

func sampleRecords() []journal.Record {
	g := sampleGroup()
	m := g.members["a"]
	return []journal.Record{
		consumerGroupRecord(g, 0), profileRecord(g, m), assignmentRecord(g, m), patternRecord(g, m.pattern),
		configRecord(testGroup, map[string]string{"consumer.session.timeout.ms": "50000"}),
	}
}

// A change that is too large for one batch is not atomic.
func TestStartMendsAChangeThatWasCutShort(t *testing.T) {
	for kept := range 6 {
		f := newFixture(t, Config{})
		a, b := f.reader("a"), f.reader("b")
		f.settle(a)
		b.topics = []string{testTopic}
		for i := range 300 {
			b.topics = append(b.topics, fmt.Sprint(i, strings.Repeat("t", 30_000)))
		}
		before := f.disk.AfterPowerCut(0)
		f.journal.Close() // so the change stays unsaved
		b.send(b.request()).get(t)
		changes := f.consumerGroups[testGroup].changes()
		same(t, "records", len(changes), 5)
		f.shutDown()
		f.open(before)
		f.must(f.journal.Write(changes[:kept]...))
		f.restart()

		f.settle(a.beat(wire.None), b)
		same(t, "partitions", len(a.told)*len(b.told), 2)
		f.checkConsumerAccounts()
	}
}

func FuzzConsumerRecords(fuzz *testing.F) {
	base := sampleRecords()
	for _, r := range base {
		fuzz.Add(r.Key, r.Value)
	}
	fuzz.Fuzz(func(t *testing.T, key, value []byte) {
		f := newFixture(t, Config{})
		f.must(f.journal.Write(base[0], base[1], journal.Record{Key: key, Value: value}))
		if f.load(f.store) == nil {
			b := f.reader("b")
			b.send(b.request()).get(t)
			b.leave(leaveEpoch)
			f.describedConsumers()
		}
	})
}
