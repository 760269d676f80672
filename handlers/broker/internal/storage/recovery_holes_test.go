package storage_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/wire"
)

// unguidings are the ways in which a start comes to read a whole log.
var unguidings = map[string]func(testing.TB, *simulated.Disk){
	"a repair": func(t testing.TB, disk *simulated.Disk) {
		check(t, disk.Remove(partitionPath+"recovery-point"))
		check(t, disk.Remove(partitionPath+"synced"))
	},
	"no recovery point":        func(t testing.TB, disk *simulated.Disk) { check(t, disk.Remove(partitionPath+"recovery-point")) },
	"a damaged recovery point": func(t testing.TB, disk *simulated.Disk) { flip(t, disk, partitionPath+"recovery-point", 3) },
}

func smallSegments(policy string) configs {
	return configs{"segment.bytes": "400", "cleanup.policy": policy, "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}
}

// beginSegment appends a record that does not fit after a transaction's, and returns its offset.
func (r *rig) beginSegment() int64 {
	return r.append(batchOf(record{key: "filler", value: strings.Repeat("f", 240), timestamp: epoch})).BaseOffset
}

// asEarlierVersions makes a directory look as if its records predate the rule for the ends of compacted segments.
func asEarlierVersions(t testing.TB, disk *simulated.Disk) {
	var fields map[string]any
	check(t, json.Unmarshal(contents(t, disk, directory+"/headgate.json"), &fields))
	delete(fields, "segment_ends_since")
	changed, err := json.Marshal(fields)
	check(t, err)
	put(t, disk, directory+"/headgate.json", changed)
}

func TestALostSegmentShowsNoAbortedRecord(t *testing.T) {
	losses := map[string]func(*simulated.Disk, string){
		"missing": func(disk *simulated.Disk, name string) { check(t, disk.Remove(name)) },
		"empty":   func(disk *simulated.Disk, name string) { put(t, disk, name, nil) },
		"short": func(disk *simulated.Disk, name string) {
			whole := contents(t, disk, name)
			put(t, disk, name, whole[:len(whole)-wire.MarkerSize])
		},
	}
	for _, policy := range []string{"compact", "delete"} {
		for how, unguide := range unguidings {
			for loss, lose := range losses {
				t.Run(policy+"/"+how+"/"+loss, func(t *testing.T) {
					r := newRig(t)
					r.create(smallSegments(policy))
					r.within(1, "a", strings.Repeat("aborted", 10))
					lost := r.beginSegment()
					r.mark(1, false)
					r.beginSegment()
					for _, value := range []string{"joined", "later"} {
						r.within(1, value, value)
						r.mark(1, true)
					}
					disk := r.stop()
					lose(disk, segmentPath(int(lost), ".log"))
					unguide(t, disk)
					r.openOn(disk)
					r.wantCommitted("later")
					r.cutPower()
					r.wantCommitted("later")
				})
			}
		}
	}
}

// Earlier versions left holes inside transactions, which must still pass for compaction's.
func TestAHoleFromAnEarlierVersionIsJudgedByTheProducersEpoch(t *testing.T) {
	value := strings.Repeat("first", 14)
	for nextEpoch, want := range [][]string{{value, "second", "later"}, {"later"}} {
		r := newRig(t)
		r.create(smallSegments("compact"))
		r.within(1, "a", value)
		hole := r.beginSegment()
		r.beginSegment()
		for _, value := range []string{"second", "later"} {
			r.append(inTransaction(1, int16(nextEpoch), -1, record{key: value, value: value, timestamp: epoch}))
			r.mark(1, true)
		}
		disk := r.stop()
		asEarlierVersions(t, disk)
		check(t, disk.Remove(segmentPath(int(hole), ".log")))
		unguidings["a repair"](t, disk)
		r.openOn(disk)
		r.wantCommitted(want...)
	}
}

// Whatever compaction has done, reading the whole log hides nothing, and losing any inner segment shows nothing aborted.
func TestHolesOfCompactionAreToldFromLostSegments(t *testing.T) {
	for seed := range uint64(20) {
		r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
		r.create(smallSegments("compact"))
		pending, aborted := map[int64][]string{}, map[string]bool{}
		end := func(producer int64, commit bool) {
			r.mark(producer, commit)
			for _, value := range pending[producer] {
				aborted[value] = !commit
			}
			delete(pending, producer)
		}
		for step := range 150 {
			producer, value := random.Int64N(3), fmt.Sprint(step)
			switch choice := random.IntN(20); {
			case choice < 7:
				r.within(producer, fmt.Sprint(random.IntN(40)), value)
				pending[producer] = append(pending[producer], value)
			case choice < 14:
				r.append(batchOf(record{key: "often", value: value, timestamp: epoch}))
			case choice < 19 || step > 110:
				end(producer, random.IntN(2) == 0)
			default:
				r.clock.Add(1)
				r.maintain()
			}
		}
		for producer := range int64(3) {
			end(producer, true)
		}
		if seed%2 == 0 {
			_, err := r.SetConfigs("events", configs{"cleanup.policy": "delete"})
			check(t, err)
		}
		want, err := readCommitted(r.log(), 0, 1<<20)
		check(t, err)
		whole := r.stop()
		segments := slices.Sorted(maps.Keys(tree(t, whole, directory+"/events-0", ".log")))
		for how, unguide := range unguidings {
			disk := whole.AfterKill()
			unguide(t, disk)
			r.openOn(disk)
			got, err := readCommitted(r.log(), 0, 1<<20)
			check(t, err)
			same(t, "records after "+how, got, want)
			for _, name := range segments[1 : len(segments)-1] {
				disk := whole.AfterKill()
				unguide(t, disk)
				check(t, disk.Remove(name))
				r.openOn(disk)
				got, err := readCommitted(r.log(), 0, 1<<20)
				check(t, err)
				if i := slices.IndexFunc(got, func(each record) bool { return aborted[each.value] }); i >= 0 {
					t.Fatalf("seed %d, %s, without %s: %v was aborted", seed, how, name, got[i])
				}
			}
		}
	}
}
