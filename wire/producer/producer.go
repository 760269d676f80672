package producer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/headgate-kafka/headgate/wire"
)

// A Producer sends records with keys of type K and values of type V. It is safe for concurrent use.
type Producer[K, V any] struct {
	key      Serializer[K]
	value    Serializer[V]
	pipeline *pipeline
}

// New returns a producer. It connects on first use, and asks the broker to create the topics that do not exist,
// which the broker does only if it is set up to.
func New[K, V any](config Config, key Serializer[K], value Serializer[V]) (*Producer[K, V], error) {
	if key == nil || value == nil {
		return nil, errors.New("a producer needs a serializer for keys and one for values")
	}
	pipeline, err := startPipeline(config.withDefaults())
	if err != nil {
		return nil, err
	}
	return &Producer[K, V]{key: key, value: value, pipeline: pipeline}, nil
}

// Send sends a record and waits for its outcome. If the context ends after the record was accepted, it may still be
// written.
func (p *Producer[K, V]) Send(ctx context.Context, record Record[K, V]) (Result, error) {
	failed := Result{Topic: record.Topic, Partition: -1, Offset: -1}
	waiter := waiters.Get().(chan outcome)
	if err := p.accept(ctx, &record, recipient{waiter: waiter}); err != nil {
		waiters.Put(waiter)
		return failed, err
	}
	select {
	case o := <-waiter:
		waiters.Put(waiter)
		return o.result, o.err
	case <-ctx.Done():
		return failed, ctx.Err() // the waiter has yet to get its outcome, so it is not used again
	}
}

// SendAsync queues a record. If it returns an error, the record was not accepted and done is never called. Otherwise
// done is called exactly once, with the outcome. It waits only for room in the queue, as Config.QueueTimeout says,
// and for a topic's partitions on its first use. The context ends those waits, and has no effect afterwards.
//
// Callbacks run one at a time on a goroutine of the producer's. They must not wait for the producer: no Flush, no
// Close, and no send that may wait for room. With a nil done, a failure is reported by the next Flush or Close.
func (p *Producer[K, V]) SendAsync(ctx context.Context, record Record[K, V], done func(Result, error)) error {
	return p.accept(ctx, &record, recipient{callback: done})
}

// Partitions returns how many partitions a topic has. Calling it first finds an unreachable cluster or a missing
// topic early, and spares the first send its wait.
func (p *Producer[K, V]) Partitions(ctx context.Context, topic string) (int32, error) {
	t, err := p.pipeline.topic(ctx, topic)
	if err != nil {
		return 0, err
	}
	return t.count.Load(), nil
}

// Flush sends what is lingering, and waits until every record accepted so far has had its outcome. Its error is the
// context's, or else stands for the records without a callback that have failed since the last Flush.
func (p *Producer[K, V]) Flush(ctx context.Context) error { return p.pipeline.flush(ctx) }

// Close refuses further records, flushes, and stops the producer. If the context ends first, the records that are
// left fail with [ErrClosed]. Either way every callback has run when it returns. It may be called again.
func (p *Producer[K, V]) Close(ctx context.Context) error { return p.pipeline.close(ctx) }

// scratch is the memory that one send serializes into.
type scratch struct {
	key     [1 << 10]byte
	value   [8 << 10]byte
	headers wire.Headers
}

var (
	scratches = sync.Pool{New: func() any { return new(scratch) }}
	waiters   = sync.Pool{New: func() any { return make(chan outcome, 1) }}
)

func (p *Producer[K, V]) accept(ctx context.Context, record *Record[K, V], to recipient) error {
	memory := scratches.Get().(*scratch)
	defer scratches.Put(memory)
	var (
		m   message
		err error
	)
	m.key, err = p.key(memory.key[:0], record.Key)
	if err != nil {
		return fmt.Errorf("%w the key: %w", ErrSerialization, err)
	}
	m.value, err = p.value(memory.value[:0], record.Value)
	if err != nil {
		return fmt.Errorf("%w the value: %w", ErrSerialization, err)
	}
	memory.headers.Reset()
	for _, header := range record.Headers {
		memory.headers.Add(header.Key, header.Value)
	}
	m.headers = memory.headers
	m.timestamp = record.Timestamp.UnixMilli()
	if record.Timestamp.IsZero() {
		m.timestamp = time.Now().UnixMilli()
	} else if m.timestamp < 0 {
		return fmt.Errorf("%w the timestamp: Kafka has none before 1970", ErrSerialization)
	}
	return p.pipeline.accept(ctx, record.Topic, record.Partition, &m, to)
}
