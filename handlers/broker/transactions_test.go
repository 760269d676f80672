package broker

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const longEnough = 10 * time.Minute

// inBothVersions gives a test the topics "a" and "b".
func inBothVersions(t *testing.T, option func(*Config), test func(t *testing.T, s *server, c *connection, version int)) {
	for version := 1; version <= 2; version++ {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			s := startServer(t, option)
			c := s.dial(t)
			c.createTopic("a", 1)
			c.createTopic("b", 1)
			test(t, s, c, version)
		})
	}
}

func TestReadCommittedSeesNothingOfAnOpenTransaction(t *testing.T) {
	inBothVersions(t, nil, func(t *testing.T, s *server, c *connection, version int) {
		p := c.transactor("writer", version, longEnough)
		c.produce("a", batchOf(t, "before"))
		p.write("a", "first")
		c.produce("a", batchOf(t, "behind"))
		expect(t, "records", c.committedValues("a"), "before")
		fetched := c.fetch("a", 0)
		expect(t, "uncommitted", valuesIn(t, fetched.RecordBatches), "before first behind")
		expect(t, "offsets", [2]int64{fetched.LastStableOffset, fetched.HighWatermark}, [2]int64{1, 3})
		latest := listOffsetsRequest(10, "a", latestOffset)
		latest.IsolationLevel = readCommitted
		expect(t, "latest offset", ask[*kmsg.ListOffsetsResponse](c, latest).Topics[0].Partitions[0].Offset, 1)

		waiting := s.dial(t)
		waiting.send(committedOnly(longPoll("a", 1)))
		eventually(t, "the fetch waits", func() bool { return s.broker.Stats().WaitingFetches == 1 })
		p.write("a", "second")
		p.end(false)
		woken := receive[*kmsg.FetchResponse](waiting).Topics[0].Partitions[0]
		expect(t, "it ends only with the transaction", woken.LastStableOffset, 5)
		expect(t, "aborted transactions", len(woken.AbortedTransactions), 1)

		p.write("a", "third")
		p.end(true)
		expect(t, "records", c.committedValues("a"), "before behind third")
	})
}

func TestASessionIsToldWhenTheStableOffsetMoves(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("a", 1)
	p := c.transactor("writer", 2, longEnough)
	p.write("a", "open")
	request := committedOnly(fetchRequest("a", 0))
	request.SessionEpoch = 0
	request.SessionID, request.Topics = ask[*kmsg.FetchResponse](c, request).SessionID, nil
	next := func() []kmsg.FetchResponseTopic {
		request.SessionEpoch++
		return ask[*kmsg.FetchResponse](c, request).Topics
	}
	expect(t, "news while it is open", len(next()), 0)
	p.end(true)
	expect(t, "batches after the commit", len(batchesIn(t, next()[0].Partitions[0].RecordBatches)), 2)
}

// Timeouts race with writes and commits here, and each producer goes by what it was told.
func TestEveryAcknowledgedCommitIsReadableUnderShortTimeouts(t *testing.T) {
	inBothVersions(t, checksOften, func(t *testing.T, s *server, c *connection, version int) {
		var (
			mu        sync.Mutex
			committed = map[string]bool{}
		)
		t.Run("load", func(t *testing.T) {
			for i := range 4 {
				t.Run(fmt.Sprint(i), func(t *testing.T) {
					c, name := s.dial(t), fmt.Sprint("writer-", i)
					t.Parallel()
					p := c.transactor(name, version, time.Millisecond)
					for n, commits := 0, 0; n < 200 || commits == 0; n++ {
						value := fmt.Sprint(i, "/", n)
						written := p.tryWrite("a", value) == 0
						if written && n%20 == 0 {
							c.awaitState(name, "CompleteAbort")
						}
						if !written || p.tryWrite("b", value) != 0 || p.tryEnd(true) != 0 {
							p = c.transactor(name, version, time.Duration(1+n/200)*time.Millisecond) // longer on a slow machine
							continue
						}
						commits++
						mu.Lock()
						committed[value] = true
						mu.Unlock()
					}
				})
			}
		})
		for _, topic := range []string{"a", "b"} {
			values := strings.Fields(c.committedValues(topic))
			expect(t, "records in "+topic, len(values), len(committed))
			for _, value := range values {
				expect(t, value+" was committed", committed[value], true)
			}
		}
	})
}

