package client_test

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire/client"
)

func ExampleClient_Do() {
	brokers := kfake.MustCluster(kfake.NumBrokers(3)) // stands in for Kafka
	defer brokers.Close()

	c, err := client.New(client.Config{Seeds: brokers.ListenAddrs()})
	if err != nil {
		panic(err)
	}
	defer func() { _ = c.Close() }()

	response, err := c.Do(context.Background(), client.AnyNode, kmsg.NewPtrMetadataRequest())
	if err != nil {
		panic(err)
	}
	fmt.Println(len(response.(*kmsg.MetadataResponse).Brokers), "brokers")
	// Output: 3 brokers
}

func ExampleClient_Poll() {
	brokers := kfake.MustCluster(kfake.SeedTopics(1, "orders")) // stands in for Kafka
	defer brokers.Close()

	c, err := client.New(client.Config{Seeds: brokers.ListenAddrs()})
	if err != nil {
		panic(err)
	}
	defer func() { _ = c.Close() }()

	topic, err := c.Topic(context.Background(), "orders")
	if err != nil {
		panic(err)
	}
	future := c.Send(topic.Leaders[0], kmsg.NewPtrListGroupsRequest())
	future.OnDone(func(response kmsg.Response, err error) {
		if err != nil {
			panic(err)
		}
		fmt.Println(len(response.(*kmsg.ListGroupsResponse).Groups), "groups")
	})
	if err := c.Poll(time.Minute, future.Done); err != nil {
		panic(err)
	}
	// Output: 0 groups
}
