package metrics

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// Where a batch has its magic byte and its count of records, and the size of the header that ends with that.
	magicAt, recordCountAt, batchHeaderBytes = 16, 57, 61
	batchMagic                               = 2
	// minPartitionBytes is less than any partition takes. What is shorter, after records, is only tags.
	minPartitionBytes = 8
)

// batchCount is the kind of the field in which a follower gives a batch's number of records.
const batchCount = schema.Kind(1 << 31)

// A follower finds the fields of a message that goes by in pieces. It never holds a piece up, and says which
// bytes it need not see, so that those can still be spliced. The zero value follows nothing.
type follower struct {
	walker  schema.Walker
	active  bool
	batches bool   // it reports a batchCount after Records
	seen    int    // bytes that have gone by
	batchAt int    // where the batch starts whose header is awaited, or zero
	carried []byte // the last bytes seen, from where a field begins that was cut

	// The piece in hand, which is borrowed, and its offset.
	data []byte
	at   int
}

func (f *follower) begin(query *schema.Query, key wire.APIKey, version int16, size int) {
	*f = follower{walker: query.Walk(key, version, size), active: true, batches: query == producedFields}
}

// wanted is the offset of the first byte that it still needs.
func (f *follower) wanted() int {
	if f.batchAt > 0 {
		return f.batchAt
	}
	return f.walker.Offset()
}

// skip takes up to limit bytes as gone by unseen, and returns how many it could do without.
func (f *follower) skip(limit int) int {
	if f.active && (f.batchAt > 0 || f.walker.Remaining() > 0) {
		limit = min(limit, max(f.wanted()-f.seen, 0))
	}
	f.seen += limit
	return limit
}

// see takes the next piece. Call next until that returns false.
func (f *follower) see(piece []byte) {
	f.data, f.at = piece, f.seen-len(f.carried)
	if len(f.carried) > 0 {
		f.data, f.carried = append(f.carried, piece...), nil
	}
	f.seen += len(piece)
	f.active = f.active && f.at <= f.wanted()
}

func (f *follower) next() (schema.Field, bool) {
	switch {
	case !f.active:
	case f.batchAt > 0 && f.batchAt+batchHeaderBytes > f.seen:
	case f.batchAt > 0:
		header := f.data[f.batchAt-f.at:]
		f.batchAt = 0
		f.endAfterRecords()
		field := schema.Field{Kind: batchCount}
		if header[magicAt] == batchMagic {
			field.Number = max(int(int32(binary.BigEndian.Uint32(header[recordCountAt:]))), 0)
		}
		return field, true
	default:
		field, err := f.walker.Next(f.data, f.at)
		if err != nil || field.Kind == schema.End {
			f.active = errors.Is(err, wire.ErrTruncated)
			break
		}
		if field.Kind == schema.Records && f.batches && field.Number >= batchHeaderBytes {
			f.batchAt = field.End - field.Number
		} else if field.Kind == schema.Records {
			f.endAfterRecords()
		}
		return field, true
	}
	if f.active && f.wanted() < f.seen {
		f.carried = slices.Clone(f.data[f.wanted()-f.at:])
	}
	f.data = nil
	return schema.Field{}, false
}

// endAfterRecords saves a read for the last few bytes of a large message.
func (f *follower) endAfterRecords() { f.active = f.walker.Remaining() >= minPartitionBytes }
