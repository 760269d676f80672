package broker

// What the APIs of transactions share. Their error codes came in stages, and a client knows only those of its version.

import (
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
	"github.com/headgate-kafka/headgate/wire"
)

func senderOf(transactionalID string, producerID int64, epoch int16) transactions.Sender {
	return transactions.Sender{TransactionalID: transactionalID, Identity: transactions.Identity{ProducerID: producerID, Epoch: epoch}}
}

// fencedAs spells a coordinator's code for a client that may not know PRODUCER_FENCED.
func fencedAs(code wire.ErrorCode, knowsFenced bool) int16 {
	if code == wire.ProducerFenced && !knowsFenced {
		return int16(wire.InvalidProducerEpoch)
	}
	return int16(code)
}

// writeRefusal spells the coordinator's refusal of records or offsets.
func writeRefusal(code wire.ErrorCode, knowsAbortable bool) wire.ErrorCode {
	switch {
	case code == wire.ProducerFenced:
		return wire.InvalidProducerEpoch
	case code == wire.TransactionAbortable && !knowsAbortable:
		return wire.InvalidTxnState
	}
	return code
}

// offsetsPartition is where every group's offsets go.
func (b *Broker) offsetsPartition() (transactions.Partition, wire.ErrorCode) {
	if err := b.journal.Create(); err != nil {
		return transactions.Partition{}, journal.Unavailable
	}
	partition, _ := transactions.PartitionOf(b.store.Topic(journal.Topic), 0)
	return partition, wire.None
}
