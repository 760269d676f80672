package broker

// When small Produce requests crowd the ring, each queues its batch in the log and lets the others go first. Those for
// one partition then share a write. None is answered before that write, and a request without company never waits.

import (
	"sync"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

// queuedProduction is a request that has yielded.
type queuedProduction struct {
	production
	broker *Broker
	queued storage.QueuedAppend
}

var queuedProductions = sync.Pool{New: func() any { return new(queuedProduction) }}

func (p *production) mayShare(call *dispatch.Call) bool {
	alone := p.partitions == 0 && p.named.Partitions == 0 && p.request.Topics == 0
	return alone && len(p.batch) <= storage.MaxQueuedBatchBytes && !p.batch.IsTransactional() && call.MayYield()
}

func (b *Broker) produceWithOthers(call *dispatch.Call, p *production) {
	q := queuedProductions.Get().(*queuedProduction)
	q.production, q.broker = *p, b
	p.log.Queue(&q.queued, p.batch)
	call.Yield(q)
}

// Resume implements dispatch.Resumer.
func (q *queuedProduction) Resume(call *dispatch.Call) {
	result := q.blankResult()
	appended, err := q.queued.Finish()
	err = q.broker.afterAppend(&q.production, appended, err, &result)
	q.answer(err, result)
	q.broker.produceRest(call, &q.production)
	*q = queuedProduction{}
	queuedProductions.Put(q)
}
