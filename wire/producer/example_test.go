package producer_test

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
	"github.com/headgate-kafka/headgate/wire/producer"
)

func ExampleProducer_Send() {
	brokers := kfake.MustCluster(kfake.SeedTopics(1000, "orders")) // stands in for Kafka
	defer brokers.Close()
	ctx := context.Background()

	type order struct{ Item string }
	config := producer.Config{Client: client.Config{Seeds: brokers.ListenAddrs()}}
	p, err := producer.New(config, producer.String, producer.JSON[order])
	if err != nil {
		panic(err)
	}
	defer func() { _ = p.Close(ctx) }()

	result, err := p.Send(ctx, producer.Record[string, order]{Topic: "orders", Key: "21", Value: order{"tea"}})
	fmt.Println(result.Partition, result.Offset, err)
	// Output: 340 0 <nil>
}

func ExampleProducer_SendAsync() {
	brokers := kfake.MustCluster(kfake.SeedTopics(1, "log")) // stands in for Kafka
	defer brokers.Close()
	ctx := context.Background()

	p, err := producer.New(producer.Config{
		Client:      client.Config{Seeds: brokers.ListenAddrs()},
		Compression: wire.Zstd,
		Linger:      5 * time.Millisecond,
	}, producer.StringOrNull, producer.String)
	if err != nil {
		panic(err)
	}
	report := func(result producer.Result, err error) { fmt.Println(result.Offset, err) }
	for _, line := range []string{"one", "two"} {
		if err := p.SendAsync(ctx, producer.Record[string, string]{Topic: "log", Value: line}, report); err != nil {
			panic(err)
		}
	}
	if err := p.Close(ctx); err != nil { // delivers both
		panic(err)
	}
	// Output:
	// 0 <nil>
	// 1 <nil>
}
