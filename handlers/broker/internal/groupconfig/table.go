// Package groupconfig is the table of group configs: Kafka's names, types, defaults and limits.
//
// Three of them time a consumer group. The rest steer share groups and streams groups, which the embedded log does not
// have. Like the inert topic configs they are checked, kept and described, so that tools which set them go on working.
package groupconfig

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/topicconfig"
)

const (
	sessionKey    = "consumer.session.timeout.ms"
	heartbeatKey  = "consumer.heartbeat.interval.ms"
	assignmentKey = "consumer.assignment.interval.ms"

	noEffect = "No effect. The embedded log has no share groups and no streams groups."
)

// Key is one group config.
type Key struct {
	Name    string
	Server  string // the server setting that gives its default, if there is one
	Type    kmsg.ConfigType
	Default string // Kafka's
	Value   string // this server's
	Help    string
	Hidden  bool // it is described only where it is set

	least, most int64              // of a number
	check       func(string) error // of anything else; may be nil
}

// Range is a server's default for a duration, and what a group may set instead.
type Range struct{ Default, Min, Max time.Duration }

// Timing is what is in force for a consumer group.
type Timing struct{ Session, Heartbeat, Assignment time.Duration }

// Table is read-only.
type Table struct{ Keys []Key }

// NewTable returns every group config of Kafka 4.4.
func NewTable(session, heartbeat, assignment Range) *Table {
	return &Table{Keys: []Key{
		timed(sessionKey, 45_000, session, "How long a member may send no heartbeat before it is removed."),
		timed(heartbeatKey, 5000, heartbeat, "How often members are told to send a heartbeat."),
		timed(assignmentKey, 1000, assignment, "The least time between two assignments of the group's partitions."),
		hidden(flag("consumer.assignor.offload.enable", "true")),

		number("share.session.timeout.ms", 45_000, 45_000, 60_000),
		number("share.heartbeat.interval.ms", 5000, 5000, 15_000),
		number("share.record.lock.duration.ms", 30_000, 15_000, 60_000),
		number("share.delivery.count.limit", 5, 2, 10),
		number("share.partition.max.record.locks", 2000, 100, 4000),
		number("share.assignment.interval.ms", 1000, 0, 15_000),
		text("share.auto.offset.reset", "latest", matching(`(?i)latest|earliest|by_duration:P(\d+D|(\d+D)?T(\d+[HM]|\d+([.,]\d*)?S)+)`)),
		text("share.isolation.level", "read_uncommitted", matching(`read_committed|read_uncommitted`)),
		{Name: "share.renew.acknowledge.enable", Type: kmsg.ConfigTypeBoolean, Default: "true", Value: "true", Help: noEffect},
		hidden(flag("share.assignor.offload.enable", "true")),

		number("streams.session.timeout.ms", 45_000, 45_000, 60_000),
		number("streams.heartbeat.interval.ms", 5000, 5000, 15_000),
		number("streams.num.standby.replicas", 0, 0, 2),
		number("streams.initial.rebalance.delay.ms", 3000, 0, math.MaxInt32),
		number("streams.assignment.interval.ms", 1000, 0, 15_000),
		hidden(flag("streams.assignor.offload.enable", "true")),
		hidden(number("streams.task.offset.interval.ms", 60_000, 15_000, math.MaxInt32)),
		hidden(number("streams.num.warmup.replicas", 2, 0, 20)),
		hidden(number("streams.acceptable.recovery.lag", 10_000, 0, math.MaxInt64)),
		{Name: "streams.rack.aware.assignment.tags", Server: "group.streams.rack.aware.assignment.tags", Type: kmsg.ConfigTypeList, Help: noEffect},
		text("streams.assignor.name", "sticky", matching(`sticky`)),

		text("errors.deadletterqueue.topic.name", "", notInternal),
		{Name: "errors.deadletterqueue.copy.record.enable", Type: kmsg.ConfigTypeBoolean, Default: "false", Value: "false", Help: noEffect},
	}}
}

