import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Copies a topic in transactions. The package's doc.go gives the arguments; a fourth is the group protocol. */
public class Copy {
    public static void main(String[] arguments) throws Exception {
        String address = arguments[0], source = arguments[1], name = arguments[2];
        Map<String, Object> producing = Map.of("bootstrap.servers", address, "transactional.id", name);
        Map<String, Object> consuming = Map.of("bootstrap.servers", address, "group.id", name, "group.protocol", arguments[3],
            "auto.offset.reset", "earliest", "enable.auto.commit", false, "isolation.level", "read_committed");
        var input = new BufferedReader(new InputStreamReader(System.in));
        try (var producer = new KafkaProducer<>(producing, new StringSerializer(), new StringSerializer());
             var consumer = new KafkaConsumer<>(consuming, new StringDeserializer(), new StringDeserializer())) {
            producer.initTransactions();
            producer.beginTransaction();
            producer.send(new ProducerRecord<>(name, "aborted")).get();
            producer.abortTransaction();

            consumer.subscribe(List.of(source));
            while (true) {
                var records = consumer.poll(Duration.ofSeconds(1));
                if (records.isEmpty()) {
                    continue;
                }
                producer.beginTransaction();
                boolean hold = false;
                for (var record : records) {
                    producer.send(new ProducerRecord<>(name, record.key(), record.value()));
                    hold |= record.value().startsWith("hold");
                }
                producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
                if (hold) {
                    producer.flush();
                    System.out.println("holding");
                    input.readLine();
                }
                producer.commitTransaction();
            }
        }
    }
}
