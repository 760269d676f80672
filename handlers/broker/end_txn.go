package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// endTxn serves EndTxn 0-5, and answers once the decision is on disk and the markers are written. From version 5 the
// producer gets a new epoch.
func (b *Broker) endTxn(call *dispatch.Call, request *kmsg.EndTxnRequest) kmsg.Response {
	const firstVersionWithFenced, firstBumpingVersion = 2, 5
	later, version := call.Later(), request.Version
	sender := senderOf(request.TransactionalID, request.ProducerID, request.ProducerEpoch)
	ending := transactions.Ending{Commit: request.Commit, Bump: version >= firstBumpingVersion}
	b.transactions.End(sender, ending, func(next transactions.Identity, code wire.ErrorCode) {
		later.Reply(&kmsg.EndTxnResponse{ErrorCode: fencedAs(code, version >= firstVersionWithFenced), ProducerID: next.ProducerID, ProducerEpoch: next.Epoch})
	})
	return nil
}
