// Package access knows what each Kafka API needs, as Kafka's brokers and controllers check it.
//
// [Decide] takes a decoded request. It answers it, or takes out the items that are denied and
// says how to put their errors into the response, or has a list in the response filtered.
// It does no I/O: if it lacks a fact, it returns a Metadata request to ask first.
package access

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/handlers/internal/refusal"
	"github.com/headgate-kafka/headgate/handlers/policy"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	read            = kmsg.ACLOperationRead
	write           = kmsg.ACLOperationWrite
	create          = kmsg.ACLOperationCreate
	remove          = kmsg.ACLOperationDelete
	alter           = kmsg.ACLOperationAlter
	describe        = kmsg.ACLOperationDescribe
	clusterAction   = kmsg.ACLOperationClusterAction
	describeConfigs = kmsg.ACLOperationDescribeConfigs
	alterConfigs    = kmsg.ACLOperationAlterConfigs

	topicType       = kmsg.ACLResourceTypeTopic
	groupType       = kmsg.ACLResourceTypeGroup
	clusterType     = kmsg.ACLResourceTypeCluster
	transactionType = kmsg.ACLResourceTypeTransactionalId

	clusterName   = policy.ClusterName
	deniedMessage = "denied by Headgate's policy"
)

// Subject is who asks, and what is known for deciding.
type Subject struct {
	Rights *authorizer.Rights
	// TopicName finds a topic by its id. It may be called until the response has been amended.
	TopicName func(id [16]byte) (name string, known bool)
	// Asked is the response to an earlier [Decision.Ask] for this request, or nil.
	Asked *kmsg.MetadataResponse
	// NeverCreates keeps Metadata from creating a topic, whatever the rights.
	NeverCreates bool
	// MatchesPatterns says that the back end itself holds a regular expression to the topics that may be described.
	MatchesPatterns bool
	// Denied is told the first denial of the request. That may come when the response is amended.
	Denied func(Denial)
}

// Denial is an act that is not allowed. If Reason is set, it is a use that no rule could allow.
type Denial struct {
	policy.Act
	Reason string
}

// Decision says what becomes of a request. Its zero value forwards it.
type Decision struct {
	// Ask, if set, is to be sent first. The request is then decided anew, from its original bytes.
	Ask *kmsg.MetadataRequest
	// Refused keeps the request from the back end. Answer is nil if the API has no way to say so.
	Refused bool
	Answer  kmsg.Response
	// Changed says that the request was edited.
	Changed bool
	// Amend, if set, must be given the response.
	Amend func(kmsg.Response)
}

// check is the work on one request.
type check struct {
	Subject
	Decision
	reported   bool
	unknownIDs [][16]byte
}

// Decide may edit the request.
func Decide(subject Subject, request kmsg.Request) Decision {
	c := &check{Subject: subject}
	c.decide(request)
	if len(c.unknownIDs) > 0 && c.Asked == nil {
		c.Ask = QuestionFor(c.unknownIDs)
	}
	if c.Ask != nil {
		return Decision{Ask: c.Ask}
	}
	return c.Decision
}

