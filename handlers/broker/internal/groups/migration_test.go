package groups

import (
	"testing"

	"github.com/headgate-kafka/headgate/wire"
)

func TestMigrationPolicyIsKept(t *testing.T) {
	for name, want := range map[string]struct{ upgrades, downgrades bool }{
		migrationBidirectional: {true, true}, migrationUpgrade: {true, false}, migrationDowngrade: {false, true}, migrationDisabled: {},
	} {
		f := newFixture(t, Config{ConsumerMigrationPolicy: name})
		old, modern := f.consumer("old"), f.reader("modern")
		old.join().joined()
		modern.note(modern.send(modern.request()).get(t))
		same(t, name+" upgrades", modern.code == wire.None, want.upgrades)
		old.leave(wire.None)

		modern.beat(wire.None)
		if old = f.consumer("old"); name == migrationDisabled {
			old.send().refused(wire.InconsistentGroupProtocol)
			continue
		}
		old.join().joined()
		modern.leave(leaveEpoch)
		f.restart()
		same(t, name+" downgrades", f.groups[testGroup] != nil, want.downgrades)
		old.heartbeat(wire.RebalanceInProgress)
	}
}

func (f *fixture) veteran(name string) *veteran {
	return &veteran{consumer: f.consumer(name), cooperative: true, mustJoin: true}
}

// run has the members take steps in turn until done.
func (f *fixture) run(done func() bool, members ...*veteran) {
	f.t.Helper()
	for step := 0; !done(); step++ {
		same(f.t, "the members get there", step < 100, true)
		members[step%len(members)].step()
		f.must(f.journal.Sync())
	}
}

// The leader has withheld a partition, so no assignment lists it, but its owner has yet to hear of that.
func TestUpgradeRespectsAPartitionThatIsBeingRevoked(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.veteran("a"), f.veteran("b")
	f.run(func() bool { return len(a.held) == 3 }, a)
	f.run(func() bool { return f.described().State == string(stable) && len(f.described().Members) == 2 }, a, b)
	same(t, "partitions that the first still reads", len(a.held), 3)
	b.leave(wire.None)
	modern := f.reader("modern").beat(wire.None).beat(wire.None)
	modern.wantTold("")
	f.run(func() bool { return len(modern.beat(wire.None).told) == 1 }, a)
	same(t, "partitions that it reads by then", len(a.held), 2)
}

func TestRoundOfADowngradeOutlastsARestart(t *testing.T) {
	f := newFixture(t, Config{})
	modern, old := f.reader("modern").beat(wire.None), f.veteran("old")
	f.run(func() bool { modern.letGo().beat(wire.None); return len(old.held) == 1 }, old)
	modern.leave(leaveEpoch)
	f.cutPower()
	f.wantGroup(preparing, 1)
	f.run(func() bool { return len(old.held) == 3 }, old)
}

func TestUpgradeInARoundAssignsWhatALeaverHad(t *testing.T) {
	f := newFixture(t, Config{})
	a, b := f.veteran("a"), f.veteran("b")
	f.run(func() bool { return len(a.held) == 2 && len(b.held) == 1 }, a, b)
	b.leave(wire.None)
	idle := f.reader("idle")
	idle.topics, idle.pattern = nil, "nothing"
	idle.beat(wire.None)
	f.run(func() bool { return len(a.held) == 3 }, a)
}
