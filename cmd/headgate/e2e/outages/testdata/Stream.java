import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives Kafka's own client. The package's doc.go gives the arguments and the output. */
public class Stream {
    public static void main(String[] arguments) {
        String addresses = arguments[0], topic = arguments[1];
        System.out.println("started");
        new Thread(() -> consume(settings(addresses), topic)).start();
        var producer = new KafkaProducer<>(settings(addresses), new StringSerializer(), new StringSerializer());
        new BufferedReader(new InputStreamReader(System.in)).lines().forEach(number ->
            producer.send(new ProducerRecord<>(topic, number, number), (metadata, error) ->
                report(error == null ? "acknowledged " + number + " " + metadata.partition() + " " + metadata.offset() : "failed " + number + " " + error)));
        System.exit(0);
    }

    static void consume(Properties settings, String topic) {
        settings.put("group.id", topic);
        settings.put("auto.offset.reset", "earliest");
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topic));
        while (true) {
            try {
                consumer.poll(Duration.ofSeconds(1)).forEach(record -> report("received " + record.value()));
            } catch (KafkaException error) {
                report("error " + error);
            }
        }
    }

    static Properties settings(String addresses) {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", addresses);
        if (System.getenv("CA_FILE") != null) {
            settings.put("security.protocol", "SASL_SSL");
            settings.put("ssl.truststore.type", "PEM");
            settings.put("ssl.truststore.location", System.getenv("CA_FILE"));
            settings.put("sasl.mechanism", "PLAIN");
            settings.put("sasl.jaas.config", String.format(
                "org.apache.kafka.common.security.plain.PlainLoginModule required username=\"%s\" password=\"%s\";",
                System.getenv("SASL_USER"), System.getenv("SASL_PASSWORD")));
        }
        return settings;
    }

    static void report(String line) {
        System.out.println(line.replace('\n', ' '));
    }
}
