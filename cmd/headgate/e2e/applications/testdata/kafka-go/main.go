// This program drives kafka-go. The doc.go above testdata gives the arguments.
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

	"github.com/segmentio/kafka-go"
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

func run(ctx context.Context, command, address string, arguments []string) error {
	switch command {
	case "produce":
		return produce(ctx, address, arguments[0])
	case "consume":
		return consume(ctx, address, arguments[0], arguments[1])
	}
	return fmt.Errorf("unknown command %q", command)
}

func produce(ctx context.Context, address, topic string) error {
	writer := &kafka.Writer{Addr: kafka.TCP(address), Topic: topic}
	var messages []kafka.Message
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		key, value, _ := strings.Cut(lines.Text(), "\t")
		messages = append(messages, kafka.Message{Key: []byte(key), Value: []byte(value)})
	}
	return errors.Join(writer.WriteMessages(ctx, messages...), writer.Close())
}

func consume(ctx context.Context, address, topic, group string) error {
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: []string{address}, Topic: topic, GroupID: group})
	for ctx.Err() == nil {
		if message, err := reader.ReadMessage(ctx); err != nil {
			fmt.Fprintln(os.Stderr, err)
		} else {
			fmt.Println(string(message.Value))
		}
	}
	return reader.Close()
}
