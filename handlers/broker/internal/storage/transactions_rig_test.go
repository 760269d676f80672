package storage_test

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
	"github.com/headgate-kafka/headgate/wire"
)

func inTransaction(id int64, producerEpoch int16, sequence int32, records ...record) wire.Batch {
	batch := batchOf(records...)
	batch.SetProducer(id, producerEpoch, sequence)
	batch.SetTransactional()
	return batch
}

// readCommitted returns what a read_committed consumer is given from an offset on, in reads of maxBytes. Like Kafka's,
// it carries nothing over from one read to the next.
func readCommitted(log *storage.Log, offset int64, maxBytes int) (records []record, err error) {
	for {
		var aborted []wire.AbortedTransaction
		region, err := log.ReadCommitted(offset, maxBytes, true, &aborted)
		if err != nil || region.File == nil {
			if err == nil && region.More {
				err = errors.New("an empty read says that there is more")
			}
			return records, err
		}
		bytes, err := region.AppendTo(nil)
		region.File.Release()
		slices.SortFunc(aborted, func(a, b wire.AbortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
		dropping := map[int64]bool{}
		for err == nil && len(bytes) > 0 {
			var batch wire.Batch
			if batch, bytes, err = wire.NextBatch(bytes); err != nil {
				break
			}
			for ; len(aborted) > 0 && aborted[0].FirstOffset <= batch.LastOffset(); aborted = aborted[1:] {
				dropping[aborted[0].ProducerID] = true
			}
			if marker, ok := batch.Marker(); ok && !marker.Commit {
				delete(dropping, marker.ProducerID)
			} else if !ok && (!batch.IsTransactional() || !dropping[batch.ProducerID()]) {
				var parsed []record
				parsed, err = parse(batch)
				records = append(records, slices.DeleteFunc(parsed, func(r record) bool { return r.offset < offset })...)
			}
			offset = batch.NextOffset()
		}
		if err != nil {
			return nil, err
		}
	}
}

// transactor is a transactional producer. A call that fails changes nothing in it, and may be repeated.
type transactor struct {
	transactions.Sender
	version   int              // of the protocol
	sequences map[string]int32 // by topic; replaced, never changed, so that a copy of the transactor stands alone
}

func newTransactor(id string, version int) transactor {
	return transactor{Sender: transactions.Sender{TransactionalID: id, Identity: transactions.Nobody}, version: version}
}

// call waits for the coordinator's reply, and takes the identity in it.
func (p *transactor) call(start func(transactions.Reply)) error {
	done := make(chan error, 1)
	start(func(next transactions.Identity, code wire.ErrorCode) {
		if code == wire.None && next != p.Identity {
			p.Identity, p.sequences = next, nil
		}
		done <- code.Err()
	})
	return <-done
}

// takeOver starts anew, as an application does.
func (p *transactor) takeOver(c *coordinators) error {
	init := func(reply transactions.Reply) {
		c.transactions.Init(transactions.Sender{TransactionalID: p.TransactionalID, Identity: transactions.Nobody}, 600_000, reply)
	}
	if err := p.call(init); !errors.Is(err, wire.ConcurrentTransactions) {
		return err
	}
	return p.call(init)
}

func (p *transactor) end(c *coordinators, commit bool) error {
	return p.call(func(reply transactions.Reply) {
		c.transactions.End(p.Sender, transactions.Ending{Commit: commit, Bump: p.version == 2}, reply)
	})
}

func (p *transactor) within(c *coordinators, topic *storage.Topic, write func()) wire.ErrorCode {
	partition, _ := transactions.PartitionOf(topic, 0)
	if p.version == 1 {
		if code := c.transactions.Enlist(p.Sender, []transactions.Partition{partition}); code != wire.None {
			return code
		}
	}
	return c.transactions.Write(p.Sender, partition, p.version == 2, write)
}

// send appends a batch, and with synced waits for the disk as Produce does.
func (p *transactor) send(c *coordinators, topic *storage.Topic, synced bool, records ...record) (err error) {
	var appended storage.Appended
	batch := inTransaction(p.ProducerID, p.Epoch, p.sequences[topic.Name], records...)
	code := p.within(c, topic, func() { appended, err = topic.Partition(0).Append(batch) })
	if err = cmp.Or(code.Err(), err); err == nil && synced {
		err = syncTo(topic.Partition(0), appended.NextOffset)
	}
	if err == nil {
		sequences := map[string]int32{}
		maps.Copy(sequences, p.sequences)
		sequences[topic.Name] += int32(len(records))
		p.sequences = sequences
	}
	return err
}

func (p *transactor) sendOffset(c *coordinators, store *storage.Store, group, topic string, offset int64) error {
	staging := c.Offsets().NewStaging(&kmsg.TxnOffsetCommitRequest{
		Group: group, ProducerID: p.ProducerID, ProducerEpoch: p.Epoch,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	})
	response := await(staging.Reply, p.within(c, store.Topic(journal.Topic), staging.Write))
	return wire.ErrorCode(response.Topics[0].Partitions[0].ErrorCode).Err()
}
