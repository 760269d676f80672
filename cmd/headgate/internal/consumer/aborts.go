package consumer

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// aborts follows the aborted transactions through one partition's part of a Fetch response. A broker sends their
// records, and says only where each transaction begins. It ends at its producer's next marker.
type aborts struct {
	ahead   []abortedTransaction // by first offset
	running map[int64]bool       // by producer id
}

func newAborts(listed []abortedTransaction) aborts {
	slices.SortFunc(listed, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return aborts{ahead: listed, running: map[int64]bool{}}
}

// advance must see every batch, in order.
func (a *aborts) advance(batch wire.Batch) {
	for len(a.ahead) > 0 && a.ahead[0].FirstOffset <= batch.LastOffset() {
		a.running[a.ahead[0].ProducerID] = true
		a.ahead = a.ahead[1:]
	}
	if batch.IsControl() {
		delete(a.running, batch.ProducerID())
	}
}

func (a *aborts) covers(batch wire.Batch) bool {
	return batch.IsTransactional() && a.running[batch.ProducerID()]
}
