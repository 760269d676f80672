package broker

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
	"github.com/headgate-kafka/headgate/wire"
)

func TestALateWriteToADeletedTopicLeavesItsSuccessorInTheTransaction(t *testing.T) {
	inBothVersions(t, nil, func(t *testing.T, s *server, c *connection, version int) {
		p := c.transactor("writer", version, longEnough)
		deleted, _ := transactions.PartitionOf(s.broker.store.Topic("a"), 0)
		must(t, s.broker.store.DeleteTopic("a"))
		c.createTopic("a", 1)
		p.write("a", "value")
		_ = s.broker.transactions.Write(senderOf(p.name, p.id, p.epoch), deleted, version == 2, func() {})
		p.end(true)
		expect(t, "records", c.committedValues("a"), "value")
	})
}

func TestListTransactionsCountsAPatternsRepeats(t *testing.T) {
	c := startServer(t).dial(t)
	c.transactor("writer", 2, longEnough)
	list := func(pattern string) *kmsg.ListTransactionsResponse {
		return ask[*kmsg.ListTransactionsResponse](c, &kmsg.ListTransactionsRequest{Version: 2, DurationFilterMillis: -1, TransactionalIDPattern: &pattern})
	}
	expectCode(t, "many repeats", list(strings.Repeat(`(?:.?){1000}`, 85)).ErrorCode, wire.InvalidRegularExpression)
	expect(t, "matches of a few", len(list(`w|\w{1,100}`).TransactionStates), 1)
	expect(t, "matches of a part", len(list(`\w{3}`).TransactionStates), 0)
}

func TestATransactionTimesOutWhileAnEarlierMarkerCannotBeWritten(t *testing.T) {
	inBothVersions(t, nil, func(t *testing.T, s *server, c *connection, version int) {
		p := c.transactor("writer", version, longEnough)
		p.write("b", "committed")
		p.end(true)
		p = c.transactor("writer", version, time.Millisecond) // only a sweep notices
		p.write("a", "abandoned")
		p.stage("readers", "a", 1)
		c.produce("a", batchOf(t, "behind"))
		disk := s.disk.AfterPowerCut(0)
		disk.Intercept(func(call simulated.Call) error {
			if call.Operation == simulated.WriteFile && strings.Contains(call.Path, "/b-0/") {
				return syscall.ENOSPC
			}
			return nil
		})
		s.restartOn(t, disk)
		c = s.dial(t)
		expect(t, "records without their marker", c.committedValues("b"), "")
		eventually(t, "the healthy partition is free", func() bool {
			s.broker.transactions.Sweep()
			return c.committedValues("a") == "behind" && c.stableOffset("readers", "a").ErrorCode == 0
		})
		s.restartOn(t, disk.AfterKill())
		c = s.dial(t)
		expect(t, "records once there is room", c.committedValues("a")+" "+c.committedValues("b"), "behind committed")
	})
}

func TestAnAbortThatKeepsItsEpochIsNotAnsweredWithoutItsMarker(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("a", 1)
	p := c.transactor("writer", 1, longEnough)
	p.write("a", "aborted")
	s.disk.Intercept(func(call simulated.Call) error {
		if call.Operation == simulated.WriteFile && strings.Contains(call.Path, "/a-0/") {
			return syscall.ENOSPC
		}
		return nil
	})
	expectCode(t, "the abort on a full disk", p.tryEnd(false), wire.ConcurrentTransactions)
	s.disk.Intercept(nil)
	p.end(false)
	p.write("a", "committed")
	p.end(true)
	expect(t, "records", c.committedValues("a"), "committed")
}

func TestAPendingOffsetMovesBackToTheEndOfAShortenedLog(t *testing.T) {
	inBothVersions(t, nil, func(t *testing.T, s *server, c *connection, version int) {
		for _, commit := range []bool{false, true} {
			topic := fmt.Sprint("input-", commit)
			c.createTopic(topic, 1)
			c.produce(topic, batchOf(t, "synced"))
			_, err := s.broker.store.Topic(topic).Partition(0).Append(batchOf(t, "lost"))
			must(t, err)
			p := c.transactor("writer", version, longEnough)
			p.stage("readers", topic, 2)
			s.restartOn(t, s.disk.AfterPowerCut(0))
			c = s.dial(t)
			expect(t, "the log's end", c.fetch(topic, 0).HighWatermark, 1)
			c.produce(topic, batchOf(t, "hides the loss from the next start"))
			s.restart(t)
			c = s.dial(t)
			p.connection = c
			p.end(commit)
			expect(t, "offset", c.stableOffset("readers", topic).Offset, map[bool]int64{true: 1, false: -1}[commit])
		}
	})
}

func TestAnAbortIsAcceptedAfterAPowerCutTookItsEnlistment(t *testing.T) {
	for _, earlier := range []string{"", "committed"} {
		s := startServer(t)
		c := s.dial(t)
		c.createTopic("a", 1)
		p := c.transactor("writer", 1, longEnough)
		if earlier != "" {
			p.write("a", earlier)
			p.end(true)
		}
		expectCode(t, "an abort of nothing", p.tryEnd(false), wire.InvalidTxnState)
		expectCode(t, "adding a partition", p.enlist("a", 0), wire.None)
		s.restartOn(t, s.disk.AfterPowerCut(0))
		p.connection = s.dial(t)
		p.end(false)
		p.end(false)
		p.write("a", "next")
		p.end(true)
		expect(t, "records", p.committedValues("a"), strings.TrimSpace(earlier+" next"))
	}
}

func TestALostEnlistmentIsAllowedForThroughFurtherRestarts(t *testing.T) {
	for _, writes := range []bool{false, true} {
		s := startServer(t)
		c := s.dial(t)
		c.createTopic("a", 1)
		p := c.transactor("writer", 1, longEnough)
		expectCode(t, "adding a partition", p.enlist("a", 0), wire.None)
		s.restartOn(t, s.disk.AfterPowerCut(0))
		s.restartOn(t, s.disk.AfterKill())
		s.restart(t)
		p.connection = s.dial(t)
		if writes {
			expectCode(t, "writing", p.produceOnly("a", "value"), wire.None)
		}
		p.end(writes)
		s.restart(t)
		p.connection = s.dial(t)
		expectCode(t, "a write that is in no transaction", p.produceOnly("a", "stray"), wire.TransactionAbortable)
	}
}
