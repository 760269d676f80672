package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// describeTransactions serves DescribeTransactions 0.
func (b *Broker) describeTransactions(_ *dispatch.Call, request *kmsg.DescribeTransactionsRequest) kmsg.Response {
	response := new(kmsg.DescribeTransactionsResponse)
	var repeats repeatAllowance[string]
	for _, id := range request.TransactionalIDs {
		described := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: int16(wire.InvalidRequest)}
		if repeats.allows(id) {
			described = b.transactions.Describe(id)
		}
		partitions := 0
		for _, topic := range described.Topics {
			partitions += len(topic.Partitions)
		}
		repeats.note(id, partitions)
		response.TransactionStates = append(response.TransactionStates, described)
	}
	return response
}
