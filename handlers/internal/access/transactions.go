package access

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	firstBrokersAddPartitions = 4 // of AddPartitionsToTxn; only brokers send it
	firstTxnOffsetsByID       = 6 // of TxnOffsetCommit
)

func (c *check) initProducerID(r *kmsg.InitProducerIDRequest) {
	switch {
	case r.TransactionalID != nil:
		c.require(r, c.transaction(write, *r.TransactionalID))
	case !c.Rights.AllowsSome(write, topicType):
		c.require(r, c.cluster(kmsg.ACLOperationIdempotentWrite))
	}
}

func (c *check) transactionAndGroup(id, group string) wire.ErrorCode {
	if code := c.transaction(write, id); code != wire.None {
		return code
	}
	return c.group(read, group)
}

func (c *check) addPartitionsToTxn(r *kmsg.AddPartitionsToTxnRequest) {
	if r.Version >= firstBrokersAddPartitions {
		c.require(r, c.cluster(clusterAction))
		return
	}
	passed := c.require(r, c.transaction(write, r.TransactionalID))
	if !passed || !slices.ContainsFunc(r.Topics, func(t kmsg.AddPartitionsToTxnRequestTopic) bool { return c.topic(write, t.Topic) != wire.None }) {
		return
	}
	// The partitions are added all or none.
	each(c, r, &r.Topics, func(r *kmsg.AddPartitionsToTxnResponse) *[]kmsg.AddPartitionsToTxnResponseTopic { return &r.Topics },
		func(t kmsg.AddPartitionsToTxnRequestTopic) wire.ErrorCode {
			if c.may(write, topicType, t.Topic) {
				return wire.OperationNotAttempted
			}
			return wire.TopicAuthorizationFailed
		})
}

func (c *check) txnOffsetCommit(r *kmsg.TxnOffsetCommitRequest) {
	passed := c.require(r, c.transactionAndGroup(r.TransactionalID, r.Group))
	if passed {
		each(c, r, &r.Topics, func(r *kmsg.TxnOffsetCommitResponse) *[]kmsg.TxnOffsetCommitResponseTopic { return &r.Topics },
			func(t kmsg.TxnOffsetCommitRequestTopic) wire.ErrorCode {
				return c.topicIn(r.Version >= firstTxnOffsetsByID, read, t.Topic, t.TopicID)
			})
	}
}

func (c *check) describeTransactions(r *kmsg.DescribeTransactionsRequest) {
	amend(c, func(response *kmsg.DescribeTransactionsResponse) {
		for i := range response.TransactionStates {
			keep(&response.TransactionStates[i].Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool {
				return c.may(describe, topicType, t.Topic)
			})
		}
	})
	each(c, r, &r.TransactionalIDs,
		func(r *kmsg.DescribeTransactionsResponse) *[]kmsg.DescribeTransactionsResponseTransactionState {
			return &r.TransactionStates
		},
		func(id string) wire.ErrorCode { return c.transaction(describe, id) })
}

func (c *check) listTransactions() {
	amend(c, func(response *kmsg.ListTransactionsResponse) {
		keep(&response.TransactionStates, func(t kmsg.ListTransactionsResponseTransactionState) bool {
			return c.may(describe, transactionType, t.TransactionalID)
		})
	})
}
