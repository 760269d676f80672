package workload

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// Transactions follow version 2 of the protocol (KIP-890), as Java's do, which is the cheaper one for a broker: Produce
// enlists its partition, and EndTxn returns the next epoch.
const (
	endTxnVersion      = 5
	transactionTimeout = time.Minute // Java's default

	transactionCoordinator = 1 // as a key type
)

// findCoordinator makes Kafka create its topic for transactions. The answer can only name the one broker.
func (w *writer) findCoordinator() {
	if id := w.transactionalID; id != nil {
		request := &kmsg.FindCoordinatorRequest{CoordinatorType: transactionCoordinator, CoordinatorKey: *id, CoordinatorKeys: []string{*id}}
		w.conn.Request(request, func(kmsg.Response, error) {}) // InitProducerId reports what is wrong.
	}
}

// enlist makes the batch the first of a transaction. Sequences start again with each epoch.
func (w *writer) enlist(lane *lane) {
	w.batch.SetTransactional()
	w.batch.SetProducer(w.producerID, w.producerEpoch, 0)
	lane.commits++
}

func (w *writer) addTransactionSlot() {
	config, s := &w.run.config, w.addSlot()
	finish := func(err error) { s.complete(config.BatchRecords, config.BatchRecords*config.RecordBytes, err) }
	request, response := kmsg.EndTxnRequest{Version: endTxnVersion, TransactionalID: *w.transactionalID, Commit: true}, kmsg.EndTxnResponse{Version: endTxnVersion}
	commit := client.Call{
		Key: wire.EndTxn, Versions: wire.VersionRange{Min: endTxnVersion, Max: endTxnVersion},
		Encode: func(body []byte, _ int16) []byte {
			request.ProducerID, request.ProducerEpoch = w.producerID, w.producerEpoch
			return request.AppendTo(body)
		},
		Done: func(_ int16, body []byte, err error) {
			if err == nil {
				err = wire.Decode(&response, body)
			}
			if code := wire.ErrorCode(response.ErrorCode); err == nil && code != wire.None {
				err = fmt.Errorf("committing: %w", code)
			}
			w.producerID, w.producerEpoch = response.ProducerID, response.ProducerEpoch
			finish(err)
		},
	}
	var produce client.Call
	produce = w.call(&s.intended, func(err error) {
		switch {
		case err == nil:
			w.conn.Send(commit)
		case errors.Is(err, wire.ConcurrentTransactions), errors.Is(err, wire.NotEnoughReplicas):
			// Kafka answers a commit before it has written the marker, and holds the next batch for it only so long.
			w.takeBack()
			w.reactor.Loop().NewTimer(func() { w.conn.Send(produce) }).Reset(retryInterval)
		default:
			finish(err)
		}
	})
	s.send = func() { w.conn.Send(produce) }
}

// takeBack makes the latest batch the next again.
func (w *writer) takeBack() {
	w.turn = (w.turn + len(w.lanes) - 1) % len(w.lanes)
	w.lanes[w.turn].written -= int64(w.run.config.BatchRecords)
	w.lanes[w.turn].commits--
}

func (c *cursor) passCommit(batch wire.Batch) error {
	if marker, ok := batch.Marker(); !ok || !marker.Commit || batch.BaseOffset() != c.offset {
		return errors.New("the marker is out of place, or no commit")
	}
	c.offset++
	return nil
}
