package limits

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var transactionTrials = map[string]func(*trial){
	"Memory for transactional ids and their partitions": func(x *trial) {
		x.serveTopic(1)
		const overhead = 320
		const pipelined = 64
		c, each := x.dial(), x.limit/(16<<10)
		name := func(n int) string { return fmt.Sprintf("%0*d", each-overhead, n) }
		var last *kmsg.InitProducerIDResponse
		count := x.limit / 4 * 3 / each
		for first := 0; first < count; first += pipelined {
			for n := range pipelined {
				c.send(initRequest(name(first + n)))
			}
			for range pipelined {
				var err error
				last, err = receive[*kmsg.InitProducerIDResponse](c, initRequest(""))
				x.must(err)
				x.accepted(errorOf(last.ErrorCode))
			}
		}
		x.waitForMetric(x.limit/4*3, "headgate_transaction_state_bytes")
		x.refused(errorOf(x.initProducer(c, "one more").ErrorCode))
		x.server.WaitForLog(x.setting)
		x.accepted(x.enlist(c, name(count-1), last, topic, 1))
	},
	"Partitions of one transaction": func(x *trial) {
		x.serve("transaction.max.state.bytes=32MiB")
		const each, overhead, topics = 512, 320, 4
		c := x.dial()
		producer := x.initProducer(c, "writer")
		add := func(n, partitions int) error {
			name := fmt.Sprintf("%0*d", each-overhead, n)
			created := mustAsk[*kmsg.CreateTopicsResponse](x, c, &kmsg.CreateTopicsRequest{
				Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: int32(partitions), ReplicationFactor: 1}},
			})
			x.must(errorOf(created.Topics[0].ErrorCode))
			return x.enlist(c, "writer", producer, name, partitions)
		}
		for n := range topics {
			x.accepted(add(n, x.limit/each/topics))
		}
		x.refused(add(topics, 1))
	},
	"Transactional id": func(x *trial) {
		x.serve()
		x.bothSides(func(n int) error { return errorOf(x.initProducer(x.dial(), strings.Repeat("t", n)).ErrorCode) })
	},
	"Pattern in ListTransactions": func(x *trial) {
		x.serve()
		x.bothSides(func(n int) error {
			request := &kmsg.ListTransactionsRequest{Version: 2, TransactionalIDPattern: new(strings.Repeat("t", n))}
			return errorOf(mustAsk[*kmsg.ListTransactionsResponse](x, x.dial(), request).ErrorCode)
		})
	},
	"Repeats in a DescribeTransactions or DescribeProducers response": func(x *trial) {
		const partitions = 1000
		x.serveTopic(partitions)
		c := x.dial()
		x.must(x.enlist(c, "writer", x.initProducer(c, "writer"), topic, partitions))
		describe := func(repeats int) error {
			request := &kmsg.DescribeTransactionsRequest{TransactionalIDs: slices.Repeat([]string{"writer"}, 1+repeats)}
			return errorOf(mustAsk[*kmsg.DescribeTransactionsResponse](x, c, request).TransactionStates[repeats].ErrorCode)
		}
		x.accepted(describe(x.limit / partitions))
		x.refused(describe(x.limit/partitions + 1))
	},
	"Unsynced markers of a producer's earlier transactions": func(x *trial) {
		x.definedIn("handlers/broker/internal/transactions/limits.go", "maxCarriedMarkers")
		x.triedIn("handlers/broker/transactions_durability_test.go", "TestMarkersInManyQuietPartitionsSurviveAPowerCut")
	},
	"Synced abort markers that a producer's record remembers": func(x *trial) {
		x.definedIn("handlers/broker/internal/transactions/limits.go", "maxRememberedAborts")
		x.triedIn("handlers/broker/transactions_unnoticed_damage_test.go", "TestAProducerRemembersFewAborts")
	},
}

func (x *trial) initProducer(c *client, id string) *kmsg.InitProducerIDResponse {
	return mustAsk[*kmsg.InitProducerIDResponse](x, c, initRequest(id))
}

func initRequest(id string) kmsg.Request {
	return &kmsg.InitProducerIDRequest{Version: 2, TransactionalID: &id, TransactionTimeoutMillis: 600_000}
}

// enlist adds the first partitions of a topic.
func (x *trial) enlist(c *client, id string, producer *kmsg.InitProducerIDResponse, name string, partitions int) error {
	added := kmsg.AddPartitionsToTxnRequestTopic{Topic: name}
	for index := range int32(partitions) {
		added.Partitions = append(added.Partitions, index)
	}
	return errorOf(mustAsk[*kmsg.AddPartitionsToTxnResponse](x, c, &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{added},
	}).Topics[0].Partitions[0].ErrorCode)
}
