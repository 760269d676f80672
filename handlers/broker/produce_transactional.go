package broker

import (
	"unsafe"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	firstProduceVersionWithAbortable = 11
	// firstEnlistingProduceVersion is sent only by producers that use version 2 of transactions.
	firstEnlistingProduceVersion = 12
)

var transactionalRefusals = map[wire.ErrorCode]string{
	wire.InvalidProducerEpoch:     "the transaction has timed out, or a newer producer has its transactional id",
	wire.InvalidProducerIDMapping: "the transactional id is unknown, or belongs to another producer id",
	wire.InvalidTxnState:          "the partition was not added to the transaction",
	wire.TransactionAbortable:     "the partition was not added to the transaction",
	wire.ConcurrentTransactions:   "the last transaction is still ending",
	wire.NotEnoughReplicas:        "the last transaction is still ending",
	wire.InvalidRequest:           "the transactional id is empty",
	wire.PolicyViolation:          "the transaction has too many partitions, or transaction.max.state.bytes is used up",
}

// appendTransactional appends a batch of the current partition, if its transaction is open.
func (b *Broker) appendTransactional(p *production, batch wire.Batch) (appended storage.Appended, err error) {
	id := p.request.TransactionalID
	if id == nil {
		return appended, wire.Errorf(wire.TransactionalIDAuthorizationFailed, "a transactional batch needs a transactional id")
	}
	sender := senderOf(unsafe.String(unsafe.SliceData(id), len(id)), batch.ProducerID(), batch.ProducerEpoch()) // only borrowed
	partition, _ := transactions.PartitionOf(p.topic, p.partition.Index)
	enlists := p.version >= firstEnlistingProduceVersion
	code := b.transactions.Write(sender, partition, enlists, func() {
		if enlists {
			appended, err = partition.Log().AppendRestarting(batch)
		} else {
			appended, err = partition.Log().Append(batch)
		}
	})
	if code == wire.None {
		return appended, err
	}
	if code = writeRefusal(code, p.version >= firstProduceVersionWithAbortable); code == wire.ConcurrentTransactions && !enlists {
		code = wire.NotEnoughReplicas // which older clients retry
	}
	return appended, wire.Errorf(code, "%s", transactionalRefusals[code])
}