func TestALateEndTxnOrProduceLeavesTheNextTransactionAlone(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("a", 1)
	p := c.transactor("writer", 2, longEnough)
	p.write("a", "first")
	late := *p
	p.end(true)
	p.write("a", "second")
	for _, commit := range []bool{true, false} {
		expectCode(t, "the late EndTxn", late.tryEnd(commit), wire.ProducerFenced)
	}
	expectCode(t, "the late Produce", late.tryWrite("a", "late"), wire.InvalidProducerEpoch)
	expect(t, "state", c.describeTransaction("writer").State, "Ongoing")
	expect(t, "records", c.committedValues("a"), "first")
	p.write("a", "third")
	p.end(true)
	expect(t, "records", c.committedValues("a"), "first second third")
}

func TestAWriteToAPartitionThatWasNotAddedIsRefused(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("a", 1)
	p := c.transactor("writer", 1, longEnough)
	expectCode(t, "adding it beside an unknown one", p.enlist("a", 0, 1), wire.OperationNotAttempted)
	expectCode(t, "before", p.produceOnly("a", "early"), wire.TransactionAbortable)
	p.write("a", "in time")
	p.end(true)
	expectCode(t, "after", p.produceOnly("a", "late"), wire.TransactionAbortable)
	expect(t, "end of the log", c.listOffset("a", latestOffset).Offset, 2)
}

func TestACommitAtTheLastEpochAndItsRetryGetTheSameNewID(t *testing.T) {
	s := startServer(t, func(config *Config) { config.Fsync = FsyncNever })
	c := s.dial(t)
	c.createTopic("a", 1)
	p := c.transactor("writer", 2, longEnough)
	for p.epoch < math.MaxInt16-1 {
		count := min(500, math.MaxInt16-1-p.epoch)
		for range count {
			c.send(p.endRequest(false))
			p.epoch++
		}
		for range count {
			expectCode(t, "an empty abort", receive[*kmsg.EndTxnResponse](c).ErrorCode, wire.None)
		}
	}
	p.write("a", "last")
	before := *p
	p.end(true)
	expect(t, "the id is new, at epoch 0", p.id != before.id && p.epoch == 0, true)
	for range 2 {
		retry := before
		retry.connection = s.dial(t)
		retry.end(true)
		expect(t, "the retry's identity", [2]int64{retry.id, int64(retry.epoch)}, [2]int64{p.id, 0})
		s.restart(t)
	}
	p.connection = s.dial(t)
	p.write("a", "next")
	p.end(true)
	expect(t, "records", p.committedValues("a"), "last next")
}

// afterAbort is what Kafka 4.4 answers to the commit of a transaction that the coordinator has aborted.
func afterAbort(version int) wire.ErrorCode {
	if version == 2 {
		return wire.InvalidTxnState
	}
	return wire.ProducerFenced
}

func TestACommitAfterTheTimeoutFails(t *testing.T) {
	inBothVersions(t, checksOften, func(t *testing.T, s *server, c *connection, version int) {
		p := c.transactor("writer", version, time.Millisecond)
		expectCode(t, "beginning", p.enlist("a", 0), wire.None)
		c.awaitState("writer", "CompleteAbort")
		expectCode(t, "the commit", p.tryEnd(true), afterAbort(version))
		s.restart(t)
		p.connection = s.dial(t)
		expectCode(t, "the commit after a restart", p.tryEnd(true), afterAbort(version))
		for range 2 {
			recovered := p.tryInit("writer", longEnough, p.id, p.epoch)
			expectCode(t, "asking for the next epoch", recovered.ErrorCode, wire.None)
			expect(t, "epoch", recovered.ProducerEpoch, p.epoch+1)
		}
	})
}

func TestANewProducerFencesTheOld(t *testing.T) {
	inBothVersions(t, nil, func(t *testing.T, _ *server, c *connection, version int) {
		old := c.transactor("writer", version, longEnough)
		old.write("a", "old")
		next := c.transactor("writer", version, longEnough)
		expectCode(t, "Produce", old.produceOnly("a", "zombie"), wire.InvalidProducerEpoch)
		expectCode(t, "EndTxn", old.tryEnd(true), wire.ProducerFenced)
		expectCode(t, "InitProducerId", c.tryInit("writer", longEnough, old.id, old.epoch).ErrorCode, wire.ProducerFenced)
		next.write("a", "new")
		next.end(true)
		expect(t, "records", c.committedValues("a"), "new")
	})
}

