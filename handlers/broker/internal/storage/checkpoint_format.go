package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
)

// Neither name has a suffix that Kafka's tools would parse as theirs.
const (
	checkpointName = "recovery-point"
	syncedName     = "synced"

	checksumBytes = 4
	noSwap        = -1
)

// checkpoint is all that a log keeps in memory, as of its recovery point. On
// disk it is these structures in order, big-endian and packed, each list
// after its length, and then a CRC-32C. Changing any of them changes the format.
type checkpoint struct {
	checkpointHeader
	segments  []savedSegment
	producers []producer
	marks     []cleanedMark
	epochs    []epochStart
}

type checkpointHeader struct {
	Start, End int64 // End is the recovery point
	Cleaned    int64 // see cleanedState
	// Swap is the base of a segment that compaction has rewritten, or noSwap.
	// If files with the cleaned suffix exist for it, they are the ones described.
	Swap int64
}

type savedSegment struct {
	Summary        summary
	Offsets, Times indexState
}

var errUnreadable = errors.New("its checksum or its layout is wrong")

func (c *checkpoint) encode() []byte {
	out := appendValue(nil, c.checkpointHeader)
	out = appendList(out, c.segments)
	out = appendList(out, c.producers)
	out = appendList(out, c.marks)
	return appendChecksum(appendList(out, c.epochs))
}

func decodeCheckpoint(contents []byte) (*checkpoint, error) {
	body, ok := stripChecksum(contents)
	reader, c := bytes.NewReader(body), &checkpoint{}
	ok = ok && binary.Read(reader, binary.BigEndian, &c.checkpointHeader) == nil &&
		readList(reader, &c.segments) && readList(reader, &c.producers) && readList(reader, &c.marks) && readList(reader, &c.epochs)
	if !ok || reader.Len() > 0 || !c.consistent() {
		return nil, errUnreadable
	}
	return c, nil
}

// consistent checks what the rest of the package relies on without looking.
func (c *checkpoint) consistent() bool {
	var floor int64
	for _, saved := range c.segments {
		s := saved.Summary
		if s.Base < floor || s.Next < s.Base || s.Size < 0 || s.Size > math.MaxInt32 || saved.Offsets.Bytes < 0 || saved.Times.Bytes < 0 {
			return false
		}
		floor = s.Next
	}
	for _, p := range c.producers {
		if p.Count > rememberedBatches {
			return false
		}
	}
	previous := epochStart{noEpoch, -1}
	for _, e := range c.epochs {
		if e.Epoch <= previous.Epoch || e.Offset <= previous.Offset || e.Offset >= c.End {
			return false
		}
		previous = e
	}
	return c.Start >= 0 && c.Start <= c.End && floor <= c.End
}

func appendValue[T any](out []byte, value T) []byte {
	out, err := binary.Append(out, binary.BigEndian, value)
	if err != nil {
		panic("storage: a checkpoint structure has no fixed size: " + err.Error())
	}
	return out
}

func appendList[T any](out []byte, list []T) []byte {
	return appendValue(binary.BigEndian.AppendUint32(out, uint32(len(list))), list)
}

func readList[T any](reader *bytes.Reader, list *[]T) bool {
	var count uint32
	var element T
	if binary.Read(reader, binary.BigEndian, &count) != nil || int64(count)*int64(binary.Size(element)) > int64(reader.Len()) {
		return false
	}
	*list = make([]T, count)
	return count == 0 || binary.Read(reader, binary.BigEndian, *list) == nil
}

func appendChecksum(body []byte) []byte {
	return binary.BigEndian.AppendUint32(body, crc32.Checksum(body, castagnoli))
}

func stripChecksum(contents []byte) (body []byte, ok bool) {
	if len(contents) < checksumBytes {
		return nil, false
	}
	body = contents[:len(contents)-checksumBytes]
	return body, crc32.Checksum(body, castagnoli) == binary.BigEndian.Uint32(contents[len(body):])
}

func encodeSynced(offset int64) []byte {
	return appendChecksum(binary.BigEndian.AppendUint64(make([]byte, 0, 8+checksumBytes), uint64(offset)))
}

// decodeSynced takes a torn file for zero, which is always true.
func decodeSynced(contents []byte) int64 {
	if body, ok := stripChecksum(contents); ok && len(body) == 8 {
		return max(int64(binary.BigEndian.Uint64(body)), 0)
	}
	return 0
}
