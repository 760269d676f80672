package schema

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// marks gives kmsg's fields their kinds. The key is a field's name, or the name
// of its structure and its own, which comes first. An empty mark is a decision too.
var marks = map[string]string{
	"Topic": "Topic", "Topics": "Topic", "TopicNames": "Topic", "SubscribedTopics": "Topic", "SubscribedTopicNames": "Topic",
	"SourceTopics": "Topic", "SinkTopic": "Topic", "RepartitionSinkTopics": "Topic",
	"TopicID": "TopicID", "TopidID": "TopicID", // kmsg's spelling, in one response
	"Group": "Group", "Groups": "Group", "GroupID": "Group", "GroupIDs": "Group",
	"TransactionID": "TransactionalID", "TransactionalID": "TransactionalID", "TransactionalIDs": "TransactionalID",
	"SubscribedTopicRegex": "Pattern", "SourceTopicRegex": "Pattern", "TransactionalIDPattern": "Pattern",

	"ResourceName": "Resource", "ResourceType": "ResourceType",
	"CoordinatorKey": "Resource", "CoordinatorKeys": "Resource", "CoordinatorType": "ResourceType",
	"FindCoordinatorResponseCoordinator.Key":         "Resource",
	"ListConfigResourcesResponseConfigResource.Name": "Resource",
	"ListConfigResourcesResponseConfigResource.Type": "ResourceType",

	"NodeID": "Node", "Host": "Host", "Port": "Port", "DescribeClusterResponse.EndpointType": "EndpointType",
	"LeaderAndISRRequestLiveLeader.BrokerID": "Node", "UpdateMetadataRequestLiveBroker.ID": "Node",
	"UpdateRaftVoterResponseCurrentLeader.LeaderID": "Node",

	"ErrorCode": "ErrorCode", "AcknowledgeErrorCode": "ErrorCode", "ConfigErrorCode": "ErrorCode",
	"ThrottleMillis": "Throttle", "Records": "Records", "RecordBatches": "Records",
	"AllowAutoTopicCreation": "AutoCreate",

	"FetchRequest.ReplicaID": "Replica", "FetchRequestReplicaState.ID": "Replica",
	"FetchRequest.MinBytes": "FetchBytes", "FetchRequest.MaxBytes": "FetchBytes",
	"FetchRequest.SessionID": "Session", "FetchResponse.SessionID": "Session", "FetchRequest.SessionEpoch": "SessionEpoch",

	"ApiVersionsResponseApiKey.ApiKey":     "APIKey",
	"ApiVersionsResponseApiKey.MinVersion": "MinVersion",
	"ApiVersionsResponseApiKey.MaxVersion": "MaxVersion",

	// These are indexes into other lists.
	"StreamsGroupHeartbeatRequestTopologySubtopologyCopartitionGroup.SourceTopics":            "",
	"StreamsGroupHeartbeatRequestTopologySubtopologyCopartitionGroup.SourceTopicRegex":        "",
	"StreamsGroupHeartbeatRequestTopologySubtopologyCopartitionGroup.RepartitionSourceTopics": "",
	// This is the node that a client believes it has dialled.
	"ApiVersionsRequest.NodeID": "",
}

// clientAddresses matches the structures in which a host is not a broker's.
var clientAddresses = regexp.MustCompile(`ACL|UserEndpoint$|^Endpoint$`)

// unmarked names the fields that need a decision, and are of no kind.
var unmarked = strings.Fields(`
	AcknowledgeErrorMessage Assignor AssignorName CandidateDirectoryID ClientHost ClientHostAddress
	ClientID ClientInstanceID ClientSoftwareName ClientSoftwareVersion ClusterID ConfigNames CordonedLogDirs Dir
	Documentation EntityType ErrorMessage Feature GroupState GroupType ID IncarnationID InstanceID Key LeaderID
	ListenerName LogDirs Match MaxRecords Mechanism MemberID Metadata Name OfflineLogDirs OwnerPrincipalName
	OwnerPrincipalType Principal PrincipalName PrincipalType ProcessID Protocol ProtocolType Rack RackID Reason
	ReplicaDirectoryID RequestedMetrics ServerAssignor State StateFilters StatesFilter StatusDetail Stores SubtopologyID
	Successors SupportedMechanisms TokenID TokenRequesterPrincipalName TokenRequesterPrincipalType TransactionState Type
	TypesFilter UnknownStateFilters User Value VoterDirectoryID IncludeTopicAuthorizedOperations`)

var suspectNames = regexp.MustCompile(`Topic|Error|Throttle|Port|Address|Record`)

// markOf returns the mark of a field that is no structure. Every string and id
// needs a decision, and so does any other field with a suspect name.
func markOf(owner reflect.Type, field reflect.StructField) (mark string, decided bool) {
	if mark, ok := marks[owner.Name()+"."+field.Name]; ok {
		return mark, true
	}
	if mark, ok := marks[field.Name]; ok {
		if (mark == "Host" || mark == "Port") && clientAddresses.MatchString(owner.Name()) {
			return "", true
		}
		return mark, true
	}
	primitive := strings.TrimPrefix(formOf(field.Type), "[]")
	suspect := primitive == "string" || primitive == "uuid" || suspectNames.MatchString(field.Name)
	return "", !suspect || slices.Contains(unmarked, field.Name)
}
