package storage_test

import (
	"path"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

// wantEpochs checks the answer for each epoch from 0 to the current one, as pairs of the epoch known and its end.
func (r *rig) wantEpochs(want ...[2]int64) {
	r.t.Helper()
	var got [][2]int64
	for asked := range r.log().LeaderEpoch() + 1 {
		known, end := r.log().EndOfEpoch(asked)
		got = append(got, [2]int64{int64(known), end})
	}
	same(r.t, "ends of the epochs", got, want)
	check(r.t, auditEpochs(r.log()))
}

func TestEpochsEndWhereAPowerCutLeftThem(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(4)
	r.sync()
	r.fill(6)
	r.cutPower()
	r.wantEpochs([2]int64{0, 4}, [2]int64{1, 4})
	r.fill(20)
	r.wantEpochs([2]int64{0, 4}, [2]int64{1, gap + 24})
	r.cutPower() // takes all of epoch 1
	r.fill(3)
	for _, interrupt := range []func(){r.kill, r.restart} {
		interrupt()
		r.fill(1)
	}
	r.wantEpochs([2]int64{0, 4}, [2]int64{0, 4}, [2]int64{2, 2*gap + 7}, [2]int64{3, 2*gap + 8}, [2]int64{4, 2*gap + 9})
	same(t, "epoch of the next record", r.log().EpochAt(2*gap+9), 4)
}

func TestEpochHistoryFollowsADamagedLog(t *testing.T) {
	for name, test := range map[string]struct {
		damage func(*rig) error
		want   [][2]int64
	}{
		"no recovery point": {
			func(r *rig) error { return r.disk.Remove(path.Join(path.Dir(firstLog), "recovery-point")) },
			[][2]int64{{0, 2}, {1, 5}, {2, 6}},
		},
		"a lost end": {
			func(r *rig) error { put(t, r.disk, firstLog, contents(t, r.disk, firstLog)[:batchBytes]); return nil },
			[][2]int64{{0, 1}, {0, 1}, {2, 2*gap + 2}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.create(nil)
			r.fill(2)
			r.restart()
			r.fill(3)
			r.disk = r.stop()
			check(t, test.damage(r))
			r.openOn(r.disk)
			r.fill(1)
			r.wantEpochs(test.want...)
		})
	}
}

func TestDamagedStampDoesNotEnterTheHistory(t *testing.T) {
	const stampAt = 12
	r := newRig(t)
	r.create(nil)
	r.fill(2)
	disk := r.disk.AfterKill()
	flip(t, disk, firstLog, batchBytes+stampAt)
	r.openOn(disk)
	r.fill(1)
	same(t, "epochs", [2]int32{r.log().EpochAt(1), r.log().EpochAt(2)}, [2]int32{0, 1})
}

func TestNoBatchIsStampedWithAnEpochThatAFullDiskKeptFromBeingSaved(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(1)
	disk := r.stop()
	disk.SetFreeSpace(0)
	r.openOn(disk)
	_, err := r.log().Append(batchOf(record{value: "v"}))
	wantError(t, err, storage.ErrStorage)
	r.wantLogged("cannot save the leader epoch")

	disk.SetFreeSpace(-1)
	r.fill(1)
	r.cutPower()
	r.wantEpochs([2]int64{0, 1}, [2]int64{0, 1}, [2]int64{2, 1})
}

func TestEpochHistoryForgetsItsOldestEntries(t *testing.T) {
	const remembered = 256
	r := newRig(t)
	r.create(nil)
	for written := range int32(remembered + 1) {
		r.append(batchOf(record{value: "v"}))
		r.restart()
		if written == remembered-1 {
			same(t, "the first epoch, at the limit", r.log().EpochAt(0), 0)
		}
	}
	same(t, "the first epochs, past it", [2]int32{r.log().EpochAt(0), r.log().EpochAt(1)}, [2]int32{-1, 1})
}
