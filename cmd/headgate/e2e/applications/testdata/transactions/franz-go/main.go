// This program copies a topic in transactions with franz-go. The doc.go above testdata gives the arguments.
package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() { log.Fatal(run(context.Background(), os.Args[1], os.Args[2], os.Args[3])) }

func run(ctx context.Context, address, source, name string) error {
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(address), kgo.TransactionalID(name), kgo.DefaultProduceTopic(name),
		kgo.ConsumerGroup(name), kgo.ConsumeTopics(source), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer session.Close()
	input := bufio.NewScanner(os.Stdin)
	// The session goes back to the committed offsets by itself whenever it aborts.
	transact := func(outcome kgo.TransactionEndTry, records ...*kgo.Record) error {
		if err := session.Begin(); err != nil {
			return err
		}
		if err := session.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
		for _, record := range records {
			if bytes.HasPrefix(record.Value, []byte("hold")) {
				fmt.Println("holding")
				input.Scan()
			}
		}
		_, err := session.End(ctx, outcome)
		return err
	}
	for err = transact(kgo.TryAbort, kgo.StringRecord("aborted")); err == nil; {
		fetches := session.PollFetches(ctx)
		fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
		var copies []*kgo.Record
		for record := range fetches.RecordsAll() {
			copies = append(copies, kgo.KeySliceRecord(record.Key, record.Value))
		}
		err = transact(kgo.TryCommit, copies...)
	}
	return err
}
