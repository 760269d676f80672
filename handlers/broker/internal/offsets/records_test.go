package offsets

import (
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
)

func FuzzReplay(fuzz *testing.F) {
	seed := offsetRecord("readers", partition{"events", 1}, committed{offset: 5, expireMillis: 9, metadata: "m"})
	fuzz.Add(seed.Key, seed.Value)
	fuzz.Add([]byte{0xff, 0xff}, seed.Value) // the kind of a marker, without its batch
	fuzz.Fuzz(func(t *testing.T, key, value []byte) {
		s := New(Options{Budget: new(Budget)})
		if s.Readers().Read(journal.Record{Key: key, Value: value}) != nil {
			return
		}
		for group, offsets := range s.groups {
			for p, want := range offsets {
				want.serial = 0 // which is not on disk
				if got, err := readOffsetValue(offsetRecord(group, p, want).Value); err != nil || got != want {
					t.Fatalf("written again, %+v became %+v: %v", want, got, err)
				}
			}
		}
	})
}
