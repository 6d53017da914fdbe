import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** The policy of `scripts/kafka start --size-limits`: limits such as managed services put on a topic. */
public class SizeLimits implements CreateTopicPolicy, AlterConfigPolicy {
    @Override
    public void validate(CreateTopicPolicy.RequestMetadata request) {
        check(request.configs());
    }

    @Override
    public void validate(AlterConfigPolicy.RequestMetadata request) {
        check(request.configs());
    }

    private static void check(Map<String, String> settings) {
        checkRange(settings, "max.message.bytes", 0, 8 << 20);
        checkRange(settings, "segment.bytes", 50 << 20, 1 << 30);
        checkRange(settings, "segment.ms", 600_000, Long.MAX_VALUE);
    }

    private static void checkRange(Map<String, String> settings, String name, long least, long most) {
        String value = settings.get(name);
        if (value != null && (Long.parseLong(value) < least || Long.parseLong(value) > most)) {
            throw new PolicyViolationException(name + " must be from " + least + " to " + most);
        }
    }

    @Override
    public void configure(Map<String, ?> brokerSettings) {}

    @Override
    public void close() {}
}
