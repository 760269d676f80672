package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

// listTransactions serves ListTransactions 0-2.
func (b *Broker) listTransactions(_ *dispatch.Call, request *kmsg.ListTransactionsRequest) kmsg.Response {
	return b.transactions.List(request)
}
