package workload

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"time"
)

const (
	stampBytes = 16
	// corpusBytes is larger than a batch usually is, so a codec finds nothing to share between its records.
	corpusBytes = 4 << 20
)

// A stamp opens each record's value. It says which record this is, and so what the rest must be.
type stamp struct {
	lane     uint32 // one writer's stream to one partition
	sequence uint32 // within the lane
	intended time.Duration
}

// A corpus makes and checks values: a stamp, then random bytes, then zeros.
type corpus struct {
	random      []byte
	zeros       []byte
	randomBytes int // in each value
}

func newCorpus(recordBytes int, compressibility float64) corpus {
	zeros := min(int(compressibility*float64(recordBytes)), recordBytes-stampBytes)
	c := corpus{zeros: make([]byte, zeros), randomBytes: recordBytes - stampBytes - zeros}
	c.random = make([]byte, corpusBytes+c.randomBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(c.random) // never fails
	return c
}

func (c corpus) randomPart(s stamp) []byte {
	const laneStride = 104729 // a prime, to start each lane somewhere else
	start := (uint64(s.lane)*laneStride + uint64(s.sequence)*uint64(c.randomBytes)) % corpusBytes
	return c.random[start:][:c.randomBytes]
}

func (c corpus) appendValue(value []byte, s stamp) []byte {
	value = binary.BigEndian.AppendUint32(value, s.lane)
	value = binary.BigEndian.AppendUint32(value, s.sequence)
	value = binary.BigEndian.AppendUint64(value, uint64(s.intended))
	return append(append(value, c.randomPart(s)...), c.zeros...)
}

// check reports whether appendValue could have made the value.
func (c corpus) check(value []byte) (stamp, bool) {
	if len(value) != stampBytes+c.randomBytes+len(c.zeros) {
		return stamp{}, false
	}
	s := stamp{binary.BigEndian.Uint32(value), binary.BigEndian.Uint32(value[4:]), time.Duration(binary.BigEndian.Uint64(value[8:]))}
	random, zeros := value[stampBytes:][:c.randomBytes], value[stampBytes+c.randomBytes:]
	return s, bytes.Equal(random, c.randomPart(s)) && bytes.Equal(zeros, c.zeros)
}
