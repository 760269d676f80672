package wire_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// A data directory may hold these, though no producer can add one.
func TestStoredLZ4ThatKafkaRefusesIsStillRead(t *testing.T) {
	value := []byte("abcdefghabcdefgh and an end")
	plain := encodeRecordsByKmsg(kmsg.Record{Value: value})
	frame := func(plain []byte, options ...lz4.Option) string {
		var output bytes.Buffer
		writer := lz4.NewWriter(&output)
		err := writer.Apply(options...)
		_, writeErr := writer.Write(plain)
		if err := errors.Join(err, writeErr, writer.Close()); err != nil {
			t.Fatal(err)
		}
		return output.String()
	}
	// The first block is stored, and the second begins with a match in it.
	linked := "\x04\x22\x4d\x18\x40\x40\xc0" + "\x0e\x00\x00\x80" + string(plain[:14]) +
		"\x10\x00\x00\x00\x04\x08\x00\xc0" + string(plain[22:]) + "\x00\x00\x00\x00"
	for name, data := range map[string]string{
		"linked blocks":     linked,
		"two frames":        frame(plain[:9]) + frame(plain[9:]),
		"a skippable frame": "\x50\x2a\x4d\x18\x00\x00\x00\x00" + frame(plain),
		"the legacy format": frame(plain, lz4.LegacyOption(true)),
	} {
		batch := wire.Batch(oneRecord(int16(wire.LZ4), data))
		if _, err := wire.ValidateProduced(batch, wire.ProduceRules{}); !errors.Is(err, wire.InvalidRecord) {
			t.Errorf("%s: producing it gives %v", name, err)
		}
		_, kept, err := batch.Filter(nil, func(wire.Record) bool { return true })
		if err != nil || kept != 1 || !bytes.Equal(readRecords(t, batch)[0].Value, value) {
			t.Errorf("%s: %d records are read: %v", name, kept, err)
		}
	}
}
