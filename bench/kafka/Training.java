import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Runs a broker and each client in one JVM, so that its class-data archive holds what any of them loads. */
public class Training {
    /** Takes the properties file of a formatted node, and the node's address. */
    public static void main(String[] arguments) throws Exception {
        new Thread(() -> kafka.Kafka.main(new String[] {arguments[0]})).start();
        int status = 1;
        try {
            exercise(Map.of("bootstrap.servers", arguments[1], "group.id", "training", "auto.offset.reset", "earliest"));
            status = 0;
        } catch (Exception failure) {
            failure.printStackTrace();
        }
        System.exit(status);
    }

    private static void exercise(Map<String, Object> settings) throws Exception {
        try (var admin = Admin.create(settings)) {
            admin.createTopics(List.of(new NewTopic("training", 1, (short) 1))).all().get();
        }
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.send(new ProducerRecord<>("training", "key", "value")).get();
        }
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of("training"));
            consumer.poll(Duration.ofMinutes(1));
        }
    }
}
