package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/headgate-kafka/headgate/wire"
)

// MaxNameBytes is the longest string that old versions of the protocol, and the records, can carry.
const MaxNameBytes = math.MaxInt16

// A Kind is the first two bytes of a record's key. docs/storage.md states each one's layout.
type Kind uint16

// Kafka's own kinds, which its formatters can read.
const (
	Offset       Kind = 1
	ClassicGroup Kind = 2
)

// Headgate's kinds lie far above Kafka's, whose formatters skip what they do not know. Groups have those from 1000,
// and transactions those from 1100.
const (
	ConsumerGroup      Kind = 1000
	ConsumerProfile    Kind = 1001
	ConsumerAssignment Kind = 1002
	ConsumerPattern    Kind = 1003
	GroupConfigs       Kind = 1004
)

const (
	// Transaction is a transactional id.
	Transaction Kind = 1100
	// Marker is in no key. Its reader gets each control batch, as the Batch of an empty record.
	Marker Kind = math.MaxUint16
)

// Record is the newest state of its key. A nil Value deletes the key.
type Record struct {
	Key, Value []byte
	Batch      wire.Batch // that holds it; set only in a replay
}

// Size is about what the record adds to a batch.
func (r Record) Size() int { return len(r.Key) + len(r.Value) }

// ErrUnknownRecord stops a start: going on without the record would serve wrong state.
var ErrUnknownRecord = errors.New("unknown kind or version of record")

// Readers says who takes each kind of record in a replay. A reader borrows its record.
type Readers map[Kind]func(Record) error

// Read hands a record to the reader that its key names. No key names that of a [Marker], which expects a control batch.
func (readers Readers) Read(r Record) error {
	if len(r.Key) < 2 {
		return ErrUnknownRecord
	}
	kind := Kind(binary.BigEndian.Uint16(r.Key))
	if kind == Marker || readers[kind] == nil {
		return ErrUnknownRecord
	}
	return readers[kind](r)
}

// Replay reads the whole journal once, in order, for all the coordinators.
func (j *Journal) Replay(coordinators ...Readers) error {
	if j.log == nil {
		return nil
	}
	readers := make(Readers)
	for _, each := range coordinators {
		maps.Copy(readers, each)
	}
	err := j.log.Scan(0, func(batch []byte) error {
		if read := readers[Marker]; read != nil && wire.Batch(batch).IsControl() {
			return read(Record{Batch: batch})
		}
		for r, err := range wire.Batch(batch).Records() {
			if err == nil {
				err = readers.Read(Record{r.Key, r.Value, batch})
			}
			if err != nil {
				return fmt.Errorf("batch at offset %d: %w", wire.Batch(batch).BaseOffset(), err)
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("load %s: %w", Topic, err)
	}
	return nil
}
