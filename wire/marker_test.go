package wire_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func TestAMarkerIsKafkasControlBatch(t *testing.T) {
	for _, want := range []wire.Marker{{ProducerID: 7, ProducerEpoch: 3, Commit: true, CoordinatorEpoch: 9}, {ProducerID: 1 << 40, CoordinatorEpoch: -1}} {
		batch := want.Batch(nil, 1000)
		var (
			decoded kmsg.RecordBatch
			record  kmsg.Record
			key     kmsg.ControlRecordKey
			value   kmsg.EndTxnMarker
		)
		if batch.Verify() != nil || decoded.ReadFrom(batch) != nil || record.ReadFrom(decoded.Records) != nil ||
			key.ReadFrom(record.Key) != nil || value.ReadFrom(record.Value) != nil {
			t.Fatalf("%x does not decode", []byte(batch))
		}
		got := wire.Marker{
			ProducerID: decoded.ProducerID, ProducerEpoch: decoded.ProducerEpoch,
			Commit: key.Type == kmsg.ControlRecordKeyTypeCommit, CoordinatorEpoch: value.CoordinatorEpoch,
		}
		if got != want || decoded.Attributes != 0x30 || decoded.FirstSequence != -1 || len(batch) != wire.MarkerSize {
			t.Errorf("%+v became %+v in %+v", want, got, decoded)
		}
		if read, ok := batch.Marker(); !ok || read != want {
			t.Errorf("%+v is read as %+v, %t", want, read, ok)
		}
	}
}

func FuzzMarker(fuzz *testing.F) {
	fuzz.Add([]byte(wire.Marker{Commit: true}.Batch(nil, 1)))
	fuzz.Fuzz(func(t *testing.T, data []byte) {
		batch, _, err := wire.NextBatch(data)
		if err != nil {
			return
		}
		if marker, ok := batch.Marker(); ok && (!batch.IsControl() || marker.ProducerID != batch.ProducerID()) {
			t.Errorf("%x is read as %+v", data, marker)
		}
	})
}
