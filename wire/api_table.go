package wire

// The keys of Kafka's APIs.
const (
	Produce                               APIKey = 0
	Fetch                                 APIKey = 1
	ListOffsets                           APIKey = 2
	Metadata                              APIKey = 3
	LeaderAndISR                          APIKey = 4
	StopReplica                           APIKey = 5
	UpdateMetadata                        APIKey = 6
	ControlledShutdown                    APIKey = 7
	OffsetCommit                          APIKey = 8
	OffsetFetch                           APIKey = 9
	FindCoordinator                       APIKey = 10
	JoinGroup                             APIKey = 11
	Heartbeat                             APIKey = 12
	LeaveGroup                            APIKey = 13
	SyncGroup                             APIKey = 14
	DescribeGroups                        APIKey = 15
	ListGroups                            APIKey = 16
	SASLHandshake                         APIKey = 17
	APIVersions                           APIKey = 18
	CreateTopics                          APIKey = 19
	DeleteTopics                          APIKey = 20
	DeleteRecords                         APIKey = 21
	InitProducerID                        APIKey = 22
	OffsetForLeaderEpoch                  APIKey = 23
	AddPartitionsToTxn                    APIKey = 24
	AddOffsetsToTxn                       APIKey = 25
	EndTxn                                APIKey = 26
	WriteTxnMarkers                       APIKey = 27
	TxnOffsetCommit                       APIKey = 28
	DescribeACLs                          APIKey = 29
	CreateACLs                            APIKey = 30
	DeleteACLs                            APIKey = 31
	DescribeConfigs                       APIKey = 32
	AlterConfigs                          APIKey = 33
	AlterReplicaLogDirs                   APIKey = 34
	DescribeLogDirs                       APIKey = 35
	SASLAuthenticate                      APIKey = 36
	CreatePartitions                      APIKey = 37
	CreateDelegationToken                 APIKey = 38
	RenewDelegationToken                  APIKey = 39
	ExpireDelegationToken                 APIKey = 40
	DescribeDelegationToken               APIKey = 41
	DeleteGroups                          APIKey = 42
	ElectLeaders                          APIKey = 43
	IncrementalAlterConfigs               APIKey = 44
	AlterPartitionReassignments           APIKey = 45
	ListPartitionReassignments            APIKey = 46
	OffsetDelete                          APIKey = 47
	DescribeClientQuotas                  APIKey = 48
	AlterClientQuotas                     APIKey = 49
	DescribeUserSCRAMCredentials          APIKey = 50
	AlterUserSCRAMCredentials             APIKey = 51
	Vote                                  APIKey = 52
	BeginQuorumEpoch                      APIKey = 53
	EndQuorumEpoch                        APIKey = 54
	DescribeQuorum                        APIKey = 55
	AlterPartition                        APIKey = 56
	UpdateFeatures                        APIKey = 57
	Envelope                              APIKey = 58
	FetchSnapshot                         APIKey = 59
	DescribeCluster                       APIKey = 60
	DescribeProducers                     APIKey = 61
	BrokerRegistration                    APIKey = 62
	BrokerHeartbeat                       APIKey = 63
	UnregisterBroker                      APIKey = 64
	DescribeTransactions                  APIKey = 65
	ListTransactions                      APIKey = 66
	AllocateProducerIDs                   APIKey = 67
	ConsumerGroupHeartbeat                APIKey = 68
	ConsumerGroupDescribe                 APIKey = 69
	ControllerRegistration                APIKey = 70
	GetTelemetrySubscriptions             APIKey = 71
	PushTelemetry                         APIKey = 72
	AssignReplicasToDirs                  APIKey = 73
	ListConfigResources                   APIKey = 74
	DescribeTopicPartitions               APIKey = 75
	ShareGroupHeartbeat                   APIKey = 76
	ShareGroupDescribe                    APIKey = 77
	ShareFetch                            APIKey = 78
	ShareAcknowledge                      APIKey = 79
	AddRaftVoter                          APIKey = 80
	RemoveRaftVoter                       APIKey = 81
	UpdateRaftVoter                       APIKey = 82
	InitializeShareGroupState             APIKey = 83
	ReadShareGroupState                   APIKey = 84
	WriteShareGroupState                  APIKey = 85
	DeleteShareGroupState                 APIKey = 86
	ReadShareGroupStateSummary            APIKey = 87
	StreamsGroupHeartbeat                 APIKey = 88
	StreamsGroupDescribe                  APIKey = 89
	DescribeShareGroupOffsets             APIKey = 90
	AlterShareGroupOffsets                APIKey = 91
	DeleteShareGroupOffsets               APIKey = 92
	StreamsGroupTopologyDescriptionUpdate APIKey = 93
	UnregisterController                  APIKey = 94

	// MaxAPIKey is the highest key that this package knows.
	MaxAPIKey = UnregisterController
)

