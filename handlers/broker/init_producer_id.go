package broker

// InitProducerId, v0-5. As in Kafka, an idempotent producer that brings its old id gets a new one at epoch 0.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

func (b *Broker) initProducerID(call *dispatch.Call, request *kmsg.InitProducerIDRequest) kmsg.Response {
	const firstVersionWithIdentity, firstVersionWithFenced = 3, 4
	version, sender := request.Version, transactions.Nobody
	if version >= firstVersionWithIdentity {
		sender = transactions.Identity{ProducerID: request.ProducerID, Epoch: request.ProducerEpoch}
	}
	respond := func(given transactions.Identity, code wire.ErrorCode) kmsg.Response {
		return &kmsg.InitProducerIDResponse{
			ErrorCode: fencedAs(code, version >= firstVersionWithFenced), ProducerID: given.ProducerID, ProducerEpoch: given.Epoch,
		}
	}
	switch {
	case (sender.ProducerID == unknown) != (sender.Epoch == unknown):
		return respond(transactions.Nobody, wire.InvalidRequest)
	case request.TransactionalID != nil:
		later := call.Later()
		b.transactions.Init(transactions.Sender{TransactionalID: *request.TransactionalID, Identity: sender}, request.TransactionTimeoutMillis,
			func(given transactions.Identity, code wire.ErrorCode) { later.Reply(respond(given, code)) })
		return nil
	}
	id, err := b.store.NewProducerID()
	if err != nil {
		// Java's producer never recovers from KAFKA_STORAGE_ERROR here, but retries this.
		return respond(transactions.Nobody, wire.CoordinatorLoadInProgress)
	}
	return respond(transactions.Identity{ProducerID: id}, wire.None)
}
