// This program copies a topic in transactions with sarama. The doc.go above testdata gives the arguments.
package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"sync"

	"github.com/IBM/sarama"
)

func main() {
	address, source, name := os.Args[1], os.Args[2], os.Args[3]
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true // a SyncProducer demands it
	config.Producer.Transaction.ID, config.Producer.Idempotent = name, true
	config.Producer.RequiredAcks, config.Net.MaxOpenRequests = sarama.WaitForAll, 1
	config.Consumer.Offsets.Initial, config.Consumer.Offsets.AutoCommit.Enable = sarama.OffsetOldest, false
	config.Consumer.IsolationLevel = sarama.ReadCommitted

	producer, err := sarama.NewSyncProducer([]string{address}, config)
	must(err)
	must(producer.BeginTxn())
	must(producer.SendMessages([]*sarama.ProducerMessage{{Topic: name, Value: sarama.StringEncoder("aborted")}}))
	must(producer.AbortTxn())

	consumer, err := sarama.NewConsumerGroup([]string{address}, name, config)
	must(err)
	c := &copier{name: name, producer: producer, input: bufio.NewScanner(os.Stdin)}
	for {
		must(consumer.Consume(context.Background(), []string{source}, c))
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type copier struct {
	name     string
	mutex    sync.Mutex // each partition has a goroutine, and there is one transaction at a time
	producer sarama.SyncProducer
	input    *bufio.Scanner
}

func (*copier) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*copier) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (c *copier) ConsumeClaim(_ sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		messages := []*sarama.ConsumerMessage{message}
		for range len(claim.Messages()) {
			messages = append(messages, <-claim.Messages())
		}
		c.copy(messages)
	}
	return nil
}

func (c *copier) copy(messages []*sarama.ConsumerMessage) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var copies []*sarama.ProducerMessage
	hold := false
	for _, message := range messages {
		copies = append(copies, &sarama.ProducerMessage{Topic: c.name, Key: sarama.ByteEncoder(message.Key), Value: sarama.ByteEncoder(message.Value)})
		hold = hold || bytes.HasPrefix(message.Value, []byte("hold"))
	}
	must(c.producer.BeginTxn())
	must(c.producer.SendMessages(copies))
	must(c.producer.AddMessageToTxn(messages[len(messages)-1], c.name, nil))
	if hold {
		fmt.Println("holding")
		c.input.Scan()
	}
	must(c.producer.CommitTxn())
}
