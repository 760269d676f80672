package main

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/wire/client"
	"github.com/headgate-kafka/headgate/wire/producer"
)

type headgate struct {
	producer *producer.Producer[[]byte, []byte]
	done     func(producer.Result, error)
}

func openHeadgate(broker string, linger time.Duration, outcomes *tally) (library, error) {
	p, err := producer.New(producer.Config{
		Client: client.Config{Seeds: []string{broker}}, Linger: linger, BatchBytes: batchBytes, MaxQueuedRecords: queuedRecords,
	}, producer.Bytes, producer.Bytes)
	return &headgate{p, func(_ producer.Result, err error) { outcomes.count(err) }}, err
}

func (h *headgate) send(ctx context.Context, value []byte) error {
	_, err := h.producer.Send(ctx, producer.Record[[]byte, []byte]{Topic: topic, Value: value})
	return err
}

func (h *headgate) sendAsync(ctx context.Context, value []byte) error {
	return h.producer.SendAsync(ctx, producer.Record[[]byte, []byte]{Topic: topic, Value: value}, h.done)
}

func (h *headgate) flush(ctx context.Context) error { return h.producer.Flush(ctx) }

// franz is franz-go at its best: its records come from a pool, and they all share one value.
type franz struct {
	client  *kgo.Client
	records sync.Pool
	done    func(*kgo.Record, error)
}

func openFranz(broker string, linger time.Duration, outcomes *tally) (library, error) {
	c, err := kgo.NewClient(
		kgo.SeedBrokers(broker), kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(linger), kgo.ProducerBatchMaxBytes(batchBytes),
		kgo.MaxBufferedRecords(queuedRecords), kgo.ProducerBatchCompression(kgo.NoCompression()),
	)
	f := &franz{client: c, records: sync.Pool{New: func() any { return new(kgo.Record) }}}
	f.done = func(record *kgo.Record, err error) {
		f.records.Put(record)
		outcomes.count(err)
	}
	return f, err
}

func (f *franz) record(value []byte) *kgo.Record {
	record := f.records.Get().(*kgo.Record)
	*record = kgo.Record{Topic: topic, Value: value}
	return record
}

func (f *franz) send(ctx context.Context, value []byte) error {
	record := f.record(value)
	defer f.records.Put(record)
	return f.client.ProduceSync(ctx, record).FirstErr()
}

func (f *franz) sendAsync(ctx context.Context, value []byte) error {
	f.client.Produce(ctx, f.record(value), f.done)
	return nil
}

func (f *franz) flush(ctx context.Context) error { return f.client.Flush(ctx) }
