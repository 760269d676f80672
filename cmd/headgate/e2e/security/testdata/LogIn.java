import java.io.FileInputStream;
import java.io.InputStream;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Usage: LogIn TOPIC FILE...
 *
 * For each file of client properties, writes test.value and prints "ok" or the error. With
 * test.renewals, it writes until the client has renewed its login that often.
 */
public class LogIn {
    public static void main(String[] arguments) throws Exception {
        for (int index = 1; index < arguments.length; index++) {
            Properties properties = new Properties();
            try (InputStream file = new FileInputStream(arguments[index])) {
                properties.load(file);
            }
            int renewals = Integer.parseInt(properties.getProperty("test.renewals", "0"));
            try (var producer = new KafkaProducer<>(properties, new StringSerializer(), new StringSerializer())) {
                do {
                    producer.send(new ProducerRecord<>(arguments[0], properties.getProperty("test.value"))).get();
                } while (renewalsOf(producer) < renewals);
                System.out.println("ok");
            } catch (Exception error) {
                System.out.println((error + ", caused by " + error.getCause()).replace('\n', ' '));
            }
        }
    }

    static double renewalsOf(KafkaProducer<String, String> producer) {
        return producer.metrics().values().stream()
            .filter(metric -> metric.metricName().name().equals("successful-reauthentication-total"))
            .mapToDouble(metric -> (Double) metric.metricValue())
            .sum();
    }
}
