package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// Batches of today's format start at version 3, and topics have names up to version 12.
const (
	firstProduceVersion = 3
	lastNamedVersion    = 12
)

// A writer produces on one connection, one batch per request, to its lanes in turn. It belongs to its thread.
type writer struct {
	*link
	run   *Run
	lanes []lane
	turn  int

	producerID      int64 // -1 for none
	producerEpoch   int16
	transactionalID *string // nil for none

	acks int16
}

// writing is the memory that a thread's writers use in turn. A thousand copies would not stay in the CPU's cache.
type writing struct {
	builder  wire.BatchBuilder
	batch    wire.Batch
	value    []byte
	request  kmsg.ProduceRequest
	response kmsg.ProduceResponse
}

// A lane is one writer's stream to one partition.
type lane struct {
	id        uint32
	partition *partition
	written   int64 // records
	commits   int64 // each takes an offset
}

func (r *Run) addWritersAndReaders() {
	config := r.config
	r.corpus = newCorpus(config.RecordBytes, config.Compressibility)
	writers, readers := config.Connections, min(config.Connections, len(r.topic.partitions))
	if config.Kind == Consume {
		writers, readers = readers, writers
	}
	var lanes uint32
	for index, partitions := range deal(r.topic.partitions, writers) {
		w := &writer{link: &link{thread: r.threads[index%len(r.threads)]}, run: r, producerID: -1, acks: config.Acks}
		if config.Kind != ShortLived {
			w.link = r.addLink(index, cmp.Or(config.Relay, partitions[0].address))
		}
		if config.Kind == Transact {
			w.transactionalID = new(fmt.Sprint("headgate-bench-", index))
		}
		w.request = kmsg.ProduceRequest{
			TimeoutMillis: int32(adminTimeout.Milliseconds()),
			Topics:        []kmsg.ProduceRequestTopic{{Topic: r.topic.name, Partitions: make([]kmsg.ProduceRequestTopicPartition, 1)}},
		}
		for _, p := range partitions {
			w.lanes, lanes = append(w.lanes, lane{id: lanes, partition: p}), lanes+1
		}
		r.writers = append(r.writers, w)
	}
	for index, partitions := range deal(r.topic.partitions, readers) {
		r.readers = append(r.readers, newReader(r, r.addLink(index, partitions[0].address), partitions))
	}
	if config.Kind == Consume {
		for _, reader := range r.readers {
			reader.addFetchSlot()
		}
		return
	}
	if config.Kind == ShortLived { // A writer has one connection at a time, so its visits cannot overlap.
		for _, writer := range r.writers {
			writer.addVisitSlot()
		}
		return
	}
	for range config.Pipelining {
		for _, writer := range r.writers {
			if config.Kind == Transact {
				writer.addTransactionSlot()
			} else {
				writer.addProduceSlot()
			}
		}
	}
}

func (w *writer) addProduceSlot() {
	config, s := &w.run.config, w.addSlot()
	finish := s.release // end to end, the reader does the recording
	if config.Kind == Produce {
		finish = func(err error) { s.complete(config.BatchRecords, config.BatchRecords*config.RecordBytes, err) }
	}
	done := finish
	if config.Acks == 0 {
		// Such a request can end as it is sent. Going round the loop lets the other connections have their turn.
		done = func(err error) { w.post(func() { finish(err) }) }
	}
	call := w.call(&s.intended, done)
	s.send = func() { w.conn.Send(call) }
}

// addVisitSlot makes each request on a new connection, after the Metadata request with which any producer begins.
func (w *writer) addVisitSlot() {
	config, s := &w.run.config, w.addSlot()
	finish := func(err error) {
		w.conn.Close()
		s.complete(config.BatchRecords, config.BatchRecords*config.RecordBytes, err)
	}
	produce := w.call(&s.intended, finish)
	metadata := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &w.run.topic.name}}}
	lookUp := client.Call{
		Key: wire.Metadata, Versions: wire.VersionRange{Min: 1, Max: lastNamedVersion},
		Encode: func(body []byte, version int16) []byte {
			metadata.Version = version
			return metadata.AppendTo(body)
		},
		Done: func(_ int16, _ []byte, err error) {
			if err != nil {
				finish(err)
			} else {
				w.conn.Send(produce)
			}
		},
	}
	s.send = func() {
		w.conn = client.NewConn(w.reactor.Loop(), w.lanes[0].partition.address, config.Client.ConnConfig)
		w.conn.Send(lookUp)
	}
}

