package transactions

import (
	"bytes"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// The coordinator's behaviour is tested through the broker, and through power cuts in package storage.

func FuzzReplay(fuzz *testing.F) {
	store, err := storage.Open(storage.Options{Directory: "data", FileSystem: simulated.NewDisk(), MaintenanceInterval: -1})
	if err != nil {
		fuzz.Fatal(err)
	}
	fuzz.Cleanup(func() { _ = store.Close() })
	topic, err := store.CreateTopic("events", 2, nil)
	if err != nil {
		fuzz.Fatal(err)
	}
	partition, _ := PartitionOf(topic, 1)
	seed := &producer{name: "writer", state: state{
		current: Identity{7, 3}, previous: Identity{7, 2}, status: ongoing, timeoutMillis: 9, startMillis: 1, updateMillis: 2,
		owed: []owedMarker{{Partition: partition, marker: wire.Marker{ProducerID: 7, ProducerEpoch: 3, Commit: true}, below: 5}},
	}}
	seed.enlist(partition, 0)
	first := seed.record(&seed.state)
	fuzz.Add(first.Key, first.Value)

	// again returns the record of the producer that a record is read as.
	again := func(r journal.Record) (journal.Record, bool) {
		c := New(Options{Store: store})
		if c.Readers().Read(r) != nil || len(c.producers) == 0 {
			return journal.Record{}, false
		}
		p := c.all()[0]
		return p.record(&p.state), true
	}
	if second, _ := again(first); !bytes.Equal(second.Value, first.Value) {
		fuzz.Fatalf("%x became %x", first.Value, second.Value)
	}
	fuzz.Fuzz(func(t *testing.T, key, value []byte) {
		if once, ok := again(journal.Record{Key: key, Value: value}); ok {
			if twice, _ := again(once); !bytes.Equal(once.Value, twice.Value) {
				t.Fatalf("written again, %x became %x", once.Value, twice.Value)
			}
		}
	})
}
