package workload

import (
	"math"
	"testing"

	"github.com/headgate-kafka/headgate/wire"
)

func TestRecordsAreAsCompressibleAsAsked(t *testing.T) {
	for _, compressibility := range []float64{0, 0.25, 0.5, 0.9} {
		const recordBytes, records = 1000, 500
		corpus := newCorpus(recordBytes, compressibility)
		var builder wire.BatchBuilder
		for sequence := range uint32(records) {
			builder.Add(0, nil, corpus.appendValue(nil, stamp{sequence: sequence}), wire.Headers{})
		}
		batch, err := builder.Finish(wire.Zstd)
		if saved := 1 - float64(len(batch))/(recordBytes*records); err != nil || math.Abs(saved-compressibility) > 0.03 {
			t.Errorf("at %g, zstd saves %g (%v)", compressibility, saved, err)
		}
	}
}

// FuzzCheck changes one byte of a value.
func FuzzCheck(f *testing.F) {
	const recordBytes = 64
	corpus := newCorpus(recordBytes, 0.5)
	for at := range uint8(recordBytes) {
		f.Add(at, byte(1))
	}
	f.Fuzz(func(t *testing.T, at uint8, flip byte) {
		written := stamp{lane: 3, sequence: 1 << 20, intended: 42}
		value := corpus.appendValue(nil, written)
		if _, whole := corpus.check(value[:at%recordBytes]); whole {
			t.Error("a value that was cut short passed")
		}
		value[at%recordBytes] ^= flip
		read, whole := corpus.check(value)
		if unchanged := whole && read == written; unchanged != (flip == 0) {
			t.Errorf("byte %d changed by %d: got %+v, %t", at, flip, read, whole)
		}
	})
}
