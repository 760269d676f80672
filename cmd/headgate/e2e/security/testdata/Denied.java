import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionReplica;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.resource.*;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Usage: Denied KAFKA HEADGATE
 *
 * Creates a topic directly in Kafka. Then it calls each API that can be denied, through Headgate,
 * and prints the API's name and the exception. Last it prints the topics that are left.
 */
public class Denied {
    public static void main(String[] arguments) throws Exception {
        try (Admin direct = Admin.create(Map.of("bootstrap.servers", arguments[0]))) {
            direct.createTopics(List.of(new NewTopic("kept", 1, (short) 1))).all().get();
        }
        Map<String, Object> config = Map.of("bootstrap.servers", arguments[1]);
        try (Admin admin = Admin.create(config);
             var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            var partition = new TopicPartition("kept", 0);
            var resource = new ConfigResource(ConfigResource.Type.TOPIC, "kept");
            var acl = new AclBinding(new ResourcePattern(ResourceType.TOPIC, "kept", PatternType.LITERAL),
                new AccessControlEntry("User:a", "*", AclOperation.READ, AclPermissionType.ALLOW));
            var quota = new ClientQuotaAlteration(new ClientQuotaEntity(Map.of("user", "a")), List.of(new ClientQuotaAlteration.Op("producer_byte_rate", 1.0)));

            report("Produce", producer.send(new ProducerRecord<>("kept", "value")));
            report("CreateTopics", admin.createTopics(List.of(new NewTopic("new", 1, (short) 1))).all());
            report("DeleteTopics", admin.deleteTopics(List.of("kept")).all());
            report("DeleteRecords", admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(0))).all());
            report("CreatePartitions", admin.createPartitions(Map.of("kept", NewPartitions.increaseTo(2))).all());
            report("DescribeConfigs", admin.describeConfigs(List.of(resource)).all());
            report("IncrementalAlterConfigs", admin.incrementalAlterConfigs(
                Map.of(resource, List.of(new AlterConfigOp(new ConfigEntry("retention.ms", "1"), AlterConfigOp.OpType.SET)))).all());
            report("DescribeAcls", admin.describeAcls(AclBindingFilter.ANY).values());
            report("CreateAcls", admin.createAcls(List.of(acl)).all());
            report("DeleteAcls", admin.deleteAcls(List.of(AclBindingFilter.ANY)).all());
            report("DeleteGroups", admin.deleteConsumerGroups(List.of("group")).all());
            report("OffsetDelete", admin.deleteConsumerGroupOffsets("group", Set.of(partition)).all());
            report("AlterShareGroupOffsets", admin.alterShareGroupOffsets("group", Map.of(partition, 0L)).all());
            report("DeleteShareGroupOffsets", admin.deleteShareGroupOffsets("group", Set.of("kept")).all());
            report("ElectLeaders", admin.electLeaders(ElectionType.PREFERRED, Set.of(partition)).all());
            report("AlterPartitionReassignments", admin.alterPartitionReassignments(Map.of(partition, Optional.empty())).all());
            report("AlterReplicaLogDirs", admin.alterReplicaLogDirs(Map.of(new TopicPartitionReplica("kept", 0, 1), "elsewhere")).all());
            report("AlterClientQuotas", admin.alterClientQuotas(List.of(quota)).all());
            report("AlterUserScramCredentials", admin.alterUserScramCredentials(List.of(new UserScramCredentialDeletion("a", ScramMechanism.SCRAM_SHA_256))).all());
            report("CreateDelegationToken", admin.createDelegationToken().delegationToken());
            report("RenewDelegationToken", admin.renewDelegationToken(new byte[1]).expiryTimestamp());
            report("ExpireDelegationToken", admin.expireDelegationToken(new byte[1]).expiryTimestamp());
            report("UpdateFeatures", admin.updateFeatures(Map.of("a", new FeatureUpdate((short) 1, FeatureUpdate.UpgradeType.UPGRADE)), new UpdateFeaturesOptions()).all());
            report("UnregisterBroker", admin.unregisterBroker(99).all());
            report("UnregisterController", admin.unregisterController(99).all());
            report("AddRaftVoter", admin.addRaftVoter(99, Uuid.randomUuid(), Set.of(new RaftVoterEndpoint("A", "127.0.0.1", 1))).all());
            report("RemoveRaftVoter", admin.removeRaftVoter(99, Uuid.randomUuid()).all());
            System.out.println("topics " + admin.listTopics().names().get());
        }
    }

    static void report(String api, Future<?> result) throws InterruptedException {
        try {
            result.get();
            System.out.println(api + " succeeded");
        } catch (ExecutionException error) {
            System.out.println(api + " " + error.getCause().getClass().getSimpleName());
        }
    }
}