func (c *check) decide(request kmsg.Request) {
	switch r := request.(type) {
	case *kmsg.ProduceRequest:
		c.produce(r)
	case *kmsg.FetchRequest:
		c.fetch(r)
	case *kmsg.ListOffsetsRequest:
		c.listOffsets(r)
	case *kmsg.OffsetForLeaderEpochRequest:
		c.offsetForLeaderEpoch(r)
	case *kmsg.DeleteRecordsRequest:
		c.deleteRecords(r)
	case *kmsg.DescribeProducersRequest:
		c.describeProducers(r)

	case *kmsg.MetadataRequest:
		c.metadata(r)
	case *kmsg.DescribeTopicPartitionsRequest:
		c.describeTopicPartitions(r)
	case *kmsg.DescribeClusterRequest:
		c.describeCluster(r)
	case *kmsg.CreateTopicsRequest:
		c.createTopics(r)
	case *kmsg.DeleteTopicsRequest:
		c.deleteTopics(r)
	case *kmsg.CreatePartitionsRequest:
		c.createPartitions(r)
	case *kmsg.DescribeConfigsRequest:
		c.describeConfigs(r)
	case *kmsg.AlterConfigsRequest:
		c.alterConfigs(r)
	case *kmsg.IncrementalAlterConfigsRequest:
		c.incrementalAlterConfigs(r)

	case *kmsg.FindCoordinatorRequest:
		c.findCoordinator(r)
	case *kmsg.JoinGroupRequest:
		c.require(r, c.group(read, r.Group))
	case *kmsg.SyncGroupRequest:
		c.require(r, c.group(read, r.Group))
	case *kmsg.HeartbeatRequest:
		c.require(r, c.group(read, r.Group))
	case *kmsg.LeaveGroupRequest:
		c.require(r, c.group(read, r.Group))
	case *kmsg.ConsumerGroupHeartbeatRequest:
		c.consumerGroupHeartbeat(r)
	case *kmsg.DescribeGroupsRequest:
		c.describeGroups(r)
	case *kmsg.ConsumerGroupDescribeRequest:
		c.consumerGroupDescribe(r)
	case *kmsg.ListGroupsRequest:
		c.listGroups()
	case *kmsg.DeleteGroupsRequest:
		c.deleteGroups(r)
	case *kmsg.OffsetCommitRequest:
		c.offsetCommit(r)
	case *kmsg.OffsetFetchRequest:
		c.offsetFetch(r)
	case *kmsg.OffsetDeleteRequest:
		c.offsetDelete(r)

	case *kmsg.InitProducerIDRequest:
		c.initProducerID(r)
	case *kmsg.AddPartitionsToTxnRequest:
		c.addPartitionsToTxn(r)
	case *kmsg.AddOffsetsToTxnRequest:
		c.require(r, c.transactionAndGroup(r.TransactionalID, r.Group))
	case *kmsg.EndTxnRequest:
		c.require(r, c.transaction(write, r.TransactionalID))
	case *kmsg.TxnOffsetCommitRequest:
		c.txnOffsetCommit(r)
	case *kmsg.DescribeTransactionsRequest:
		c.describeTransactions(r)
	case *kmsg.ListTransactionsRequest:
		c.listTransactions()
	default:
		c.decideByAPI(request)
	}
}

// may asks without a denial, as a filter does.
func (c *check) may(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return c.Rights.Allows(policy.Act{Operation: operation, Type: kind, Name: name})
}

func (c *check) mayOnCluster(operation kmsg.ACLOperation) bool {
	return c.may(operation, clusterType, clusterName)
}

// need returns the code of a denial, and reports that.
func (c *check) need(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string, code wire.ErrorCode) wire.ErrorCode {
	if c.may(operation, kind, name) {
		return wire.None
	}
	c.report(Denial{Act: policy.Act{Operation: operation, Type: kind, Name: name}})
	return code
}

func (c *check) report(denial Denial) {
	if !c.reported {
		c.reported = true
		c.Denied(denial)
	}
}

func (c *check) topic(operation kmsg.ACLOperation, name string) wire.ErrorCode {
	return c.need(operation, topicType, name, wire.TopicAuthorizationFailed)
}

func (c *check) group(operation kmsg.ACLOperation, name string) wire.ErrorCode {
	return c.need(operation, groupType, name, wire.GroupAuthorizationFailed)
}

func (c *check) transaction(operation kmsg.ACLOperation, id string) wire.ErrorCode {
	return c.need(operation, transactionType, id, wire.TransactionalIDAuthorizationFailed)
}

func (c *check) cluster(operation kmsg.ACLOperation) wire.ErrorCode {
	return c.need(operation, clusterType, clusterName, wire.ClusterAuthorizationFailed)
}

// topicByID never lets an unknown id pass: the topic could be created before the broker sees the request.
func (c *check) topicByID(operation kmsg.ACLOperation, id [16]byte) wire.ErrorCode {
	name, known := c.TopicName(id)
	if !known {
		c.unknownIDs = append(c.unknownIDs, id)
		return wire.UnknownTopicID
	}
	return c.topic(operation, name)
}

// topicIn is for the APIs in which a version swaps names for ids.
func (c *check) topicIn(byID bool, operation kmsg.ACLOperation, name string, id [16]byte) wire.ErrorCode {
	if byID {
		return c.topicByID(operation, id)
	}
	return c.topic(operation, name)
}

// require refuses the whole request unless the code is None, and reports whether it may go on.
func (c *check) require(request kmsg.Request, code wire.ErrorCode) (passed bool) {
	if code != wire.None {
		c.refuse(request, refusal.Reason{Code: code, Message: deniedMessage})
	}
	return code == wire.None
}

func (c *check) refuse(request kmsg.Request, reason refusal.Reason) {
	c.Refused = true
	c.Answer, _ = refusal.Response(request, reason)
}
