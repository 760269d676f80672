// Command franz drives franz-go. The package's doc.go gives the arguments and the output.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

const maxLead = 200

var received atomic.Int64

type dials struct{}

func (dials) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if errors.Is(err, syscall.ECONNREFUSED) {
		fmt.Println("failed", err)
	}
}

func newClient(options ...kgo.Opt) *kgo.Client {
	authority, err := os.ReadFile(os.Getenv("CA_FILE"))
	if err != nil {
		log.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	client, err := kgo.NewClient(slices.Concat(options, []kgo.Opt{
		kgo.SeedBrokers(os.Args[1]), kgo.DialTLSConfig(&tls.Config{RootCAs: roots}), kgo.WithHooks(dials{}),
		kgo.SASL(plain.Auth{User: os.Getenv("SASL_USER"), Pass: os.Getenv("SASL_PASSWORD")}.AsMechanism()),
	})...)
	if err != nil {
		log.Fatal(err)
	}
	return client
}

func consume(topic string) {
	say := func(line string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(context.Context, *kgo.Client, map[string][]int32) { fmt.Println(line) }
	}
	consumer := newClient(kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic), kgo.OnPartitionsAssigned(say("assigned")), kgo.OnPartitionsLost(say("revoked")))
	for {
		fetches := consumer.PollFetches(context.Background())
		fetches.EachError(func(_ string, _ int32, err error) { fmt.Println("failed", err) })
		fetches.EachRecord(func(record *kgo.Record) { fmt.Println("received", string(record.Value)) })
		received.Add(int64(fetches.NumRecords()))
	}
}

func main() {
	go consume(os.Args[2])
	producers := []*kgo.Client{newClient(kgo.DefaultProduceTopic(os.Args[2]))}
	if len(os.Args) > 3 {
		producers = append(producers, newClient(kgo.DefaultProduceTopic(os.Args[3]), kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()))
	}
	running, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		stop()
	}()
	count := 0
	for ; running.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if count-int(received.Load()) >= maxLead {
			continue
		}
		for _, producer := range producers {
			producer.Produce(context.Background(), kgo.KeyStringRecord(strconv.Itoa(count), strconv.Itoa(count)), func(record *kgo.Record, err error) {
				if err != nil {
					fmt.Println("failed", record.Topic, string(record.Value), err)
				}
			})
		}
		count++
	}
	for _, producer := range producers {
		if err := producer.Flush(context.Background()); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("sent", count)
	select {}
}
