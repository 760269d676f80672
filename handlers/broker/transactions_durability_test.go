package broker

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/wire"
)

func TestATransactionGoesOnThroughARestartAndEndsWhole(t *testing.T) {
	for name, restart := range map[string]func(*testing.T, *server){
		"a stop":      func(t *testing.T, s *server) { s.restart(t) },
		"a kill":      func(t *testing.T, s *server) { s.restartOn(t, s.disk.AfterKill()) },
		"a power cut": func(t *testing.T, s *server) { s.restartOn(t, s.disk.AfterPowerCut(0)) },
	} {
		for _, commit := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", commit ", commit), func(t *testing.T) {
				inBothVersions(t, nil, func(t *testing.T, s *server, c *connection, version int) {
					p := c.transactor("writer", version, longEnough)
					p.write("a", "before")
					if version == 1 {
						expectCode(t, "adding a partition", p.enlist("b", 0), wire.None)
					}
					restart(t, s)
					p.connection = s.dial(t)
					p.stage("readers", "a", 1)
					expectCode(t, "writing", p.produceOnly("b", "after"), wire.None)
					expect(t, "records meanwhile", p.committedValues("a")+p.committedValues("b"), "")
					p.end(commit)
					restart(t, s)
					c = s.dial(t)
					got := fmt.Sprint(c.committedValues("a"), ",", c.committedValues("b"), ",", c.stableOffset("readers", "a").Offset)
					expect(t, "records and offset", got, map[bool]string{true: "before,after,1", false: ",,-1"}[commit])
					expect(t, "open transactions", s.broker.Stats().OpenTransactions, 0)
				})
			})
		}
	}
}

func TestACommitCostsOneSyncBeyondItsRecords(t *testing.T) {
	inBothVersions(t, nil, func(t *testing.T, s *server, c *connection, version int) {
		p := c.transactor("writer", version, longEnough)
		syncs := s.countSyncs()
		for i := range 10 {
			p.write([]string{"a", "b"}[i%2], "value")
			p.end(true)
		}
		expect(t, "syncs", syncs.Load(), 20)
	})
}

func TestConcurrentCommitsShareASyncAndShowOnlyAfterIt(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("a", 1)
	var producers []*transactor
	for i := range 5 {
		producers = append(producers, s.dial(t).transactor(fmt.Sprint(i), 2, longEnough))
		producers[i].write("a", "value")
	}
	gate := make(chan struct{})
	open := sync.OnceFunc(func() { close(gate) })
	defer open()
	before := s.broker.Stats().Syncs
	s.disk.Intercept(func(call simulated.Call) error {
		if syncsSegment(call) {
			<-gate
		}
		return nil
	})
	for _, p := range producers {
		p.send(p.endRequest(true))
		c.awaitState(p.name, "PrepareCommit")
	}
	expect(t, "records before the sync", c.committedValues("a"), "")
	expectCode(t, "a retry meanwhile", ask[*kmsg.EndTxnResponse](c, producers[0].endRequest(true)).ErrorCode, wire.ConcurrentTransactions)
	open()
	for _, p := range producers {
		expectCode(t, "EndTxn", receive[*kmsg.EndTxnResponse](p.connection).ErrorCode, wire.None)
	}
	expect(t, "records", len(strings.Fields(c.committedValues("a"))), 5)
	expect(t, "at most the held sync and one more", s.broker.Stats().Syncs-before <= 2, true)
}

// Only the producer's record tells how these ended, since nothing else syncs their partitions.
func TestMarkersInManyQuietPartitionsSurviveAPowerCut(t *testing.T) {
	inBothVersions(t, nil, func(t *testing.T, s *server, c *connection, version int) {
		const topics = 150
		commits := func(i int) bool { return i%10 != 9 } // aborts have a wider bound: see TestAProducerRemembersFewAborts
		p := c.transactor("writer", version, longEnough)
		var most int64
		for i := range topics {
			c.createTopic(fmt.Sprint(i), 1)
			p.write(fmt.Sprint(i), "value")
			p.end(commits(i))
			most = max(most, s.broker.Stats().TransactionStateBytes)
		}
		expect(t, "what the producer carries is bounded", most < 16<<10, true)
		s.restartOn(t, s.disk.AfterPowerCut(0))
		c = s.dial(t)
		for i := range topics {
			fetched := c.fetch(fmt.Sprint(i), 0)
			expect(t, "nothing hangs", fetched.LastStableOffset, fetched.HighWatermark)
			expect(t, fmt.Sprint("records of ", i), c.committedValues(fmt.Sprint(i)), map[bool]string{true: "value"}[commits(i)])
		}
	})
}

func TestAFullDiskOnlyDelaysACommit(t *testing.T) {
	inBothVersions(t, nil, func(t *testing.T, s *server, c *connection, version int) {
		full := func(directory string) {
			s.disk.Intercept(func(call simulated.Call) error {
				if call.Operation == simulated.WriteFile && strings.Contains(call.Path, directory) {
					return syscall.ENOSPC
				}
				return nil
			})
		}
		p := c.transactor("writer", version, longEnough)
		p.write("a", "value")
		p.write("b", "value")
		full("/__consumer_offsets-0/")
		expectCode(t, "without room for the decision", p.tryEnd(true), wire.NotCoordinator)
		expect(t, "state", c.describeTransaction("writer").State, "Ongoing")

		full("/b-0/")
		p.end(true)
		expect(t, "without room for a marker", c.describeTransaction("writer").State, "PrepareCommit")
		expectCode(t, "the next transaction", p.tryWrite("a", "next"), wire.ConcurrentTransactions)
		full("/nowhere/")
		s.broker.transactions.Sweep()
		expect(t, "records", c.committedValues("a")+" "+c.committedValues("b"), "value value")
		p.write("a", "next")
	})
}

func TestAPowerCutWithoutSyncsFencesEveryProducer(t *testing.T) {
	inBothVersions(t, func(config *Config) { config.Fsync = FsyncNever }, func(t *testing.T, s *server, c *connection, version int) {
		p := c.transactor("writer", version, longEnough)
		p.write("a", "survives")
		must(t, s.broker.store.Maintain())
		p.write("b", "is lost")
		s.config.Fsync = FsyncAcksAll // What counts is how the last run synced.
		s.restartOn(t, s.disk.AfterPowerCut(0))
		p.connection = s.dial(t)
		expectCode(t, "the commit", p.tryEnd(true), afterAbort(version))

		p = p.transactor("writer", version, longEnough)
		p.write("a", "next")
		s.restartOn(t, s.disk.AfterPowerCut(0))
		p.connection = s.dial(t)
		p.end(true)
		expect(t, "records", p.committedValues("a"), "next")
	})
}

func TestAStartAbortsATransactionThatNobodyAccountsFor(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("a", 1)
	stray := fromProducer(batchOf(t, "stray"), 77, 0, 0)
	stray.SetTransactional()
	_, err := s.broker.store.Topic("a").Partition(0).Append(stray)
	must(t, err)
	c.produce("a", batchOf(t, "behind"))
	s.restart(t)
	expect(t, "records", s.dial(t).committedValues("a"), "behind")
}