// getProducerID tries again while the broker has no block of ids at hand.
func (w *writer) getProducerID(done func(error)) {
	deadline := time.Now().Add(adminTimeout)
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = w.transactionalID, int32(transactionTimeout.Milliseconds())
	var ask func()
	ask = func() {
		w.findCoordinator()
		w.conn.Request(request, func(response kmsg.Response, err error) {
			if err == nil {
				granted := response.(*kmsg.InitProducerIDResponse)
				w.producerID, w.producerEpoch, err = granted.ProducerID, granted.ProducerEpoch, wire.ErrorCode(granted.ErrorCode).Err()
			}
			switch {
			case err == nil:
				done(nil)
			case wire.CodeOf(err).Retriable() && time.Now().Before(deadline):
				w.reactor.Loop().NewTimer(ask).Reset(retryInterval)
			default:
				done(fmt.Errorf("asking for a producer id: %w", err))
			}
		})
	}
	ask()
}

// call returns a Produce that can be sent again and again, each time with the next batch.
func (w *writer) call(intended *time.Duration, done func(error)) client.Call {
	var encodingError error
	silent := w.acks == 0
	return client.Call{
		Key: wire.Produce, Versions: wire.VersionRange{Min: firstProduceVersion, Max: lastNamedVersion}, NoResponse: silent,
		Encode: func(body []byte, version int16) []byte {
			encodingError = w.nextBatch(*intended)
			w.request.Version, w.request.Acks, w.request.TransactionID = version, w.acks, w.transactionalID
			return w.request.AppendTo(body)
		},
		Done: func(version int16, body []byte, err error) {
			if err == nil && !silent {
				err = w.acknowledged(version, body)
			}
			done(errors.Join(encodingError, err))
		},
	}
}

func (w *writer) nextBatch(intended time.Duration) (err error) {
	config, lane, now := &w.run.config, &w.lanes[w.turn], time.Now().UnixMilli()
	w.turn = (w.turn + 1) % len(w.lanes)
	w.builder.Reset(w.batch)
	for range config.BatchRecords {
		w.value = w.run.corpus.appendValue(w.value[:0], stamp{lane.id, uint32(lane.written), intended})
		w.builder.Add(now, nil, w.value, wire.Headers{})
		lane.written++
	}
	w.batch, err = w.builder.Finish(config.Codec)
	if err == nil && w.transactionalID != nil {
		w.enlist(lane)
	} else if err == nil && w.producerID >= 0 {
		w.batch.SetProducer(w.producerID, w.producerEpoch, int32((lane.written-int64(config.BatchRecords))&math.MaxInt32))
	}
	w.request.Topics[0].Partitions[0] = kmsg.ProduceRequestTopicPartition{Partition: lane.partition.index, Records: w.batch}
	return err
}

func (w *writer) acknowledged(version int16, body []byte) error {
	w.response.Version = version
	if err := wire.Decode(&w.response, body); err != nil {
		return fmt.Errorf("a Produce response: %w", err)
	}
	if len(w.response.Topics) != 1 || len(w.response.Topics[0].Partitions) != 1 {
		return errors.New("a Produce response does not match its request")
	}
	outcome := &w.response.Topics[0].Partitions[0]
	if err := explain(outcome.ErrorCode, outcome.ErrorMessage); err != nil {
		return fmt.Errorf("producing to partition %d: %w", outcome.Partition, err)
	}
	return nil
}

// fill writes what Consume will read: the stored bytes, and at least a batch to every partition.
func (r *Run) fill(ctx context.Context) error {
	batches := r.config.StoredBytes / (r.config.BatchRecords * r.config.RecordBytes * len(r.writers))
	err := each(ctx, r.writers, func(w *writer, done func(error)) {
		w.acks = 1
		left := max(batches, len(w.lanes))
		var call client.Call
		send := func() {
			if left <= len(w.lanes) { // A partition's last batch waits for all, so that they can be fetched once this returns.
				w.acks = -1
			}
			w.conn.Send(call)
		}
		call = w.call(new(time.Duration), func(err error) {
			left--
			if left == 0 || err != nil {
				done(err)
			} else {
				send()
			}
		})
		send()
	})
	if err != nil {
		return fmt.Errorf("storing records to consume: %w", err)
	}
	r.expectWritten()
	return nil
}

// expectWritten tells the readers where each partition must end. The writers must be done.
func (r *Run) expectWritten() {
	written := make(map[*partition]int64)
	for _, writer := range r.writers {
		for _, lane := range writer.lanes {
			written[lane.partition] += lane.written + lane.commits
		}
	}
	for _, reader := range r.readers {
		reader.post(func() {
			for _, c := range reader.cursors {
				c.end = c.partition.start + written[c.partition]
			}
		})
	}
}
