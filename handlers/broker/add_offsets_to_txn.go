package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// addOffsetsToTxn serves AddOffsetsToTxn 0-4. As in Kafka, it enlists the partition that holds the group's offsets.
func (b *Broker) addOffsetsToTxn(_ *dispatch.Call, request *kmsg.AddOffsetsToTxnRequest) kmsg.Response {
	const firstVersionWithFenced = 2
	partition, code := b.offsetsPartition()
	if code == wire.None {
		code = b.transactions.Enlist(senderOf(request.TransactionalID, request.ProducerID, request.ProducerEpoch), []transactions.Partition{partition})
	}
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: fencedAs(code, request.Version >= firstVersionWithFenced)}
}
