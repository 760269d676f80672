import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.util.Objects;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Copies a topic with Kafka Streams, and adds to each value how often its key has come. The counts are in memory, so
 * after a kill they come from the changelog. The package's doc.go gives the arguments; a fourth is the state directory.
 */
public class Count {
    static final BufferedReader input = new BufferedReader(new InputStreamReader(System.in));

    static class Counter extends ContextualProcessor<String, String, String, String> {
        @Override
        public void process(Record<String, String> record) {
            KeyValueStore<String, Long> counts = context().getStateStore("counts");
            long count = Objects.requireNonNullElse(counts.get(record.key()), 0L) + 1;
            counts.put(record.key(), count);
            context().forward(record.withValue(record.value() + " " + count));
            if (record.value().startsWith("hold")) {
                System.out.println("holding");
                try {
                    input.readLine();
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            }
        }
    }

    public static void main(String[] arguments) {
        String address = arguments[0], source = arguments[1], name = arguments[2];
        var settings = new Properties();
        settings.put("bootstrap.servers", address);
        settings.put("application.id", name);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("state.dir", arguments[3]);
        var text = Serdes.String();
        var topology = new Topology()
            .addSource("source", text.deserializer(), text.deserializer(), source)
            .addProcessor("counter", Counter::new, "source")
            .addStateStore(Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore("counts"), text, Serdes.Long()), "counter")
            .addSink("sink", name, text.serializer(), text.serializer(), "counter");
        var streams = new KafkaStreams(topology, settings);
        streams.setStateListener((state, previous) -> {
            if (state == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        streams.start();
    }
}
