import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Uses admin calls, transactions and the three kinds of group, and prints what it saw. */
public class Features {
    static final String TOPIC = "features";
    static final int COUNT = 30;

    public static void main(String[] arguments) throws Exception {
        String bootstrap = arguments[0];
        try (Admin admin = Admin.create(Map.<String, Object>of("bootstrap.servers", bootstrap))) {
            print("brokers", admin.describeCluster().nodes().get().stream().map(node -> node.host() + ":" + node.port()).toList());
            System.out.println("controller endpoints "
                + admin.describeMetadataQuorum().quorumInfo().get().nodes().values().stream().mapToInt(node -> node.endpoints().size()).sum());
            admin.createTopics(List.of(new NewTopic(TOPIC, 3, (short) 3))).all().get();
            admin.incrementalAlterConfigs(Map.of(new ConfigResource(ConfigResource.Type.GROUP, "share"),
                List.of(set("share.auto.offset.reset", "earliest"), set("share.isolation.level", "read_committed")))).all().get();

            produce(bootstrap);
            for (String protocol : List.of("classic", "consumer")) {
                Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "group.id", protocol, "group.protocol", protocol,
                    "auto.offset.reset", "earliest", "isolation.level", "read_committed");
                try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
                    consumer.subscribe(List.of(TOPIC));
                    print(protocol, collect(consumer::poll));
                    consumer.commitSync();
                }
            }
            Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "group.id", "share");
            try (var consumer = new KafkaShareConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
                consumer.subscribe(List.of(TOPIC));
                print("share", collect(consumer::poll));
                consumer.commitSync().values().forEach(failure -> failure.ifPresent(cause -> { throw cause; }));
            }
            var groups = admin.describeConsumerGroups(List.of("classic", "consumer")).all().get();
            System.out.println("types " + groups.get("classic").type() + " " + groups.get("consumer").type());
        }
    }

    static void produce(String bootstrap) {
        Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "transactional.id", "features");
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            producer.beginTransaction();
            for (int partition = 0; partition < 3; partition++) {
                producer.send(new ProducerRecord<>(TOPIC, partition, null, "aborted"));
            }
            producer.flush();
            producer.abortTransaction();
            producer.beginTransaction();
            for (int i = 0; i < COUNT; i++) {
                producer.send(new ProducerRecord<>(TOPIC, i % 3, null, String.format("value-%02d", i)));
            }
            producer.commitTransaction();
        }
    }

    static List<String> collect(Function<Duration, ConsumerRecords<String, String>> poll) {
        List<String> values = new ArrayList<>();
        while (values.size() < COUNT) {
            poll.apply(Duration.ofSeconds(1)).forEach(record -> values.add(record.value()));
        }
        return values;
    }

    static AlterConfigOp set(String name, String value) {
        return new AlterConfigOp(new ConfigEntry(name, value), AlterConfigOp.OpType.SET);
    }

    static void print(String label, List<String> values) {
        System.out.println(label + " [" + String.join(" ", values.stream().sorted().toList()) + "]");
    }
}