func number(name string, value, least, most int64) Key {
	key := Key{Name: name, Server: "group." + name, Type: kmsg.ConfigTypeInt, Help: noEffect, least: least, most: most}
	if most > math.MaxInt32 {
		key.Type = kmsg.ConfigTypeLong
	}
	key.Default = strconv.FormatInt(value, 10)
	key.Value = key.Default
	return key
}

func timed(name string, kafkaDefault int64, server Range, help string) Key {
	key := number(name, kafkaDefault, server.Min.Milliseconds(), min(server.Max.Milliseconds(), math.MaxInt32))
	key.Value, key.Help = strconv.FormatInt(server.Default.Milliseconds(), 10), help
	return key
}

func flag(name, value string) Key {
	return Key{Name: name, Server: "group." + name, Type: kmsg.ConfigTypeBoolean, Default: value, Value: value, Help: "No effect."}
}

func text(name, value string, check func(string) error) Key {
	return Key{Name: name, Type: kmsg.ConfigTypeString, Default: value, Value: value, Help: noEffect, check: check}
}

func hidden(key Key) Key {
	key.Hidden = true
	return key
}

func matching(pattern string) func(string) error {
	whole := regexp.MustCompile(`^(?:` + pattern + `)$`)
	return func(value string) error {
		if !whole.MatchString(value) {
			return fmt.Errorf("must match %s", pattern)
		}
		return nil
	}
}

func notInternal(topic string) error {
	if strings.HasPrefix(topic, "__") {
		return errors.New("must not start with __")
	}
	return nil
}

// Find returns the key with this name, or nil.
func (t *Table) Find(name string) *Key {
	if at := slices.IndexFunc(t.Keys, func(key Key) bool { return key.Name == name }); at >= 0 {
		return &t.Keys[at]
	}
	return nil
}

// Normalize checks a group's whole set of values, and returns them as Kafka would describe them.
func (t *Table) Normalize(values map[string]string) (map[string]string, error) {
	normal := make(map[string]string, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key := t.Find(name)
		if key == nil {
			return nil, fmt.Errorf("unknown group config %.100q", name)
		}
		value, err := (&topicconfig.Key{Name: name, Type: key.Type}).Normalize(values[name])
		if err != nil {
			return nil, err
		}
		if err := key.admit(value); err != nil {
			return nil, fmt.Errorf("invalid value %.100q for %s: %w", value, name, err)
		}
		normal[name] = value
	}
	if timing := t.Timing(normal); timing.Session <= timing.Heartbeat {
		return nil, fmt.Errorf("%s must be greater than %s", sessionKey, heartbeatKey)
	}
	return normal, nil
}

func (k *Key) admit(value string) error {
	if k.check != nil {
		return k.check(value)
	}
	if number, _ := strconv.ParseInt(value, 10, 64); k.most > 0 && (number < k.least || number > k.most) {
		return fmt.Errorf("must be from %d to %d", k.least, k.most)
	}
	return nil
}

// Timing returns what a group's values put in force. The server's bounds may have changed since they were set.
func (t *Table) Timing(values map[string]string) Timing {
	of := func(name string) time.Duration {
		key := t.Find(name)
		number, err := strconv.ParseInt(values[name], 10, 64)
		if err != nil {
			number, _ = strconv.ParseInt(key.Value, 10, 64)
		}
		return time.Duration(min(max(number, key.least), key.most)) * time.Millisecond
	}
	return Timing{Session: of(sessionKey), Heartbeat: of(heartbeatKey), Assignment: of(assignmentKey)}
}

// Layers lists the places that give a key a value, the winning one first.
func (k *Key) Layers(values map[string]string) []topicconfig.Layer {
	var layers []topicconfig.Layer
	if value, ok := values[k.Name]; ok {
		layers = append(layers, topicconfig.Layer{Name: k.Name, Value: value, Source: kmsg.ConfigSourceGroupConfig})
	}
	if k.Value != k.Default {
		layers = append(layers, topicconfig.Layer{Name: k.Server, Value: k.Value, Source: kmsg.ConfigSourceStaticBrokerConfig})
	}
	return append(layers, topicconfig.Layer{Name: k.Server, Value: k.Default, Source: kmsg.ConfigSourceDefaultConfig})
}
