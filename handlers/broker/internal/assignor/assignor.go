// Package assignor divides the partitions of a consumer group's topics among its members, as Kafka's server-side
// assignors do. It has no state, and the same input gives the same result.
package assignor

import (
	"bytes"
	"cmp"
	"slices"
)

// Partition names a partition by its topic's id.
type Partition struct {
	Topic [16]byte
	Index int32
}

// Compare orders partitions by topic, and then by index.
func Compare(a, b Partition) int {
	return cmp.Or(bytes.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Index, b.Index))
}

// Topic is a topic that somebody reads.
type Topic struct {
	ID          [16]byte
	Partitions  int32
	Subscribers []int // indexes of members, ascending; at least one
}

// An Assignor gives each partition of the topics to one of its subscribers. Previous has what each member was last
// given, and the result has the same length, with each member's partitions sorted. The arguments are only read.
type Assignor func(topics []Topic, previous [][]Partition) [][]Partition

// Named returns the assignor with Kafka's name, or nil.
func Named(name string) Assignor {
	switch name {
	case "uniform":
		return Uniform
	case "range":
		return Range
	}
	return nil
}

// Range cuts each topic into consecutive runs, one for each subscriber in order. So members that read the same topics
// get the same indexes of those that are equally large, which a join of streams needs.
func Range(topics []Topic, previous [][]Partition) [][]Partition {
	shares := make([][]Partition, len(previous))
	for _, topic := range topics {
		each, extra := int(topic.Partitions)/len(topic.Subscribers), int(topic.Partitions)%len(topic.Subscribers)
		var next int32
		for place, member := range topic.Subscribers {
			count := each
			if place < extra {
				count++
			}
			for range count {
				shares[member] = append(shares[member], Partition{topic.ID, next})
				next++
			}
		}
	}
	return sorted(shares)
}

func sorted(shares [][]Partition) [][]Partition {
	for _, share := range shares {
		slices.SortFunc(share, Compare)
	}
	return shares
}
