import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Prints each record's key, until killed. Arguments: classic|share BOOTSTRAP TOPIC. */
public class Follow {
    public static void main(String[] arguments) throws Exception {
        String group = "follow-" + arguments[0];
        Map<String, Object> config = new HashMap<>(Map.of(
            "bootstrap.servers", arguments[1], "group.id", group, "fetch.min.bytes", 1 << 20, "fetch.max.wait.ms", 500));
        Supplier<ConsumerRecords<String, String>> poll;
        if (arguments[0].equals("share")) {
            try (Admin admin = Admin.create(Map.<String, Object>of("bootstrap.servers", arguments[1]))) {
                var earliest = new AlterConfigOp(new ConfigEntry("share.auto.offset.reset", "earliest"), AlterConfigOp.OpType.SET);
                admin.incrementalAlterConfigs(Map.of(new ConfigResource(ConfigResource.Type.GROUP, group), List.of(earliest))).all().get();
            }
            var consumer = new KafkaShareConsumer<>(config, new StringDeserializer(), new StringDeserializer());
            consumer.subscribe(List.of(arguments[2]));
            poll = () -> consumer.poll(Duration.ofSeconds(1));
        } else {
            config.put("auto.offset.reset", "earliest");
            var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
            consumer.subscribe(List.of(arguments[2]));
            poll = () -> consumer.poll(Duration.ofSeconds(1));
        }
        while (true) {
            poll.get().forEach(record -> System.out.println(record.key()));
        }
    }
}
