package producer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// The versions of Produce: the first with today's batches, the first with zstd, and the last to name topics. The
// next takes topic ids instead, and brings nothing else.
const (
	oldestProduce = 3
	zstdProduce   = 7
	newestProduce = 12
)

// A request is one Produce and the batches in it. It is used again, with all its memory. Only the loop touches it.
type request struct {
	sender  *sender
	node    int32
	broker  *broker
	call    client.Call
	batches []*batch // ordered by topic and partition once it is sent
	size    int

	body       kmsg.ProduceRequest
	partitions []kmsg.ProduceRequestTopicPartition // what the body's topics are slices of
	response   kmsg.ProduceResponse
	verdicts   []verdict // by batch
}

// A verdict is what became of one batch of a request.
type verdict struct {
	baseOffset int64
	err        error
}

var errUnanswered = wire.Errorf(wire.NetworkException, "the response left the partition out")

func (s *sender) newRequest(node int32, to *broker) *request {
	var r *request
	if n := len(s.spare); n > 0 {
		r, s.spare = s.spare[n-1], s.spare[:n-1]
	} else {
		r = &request{sender: s}
		r.body.Acks = [...]int16{AcksAll: -1, AcksLeader: 1, AcksNone: 0}[s.config.Acks]
		r.body.TimeoutMillis = int32(min(s.config.Client.RequestTimeout.Milliseconds(), math.MaxInt32))
		r.call = client.Call{
			Key: wire.Produce, Versions: wire.VersionRange{Min: oldestProduce, Max: newestProduce},
			NoResponse: s.config.Acks == AcksNone, Encode: r.encode, Done: r.done,
		}
		if s.config.Compression == wire.Zstd {
			r.call.Versions.Min = zstdProduce
		}
	}
	r.node, r.broker = node, to
	to.inFlight++
	s.planned = append(s.planned, r)
	return r
}

func (r *request) add(b *batch) {
	r.batches = append(r.batches, b)
	r.size += b.queuedBytes
}

func compareTo(b *batch, topic string, index int32) int {
	return cmp.Or(cmp.Compare(b.partition.topic.name, topic), cmp.Compare(b.partition.index, index))
}

func (r *request) send() {
	r.broker.planned = nil
	slices.SortFunc(r.batches, func(a, b *batch) int { return compareTo(a, b.partition.topic.name, b.partition.index) })
	r.partitions = slices.Grow(r.partitions, len(r.batches))
	first := 0 // of the present topic's partitions
	for i, b := range r.batches {
		if b.encoded == nil {
			var err error
			b.encoded, err = b.builder.Finish(r.sender.config.Compression)
			if err != nil {
				r.done(0, nil, err)
				return
			}
		}
		if b.numbered {
			b.encoded.SetProducer(b.identity.id, b.identity.epoch, b.sequence)
		}
		r.partitions = append(r.partitions, kmsg.ProduceRequestTopicPartition{Partition: b.partition.index, Records: b.encoded})
		if t := b.partition.topic; i+1 == len(r.batches) || r.batches[i+1].partition.topic != t {
			r.body.Topics = append(r.body.Topics, kmsg.ProduceRequestTopic{Topic: t.name, Partitions: r.partitions[first:]})
			first = i + 1
		}
	}
	r.sender.cluster.Conn(r.node).Send(r.call)
}

func (r *request) encode(dst []byte, version int16) []byte {
	r.body.Version = version
	return r.body.AppendTo(dst)
}

func (r *request) done(version int16, body []byte, err error) {
	s := r.sender
	answered := err == nil && !r.call.NoResponse
	if answered {
		err = errUnanswered
	}
	for range r.batches {
		r.verdicts = append(r.verdicts, verdict{baseOffset: -1, err: err})
	}
	if answered {
		r.readVerdicts(version, body)
	}

	now := time.Now()
	s.mu.Lock()
	for i, b := range r.batches {
		s.judge(b, r.verdicts[i], now)
	}
	s.mu.Unlock()

	r.broker.inFlight--
	clear(r.batches)
	clear(r.partitions)
	r.batches, r.partitions, r.verdicts, r.body.Topics, r.size = r.batches[:0], r.partitions[:0], r.verdicts[:0], r.body.Topics[:0], 0
	s.spare = append(s.spare, r)
	s.drain()
}

func (r *request) readVerdicts(version int16, body []byte) {
	r.response.Version = version
	if err := r.response.UnsafeReadFrom(body); err != nil { // its strings borrow from the body, and are not kept
		for i := range r.verdicts {
			r.verdicts[i].err = wire.Errorf(wire.NetworkException, "malformed Produce response: %v", err)
		}
		return
	}
	if millis, clientWaits := r.response.Throttle(); clientWaits && millis > 0 {
		r.sender.cluster.Conn(r.node).Throttle(time.Duration(millis) * time.Millisecond)
	}
	for _, t := range r.response.Topics {
		for _, answer := range t.Partitions {
			i, found := slices.BinarySearchFunc(r.batches, answer.Partition, func(b *batch, index int32) int {
				return compareTo(b, t.Topic, index)
			})
			if !found {
				continue
			}
			r.verdicts[i] = verdict{baseOffset: answer.BaseOffset}
			if code := wire.ErrorCode(answer.ErrorCode); code != wire.None {
				r.verdicts[i] = verdict{baseOffset: -1, err: refusal(r.batches[i].partition, code, answer.ErrorMessage)}
			}
		}
	}
}

func refusal(part *partition, code wire.ErrorCode, message *string) error {
	if message == nil || *message == "" {
		return fmt.Errorf("topic %q, partition %d: %w", part.topic.name, part.index, code)
	}
	return fmt.Errorf("topic %q, partition %d: %w: %s", part.topic.name, part.index, code, *message)
}
