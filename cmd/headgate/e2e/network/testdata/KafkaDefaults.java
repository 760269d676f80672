import kafka.server.KafkaConfig;
import org.apache.kafka.common.config.ConfigDef;

/** Prints every broker setting of Kafka with its default, as a properties file. */
public class KafkaDefaults {
    public static void main(String[] arguments) {
        for (ConfigDef.ConfigKey key : KafkaConfig.configDef().configKeys().values()) {
            Object value = key.hasDefault() ? key.defaultValue : null;
            String text = value == null ? "" : ConfigDef.convertToString(value, key.type);
            System.out.println(key.name + "=" + text);
        }
    }
}
