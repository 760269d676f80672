package refusal

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// builders covers the admin APIs that change something, and the two that show
// settings and access rules.
var builders = map[wire.APIKey]builder{
	wire.CreateTopics:                typed(createTopics),
	wire.DeleteTopics:                typed(deleteTopics),
	wire.DeleteRecords:               typed(deleteRecords),
	wire.CreatePartitions:            typed(createPartitions),
	wire.DescribeConfigs:             typed(describeConfigs),
	wire.AlterConfigs:                typed(alterConfigs),
	wire.IncrementalAlterConfigs:     typed(incrementalAlterConfigs),
	wire.DescribeACLs:                whole(wire.ClusterAuthorizationFailed),
	wire.CreateACLs:                  typed(createACLs),
	wire.DeleteACLs:                  typed(deleteACLs),
	wire.DeleteGroups:                typed(deleteGroups),
	wire.OffsetDelete:                whole(wire.GroupAuthorizationFailed),
	wire.AlterShareGroupOffsets:      whole(wire.GroupAuthorizationFailed),
	wire.DeleteShareGroupOffsets:     whole(wire.GroupAuthorizationFailed),
	wire.ElectLeaders:                typed(electLeaders),
	wire.AlterPartitionReassignments: typed(alterPartitionReassignments),
	wire.AlterReplicaLogDirs:         typed(alterReplicaLogDirs),
	wire.AlterClientQuotas:           typed(alterClientQuotas),
	wire.AlterUserSCRAMCredentials:   typed(alterUserSCRAMCredentials),
	wire.CreateDelegationToken:       whole(wire.DelegationTokenAuthorizationFailed),
	wire.RenewDelegationToken:        whole(wire.DelegationTokenAuthorizationFailed),
	wire.ExpireDelegationToken:       whole(wire.DelegationTokenAuthorizationFailed),
	wire.UpdateFeatures:              whole(wire.ClusterAuthorizationFailed),
	wire.UnregisterBroker:            whole(wire.ClusterAuthorizationFailed),
	wire.UnregisterController:        whole(wire.ClusterAuthorizationFailed),
	wire.AddRaftVoter:                whole(wire.ClusterAuthorizationFailed),
	wire.RemoveRaftVoter:             whole(wire.ClusterAuthorizationFailed),
}

func createTopics(request *kmsg.CreateTopicsRequest, response *kmsg.CreateTopicsResponse, reason Reason) {
	for _, topic := range request.Topics {
		response.Topics = append(response.Topics, kmsg.CreateTopicsResponseTopic{
			Topic: topic.Topic, ErrorCode: reason.forTopic(), ErrorMessage: &reason.Message,
			NumPartitions: -1, ReplicationFactor: -1,
		})
	}
}

func deleteTopics(request *kmsg.DeleteTopicsRequest, response *kmsg.DeleteTopicsResponse, reason Reason) {
	topics := request.Topics
	for _, name := range request.TopicNames { // before version 6
		topics = append(topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	for _, topic := range topics {
		response.Topics = append(response.Topics, kmsg.DeleteTopicsResponseTopic{
			Topic: topic.Topic, TopicID: topic.TopicID, ErrorCode: reason.forTopic(), ErrorMessage: &reason.Message,
		})
	}
}

func deleteRecords(request *kmsg.DeleteRecordsRequest, response *kmsg.DeleteRecordsResponse, reason Reason) {
	for _, topic := range request.Topics {
		result := kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			result.Partitions = append(result.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition: partition.Partition, LowWatermark: -1, ErrorCode: reason.forTopic(),
			})
		}
		response.Topics = append(response.Topics, result)
	}
}

func createPartitions(request *kmsg.CreatePartitionsRequest, response *kmsg.CreatePartitionsResponse, reason Reason) {
	for _, topic := range request.Topics {
		response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: topic.Topic, ErrorCode: reason.forTopic(), ErrorMessage: &reason.Message,
		})
	}
}

func describeConfigs(request *kmsg.DescribeConfigsRequest, response *kmsg.DescribeConfigsResponse, reason Reason) {
	for _, resource := range request.Resources {
		response.Resources = append(response.Resources, kmsg.DescribeConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
			ErrorCode: reason.forResource(resource.ResourceType), ErrorMessage: &reason.Message,
		})
	}
}

