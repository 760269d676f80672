package broker

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/topicconfig"
	"github.com/headgate-kafka/headgate/wire"
)

func set(name, value string) configChange { return configChange{Name: name, Value: &value} }

func (c *connection) alter(topic string, changes ...configChange) int16 {
	c.t.Helper()
	return ask[*kmsg.IncrementalAlterConfigsResponse](c, &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, Configs: changes},
	}}).Resources[0].ErrorCode
}

func (c *connection) describe(kind kmsg.ConfigResourceType, name string, keys ...string) kmsg.DescribeConfigsResponseResource {
	c.t.Helper()
	return ask[*kmsg.DescribeConfigsResponse](c, &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kind, ResourceName: name, ConfigNames: keys},
	}}).Resources[0]
}

// config returns a topic's value for a key, and where it comes from.
func (c *connection) config(topic, key string) string {
	c.t.Helper()
	described := c.describe(kmsg.ConfigResourceTypeTopic, topic, key).Configs
	expect(c.t, "described keys", len(described), 1)
	return *described[0].Value + " " + described[0].Source.String()
}

// Schema Registry checks this on its second start.
func TestCompactionIsDescribedAfterARestart(t *testing.T) {
	s := startServer(t)
	s.dial(t).createTopic("_schemas", 1, "cleanup.policy=compact")
	s.restart(t)
	expect(t, "policy", s.dial(t).config("_schemas", "cleanup.policy"), "compact DYNAMIC_TOPIC_CONFIG")
}

func TestConfigSources(t *testing.T) {
	c := startServer(t, func(config *Config) {
		config.TopicDefaults = map[string]string{"retention.ms": "5000", "segment.ms": "604800000", "max.message.bytes": "100"}
	}).dial(t)
	c.createTopic("t", 1, "retention.ms= 7", "retention.bytes=-1")
	expect(t, "set", c.config("t", "retention.ms"), "7 DYNAMIC_TOPIC_CONFIG")
	expect(t, "set to the default", c.config("t", "retention.bytes"), "-1 DYNAMIC_TOPIC_CONFIG")
	expect(t, "the server's", c.config("t", "max.message.bytes"), "100 STATIC_BROKER_CONFIG")
	expect(t, "the server's, at the default", c.config("t", "segment.ms"), "604800000 DEFAULT_CONFIG")
	expect(t, "what kafka-topics needs", c.config("t", "min.insync.replicas"), "1 DEFAULT_CONFIG")
	expectCode(t, "the server's in force", c.tryProduce("t", batchOf(t, strings.Repeat("a", 100))).ErrorCode, wire.MessageTooLarge)

	var synonyms []string
	for _, synonym := range c.describe(kmsg.ConfigResourceTypeTopic, "t", "retention.ms").Configs[0].ConfigSynonyms {
		synonyms = append(synonyms, synonym.Name+"="+*synonym.Value)
	}
	expect(t, "synonyms", strings.Join(synonyms, " "), "retention.ms=7 log.retention.ms=5000 log.retention.ms=604800000")
	expect(t, "the broker's", *c.describe(kmsg.ConfigResourceTypeBroker, "1", "message.max.bytes").Configs[0].Value, "100")
	expectCode(t, "another broker", c.describe(kmsg.ConfigResourceTypeBroker, "2").ErrorCode, wire.InvalidRequest)
	expectCode(t, "an unknown topic", c.describe(kmsg.ConfigResourceTypeTopic, "absent").ErrorCode, wire.UnknownTopicOrPartition)
}

func TestWhatIsDescribedIsAcceptedBack(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	replace := func(configs ...kmsg.AlterConfigsRequestResourceConfig) int16 {
		return ask[*kmsg.AlterConfigsResponse](c, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t", Configs: configs},
		}}).Resources[0].ErrorCode
	}
	var all []kmsg.AlterConfigsRequestResourceConfig
	for _, config := range c.describe(kmsg.ConfigResourceTypeTopic, "t").Configs {
		all = append(all, kmsg.AlterConfigsRequestResourceConfig{Name: config.Name, Value: config.Value})
	}
	expectCode(t, "all keys", replace(all...), wire.None)
	for _, key := range topicconfig.Keys {
		expect(t, key.Name, c.config("t", key.Name), key.Default+" DYNAMIC_TOPIC_CONFIG")
	}
	expect(t, "the topic still works", c.produce("t", batchOf(t, "a")), 0)
	expectCode(t, "no keys", replace(), wire.None)
	expect(t, "AlterConfigs replaces", c.config("t", "retention.ms"), "604800000 DEFAULT_CONFIG")
}

