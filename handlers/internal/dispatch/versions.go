package dispatch

import "github.com/headgate-kafka/headgate/wire"

// served holds the versions of each API that Headgate can answer itself. A table
// checks requests against it, and ApiVersions reports it.
//
// The minimums stay at 0 because librdkafka before 2.11.1 turns a feature off
// unless the range holds the version that introduced it, and kafka-go and
// KafkaJS ignore minimums. Produce 0 to 2 are listed for that reason alone and
// refused, as Kafka 4 does. The maximums are those of Kafka 4.1, which
// kafka-python uses to guess a release, so they must move together.
var served = [wire.MaxAPIKey + 1]*wire.VersionRange{
	wire.Produce:                 {Min: 0, Max: 13},
	wire.Fetch:                   {Min: 4, Max: 18},
	wire.ListOffsets:             {Min: 0, Max: 10},
	wire.Metadata:                {Min: 0, Max: 13},
	wire.OffsetCommit:            {Min: 0, Max: 10},
	wire.OffsetFetch:             {Min: 0, Max: 10},
	wire.FindCoordinator:         {Min: 0, Max: 6},
	wire.JoinGroup:               {Min: 0, Max: 9},
	wire.Heartbeat:               {Min: 0, Max: 4},
	wire.LeaveGroup:              {Min: 0, Max: 5},
	wire.SyncGroup:               {Min: 0, Max: 5},
	wire.DescribeGroups:          {Min: 0, Max: 6},
	wire.ListGroups:              {Min: 0, Max: 5},
	wire.SASLHandshake:           {Min: 0, Max: 1},
	wire.APIVersions:             {Min: 0, Max: 4},
	wire.CreateTopics:            {Min: 0, Max: 7},
	wire.DeleteTopics:            {Min: 0, Max: 6},
	wire.DeleteRecords:           {Min: 0, Max: 2},
	wire.InitProducerID:          {Min: 0, Max: 5},
	wire.OffsetForLeaderEpoch:    {Min: 0, Max: 4},
	wire.AddPartitionsToTxn:      {Min: 0, Max: 5},
	wire.AddOffsetsToTxn:         {Min: 0, Max: 4},
	wire.EndTxn:                  {Min: 0, Max: 5},
	wire.WriteTxnMarkers:         {Min: 1, Max: 2},
	wire.TxnOffsetCommit:         {Min: 0, Max: 6},
	wire.DescribeProducers:       {Min: 0, Max: 0},
	wire.DescribeTransactions:    {Min: 0, Max: 0},
	wire.ListTransactions:        {Min: 0, Max: 2},
	wire.DescribeConfigs:         {Min: 0, Max: 4},
	wire.AlterConfigs:            {Min: 0, Max: 2},
	wire.SASLAuthenticate:        {Min: 0, Max: 2},
	wire.CreatePartitions:        {Min: 0, Max: 3},
	wire.DeleteGroups:            {Min: 0, Max: 2},
	wire.IncrementalAlterConfigs: {Min: 0, Max: 1},
	wire.ConsumerGroupHeartbeat:  {Min: 0, Max: 1},
	wire.ConsumerGroupDescribe:   {Min: 0, Max: 1},
	wire.OffsetDelete:            {Min: 0, Max: 0},
	wire.DescribeACLs:            {Min: 1, Max: 3},
	wire.CreateACLs:              {Min: 1, Max: 3},
	wire.DeleteACLs:              {Min: 1, Max: 3},
	wire.DescribeClientQuotas:    {Min: 0, Max: 1},
	wire.AlterClientQuotas:       {Min: 0, Max: 1},
	wire.DescribeCluster:         {Min: 0, Max: 2},

	wire.DescribeLogDirs:            {Min: 0, Max: 4},
	wire.DescribeTopicPartitions:    {Min: 0, Max: 0},
	wire.DescribeQuorum:             {Min: 0, Max: 2},
	wire.ListPartitionReassignments: {Min: 0, Max: 0},
	wire.ElectLeaders:               {Min: 0, Max: 2},
	wire.ListConfigResources:        {Min: 0, Max: 1},
}

// Served returns the versions that Headgate offers when it answers the API
// itself, and false if it never does.
func Served(key wire.APIKey) (wire.VersionRange, bool) {
	if !key.Known() || served[key] == nil {
		return wire.VersionRange{}, false
	}
	return *served[key], true
}