func alterConfigs(request *kmsg.AlterConfigsRequest, response *kmsg.AlterConfigsResponse, reason Reason) {
	for _, resource := range request.Resources {
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
			ErrorCode: reason.forResource(resource.ResourceType), ErrorMessage: &reason.Message,
		})
	}
}

func incrementalAlterConfigs(request *kmsg.IncrementalAlterConfigsRequest, response *kmsg.IncrementalAlterConfigsResponse, reason Reason) {
	for _, resource := range request.Resources {
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
			ErrorCode: reason.forResource(resource.ResourceType), ErrorMessage: &reason.Message,
		})
	}
}

func createACLs(request *kmsg.CreateACLsRequest, response *kmsg.CreateACLsResponse, reason Reason) {
	for range request.Creations {
		response.Results = append(response.Results, kmsg.CreateACLsResponseResult{ErrorCode: reason.forCluster(), ErrorMessage: &reason.Message})
	}
}

func deleteACLs(request *kmsg.DeleteACLsRequest, response *kmsg.DeleteACLsResponse, reason Reason) {
	for range request.Filters {
		response.Results = append(response.Results, kmsg.DeleteACLsResponseResult{ErrorCode: reason.forCluster(), ErrorMessage: &reason.Message})
	}
}

func deleteGroups(request *kmsg.DeleteGroupsRequest, response *kmsg.DeleteGroupsResponse, reason Reason) {
	for _, group := range request.Groups {
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{Group: group, ErrorCode: reason.forGroup()})
	}
}

func electLeaders(request *kmsg.ElectLeadersRequest, response *kmsg.ElectLeadersResponse, reason Reason) {
	response.ErrorCode = reason.forCluster()
	for _, topic := range request.Topics {
		result := kmsg.ElectLeadersResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			result.Partitions = append(result.Partitions, kmsg.ElectLeadersResponseTopicPartition{
				Partition: partition, ErrorCode: reason.forCluster(), ErrorMessage: &reason.Message,
			})
		}
		response.Topics = append(response.Topics, result)
	}
}

func alterPartitionReassignments(request *kmsg.AlterPartitionAssignmentsRequest, response *kmsg.AlterPartitionAssignmentsResponse, reason Reason) {
	response.ErrorCode, response.ErrorMessage = reason.forCluster(), &reason.Message
	for _, topic := range request.Topics {
		result := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			result.Partitions = append(result.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
				Partition: partition.Partition, ErrorCode: reason.forCluster(), ErrorMessage: &reason.Message,
			})
		}
		response.Topics = append(response.Topics, result)
	}
}

func alterReplicaLogDirs(request *kmsg.AlterReplicaLogDirsRequest, response *kmsg.AlterReplicaLogDirsResponse, reason Reason) {
	for _, directory := range request.Dirs {
		for _, topic := range directory.Topics {
			result := kmsg.AlterReplicaLogDirsResponseTopic{Topic: topic.Topic}
			for _, partition := range topic.Partitions {
				result.Partitions = append(result.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{
					Partition: partition, ErrorCode: reason.forCluster(),
				})
			}
			response.Topics = append(response.Topics, result)
		}
	}
}

func alterClientQuotas(request *kmsg.AlterClientQuotasRequest, response *kmsg.AlterClientQuotasResponse, reason Reason) {
	for _, entry := range request.Entries {
		result := kmsg.AlterClientQuotasResponseEntry{ErrorCode: reason.forCluster(), ErrorMessage: &reason.Message}
		for _, entity := range entry.Entity {
			result.Entity = append(result.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: entity.Type, Name: entity.Name})
		}
		response.Entries = append(response.Entries, result)
	}
}

// A user has one result, however many of its credentials the request names.
func alterUserSCRAMCredentials(request *kmsg.AlterUserSCRAMCredentialsRequest, response *kmsg.AlterUserSCRAMCredentialsResponse, reason Reason) {
	seen := make(map[string]bool)
	refuse := func(user string) {
		if !seen[user] {
			seen[user] = true
			response.Results = append(response.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{
				User: user, ErrorCode: reason.forCluster(), ErrorMessage: &reason.Message,
			})
		}
	}
	for _, deletion := range request.Deletions {
		refuse(deletion.Name)
	}
	for _, upsertion := range request.Upsertions {
		refuse(upsertion.Name)
	}
}
