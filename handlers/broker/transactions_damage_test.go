package broker

import (
	"errors"
	"io"
	"math"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/wire"
)

const damagedPartition = "data/a-0/"

// A damage spoils the batch at an offset of topic a, on a disk that no server uses.
type damage func(t *testing.T, disk *simulated.Disk, offset int64) *simulated.Disk

var damages = map[string]damage{
	"a repair": repairAt,
	"a repair after a reboot": func(t *testing.T, disk *simulated.Disk, offset int64) *simulated.Disk {
		return repairAt(t, disk, offset).AfterPowerCut(0)
	},
	"a short file": func(t *testing.T, disk *simulated.Disk, offset int64) *simulated.Disk {
		changeLog(t, disk, offset, filesystem.File.Truncate)
		return disk
	},
}

func repairAt(t *testing.T, disk *simulated.Disk, offset int64) *simulated.Disk {
	changeLog(t, disk, offset, func(file filesystem.File, position int64) error {
		_, err := file.WriteAt([]byte("damage"), position+wire.BatchHeaderSize)
		return err
	})
	must(t, errors.Join(disk.Remove(damagedPartition+"recovery-point"), disk.Remove(damagedPartition+"synced"), disk.SyncDirectory("data/a-0")))
	return disk
}

func changeLog(t *testing.T, disk *simulated.Disk, offset int64, change func(file filesystem.File, position int64) error) {
	file, err := disk.Open(damagedPartition+"00000000000000000000.log", filesystem.Existing)
	must(t, err)
	contents, err := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
	must(t, err)
	var position int64
	for _, batch := range batchesIn(t, contents)[:offset] { // each has one record
		position += int64(batch.Size())
	}
	must(t, errors.Join(change(file, position), file.Sync(), file.Close()))
}

// underEachDamage gives a test a function that damages the log at an offset, and connects the producer again.
func underEachDamage(t *testing.T, test func(t *testing.T, s *server, p *transactor, damageAt func(offset int64))) {
	for name, spoil := range damages {
		t.Run(name, func(t *testing.T) {
			inBothVersions(t, nil, func(t *testing.T, s *server, c *connection, version int) {
				p := c.transactor("writer", version, longEnough)
				test(t, s, p, func(offset int64) {
					s.restart(t)
					s.restartOn(t, spoil(t, s.disk.AfterKill(), offset))
					p.connection = s.dial(t)
				})
			})
		})
	}
}

func TestRecordsWhoseAbortMarkerIsCutDoNotTakeALaterCommit(t *testing.T) {
	underEachDamage(t, func(t *testing.T, s *server, p *transactor, damageAt func(int64)) {
		p.write("a", "aborted")
		p.end(false)
		p.write("a", "cut") // its sync lets the coordinator forget the abort
		p.end(true)
		damageAt(1)
		expect(t, "records", p.committedValues("a"), "")
		p.produce("a", batchOf(t, "behind"))
		s.restartOn(t, s.disk.AfterPowerCut(0))
		expect(t, "records after a restart", s.dial(t).committedValues("a"), "behind")
	})
}

func TestRecordsWhoseAbortMarkerIsCutDoNotJoinAnOpenTransaction(t *testing.T) {
	underEachDamage(t, func(t *testing.T, s *server, p *transactor, damageAt func(int64)) {
		p.write("a", "aborted")
		p.end(false)
		p.write("a", "cut")
		p.write("b", "open")
		damageAt(1)
		if p.version == 1 {
			expectCode(t, "the commit", p.tryEnd(true), wire.ProducerFenced)
			expect(t, "records elsewhere", p.committedValues("b"), "")
		}
		p = p.transactor("writer", p.version, longEnough)
		p.write("a", "next")
		s.restart(t)
		p.connection = s.dial(t)
		p.end(true)
		expect(t, "records", p.committedValues("a"), "next")
	})
}

func TestATransactionThatDamageHasShortenedCannotCommit(t *testing.T) {
	underEachDamage(t, func(t *testing.T, _ *server, p *transactor, damageAt func(int64)) {
		for _, value := range []string{"kept", "damaged", "cut"} {
			p.write("a", value)
		}
		damageAt(1)
		expectCode(t, "the commit", p.tryEnd(true), afterAbort(p.version))
		expect(t, "records", p.committedValues("a"), "")
	})
}

func TestACommitThatTheCoordinatorKnowsOutlivesItsMarker(t *testing.T) {
	underEachDamage(t, func(t *testing.T, _ *server, p *transactor, damageAt func(int64)) {
		p.write("a", "committed")
		p.end(true)
		p.produce("a", batchOf(t, "cut"))
		damageAt(1)
		expect(t, "records", p.committedValues("a"), "committed")
		p.write("b", "next")
	})
}
