import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives Kafka's own client. The package's doc.go gives the arguments and the output. */
public class Numbers {
    static final int MAX_LEAD = 200;
    static final AtomicInteger received = new AtomicInteger();

    public static void main(String[] arguments) throws IOException, InterruptedException {
        // The log should say why a rebalance began, and not repeat every retry.
        System.setProperty("org.slf4j.simpleLogger.log.org.apache.kafka.clients.consumer.internals.ConsumerCoordinator", "info");
        System.setProperty("org.slf4j.simpleLogger.log.org.apache.kafka.clients.Metadata", "info");
        System.setProperty("org.slf4j.simpleLogger.log.org.apache.kafka.clients.producer.internals.Sender", "error");
        System.setProperty("org.slf4j.simpleLogger.showDateTime", "true");
        new Thread(() -> consume(settings(arguments[0]), arguments[1])).start();
        var producers = new LinkedHashMap<String, KafkaProducer<String, String>>();
        for (int i = 1; i < arguments.length; i++) {
            Properties settings = settings(arguments[0]);
            if (i == 2) {
                settings.put("acks", "0");
            }
            producers.put(arguments[i], new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer()));
        }
        int count = 0;
        for (; System.in.available() == 0; Thread.sleep(5)) {
            if (count - received.get() >= MAX_LEAD) {
                continue;
            }
            String number = String.valueOf(count++);
            producers.forEach((topic, producer) -> producer.send(new ProducerRecord<>(topic, number, number), (metadata, error) -> {
                if (error != null) {
                    report("failed " + topic + " " + number + " " + error);
                }
            }));
        }
        producers.values().forEach(KafkaProducer::flush);
        report("sent " + count);
        Thread.currentThread().join();
    }

    static void consume(Properties settings, String topic) {
        settings.put("group.id", topic);
        settings.put("auto.offset.reset", "earliest");
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topic), new ConsumerRebalanceListener() {
            public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
                report("assigned");
            }

            public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
                report("revoked");
            }
        });
        var connections = consumer.metrics().values().stream()
            .filter(metric -> metric.metricName().name().equals("connection-count")).findAny().orElseThrow();
        while (true) {
            try {
                var records = consumer.poll(Duration.ofSeconds(1));
                report("connections " + ((Double) connections.metricValue()).intValue());
                records.forEach(record -> report("received " + record.value()));
                received.addAndGet(records.count());
            } catch (KafkaException error) {
                report("failed " + error);
            }
        }
    }

    static Properties settings(String address) {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", address);
        settings.put("security.protocol", "SASL_SSL");
        settings.put("ssl.truststore.type", "PEM");
        settings.put("ssl.truststore.location", System.getenv("CA_FILE"));
        settings.put("sasl.mechanism", "PLAIN");
        settings.put("sasl.jaas.config", String.format(
            "org.apache.kafka.common.security.plain.PlainLoginModule required username=\"%s\" password=\"%s\";",
            System.getenv("SASL_USER"), System.getenv("SASL_PASSWORD")));
        return settings;
    }

    static void report(String line) {
        System.out.println(line.replace('\n', ' '));
    }
}
