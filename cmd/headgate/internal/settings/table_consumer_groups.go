package settings

import (
	"math"
	"strings"
	"time"
)

func (c *Config) consumerGroupSettings() []setting {
	g := &c.Broker.Groups
	positive := func(field *time.Duration) value { return duration(field, time.Millisecond, time.Millisecond) }
	return []setting{{
		key: "group.consumer.session.timeout.ms", value: positive(&g.ConsumerSessionTimeout),
		help: "How long a member with group.protocol=consumer may send no heartbeat before it is removed.",
	}, {
		key: "group.consumer.min.session.timeout.ms", value: positive(&g.MinConsumerSessionTimeout),
		help: "The least that the session timeout may be, here or in a group's configs.",
	}, {
		key: "group.consumer.max.session.timeout.ms", value: positive(&g.MaxConsumerSessionTimeout),
		help: "The most that the session timeout may be, here or in a group's configs.",
	}, {
		key: "group.consumer.heartbeat.interval.ms", value: positive(&g.ConsumerHeartbeatInterval),
		help: "How often such a member is told to send a heartbeat. A partition takes up to two to change owner.",
	}, {
		key: "group.consumer.min.heartbeat.interval.ms", value: positive(&g.MinConsumerHeartbeatInterval),
		help: "The least that the heartbeat interval may be, here or in a group's configs.",
	}, {
		key: "group.consumer.max.heartbeat.interval.ms", value: positive(&g.MaxConsumerHeartbeatInterval),
		help: "The most that the heartbeat interval may be, here or in a group's configs.",
	}, {
		key: "group.consumer.assignment.interval.ms", value: duration(&g.ConsumerAssignmentInterval, time.Millisecond, 0),
		help: "The least time between two assignments of one group's partitions.",
	}, {
		key: "group.consumer.min.assignment.interval.ms", value: duration(&g.MinConsumerAssignmentInterval, time.Millisecond, 0),
		help: "The least that the assignment interval may be, here or in a group's configs.",
	}, {
		key: "group.consumer.max.assignment.interval.ms", value: positive(&g.MaxConsumerAssignmentInterval).within(0, 1, math.MaxInt64),
		help: "The most that the assignment interval may be, here or in a group's configs.",
	}, {
		key: "group.consumer.max.size", value: limit(&g.MaxConsumerGroupSize),
		help: "Members of one group with group.protocol=consumer.",
	}, {
		key: "group.consumer.assignors", value: bind(&g.ConsumerAssignors, "list", parseAssignors, identity),
		help: "The assignors that such members may ask for, of uniform and range. The first is the default.",
	}, {
		key: "group.consumer.migration.policy", value: choice(&g.ConsumerMigrationPolicy, "bidirectional", "upgrade", "downgrade", "disabled"),
		help: "Which way a group that has members may change between the classic protocol and the consumer protocol.",
	}}
}

// parseAssignors takes Kafka's class names too.
func parseAssignors(text string) (string, error) {
	listed, err := parseList(text, ",", func(item string) (string, error) {
		if class, ok := strings.CutPrefix(item, "org.apache.kafka.coordinator.group.assignor."); ok {
			item = strings.TrimSuffix(class, "Assignor")
		}
		return parseChoice(item, []string{"uniform", "range"})
	})
	return strings.Join(listed, ","), err
}
