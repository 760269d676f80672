import java.util.List;
import java.util.Properties;
import kafka.server.KafkaConfig;
import org.apache.kafka.common.config.ConfigDef;

/** Prints KEY=VALUE for each of the named settings, with each odd value that a broker accepts for it. */
public class KafkaValues {
    private static final List<String> NUMBERS =
        List.of("-2147483648", "-2", "-1", "0", "1", "+7", "100", "65536", "2147483647", "9223372036854775807");
    private static final List<String> OTHERS = List.of("", "TRUE", "False", ".5", "1e-1", "NONE", "Requested", "delete,compact",
        "compact, compact", "uncompressed", "LogAppendTime", "GSSAPI,OAUTHBEARER", "TLSv1,SSLv3", "/a,/b");

    public static void main(String[] names) {
        for (String name : names) {
            ConfigDef.ConfigKey key = KafkaConfig.configDef().configKeys().get(name);
            if (key == null) {
                continue;
            }
            boolean number = key.type == ConfigDef.Type.INT || key.type == ConfigDef.Type.LONG;
            for (String value : number ? NUMBERS : OTHERS) {
                if (accepts(name, value)) {
                    System.out.println(name + "=" + value);
                }
            }
        }
    }

    private static boolean accepts(String name, String value) {
        Properties settings = new Properties();
        settings.put("process.roles", "broker");
        settings.put("node.id", "1");
        settings.put("controller.quorum.voters", "2@localhost:9093");
        settings.put("controller.listener.names", "CONTROLLER");
        settings.put(name, value);
        try {
            // A broker builds the configuration of its logs as it starts.
            org.apache.kafka.storage.internals.log.LogConfig.validateBrokerLogConfigValues(
                KafkaConfig.fromProps(settings, false).extractLogConfigMap(), false);
            new org.apache.kafka.storage.internals.log.LogConfig(KafkaConfig.fromProps(settings, false).extractLogConfigMap());
            return true;
        } catch (RuntimeException refusal) {
            return false;
        }
    }
}
