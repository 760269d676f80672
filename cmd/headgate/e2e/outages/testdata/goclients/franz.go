package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// franzProducers take turns. Whether one fails its records depends on what it happens to ask during an outage.
const franzProducers = 6

func startFranz(s settings) func([]byte) {
	newClient := func(options ...kgo.Opt) *kgo.Client {
		options = append(options, kgo.SeedBrokers(s.addresses...))
		if s.tls != nil {
			options = append(options, kgo.DialTLSConfig(s.tls), kgo.SASL(plain.Auth{User: s.user, Pass: s.password}.AsMechanism()))
		}
		return insist(func() (*kgo.Client, error) { return kgo.NewClient(options...) })
	}
	go func() {
		consumer := newClient(kgo.ConsumeTopics(s.topic), kgo.ConsumerGroup(s.topic))
		for {
			fetches := consumer.PollFetches(context.Background())
			fetches.EachError(func(_ string, _ int32, err error) { report("error %v", err) })
			fetches.EachRecord(func(record *kgo.Record) { report("received %s", record.Value) })
		}
	}()
	var producers [franzProducers]*kgo.Client
	for index := range producers {
		producers[index] = newClient()
	}
	turn := 0
	return func(number []byte) {
		turn++
		record := &kgo.Record{Topic: s.topic, Key: number, Value: number}
		producers[turn%franzProducers].Produce(context.Background(), record, func(_ *kgo.Record, err error) {
			if err != nil {
				reportOutcome(number, err)
			} else {
				reportPlace(number, record.Partition, record.Offset)
			}
		})
	}
}
