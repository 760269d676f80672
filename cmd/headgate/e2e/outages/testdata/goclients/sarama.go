package main

import (
	"context"

	"github.com/IBM/sarama"
)

func startSarama(s settings) func([]byte) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true // or it would not say what was acknowledged
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	if s.tls != nil {
		config.Net.TLS.Enable, config.Net.TLS.Config = true, s.tls
		config.Net.SASL.Enable, config.Net.SASL.User, config.Net.SASL.Password = true, s.user, s.password
	}
	go func() {
		group := insist(func() (sarama.ConsumerGroup, error) { return sarama.NewConsumerGroup(s.addresses, s.topic, config) })
		for {
			insist(func() (struct{}, error) {
				return struct{}{}, group.Consume(context.Background(), []string{s.topic}, reporter{})
			})
		}
	}()
	producer := insist(func() (sarama.AsyncProducer, error) { return sarama.NewAsyncProducer(s.addresses, config) })
	go func() {
		for {
			select {
			case message := <-producer.Successes():
				reportPlace(message.Value.(sarama.ByteEncoder), message.Partition, message.Offset)
			case failure := <-producer.Errors():
				reportOutcome(failure.Msg.Value.(sarama.ByteEncoder), failure.Err)
			}
		}
	}()
	return func(number []byte) {
		producer.Input() <- &sarama.ProducerMessage{Topic: s.topic, Key: sarama.ByteEncoder(number), Value: sarama.ByteEncoder(number)}
	}
}

type reporter struct{}

func (reporter) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (reporter) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (reporter) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		report("received %s", message.Value)
		session.MarkMessage(message, "")
	}
	return nil
}
