import java.util.Map;
import org.apache.kafka.clients.admin.Admin;

/** Prints the id and address of each broker, in order of id. */
public class ListNodes {
    public static void main(String[] arguments) throws Exception {
        try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", arguments[0]))) {
            admin.describeCluster().nodes().get().stream()
                    .map(node -> node.id() + "=" + node.host() + ":" + node.port())
                    .sorted()
                    .forEach(System.out::println);
        }
    }
}
