package broker

// ListPartitionReassignments, v0. On one node nothing ever moves. kafka-topics asks this before it describes a topic.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

func (*Broker) listPartitionReassignments(*dispatch.Call, *kmsg.ListPartitionReassignmentsRequest) kmsg.Response {
	return kmsg.NewPtrListPartitionReassignmentsResponse()
}
