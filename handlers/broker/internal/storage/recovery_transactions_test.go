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

func TestARepairNamesTheTransactionsThatItHasNoOffsetToAbort(t *testing.T) {
	r := newRig(t)
	r.create(configs{"segment.bytes": "400"})
	r.within(1, "", "first")
	r.within(2, "", "second")
	position := r.firstSegmentBytes() + 30
	r.append(batchOf(record{key: "filler", timestamp: epoch}))
	r.append(batchOf(record{key: "filler", value: strings.Repeat("f", 300), timestamp: epoch}))
	r.mark(2, true)
	r.sync()
	r.repairAfterDamage(position)
	r.wantLogged("a transaction is open where the log is cut")
	r.wantCommitted("second")
}
