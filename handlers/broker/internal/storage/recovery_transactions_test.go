package storage_test

import (
	"strings"
	"testing"
)

// repairAfterDamage damages a byte of the first segment, and starts as an operator does who accepts the loss.
func (r *rig) repairAfterDamage(position int) {
	disk := r.stop()
	flip(r.t, disk, firstLog, position)
	check(r.t, disk.Remove(directory+"/events-0/recovery-point"))
	check(r.t, disk.Remove(directory+"/events-0/synced"))
	r.openOn(disk)
}

func (r *rig) firstSegmentBytes() int {
	return len(contents(r.t, r.disk, firstLog))
}

func TestARepairThatCutsAMarkerDoesNotJoinTwoTransactions(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "400"})
	r.within(1, "", "aborted")
	position := r.firstSegmentBytes() + 30
	r.append(batchOf(record{key: "filler", timestamp: epoch}))
	r.mark(1, false)
	r.pad()
	r.within(1, "", "committed")
	r.mark(1, true)
	r.sync()
	r.repairAfterDamage(position)
	r.wantCommitted("committed")
	r.wantLogged("aborting a transaction whose marker may have been cut")
	r.cutPower()
	r.wantCommitted("committed")
	disk := r.stop()
	check(t, disk.Remove(directory+"/events-0/recovery-point"))
	check(t, disk.Remove(directory+"/events-0/synced"))
	r.openOn(disk)
	r.wantCommitted("committed")
}

func TestARepairWithTooFewOffsetsForItsMarkersShowsNoAbortedRecord(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "400"})
	r.within(1, "", "open")
	r.within(2, "", "aborted")
	position := r.firstSegmentBytes() + 30
	r.mark(2, false)
	r.append(batchOf(record{key: "filler", value: strings.Repeat("f", 300), timestamp: epoch}))
	r.mark(1, false)
	r.within(2, "", "joined")
	r.mark(2, true)
	r.within(2, "", "later")
	r.mark(2, true)
	r.sync()
	r.repairAfterDamage(position)
	r.wantCommitted("later")
	r.wantLogged("turning a commit into an abort")
	disk := r.stop()
	check(t, disk.Remove(directory+"/events-0/recovery-point"))
	r.openOn(disk)
	r.wantCommitted("later")
}

func TestARepairOfAMissingSegmentShowsNoAbortedRecord(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "400"})
	roll := func() int64 {
		return r.append(batchOf(record{key: "filler", value: strings.Repeat("f", 240), timestamp: epoch})).BaseOffset
	}
	r.within(1, "", strings.Repeat("aborted", 10))
	missing := roll()
	r.mark(1, false)
	roll()
	for _, value := range []string{"joined", "later"} {
		r.within(1, "", value)
		r.mark(1, true)
	}
	disk := r.stop()
	for _, name := range []string{segmentPath(int(missing), ".log"), partitionPath + "recovery-point", partitionPath + "synced"} {
		check(t, disk.Remove(name))
	}
	r.openOn(disk)
	r.wantCommitted("later")
}
