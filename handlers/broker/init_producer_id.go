package broker

// InitProducerId, v0-5, for idempotent producers only. As in Kafka, one that
// brings its old id gets a new one at epoch 0.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

func (b *Broker) initProducerID(_ *dispatch.Call, request *kmsg.InitProducerIDRequest) kmsg.Response {
	id, code := b.newProducerID(request)
	if code != wire.None {
		return &kmsg.InitProducerIDResponse{ErrorCode: int16(code), ProducerID: unknown, ProducerEpoch: unknown}
	}
	return &kmsg.InitProducerIDResponse{ProducerID: id}
}

func (b *Broker) newProducerID(request *kmsg.InitProducerIDRequest) (int64, wire.ErrorCode) {
	halfAnIdentity := request.Version >= 3 && (request.ProducerID == unknown) != (request.ProducerEpoch == unknown)
	switch {
	case halfAnIdentity, request.TransactionalID != nil && *request.TransactionalID == "":
		return unknown, wire.InvalidRequest
	case request.TransactionalID != nil:
		return unknown, codeOf(errTransactions)
	}
	id, err := b.store.NewProducerID()
	if err != nil {
		// Java's producer never recovers from KAFKA_STORAGE_ERROR here, but retries this.
		return unknown, wire.CoordinatorLoadInProgress
	}
	return id, wire.None
}
