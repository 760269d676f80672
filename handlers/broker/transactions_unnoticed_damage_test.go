package broker

import (
	"errors"
	"fmt"
	"io"
	"math"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/wire"
)

// A power cut takes the newest contents of the synced file, so damage to what was synced last passes for a torn write.

var spoilers = map[string]func(file filesystem.File, position int64) error{
	"bad bytes": func(file filesystem.File, position int64) error {
		_, err := file.WriteAt([]byte("damage"), position+wire.BatchHeaderSize)
		return err
	},
	"a short file": filesystem.File.Truncate,
}

// underEachUnnoticedDamage gives a test a function that cuts the power, damages topic a at an offset, and connects the producer again.
func underEachUnnoticedDamage(t *testing.T, test func(t *testing.T, s *server, p *transactor, damageAt func(offset int64))) {
	for name, spoil := range spoilers {
		t.Run(name, func(t *testing.T) {
			inBothVersions(t, nil, func(t *testing.T, s *server, c *connection, version int) {
				p := c.transactor("writer", version, longEnough)
				test(t, s, p, func(offset int64) {
					disk := s.disk.AfterPowerCut(0)
					changeLog(t, disk, offset, spoil)
					s.restartOn(t, disk)
					p.connection = s.dial(t)
				})
			})
		})
	}
}

func TestAnAbortMarkerThatLooksTornDoesNotTakeALaterCommit(t *testing.T) {
	underEachUnnoticedDamage(t, func(t *testing.T, _ *server, p *transactor, damageAt func(int64)) {
		p.write("a", "committed")
		p.end(true)
		p.write("a", "aborted")
		p.end(false)
		p.write("a", "cut")
		p.end(true)
		damageAt(3)
		p.produce("a", batchOf(t, "behind"))
		expect(t, "records", p.committedValues("a"), "committed behind")
	})
}

func TestAnAbortMarkerThatLooksTornDoesNotJoinALaterTransaction(t *testing.T) {
	underEachUnnoticedDamage(t, func(t *testing.T, s *server, p *transactor, damageAt func(int64)) {
		p.produce("a", batchOf(t, "before"))
		s.restart(t)
		p.connection = s.dial(t)
		p.write("a", "aborted")
		p.end(false)
		p.produce("a", batchOf(t, "cut")) // syncs the marker
		p.write("b", "first")
		p.end(true)
		s.restartOn(t, s.disk.AfterKill())
		p.connection = s.dial(t)
		p.write("b", "second")
		p.end(true)
		p.write("b", "third")
		damageAt(2)
		p.end(true)
		p.produce("a", batchOf(t, "behind"))
		expect(t, "records", p.committedValues("a"), "before behind")
		expect(t, "records elsewhere", p.committedValues("b"), "first second third")
	})
}

func TestTheEarlierOfTwoAbortMarkersMayLookTorn(t *testing.T) {
	underEachUnnoticedDamage(t, func(t *testing.T, _ *server, p *transactor, damageAt func(int64)) {
		for _, commit := range []bool{false, true, false, true, true} {
			p.write("a", "hidden")
			p.end(commit)
		}
		p.write("b", "open")
		damageAt(1)
		p.end(true)
		p.produce("a", batchOf(t, "behind"))
		expect(t, "records", p.committedValues("a"), "behind")
	})
}

func TestACommitWhoseRecordsLookTornShowsNoneOfThem(t *testing.T) {
	underEachUnnoticedDamage(t, func(t *testing.T, _ *server, p *transactor, damageAt func(int64)) {
		p.write("a", "half")
		p.write("a", "damaged")
		p.end(true)
		damageAt(1)
		p.produce("a", batchOf(t, "behind"))
		expect(t, "records", p.committedValues("a"), "behind")
	})
}

// cutLastDecision damages the journal's last batch.
func cutLastDecision(t *testing.T, disk *simulated.Disk, spoil func(filesystem.File, int64) error) {
	file, err := disk.Open("data/__consumer_offsets-0/00000000000000000000.log", filesystem.Existing)
	must(t, err)
	contents, err := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
	must(t, err)
	batches := batchesIn(t, contents)
	must(t, errors.Join(spoil(file, int64(len(contents)-batches[len(batches)-1].Size())), file.Sync(), file.Close()))
}

func TestAnAbortWhoseDecisionLooksTornStaysAnAbort(t *testing.T) {
	for name, spoil := range spoilers {
		t.Run(name, func(t *testing.T) {
			inBothVersions(t, nil, func(t *testing.T, s *server, c *connection, version int) {
				p := c.transactor("writer", version, longEnough)
				p.write("a", "aborted")
				p.end(false)
				disk := s.disk.AfterPowerCut(0)
				cutLastDecision(t, disk, spoil)
				s.restartOn(t, disk)
				p.connection = s.dial(t)
				if version == 2 { // the coordinator has lost the producer's new epoch
					expectCode(t, "the commit", p.tryEnd(true), wire.ProducerFenced)
					p = p.transactor("writer", version, longEnough)
				}
				p.write("a", "next")
				p.end(true)
				expect(t, "records", p.committedValues("a"), "next")
			})
		})
	}
}

func TestAProducerRemembersFewAborts(t *testing.T) {
	const small = 4 << 10
	s := startServer(t)
	c := s.dial(t)
	p := c.transactor("writer", 1, longEnough)
	c.createTopic("busy", 1)
	for range 100 {
		p.write("busy", "aborted")
		p.end(false)
	}
	expect(t, "one partition's aborts take little room", s.broker.Stats().TransactionStateBytes < small, true)
	for i := range 300 {
		c.createTopic(fmt.Sprint(i), 1)
		p.write(fmt.Sprint(i), "aborted")
	}
	p.end(false)
	p.write("busy", "committed")
	p.end(true)
	eventually(t, "recovery points have released many partitions' aborts", func() bool {
		p.write("busy", "committed")
		p.end(true)
		return s.broker.Stats().TransactionStateBytes < 32<<10
	})
}
