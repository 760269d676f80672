package access

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	// firstRecordsByID is the version of Produce and of Fetch that swaps names for ids.
	firstRecordsByID = 13
	// maxAmendedFetchBytes keeps a response small that must be gathered, to have the errors of denied topics added.
	maxAmendedFetchBytes = 1 << 20
)

func (c *check) produce(r *kmsg.ProduceRequest) {
	if r.TransactionID != nil && !c.require(r, c.transaction(write, *r.TransactionID)) {
		return
	}
	each(c, r, &r.Topics, func(r *kmsg.ProduceResponse) *[]kmsg.ProduceResponseTopic { return &r.Topics },
		func(t kmsg.ProduceRequestTopic) wire.ErrorCode {
			return c.topicIn(r.Version >= firstRecordsByID, write, t.Topic, t.TopicID)
		})
}

func (c *check) fetch(r *kmsg.FetchRequest) {
	if r.ReplicaID >= 0 || r.ReplicaState.ID >= 0 { // A follower's fetch moves the high watermark.
		c.require(r, c.need(clusterAction, clusterType, clusterName, wire.TopicAuthorizationFailed))
		return
	}
	each(c, r, &r.Topics, func(r *kmsg.FetchResponse) *[]kmsg.FetchResponseTopic { return &r.Topics },
		func(t kmsg.FetchRequestTopic) wire.ErrorCode {
			return c.topicIn(r.Version >= firstRecordsByID, read, t.Topic, t.TopicID)
		})
	switch {
	case !c.Changed:
	case r.SessionEpoch > 0: // The broker's session would lack what the client thinks is in it.
		c.Refused, c.Answer = true, &kmsg.FetchResponse{Version: r.Version, ErrorCode: int16(wire.FetchSessionIDNotFound)}
	default:
		r.SessionEpoch, r.MaxBytes = -1, min(r.MaxBytes, maxAmendedFetchBytes)
		r.MinBytes = min(r.MinBytes, r.MaxBytes)
	}
}

func (c *check) listOffsets(r *kmsg.ListOffsetsRequest) {
	each(c, r, &r.Topics, func(r *kmsg.ListOffsetsResponse) *[]kmsg.ListOffsetsResponseTopic { return &r.Topics },
		func(t kmsg.ListOffsetsRequestTopic) wire.ErrorCode { return c.topic(describe, t.Topic) })
}

func (c *check) offsetForLeaderEpoch(r *kmsg.OffsetForLeaderEpochRequest) {
	if !c.mayOnCluster(clusterAction) {
		each(c, r, &r.Topics, func(r *kmsg.OffsetForLeaderEpochResponse) *[]kmsg.OffsetForLeaderEpochResponseTopic { return &r.Topics },
			func(t kmsg.OffsetForLeaderEpochRequestTopic) wire.ErrorCode { return c.topic(describe, t.Topic) })
	}
}

func (c *check) deleteRecords(r *kmsg.DeleteRecordsRequest) {
	each(c, r, &r.Topics, func(r *kmsg.DeleteRecordsResponse) *[]kmsg.DeleteRecordsResponseTopic { return &r.Topics },
		func(t kmsg.DeleteRecordsRequestTopic) wire.ErrorCode { return c.topic(remove, t.Topic) })
}

func (c *check) describeProducers(r *kmsg.DescribeProducersRequest) {
	each(c, r, &r.Topics, func(r *kmsg.DescribeProducersResponse) *[]kmsg.DescribeProducersResponseTopic { return &r.Topics },
		func(t kmsg.DescribeProducersRequestTopic) wire.ErrorCode { return c.topic(read, t.Topic) })
}
