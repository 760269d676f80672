import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Notes in a ledger which partitions it owns. ownership_test.go gives the arguments. */
public class Owner implements ConsumerRebalanceListener {
    private final FileOutputStream ledger;
    private final String name;

    Owner(String path, String name) throws IOException {
        this.ledger = new FileOutputStream(path, true);
        this.name = name;
    }

    public static void main(String[] arguments) throws IOException {
        String mode = arguments[5];
        var owner = new Owner(arguments[3], arguments[4]);
        var stop = new AtomicBoolean();
        sun.misc.Signal.handle(new sun.misc.Signal("TERM"), signal -> stop.set(true));
        Map<String, Object> config = new HashMap<>(Map.of("bootstrap.servers", arguments[0], "group.id", arguments[2],
            "group.protocol", mode.equals("classic") ? "classic" : "consumer", "auto.offset.reset", "earliest"));
        if (mode.equals("static")) {
            config.put("group.instance.id", owner.name);
        }
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            if (mode.equals("pattern")) {
                consumer.subscribe(new SubscriptionPattern(arguments[1] + ".*"), owner);
            } else {
                consumer.subscribe(List.of(arguments[1]), owner);
            }
            while (!stop.get()) {
                consumer.poll(Duration.ofMillis(100)).forEach(record -> System.out.println(record.value()));
            }
        }
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        note("takes", partitions);
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        LockSupport.parkNanos(Duration.ofMillis(600).toNanos());
        note("releases", partitions);
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        note("loses", partitions);
    }

    private void note(String event, Collection<TopicPartition> partitions) {
        try {
            for (var partition : partitions) {
                ledger.write((name + " " + event + " " + partition + "\n").getBytes());
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
