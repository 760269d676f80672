package fanin

import (
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/topicnames"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	firstBatchVersion   = 3  // of Produce; older ones carry another record format
	firstTopicIDVersion = 13 // of Produce

	maxRequestPartitions = 256
	// maxPooledParts limits the capacity of a request that is kept for reuse.
	maxPooledParts = 8
)

// partition names one. The topic is a name or the 16 bytes of an id, as the version of the request has it.
type partition struct {
	topic string
	index int32
}

// produce is a client's Produce request, from its arrival until it is answered or dropped.
type produce struct {
	sender    *Sender
	recipient Recipient    // nil for acks=0
	hold      reactor.Hold // the body, in which the parts' batches lie
	bytes     int          // that it holds, with decompressed copies
	version   int16
	acks      int16
	timeout   int32 // in milliseconds
	parts     []part
	merged    *mergedRequest // while a plan has placed it, or it is in flight

	// From the responses so far.
	throttleMillis int32
	leaders        []kmsg.ProduceResponseBroker
}

// part is a request's batch for one partition.
type part struct {
	partition
	request *produce
	batch   wire.Batch
	fusing  fusing
	plain   wire.Batch // with its records checked and not compressed, once it is fusable

	place *place // while it is being planned
	next  *part  // in the same entry

	result     *kmsg.ProduceResponseTopicPartition // nil until it is answered; shared with the others of a fused batch
	baseOffset int64
}

var spareProduces = sync.Pool{New: func() any { return new(produce) }}

func (s *Sender) prepareProduce(version int16, body []byte) Submission {
	r := spareProduces.Get().(*produce)
	r.sender, r.version, r.hold, r.bytes = s, version, s.conn.Hold(body), len(body)
	shareable := r.read()
	if !shareable {
		r.recycle()
		return nil
	}
	return r
}

// read refuses whatever could make a broker fail a whole request or close its connection, and so harm others.
func (r *produce) read() bool {
	request, err := wire.ReadProduceRequest(r.hold.Bytes, r.version)
	if err != nil || r.version < firstBatchVersion || request.TransactionalID != nil ||
		request.Acks < -1 || request.Acks > 1 || request.TimeoutMillis < 0 || request.Topics <= 0 {
		return false
	}
	r.acks, r.timeout = request.Acks, request.TimeoutMillis
	for range request.Topics {
		topic := request.NextTopic()
		name := topic.Name
		if r.version >= firstTopicIDVersion {
			name = topic.ID[:]
		}
		if topic.Partitions <= 0 || len(r.parts)+topic.Partitions > maxRequestPartitions || !isOrdinaryTopic(name, r.version) {
			return false
		}
		if string(name) != r.sender.topic {
			r.sender.topic = string(name)
		}
		for range topic.Partitions {
			next := request.NextPartition()
			at, batch := partition{r.sender.topic, next.Index}, wire.Batch(next.Records)
			if batch.Verify() != nil || batch.IsTransactional() || batch.IsControl() || batch.Count() <= 0 ||
				slices.ContainsFunc(r.parts, func(earlier part) bool { return earlier.index == at.index && earlier.topic == at.topic }) {
				return false
			}
			r.parts = append(r.parts, part{partition: at, request: r, batch: batch, fusing: r.sender.fusingOf(batch)})
		}
	}
	return true
}

// isOrdinaryTopic is false for a name that a broker might not echo byte for byte, or might take for another.
func isOrdinaryTopic(name []byte, version int16) bool {
	if version >= firstTopicIDVersion {
		return [16]byte(name) != [16]byte{}
	}
	return len(name) > 0 && len(name) <= topicnames.MaxBytes && !slices.ContainsFunc(name, func(b byte) bool { return b <= ' ' || b > '~' })
}

// Submit implements [Submission].
func (r *produce) Submit(recipient Recipient) {
	r.recipient = recipient
	r.sender.pool.enqueue(r)
}

// charge counts bytes that the request has come to hold, or has given up.
func (r *produce) charge(bytes int) {
	r.sender.heldBytes += bytes
	r.sender.pool.heldBytes += bytes
}

// end forgets a request that neither waits nor is in flight any more.
func (r *produce) end() {
	s, p := r.sender, r.sender.pool
	r.charge(-r.bytes)
	r.recycle()
	p.countProduces(-1)
	s.produces--
	s.ended()
}

func (r *produce) recycle() {
	r.hold.Release()
	if cap(r.parts) <= maxPooledParts {
		clear(r.parts)
		*r = produce{parts: r.parts[:0]}
		spareProduces.Put(r)
	}
}
