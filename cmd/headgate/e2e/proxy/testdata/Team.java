import java.io.FileReader;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.Stores;

/**
 * Usage: Team PROPERTIES OWN OTHER
 *
 * Works on the names that start with OWN: it writes in a transaction, counts with Streams, and reads the counts
 * in both group protocols. Then it tries the names that start with OTHER, and prints what happens.
 */
public class Team {
    static final Properties client = new Properties();

    static Properties with(String... entries) {
        Properties properties = new Properties();
        properties.putAll(client);
        for (int i = 0; i < entries.length; i += 2) {
            properties.put(entries[i], entries[i + 1]);
        }
        return properties;
    }

    static KafkaProducer<String, String> producer(String... entries) {
        return new KafkaProducer<>(with(entries), new StringSerializer(), new StringSerializer());
    }

    static String read(String topic, String group, String protocol, String last) {
        Properties properties = with("group.id", group, "group.protocol", protocol, "auto.offset.reset", "earliest", "isolation.level", "read_committed");
        try (KafkaConsumer<String, String> consumer = new KafkaConsumer<>(properties, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (true) {
                for (ConsumerRecord<String, String> record : consumer.poll(Duration.ofSeconds(1))) {
                    if (record.value().equals(last)) {
                        consumer.commitSync();
                        return record.key() + "=" + last;
                    }
                }
            }
        }
    }

    static void attempt(String what, Callable<Object> act) {
        try {
            System.out.println(what + ": " + act.call());
        } catch (Exception failure) {
            Throwable cause = failure instanceof ExecutionException ? failure.getCause() : failure;
            System.out.println(what + ": " + cause.getClass().getSimpleName());
        }
    }

    public static void main(String[] arguments) throws Exception {
        client.load(new FileReader(arguments[0]));
        String own = arguments[1], other = arguments[2];
        try (KafkaProducer<String, String> producer = producer("transactional.id", own + "-writer")) {
            producer.initTransactions();
            producer.beginTransaction();
            for (String word : List.of("tea", "tea", "tea")) {
                producer.send(new ProducerRecord<>(own + "-in", word));
            }
            producer.commitTransaction();
        }
        StreamsBuilder builder = new StreamsBuilder();
        builder.stream(own + "-in", Consumed.with(Serdes.String(), Serdes.String()))
            .groupBy((key, word) -> word, Grouped.with(Serdes.String(), Serdes.String()))
            .count(Materialized.as(Stores.inMemoryKeyValueStore("counts")))
            .toStream().mapValues(count -> count.toString())
            .to(own + "-out", Produced.with(Serdes.String(), Serdes.String()));
        try (KafkaStreams streams = new KafkaStreams(builder.build(),
                with("application.id", own + "-app", "processing.guarantee", "exactly_once_v2", "state.dir", arguments[0] + ".state"))) {
            streams.start();
            for (String protocol : List.of("classic", "consumer")) {
                attempt(protocol, () -> read(own + "-out", own + "-" + protocol, protocol, "3"));
            }
        }

        try (Admin admin = Admin.create(client); KafkaProducer<String, String> plain = producer();
                KafkaProducer<String, String> transactional = producer("transactional.id", other + "-writer")) {
            attempt("topics", () -> new TreeSet<>(admin.listTopics().names().get()));
            attempt("groups", () -> admin.listGroups().all().get().stream().map(GroupListing::groupId).sorted().toList());
            attempt("write", () -> plain.send(new ProducerRecord<>(other + "-in", "stolen")).get());
            attempt("read", () -> read(other + "-in", own + "-spy", "classic", ""));
            attempt("join", () -> read(own + "-in", other + "-app", "classic", ""));
            attempt("join anew", () -> read(own + "-in", other + "-consumer", "consumer", ""));
            attempt("delete", () -> admin.deleteTopics(List.of(other + "-in")).all().get());
            attempt("fence", () -> {
                transactional.initTransactions();
                return "done";
            });
        }
    }
}
