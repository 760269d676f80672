// This program drives sarama. The doc.go above testdata gives the arguments. KAFKA_VERSION sets Config.Version.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/IBM/sarama"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := run(ctx, os.Args[1], os.Args[2], os.Args[3:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, command, address string, arguments []string) (err error) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true // a SyncProducer demands it
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	if version := os.Getenv("KAFKA_VERSION"); version != "" {
		if config.Version, err = sarama.ParseKafkaVersion(version); err != nil {
			return err
		}
	}
	seeds := []string{address}
	switch command {
	case "produce":
		return produce(seeds, config, arguments[0])
	case "consume":
		return consume(ctx, seeds, config, arguments[0], arguments[1])
	case "administer":
		return administer(seeds, config, arguments[0], arguments[1])
	}
	return fmt.Errorf("unknown command %q", command)
}

func produce(seeds []string, config *sarama.Config, topic string) error {
	producer, err := sarama.NewSyncProducer(seeds, config)
	if err != nil {
		return err
	}
	var messages []*sarama.ProducerMessage
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		key, value, _ := strings.Cut(lines.Text(), "\t")
		messages = append(messages, &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(key), Value: sarama.StringEncoder(value)})
	}
	return errors.Join(producer.SendMessages(messages), producer.Close())
}

type printer struct{}

func (printer) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (printer) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (printer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		fmt.Println(string(message.Value))
	}
	return nil
}

func consume(ctx context.Context, seeds []string, config *sarama.Config, topic, group string) error {
	consumer, err := sarama.NewConsumerGroup(seeds, group, config)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		if err := consumer.Consume(ctx, []string{topic}, printer{}); err != nil {
			fmt.Fprintln(os.Stderr, err)
			time.Sleep(config.Consumer.Retry.Backoff)
		}
	}
	return consumer.Close()
}

// administer takes a topic through its life, and reports on a group before deleting it.
func administer(seeds []string, config *sarama.Config, topic, group string) error {
	admin, err := sarama.NewClusterAdmin(seeds, config)
	if err != nil {
		return err
	}
	retention := "60000"
	if err := errors.Join(
		admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1}, false),
		admin.CreatePartitions(topic, 3, nil, false),
		admin.AlterConfig(sarama.TopicResource, topic, map[string]*string{"retention.ms": &retention}, false),
	); err != nil {
		return err
	}
	topics, topicsErr := admin.ListTopics()
	groups, groupsErr := admin.ListConsumerGroups()
	described, describeErr := admin.DescribeConsumerGroups([]string{group})
	if err := errors.Join(topicsErr, groupsErr, describeErr); err != nil {
		return err
	}
	fmt.Println(topics[topic].NumPartitions, *topics[topic].ConfigEntries["retention.ms"], groups[group], described[0].State)
	return errors.Join(admin.DeleteConsumerGroup(group), admin.DeleteTopic(topic), admin.Close())
}