func TestTheTimeoutFreesAbandonedOffsets(t *testing.T) {
	checksRarely := func(config *Config) { config.Transactions.CheckInterval = time.Hour }
	inBothVersions(t, checksRarely, func(t *testing.T, s *server, c *connection, version int) {
		c.commit(atVersion(8, commitRequest("readers", "a", 1)))
		c.transactor("writer", version, time.Millisecond).stage("readers", "a", 2)
		for range 2 {
			expectCode(t, "a stable offset", c.stableOffset("readers", "a").ErrorCode, wire.UnstableOffsetCommit)
			expect(t, "any offset", c.committed(7, "readers", "a"), 1)
			s.restartOn(t, s.disk.AfterPowerCut(0))
			c = s.dial(t)
		}
		checksOften(&s.config)
		s.restart(t)
		c = s.dial(t)
		eventually(t, "the offset is stable", func() bool { return c.stableOffset("readers", "a").ErrorCode == 0 })
		expect(t, "offset", c.stableOffset("readers", "a").Offset, 1)
	})
}

func TestOfTwoOffsetsTheLaterWinsWhicheverIsCommittedLast(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("a", 1)
	first, second := c.transactor("first", 2, longEnough), c.transactor("second", 2, longEnough)
	first.stage("readers", "a", 1)
	second.stage("readers", "a", 2)
	second.end(true)
	first.end(true)
	expect(t, "offset", c.stableOffset("readers", "a").Offset, 2)
	before := s.broker.Stats().GroupStateBytes

	first.stage("readers", "a", 3)
	c.commit(atVersion(8, commitRequest("readers", "a", 4)))
	first.end(true)
	expect(t, "memory", s.broker.Stats().GroupStateBytes, before)
	for range 2 {
		expect(t, "offset", s.dial(t).stableOffset("readers", "a").Offset, 4)
		s.restart(t)
	}
}

func TestDeletingATopicDoesNotHoldUpItsTransactions(t *testing.T) {
	inBothVersions(t, nil, func(t *testing.T, s *server, c *connection, version int) {
		p := c.transactor("writer", version, longEnough)
		p.write("a", "kept")
		p.write("b", "deleted")
		p.stage("readers", "b", 1)
		expectCode(t, "DeleteTopics", c.deleteTopic("b"), wire.None)
		c.createTopic("b", 1)
		p.end(true)
		for range 2 {
			c = s.dial(t)
			expect(t, "records", c.committedValues("a")+c.committedValues("b"), "kept")
			expect(t, "the offset in the new topic", c.stableOffset("readers", "b").Offset, -1)
			s.restartOn(t, s.disk.AfterPowerCut(0))
		}
	})
}

func TestDescribeProducersOfABadTopicIsNoLargerThanItMustBe(t *testing.T) {
	request := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: strings.Repeat("/", 200), Partitions: make([]int32, 1000)}}}
	response := ask[*kmsg.DescribeProducersResponse](startServer(t).dial(t), request)
	expectCode(t, "code", response.Topics[0].Partitions[999].ErrorCode, wire.InvalidTopicException)
	expect(t, "it is under three times the request", len(response.AppendTo(nil)) < 3*len(request.AppendTo(nil)), true)
}

func TestRepeatsOfAGroupWithPendingOffsetsAreCutOff(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("a", 1)
	c.commit(atVersion(8, commitRequest("readers", "a", 1)))
	c.transactor("writer", 2, longEnough).stage("readers", "a", 2)
	request := &kmsg.OffsetFetchRequest{Version: 8, RequireStable: true, Groups: slices.Repeat([]kmsg.OffsetFetchRequestGroup{{Group: "readers"}}, 30_000)}
	groups := ask[*kmsg.OffsetFetchResponse](c, request).Groups
	expectCode(t, "the first", groups[0].Topics[0].Partitions[0].ErrorCode, wire.UnstableOffsetCommit)
	expectCode(t, "the last", groups[len(groups)-1].ErrorCode, wire.InvalidRequest)
}

func TestAnIdleIDExpiresForGood(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("a", 1)
	idle, busy := c.transactor("idle", 2, longEnough), c.transactor("busy", 2, longEnough)
	idle.write("a", "committed")
	idle.end(true)
	busy.stage("readers", "a", 1)
	s.config.Transactions = TransactionConfig{CheckInterval: time.Millisecond, IDExpiration: time.Millisecond}
	s.restartOn(t, s.disk.AfterKill())
	eventually(t, "one id is left", func() bool { return s.broker.Stats().TransactionalIDs == 1 })
	must(t, s.broker.journal.Sync())
	s.config.Transactions = TransactionConfig{}
	s.restartOn(t, s.disk.AfterPowerCut(0))
	idle.connection = s.dial(t)
	expect(t, "its records", idle.committedValues("a"), "committed")
	expectCode(t, "its next write", idle.tryWrite("a", "late"), wire.InvalidProducerIDMapping)
	expect(t, "the other", idle.describeTransaction("busy").State, "Ongoing")
}
