//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
)

const (
	wideTopic      = "wide"
	widePartitions = 5000
	// wideWarmUps keeps the suite short. The JVM's table says if that was too little.
	wideWarmUps = 30
	// widePatience covers Kafka's making the partitions.
	widePatience = 2 * time.Minute
)

var cpuPerRecord = harness.Metric{Key: "cpu_us_per_record", Title: "CPU µs/record"}

// wideFetchSuite has one franz-go consumer read thousands of partitions, of which one gets records. It has a Kafka of
// its own, since that many partitions would burden every other scenario.
func wideFetchSuite(ctx context.Context, s *session) error {
	b := &brokers{session: s, warmUps: wideWarmUps}
	defer b.closeKafka()
	onKafka := harness.Contender{Name: apacheKafka, Measure: func(ctx context.Context) (harness.Sample, error) {
		if b.cluster == nil {
			if err := b.startKafka(ctx); err != nil {
				return harness.Sample{}, err
			}
			if _, err := b.warmUpKafka(ctx, followWideTopic); err != nil {
				return harness.Sample{}, err
			}
		}
		return b.tryKafka(ctx, followWideTopic)
	}}
	return s.run(ctx, harness.Scenario{
		Name:       "one consumer of 5,000 partitions, with traffic on one",
		Contenders: []harness.Contender{b.onHeadgate(headgate, followWideTopic), onKafka},
		Metrics:    []harness.Metric{cpuPerRecord, harness.RecordRate, harness.P50, harness.ServerBusy, harness.Compiling, harness.GeneratorBusy},
		Goals:      []harness.Goal{versus(cpuPerRecord, 0.5, apacheKafka)},
	})
}

// followWideTopic sends each record once the consumer has the one before, so that each costs a Produce and a Fetch.
func followWideTopic(ctx context.Context, target broker) (harness.Sample, error) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(target.address), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0))
	if err != nil {
		return harness.Sample{}, err
	}
	defer producer.Close()
	ends, err := openWideTopic(ctx, kadm.NewClient(producer))
	if err != nil {
		return harness.Sample{}, err
	}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(target.address), kgo.ConsumePartitions(ends.Offsets().KOffsets()))
	if err != nil {
		return harness.Sample{}, err
	}
	defer consumer.Close()

	// The first records pay for opening the session.
	for sequence := range 10 {
		if err := passRecord(ctx, producer, consumer, sequence); err != nil {
			return harness.Sample{}, err
		}
	}
	return target.measure(0, func(config meter.Config) (harness.Sample, error) {
		m := meter.New(config, 1)
		watched := make(chan error, 1)
		go func() { watched <- m.Watch(ctx) }()
		var err error
		for recorder, sequence := m.Recorder(0), 0; err == nil && recorder.Now() < recorder.End(); sequence++ {
			sent := recorder.Now()
			err = passRecord(ctx, producer, consumer, sequence)
			recorder.Complete(sent, recorder.Now(), 1, 0)
		}
		if err := errors.Join(err, <-watched); err != nil {
			return harness.Sample{}, err
		}
		sample, err := m.Sample()
		if err == nil {
			sample.Values[cpuPerRecord] = sample.Values[harness.CPUPerRequest]
		}
		return sample, err
	})
}

// openWideTopic makes the topic unless it exists, and returns its ends once every partition is served.
func openWideTopic(ctx context.Context, admin *kadm.Client) (kadm.ListedOffsets, error) {
	ctx, cancel := context.WithTimeout(ctx, widePatience)
	defer cancel()
	topics, err := admin.ListTopics(ctx)
	if err == nil && !topics.Has(wideTopic) {
		_, err = admin.CreateTopic(ctx, widePartitions, 1, nil, wideTopic)
	}
	if err != nil {
		return nil, fmt.Errorf("making topic %s: %w", wideTopic, err)
	}
	for {
		ends, err := admin.ListEndOffsets(ctx, wideTopic)
		if err = cmp.Or(err, ends.Error()); err == nil && len(ends[wideTopic]) == widePartitions {
			return ends, nil
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for topic %s: %w", wideTopic, errors.Join(ctx.Err(), err))
		case <-time.After(time.Second):
		}
	}
}

// passRecord produces one record of 100 bytes, and checks that the consumer gets it and nothing else.
func passRecord(ctx context.Context, producer, consumer *kgo.Client, sequence int) error {
	ctx, cancel := context.WithTimeout(ctx, widePatience)
	defer cancel()
	sent := &kgo.Record{Topic: wideTopic, Partition: widePartitions / 2, Value: fmt.Appendf(nil, "%100s", strconv.Itoa(sequence))}
	if err := producer.ProduceSync(ctx, sent).FirstErr(); err != nil {
		return err
	}
	for {
		fetches := consumer.PollFetches(ctx)
		switch records := fetches.Records(); {
		case fetches.Err() != nil:
			return fetches.Err()
		case len(records) == 0:
		case len(records) == 1 && records[0].Offset == sent.Offset && bytes.Equal(records[0].Value, sent.Value):
			return nil
		default:
			return fmt.Errorf("got %d records from offset %d, and not the one at %d", len(records), records[0].Offset, sent.Offset)
		}
	}
}