func TestIncrementalChanges(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1, "retention.ms=5000")
	policy := func(operation kmsg.IncrementalAlterConfigOp, value string) configChange {
		return configChange{Name: "cleanup.policy", Op: operation, Value: &value}
	}
	for _, step := range []struct {
		change configChange
		want   string
	}{
		{policy(kmsg.IncrementalAlterConfigOpAppend, "compact, delete"), "delete,compact DYNAMIC_TOPIC_CONFIG"},
		{policy(kmsg.IncrementalAlterConfigOpSubtract, "delete"), "compact DYNAMIC_TOPIC_CONFIG"},
		{policy(kmsg.IncrementalAlterConfigOpSet, ""), " DYNAMIC_TOPIC_CONFIG"},
		{policy(kmsg.IncrementalAlterConfigOpDelete, ""), "delete DEFAULT_CONFIG"},
	} {
		expectCode(t, "code", c.alter("t", step.change), wire.None)
		expect(t, "policy", c.config("t", "cleanup.policy"), step.want)
	}

	sound := set("retention.ms", "1")
	expectCode(t, "a bad value", c.alter("t", sound, set("segment.bytes", "1")), wire.InvalidConfig)
	expectCode(t, "not a list", c.alter("t", sound, configChange{Name: "segment.ms", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("1")}), wire.InvalidConfig)
	expectCode(t, "null", c.alter("t", sound, configChange{Name: "segment.ms"}), wire.InvalidRequest)
	expectCode(t, "twice", c.alter("t", sound, sound), wire.InvalidRequest)
	expectCode(t, "illegal name", c.alter("a b", sound), wire.InvalidTopicException)
	expectCode(t, "unknown topic", c.alter("absent", sound), wire.UnknownTopicOrPartition)
	expectCode(t, "a bad value for one", c.alter("absent", set("retention.ms", "-5")), wire.InvalidConfig)
	trial := &kmsg.IncrementalAlterConfigsRequest{ValidateOnly: true, Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t", Configs: []configChange{sound}},
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1", Configs: []configChange{set("log.retention.ms", "1")}},
	}}
	results := ask[*kmsg.IncrementalAlterConfigsResponse](c, trial).Resources
	expectCode(t, "validateOnly", results[0].ErrorCode, wire.None)
	expectCode(t, "the broker", results[1].ErrorCode, wire.InvalidRequest)
	expect(t, "none of these took effect", c.config("t", "retention.ms"), "5000 DYNAMIC_TOPIC_CONFIG")
}

func TestAlteredConfigsTakeEffectAtOnce(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("t", 1)
	c.produce("t", batchAt(t, wire.Uncompressed, time.Now().Add(-time.Hour).UnixMilli()))
	must(t, s.broker.store.Maintain())
	expect(t, "start before", c.listOffset("t", earliestOffset).Offset, 0)

	expectCode(t, "alter", c.alter("t", set("retention.ms", "60000"), set("max.message.bytes", "10")), wire.None)
	must(t, s.broker.store.Maintain())
	expect(t, "start after", c.listOffset("t", earliestOffset).Offset, 1)
	expectCode(t, "produce", c.tryProduce("t", batchOf(t, "a")).ErrorCode, wire.MessageTooLarge)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for cause, spoil := range map[string]func(*Config){
		"data directory":   func(config *Config) { config.Directory = "" },
		"node id":          func(config *Config) { config.NodeID = -1 },
		"fsync":            func(config *Config) { config.Fsync = 9 },
		"num.partitions":   func(config *Config) { config.DefaultPartitions = -1 },
		"fetch.max.bytes":  func(config *Config) { config.MaxFetchBytes = fetchBytesCeiling + 1 },
		"log.retention.ms": func(config *Config) { config.TopicDefaults = map[string]string{"retention.ms": "-2"} },
		"preallocate":      func(config *Config) { config.TopicDefaults = map[string]string{"preallocate": "true"} },
		"min.compaction.lag.ms": func(config *Config) {
			config.TopicDefaults = map[string]string{"min.compaction.lag.ms": "2", "max.compaction.lag.ms": "1"}
		},
	} {
		config := Config{Directory: t.TempDir()}
		must(t, config.Check())
		spoil(&config)
		if _, err := Open(config); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want an error that names %s, got %v", cause, err)
		}
	}
}

// A stored flush.messages of 0 made the first Produce divide by it.
func TestTopicFileEditedByHandIsChecked(t *testing.T) {
	s := startServer(t, onRealDisk(t))
	s.dial(t).createTopic("t", 1, "flush.messages=5")
	s.hangUp()
	must(t, s.stop())
	path := filepath.Join(s.config.Directory, "topics", "t.json")
	sound, err := os.ReadFile(path)
	must(t, err)
	for value, reason := range map[string]string{
		`"0"`:                              `topic t: invalid value "0" for flush.messages: must be at least 1`,
		`" 5"`:                             `topic t: write the value " 5" of flush.messages as "5"`,
		`"5", "from.a.later.version": "x"`: "",
	} {
		must(t, os.WriteFile(path, []byte(strings.Replace(string(sound), `"5"`, value, 1)), 0o600))
		opened, err := Open(s.config)
		if reason == "" {
			must(t, err)
			must(t, opened.Close())
		} else if err == nil || !strings.HasSuffix(err.Error(), reason) {
			t.Fatalf("got %v, want %s", err, reason)
		}
	}
}
