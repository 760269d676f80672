package assignor

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func everybody(members int) []int {
	all := make([]int, members)
	for i := range all {
		all[i] = i
	}
	return all
}

// holders checks that each partition has gone to exactly one of its subscribers.
func holders(t *testing.T, topics []Topic, shares [][]Partition) map[Partition]int {
	t.Helper()
	owners, given, wanted := make(map[Partition]int), 0, 0
	for member, share := range shares {
		if !slices.IsSortedFunc(share, Compare) {
			t.Fatalf("the share of member %d is not sorted", member)
		}
		for _, p := range share {
			owners[p] = member
			given++
		}
	}
	for _, topic := range topics {
		for index := range topic.Partitions {
			if owner, ok := owners[Partition{topic.ID, index}]; !ok || !slices.Contains(topic.Subscribers, owner) {
				t.Fatalf("partition %d of %+v has no subscriber in %v", index, topic, shares)
			}
			wanted++
		}
	}
	if given != wanted {
		t.Fatalf("%d partitions were given, of %d", given, wanted)
	}
	return owners
}

func TestRangeGivesTheSameIndexesOfEachTopic(t *testing.T) {
	topics := []Topic{{[16]byte{1}, 5, everybody(3)}, {[16]byte{2}, 5, everybody(3)}, {[16]byte{3}, 1, []int{1, 2}}}
	var got []string
	for _, share := range Range(topics, make([][]Partition, 3)) {
		text := ""
		for _, p := range share {
			text += fmt.Sprintf("%d/%d ", p.Topic[0], p.Index)
		}
		got = append(got, text)
	}
	if want := []string{"1/0 1/1 2/0 2/1 ", "1/2 1/3 2/2 2/3 3/0 ", "1/4 2/4 "}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestUniformMovesNoMoreThanBalanceNeeds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		topics := []Topic{{ID: [16]byte{1}, Partitions: 1 + random.Int32N(40)}, {ID: [16]byte{2}, Partitions: 1 + random.Int32N(40)}}
		total := int(topics[0].Partitions + topics[1].Partitions)
		var shares [][]Partition
		for range 12 {
			if len(shares) > 1 && random.IntN(3) == 0 {
				shares = shares[1:]
			} else {
				shares = append(shares, nil)
			}
			topics[0].Subscribers, topics[1].Subscribers = everybody(len(shares)), everybody(len(shares))
			next := Uniform(topics, shares)
			owners, quota, extra := holders(t, topics, next), total/len(shares), total%len(shares)
			kept, keepable, large := 0, 0, 0
			for member, share := range shares {
				if size := len(next[member]); size != quota && size != quota+1 {
					t.Fatalf("one of %d members has %d of %d partitions", len(shares), size, total)
				}
				keepable += min(len(share), quota)
				if len(share) > quota {
					large++
				}
				for _, p := range share {
					if owners[p] == member {
						kept++
					}
				}
			}
			if keepable += min(large, extra); kept != keepable {
				t.Fatalf("%d partitions stayed, where %d could", kept, keepable)
			}
			shares = next
		}
	}
}

func TestUniformLeavesNoMoveThatWouldNarrowAGap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	shares := make([][]Partition, 8)
	for range 500 {
		var topics []Topic
		for id := range byte(1 + random.IntN(6)) {
			subscribers := random.Perm(len(shares))[:1+random.IntN(len(shares))]
			slices.Sort(subscribers)
			topics = append(topics, Topic{[16]byte{id}, 1 + random.Int32N(30), subscribers})
		}
		shares = Uniform(topics, shares)
		for p, owner := range holders(t, topics, shares) {
			for _, other := range topics[p.Topic[0]].Subscribers {
				if len(shares[owner]) > len(shares[other])+1 {
					t.Fatalf("%v should go from a member with %d to one with %d", p, len(shares[owner]), len(shares[other]))
				}
			}
		}
		if again := Uniform(topics, shares); !slices.EqualFunc(again, shares, slices.Equal) {
			t.Fatalf("with nothing changed, %v became %v", shares, again)
		}
	}
}

func TestUniformSharesEachTopicWithANewcomer(t *testing.T) {
	topics := []Topic{{[16]byte{1}, 4, []int{0}}, {[16]byte{2}, 4, []int{0}}}
	shares := append(Uniform(topics, make([][]Partition, 1)), nil)
	topics[0].Subscribers, topics[1].Subscribers = everybody(2), everybody(2)
	if got := Uniform(topics, shares)[1]; got[1].Topic != topics[0].ID || got[2].Topic != topics[1].ID {
		t.Fatalf("the newcomer got %v", got)
	}
}

func BenchmarkUniformAfterAJoin(b *testing.B) {
	const members = 1000
	topics := make([]Topic, 100)
	for i := range topics {
		topics[i] = Topic{[16]byte{byte(i)}, 1000, everybody(members - 1)}
	}
	shares := Uniform(topics, make([][]Partition, members))
	for i := range topics {
		topics[i].Subscribers = everybody(members)
	}
	for b.Loop() {
		Uniform(topics, shares)
	}
}