// apis is the one table of APIs. A range means that Headgate can answer the
// API itself: dispatch checks versions against it, and ApiVersions reports it.
//
// The minimums stay at 0 because librdkafka before 2.11.1 turns a feature off
// unless the range holds the version that introduced it, and kafka-go and
// KafkaJS ignore minimums. Produce 0 to 2 are listed for that reason alone and
// refused, as Kafka 4 does. The maximums are those of Kafka 4.0, which
// kafka-python uses to guess a release, so they must move together.
var apis = [MaxAPIKey + 1]api{
	Produce:                               {name: "Produce", served: &VersionRange{0, 12}},
	Fetch:                                 {name: "Fetch", served: &VersionRange{4, 17}},
	ListOffsets:                           {name: "ListOffsets", served: &VersionRange{0, 10}},
	Metadata:                              {name: "Metadata", served: &VersionRange{0, 13}},
	LeaderAndISR:                          {name: "LeaderAndIsr"},
	StopReplica:                           {name: "StopReplica"},
	UpdateMetadata:                        {name: "UpdateMetadata"},
	ControlledShutdown:                    {name: "ControlledShutdown"},
	OffsetCommit:                          {name: "OffsetCommit", served: &VersionRange{0, 9}},
	OffsetFetch:                           {name: "OffsetFetch", served: &VersionRange{0, 9}},
	FindCoordinator:                       {name: "FindCoordinator", served: &VersionRange{0, 6}},
	JoinGroup:                             {name: "JoinGroup", served: &VersionRange{0, 9}},
	Heartbeat:                             {name: "Heartbeat", served: &VersionRange{0, 4}},
	LeaveGroup:                            {name: "LeaveGroup", served: &VersionRange{0, 5}},
	SyncGroup:                             {name: "SyncGroup", served: &VersionRange{0, 5}},
	DescribeGroups:                        {name: "DescribeGroups", served: &VersionRange{0, 6}},
	ListGroups:                            {name: "ListGroups", served: &VersionRange{0, 5}},
	SASLHandshake:                         {name: "SaslHandshake", served: &VersionRange{0, 1}},
	APIVersions:                           {name: "ApiVersions", served: &VersionRange{0, 4}},
	CreateTopics:                          {name: "CreateTopics", served: &VersionRange{0, 7}},
	DeleteTopics:                          {name: "DeleteTopics", served: &VersionRange{0, 6}},
	DeleteRecords:                         {name: "DeleteRecords", served: &VersionRange{0, 2}},
	InitProducerID:                        {name: "InitProducerId", served: &VersionRange{0, 5}},
	OffsetForLeaderEpoch:                  {name: "OffsetForLeaderEpoch", served: &VersionRange{0, 4}},
	AddPartitionsToTxn:                    {name: "AddPartitionsToTxn"},
	AddOffsetsToTxn:                       {name: "AddOffsetsToTxn"},
	EndTxn:                                {name: "EndTxn"},
	WriteTxnMarkers:                       {name: "WriteTxnMarkers"},
	TxnOffsetCommit:                       {name: "TxnOffsetCommit"},
	DescribeACLs:                          {name: "DescribeAcls"},
	CreateACLs:                            {name: "CreateAcls"},
	DeleteACLs:                            {name: "DeleteAcls"},
	DescribeConfigs:                       {name: "DescribeConfigs", served: &VersionRange{0, 4}},
	AlterConfigs:                          {name: "AlterConfigs", served: &VersionRange{0, 2}},
	AlterReplicaLogDirs:                   {name: "AlterReplicaLogDirs"},
	DescribeLogDirs:                       {name: "DescribeLogDirs"},
	SASLAuthenticate:                      {name: "SaslAuthenticate", served: &VersionRange{0, 2}},
	CreatePartitions:                      {name: "CreatePartitions", served: &VersionRange{0, 3}},
	CreateDelegationToken:                 {name: "CreateDelegationToken"},
	RenewDelegationToken:                  {name: "RenewDelegationToken"},
	ExpireDelegationToken:                 {name: "ExpireDelegationToken"},
	DescribeDelegationToken:               {name: "DescribeDelegationToken"},
	DeleteGroups:                          {name: "DeleteGroups", served: &VersionRange{0, 2}},
	ElectLeaders:                          {name: "ElectLeaders"},
	IncrementalAlterConfigs:               {name: "IncrementalAlterConfigs", served: &VersionRange{0, 1}},
	AlterPartitionReassignments:           {name: "AlterPartitionReassignments"},
	ListPartitionReassignments:            {name: "ListPartitionReassignments"},
	OffsetDelete:                          {name: "OffsetDelete", served: &VersionRange{0, 0}},
	DescribeClientQuotas:                  {name: "DescribeClientQuotas"},
	AlterClientQuotas:                     {name: "AlterClientQuotas"},
	DescribeUserSCRAMCredentials:          {name: "DescribeUserScramCredentials"},
	AlterUserSCRAMCredentials:             {name: "AlterUserScramCredentials"},
	Vote:                                  {name: "Vote"},
	BeginQuorumEpoch:                      {name: "BeginQuorumEpoch"},
	EndQuorumEpoch:                        {name: "EndQuorumEpoch"},
	DescribeQuorum:                        {name: "DescribeQuorum"},
	AlterPartition:                        {name: "AlterPartition"},
	UpdateFeatures:                        {name: "UpdateFeatures"},
	Envelope:                              {name: "Envelope"},
	FetchSnapshot:                         {name: "FetchSnapshot"},
	DescribeCluster:                       {name: "DescribeCluster", served: &VersionRange{0, 2}},
	DescribeProducers:                     {name: "DescribeProducers"},
	BrokerRegistration:                    {name: "BrokerRegistration"},
	BrokerHeartbeat:                       {name: "BrokerHeartbeat"},
	UnregisterBroker:                      {name: "UnregisterBroker"},
	DescribeTransactions:                  {name: "DescribeTransactions"},
	ListTransactions:                      {name: "ListTransactions"},
	AllocateProducerIDs:                   {name: "AllocateProducerIds"},
	ConsumerGroupHeartbeat:                {name: "ConsumerGroupHeartbeat"},
	ConsumerGroupDescribe:                 {name: "ConsumerGroupDescribe"},
	ControllerRegistration:                {name: "ControllerRegistration"},
	GetTelemetrySubscriptions:             {name: "GetTelemetrySubscriptions"},
	PushTelemetry:                         {name: "PushTelemetry"},
	AssignReplicasToDirs:                  {name: "AssignReplicasToDirs"},
	ListConfigResources:                   {name: "ListConfigResources"},
	DescribeTopicPartitions:               {name: "DescribeTopicPartitions"},
	ShareGroupHeartbeat:                   {name: "ShareGroupHeartbeat"},
	ShareGroupDescribe:                    {name: "ShareGroupDescribe"},
	ShareFetch:                            {name: "ShareFetch"},
	ShareAcknowledge:                      {name: "ShareAcknowledge"},
	AddRaftVoter:                          {name: "AddRaftVoter"},
	RemoveRaftVoter:                       {name: "RemoveRaftVoter"},
	UpdateRaftVoter:                       {name: "UpdateRaftVoter"},
	InitializeShareGroupState:             {name: "InitializeShareGroupState"},
	ReadShareGroupState:                   {name: "ReadShareGroupState"},
	WriteShareGroupState:                  {name: "WriteShareGroupState"},
	DeleteShareGroupState:                 {name: "DeleteShareGroupState"},
	ReadShareGroupStateSummary:            {name: "ReadShareGroupStateSummary"},
	StreamsGroupHeartbeat:                 {name: "StreamsGroupHeartbeat"},
	StreamsGroupDescribe:                  {name: "StreamsGroupDescribe"},
	DescribeShareGroupOffsets:             {name: "DescribeShareGroupOffsets"},
	AlterShareGroupOffsets:                {name: "AlterShareGroupOffsets"},
	DeleteShareGroupOffsets:               {name: "DeleteShareGroupOffsets"},
	StreamsGroupTopologyDescriptionUpdate: {name: "StreamsGroupTopologyDescriptionUpdate"},
	UnregisterController:                  {name: "UnregisterController"},
}
