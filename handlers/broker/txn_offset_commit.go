package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// txnOffsetCommit serves TxnOffsetCommit 0-6, and answers once the offsets are on disk. They are pending until the
// transaction ends. From version 5 it needs no AddOffsetsToTxn.
func (b *Broker) txnOffsetCommit(call *dispatch.Call, request *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	const firstVersionWithAbortable, firstEnlistingVersion = 4, 5
	staging := b.offsets.NewStaging(request)
	partition, code := b.offsetsPartition()
	if code == wire.None && !staging.Empty() {
		sender := senderOf(request.TransactionalID, request.ProducerID, request.ProducerEpoch)
		code = b.transactions.Write(sender, partition, request.Version >= firstEnlistingVersion, staging.Write)
	}
	if code == wire.ConcurrentTransactions {
		code = wire.CoordinatorNotAvailable // which every client retries here
	}
	later := call.Later()
	staging.Reply(writeRefusal(code, request.Version >= firstVersionWithAbortable), func(response *kmsg.TxnOffsetCommitResponse) { later.Reply(response) })
	return nil
}
