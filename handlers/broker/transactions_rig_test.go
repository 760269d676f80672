package broker

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// transactor is a transactional producer. A copy keeps the identity that it had, as a late request would.
type transactor struct {
	*connection
	name      string
	version   int // of the protocol
	id        int64
	epoch     int16
	sequences map[string]int32 // by topic
}

func checksOften(config *Config) { config.Transactions.CheckInterval = time.Millisecond }

func (c *connection) tryInit(name string, timeout time.Duration, id int64, epoch int16) *kmsg.InitProducerIDResponse {
	return ask[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{
		Version: 5, TransactionalID: &name, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: id, ProducerEpoch: epoch,
	})
}

func (c *connection) transactor(name string, version int, timeout time.Duration) *transactor {
	c.t.Helper()
	response := c.tryInit(name, timeout, unknown, unknown)
	for response.ErrorCode == int16(wire.ConcurrentTransactions) {
		response = c.tryInit(name, timeout, unknown, unknown)
	}
	expectCode(c.t, "InitProducerId", response.ErrorCode, wire.None)
	return &transactor{c, name, version, response.ProducerID, response.ProducerEpoch, map[string]int32{}}
}

func (p *transactor) pick(first, second int16) int16 { return []int16{first, second}[p.version-1] }

func (p *transactor) enlist(topic string, partitions ...int32) int16 {
	return ask[*kmsg.AddPartitionsToTxnResponse](p.connection, &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: partitions}},
	}).Topics[0].Partitions[0].ErrorCode
}

// produceOnly writes to partition 0, which it does not add first.
func (p *transactor) produceOnly(topic, value string) int16 {
	batch := fromProducer(batchOf(p.t, value), p.id, p.epoch, p.sequences[topic])
	batch.SetTransactional()
	request := produceRequest(topic, acksAll, batch)
	request.Version, request.TransactionID = p.pick(11, 12), &p.name
	code := ask[*kmsg.ProduceResponse](p.connection, request).Topics[0].Partitions[0].ErrorCode
	if code == 0 {
		p.sequences[topic]++
	}
	return code
}

func (p *transactor) tryWrite(topic, value string) int16 {
	if p.version == 1 {
		if code := p.enlist(topic, 0); code != 0 {
			return code
		}
	}
	return p.produceOnly(topic, value)
}

func (p *transactor) write(topic, value string) {
	p.t.Helper()
	expectCode(p.t, "writing "+value, p.tryWrite(topic, value), wire.None)
}

func (p *transactor) stage(group, topic string, offset int64) {
	p.t.Helper()
	if p.version == 1 {
		added := ask[*kmsg.AddOffsetsToTxnResponse](p.connection, &kmsg.AddOffsetsToTxnRequest{
			Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group,
		})
		expectCode(p.t, "AddOffsetsToTxn", added.ErrorCode, wire.None)
	}
	staged := ask[*kmsg.TxnOffsetCommitResponse](p.connection, &kmsg.TxnOffsetCommitRequest{
		Version: p.pick(3, 5), TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	})
	expectCode(p.t, "TxnOffsetCommit", staged.Topics[0].Partitions[0].ErrorCode, wire.None)
}

func (p *transactor) endRequest(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: p.pick(3, 5), TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
}

func (p *transactor) tryEnd(commit bool) int16 {
	response := ask[*kmsg.EndTxnResponse](p.connection, p.endRequest(commit))
	if response.ErrorCode == 0 && p.version == 2 {
		p.id, p.epoch, p.sequences = response.ProducerID, response.ProducerEpoch, map[string]int32{}
	}
	return response.ErrorCode
}

func (p *transactor) end(commit bool) {
	p.t.Helper()
	expectCode(p.t, "EndTxn", p.tryEnd(commit), wire.None)
}

func (c *connection) describeTransaction(name string) kmsg.DescribeTransactionsResponseTransactionState {
	return ask[*kmsg.DescribeTransactionsResponse](c, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{name}}).TransactionStates[0]
}

func (c *connection) awaitState(name, state string) {
	c.t.Helper()
	eventually(c.t, name+" is "+state, func() bool { return c.describeTransaction(name).State == state })
}

// stableOffset is a group's offset for partition 0, as a consumer that may not read past a transaction gets it.
func (c *connection) stableOffset(group, topic string) kmsg.OffsetFetchResponseTopicPartition {
	return ask[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{
		Version: 7, Group: group, RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	}).Topics[0].Partitions[0]
}

func committedOnly(request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.IsolationLevel = readCommitted
	return request
}

// committedValues joins what a read_committed consumer gets from partition 0.
func (c *connection) committedValues(topic string) string {
	c.t.Helper()
	var values []string
	for offset := int64(0); ; {
		fetched := ask[*kmsg.FetchResponse](c, committedOnly(fetchRequest(topic, offset))).Topics[0].Partitions[0]
		expectCode(c.t, "Fetch", fetched.ErrorCode, wire.None)
		if len(fetched.RecordBatches) == 0 {
			return strings.Join(values, " ")
		}
		aborted, dropping := fetched.AbortedTransactions, map[int64]bool{}
		slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
			return cmp.Compare(a.FirstOffset, b.FirstOffset)
		})
		for _, batch := range batchesIn(c.t, fetched.RecordBatches) {
			for ; len(aborted) > 0 && aborted[0].FirstOffset <= batch.LastOffset(); aborted = aborted[1:] {
				dropping[aborted[0].ProducerID] = true
			}
			if batch.IsControl() {
				delete(dropping, batch.ProducerID())
			} else if !dropping[batch.ProducerID()] {
				values = append(values, valuesIn(c.t, batch))
			}
			offset = batch.NextOffset()
		}
	}
}
