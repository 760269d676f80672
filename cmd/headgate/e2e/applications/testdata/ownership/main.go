// Command ownership notes in a ledger which partitions a franz-go consumer owns. ownership_test.go gives the arguments.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	address, topic, group, path, name, mode := os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5], os.Args[6]
	ledger, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(err)
	note := func(event string, topics map[string][]int32) {
		for topic, partitions := range topics {
			for _, partition := range partitions {
				_, err := fmt.Fprintf(ledger, "%s %s %s-%d\n", name, event, topic, partition)
				must(err)
			}
		}
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(address), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, topics map[string][]int32) { note("takes", topics) }),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, topics map[string][]int32) { note("loses", topics) }),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, topics map[string][]int32) {
			if len(topics) > 0 {
				time.Sleep(600 * time.Millisecond)
			}
			if err := client.CommitUncommittedOffsets(ctx); err != nil { // as the callback that this replaces does
				log.Print(err)
			}
			note("releases", topics)
		}),
	}
	if mode != "classic" {
		options = append(options, kgo.ServerSideBalancer())
	}
	if mode == "pattern" {
		options = append(options, kgo.ConsumeRegex(), kgo.ConsumeTopics(topic+".*"))
	}
	client, err := kgo.NewClient(options...)
	must(err)
	defer client.Close()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
		fetches.EachRecord(func(record *kgo.Record) { fmt.Println(string(record.Value)) })
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
