package producer

import (
	"encoding/binary"
	"math"
)

// A Partitioner picks a record's partition, from 0 to below count, or returns [Sticky]. It sees the serialized key
// and value, which it must not change or keep, and must be safe for concurrent use.
type Partitioner func(topic string, key, value []byte, count int32) int32

// Sticky, from a Partitioner, leaves the choice to the producer. It stays with one partition that has a leader for a
// batch's worth of bytes, which makes for full batches, and then moves to another at random.
const Sticky int32 = -1

// HashKey is the default Partitioner. It puts a key where Kafka's Java producer does, and is [Sticky] for a record
// whose key is null.
func HashKey(_ string, key, _ []byte, count int32) int32 {
	if key == nil {
		return Sticky
	}
	return int32(murmur2(key)&math.MaxInt32) % count
}

// murmur2 is the 32-bit MurmurHash2 with Kafka's seed.
func murmur2(data []byte) uint32 {
	const seed, multiplier = 0x9747b28c, 0x5bd1e995
	hash := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		word := binary.LittleEndian.Uint32(data) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	if len(data) > 0 {
		for i, b := range data {
			hash ^= uint32(b) << (8 * i)
		}
		hash *= multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}
