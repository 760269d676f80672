package main

import (
	"context"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/plain"
)

func startKafkaGo(s settings) func([]byte) {
	writer := &kafka.Writer{Addr: kafka.TCP(s.addresses...), Topic: s.topic}
	dialer := *kafka.DefaultDialer
	if s.tls != nil {
		login := plain.Mechanism{Username: s.user, Password: s.password}
		writer.Transport = &kafka.Transport{TLS: s.tls, SASL: login}
		dialer.TLS, dialer.SASLMechanism = s.tls, login
	}
	go func() {
		reader := kafka.NewReader(kafka.ReaderConfig{Brokers: s.addresses, Topic: s.topic, GroupID: s.topic, Dialer: &dialer})
		for {
			// Not ReadMessage, which drops the message if its commit fails.
			message := insist(func() (kafka.Message, error) { return reader.FetchMessage(context.Background()) })
			report("received %s", message.Value)
			if message.Offset+1 < message.HighWaterMark {
				continue // A commit for each message would not keep up.
			}
			if err := reader.CommitMessages(context.Background(), message); err != nil {
				report("error %v", err)
			}
		}
	}()
	return func(number []byte) {
		go func() {
			reportOutcome(number, writer.WriteMessages(context.Background(), kafka.Message{Key: number, Value: number}))
		}()
	}
}
