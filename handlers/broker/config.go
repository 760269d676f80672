package broker

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/groups"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/topicconfig"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
	"github.com/headgate-kafka/headgate/wire"
)

// Fsync says when the log is synced to disk.
type Fsync int

const (
	// FsyncAcksAll answers a Produce with acks=all only once its batch is on disk.
	FsyncAcksAll Fsync = iota
	// FsyncNever leaves writing to the operating system, as Kafka does.
	FsyncNever
)

// Config sets up a Broker. Start from DefaultConfig. A zero count, size or
// duration means its default.
type Config struct {
	// Directory holds the log. It is created if missing, and locked.
	Directory string
	NodeID    int32
	Fsync     Fsync

	// AutoCreateTopics lets a Metadata request create the topics that it names.
	AutoCreateTopics bool
	// DefaultPartitions is the size of a topic whose creator names none.
	DefaultPartitions int32
	// MaxPartitions bounds the partitions of all topics together. Past it,
	// creation fails with POLICY_VIOLATION.
	MaxPartitions int
	// Policy, if set, is shown to those who list ACLs and quotas. It is enforced by the listeners that have it.
	Policy *handlers.Policy
	// MaxOpenFiles bounds the log files that are kept open.
	MaxOpenFiles int
	// MaxFetchBytes caps the records in one Fetch response, but for its first batch.
	MaxFetchBytes int
	// FetchSessionSlots bounds the fetch sessions. Past it, consumers send full fetches. Zero allows none.
	FetchSessionSlots int
	// MaxFetchSessionPartitions bounds the topics and partitions of all fetch sessions, at about 250 bytes each.
	MaxFetchSessionPartitions int
	// MaxDecompressedBytes is the most that a produced batch may decompress to.
	// Checking batches takes several times as much memory. The default is also the
	// ceiling, wire.MaxDecompressedBytes.
	MaxDecompressedBytes int
	// TopicDefaults holds values for topics that set none of their own, by the
	// Topic names of TopicDefaultKeys.
	TopicDefaults map[string]string

	// RetentionCheckInterval is the time between rounds of retention.
	RetentionCheckInterval time.Duration
	// CleanerBackoff is the time between looks for partitions to compact.
	CleanerBackoff time.Duration
	// CompactionBytes bounds the memory for the keys of one pass of compaction. With less, it takes more passes.
	CompactionBytes int64
	// ProducerExpiration is how long an idle producer's sequence numbers are kept.
	ProducerExpiration time.Duration
	// MaxProducerStateBytes bounds the memory for the sequence numbers of all
	// partitions. Past it, the producers that were idle longest expire early.
	MaxProducerStateBytes int64

	Groups       GroupConfig
	Transactions TransactionConfig

	Logger zerolog.Logger

	fileSystem filesystem.FileSystem // nil for the real one; tests inject faults here
}

// GroupConfig sets the limits of consumer groups. A zero field means its default.
type GroupConfig struct {
	InitialRebalanceDelay         time.Duration // group.initial.rebalance.delay.ms
	MinSessionTimeout             time.Duration // group.min.session.timeout.ms
	MaxSessionTimeout             time.Duration // group.max.session.timeout.ms
	OffsetsRetention              time.Duration // offsets.retention.minutes
	OffsetsRetentionCheckInterval time.Duration // offsets.retention.check.interval.ms
	MaxOffsetMetadataBytes        int           // offset.metadata.max.bytes
	MaxGroupSize                  int           // group.max.size
	MaxStateBytes                 int64         // group.max.state.bytes: memory for all groups, members and offsets

	// Groups of KIP-848. A group's own configs may replace the three times, within their bounds.
	ConsumerSessionTimeout        time.Duration // group.consumer.session.timeout.ms
	MinConsumerSessionTimeout     time.Duration // group.consumer.min.session.timeout.ms
	MaxConsumerSessionTimeout     time.Duration // group.consumer.max.session.timeout.ms
	ConsumerHeartbeatInterval     time.Duration // group.consumer.heartbeat.interval.ms
	MinConsumerHeartbeatInterval  time.Duration // group.consumer.min.heartbeat.interval.ms
	MaxConsumerHeartbeatInterval  time.Duration // group.consumer.max.heartbeat.interval.ms
	ConsumerAssignmentInterval    time.Duration // group.consumer.assignment.interval.ms; zero is none
	MinConsumerAssignmentInterval time.Duration // group.consumer.min.assignment.interval.ms
	MaxConsumerAssignmentInterval time.Duration // group.consumer.max.assignment.interval.ms
	MaxConsumerGroupSize          int           // group.consumer.max.size
	ConsumerAssignors             string        // group.consumer.assignors: uniform, range or both with a comma; the first is the default
	ConsumerMigrationPolicy       string        // group.consumer.migration.policy: bidirectional, upgrade, downgrade or disabled
}

// TransactionConfig sets the limits of transactions. A zero field means its default.
type TransactionConfig struct {
	MaxTimeout    time.Duration // transaction.max.timeout.ms
	CheckInterval time.Duration // transaction.abort.timed.out.transaction.cleanup.interval.ms
	IDExpiration  time.Duration // transactional.id.expiration.ms
	MaxStateBytes int64         // transaction.max.state.bytes: memory for all transactional ids and their partitions
}

// DefaultConfig returns the defaults, which lack only a Directory.
func DefaultConfig() Config {
	return Config{
		NodeID:                 1,
		AutoCreateTopics:       true,
		DefaultPartitions:      1,
		MaxPartitions:          100_000,
		MaxFetchBytes:          55 << 20,
		MaxDecompressedBytes:   wire.MaxDecompressedBytes,
		RetentionCheckInterval: storage.DefaultMaintenanceInterval,
		ProducerExpiration:     storage.DefaultProducerExpiration,
		CleanerBackoff:         storage.DefaultCompactionInterval,
		MaxProducerStateBytes:  storage.DefaultMaxProducerStateBytes,
		CompactionBytes:        storage.DefaultCompactionBytes,
		Groups:                 GroupConfig(groups.DefaultConfig()),
		Transactions:           TransactionConfig(transactions.DefaultConfig()),
		Logger:                 zerolog.Nop(),

		FetchSessionSlots:         1000,
		MaxFetchSessionPartitions: 250_000,
	}
}

// TopicDefaultKey is a server setting that gives a topic config its default.
type TopicDefaultKey struct {
	Server  string // Kafka's name for the setting, such as log.retention.ms
	Topic   string // its name on a topic and in Config.TopicDefaults, such as retention.ms
	Default string
	Help    string
}

// TopicDefaultKeys lists what Config.TopicDefaults may hold.
func TopicDefaultKeys() []TopicDefaultKey {
	var keys []TopicDefaultKey
	for _, key := range topicconfig.Keys {
		if !key.Inert {
			keys = append(keys, TopicDefaultKey{Server: key.Server, Topic: key.Name, Default: key.Default, Help: key.Help})
		}
	}
	return keys
}

// Check reports whether Open would accept the settings. It touches no file.
func (c Config) Check() error {
	_, err := c.resolve()
	return err
}

// resolve returns the config with its defaults filled in and its values checked.
func (c Config) resolve() (Config, error) {
	defaults := DefaultConfig()
	c.DefaultPartitions = cmp.Or(c.DefaultPartitions, defaults.DefaultPartitions)
	c.MaxPartitions = cmp.Or(c.MaxPartitions, defaults.MaxPartitions)
	c.MaxFetchBytes = cmp.Or(c.MaxFetchBytes, defaults.MaxFetchBytes)
	c.MaxFetchSessionPartitions = cmp.Or(c.MaxFetchSessionPartitions, defaults.MaxFetchSessionPartitions)
	c.MaxDecompressedBytes = cmp.Or(c.MaxDecompressedBytes, defaults.MaxDecompressedBytes)
	c.RetentionCheckInterval = cmp.Or(c.RetentionCheckInterval, defaults.RetentionCheckInterval)
	c.ProducerExpiration = cmp.Or(c.ProducerExpiration, defaults.ProducerExpiration)
	c.CleanerBackoff = cmp.Or(c.CleanerBackoff, defaults.CleanerBackoff)
	c.MaxProducerStateBytes = cmp.Or(c.MaxProducerStateBytes, defaults.MaxProducerStateBytes)
	c.Transactions.MaxTimeout = cmp.Or(c.Transactions.MaxTimeout, defaults.Transactions.MaxTimeout)
	c.CompactionBytes = cmp.Or(c.CompactionBytes, defaults.CompactionBytes)

	err := c.checkRanges()
	if err == nil {
		c.TopicDefaults, err = resolveTopicDefaults(c.TopicDefaults)
	}
	if err != nil {
		return c, fmt.Errorf("bad broker setting: %w", err)
	}
	return c, nil
}

func (c Config) checkRanges() error {
	mostPartitions := min(c.MaxPartitions, maxPartitionsCreatedAtOnce)
	switch {
	case c.Directory == "":
		return errors.New("no data directory is named")
	case c.NodeID < 0:
		return fmt.Errorf("the node id is negative: %d", c.NodeID)
	case c.Fsync != FsyncAcksAll && c.Fsync != FsyncNever:
		return fmt.Errorf("unknown fsync policy %d", c.Fsync)
	case c.MaxPartitions < 0 || c.MaxOpenFiles < 0:
		return errors.New("the limits on partitions and open files must not be negative")
	case c.DefaultPartitions < 0 || int(c.DefaultPartitions) > mostPartitions:
		return fmt.Errorf("num.partitions must be from 1 to %d, not %d", mostPartitions, c.DefaultPartitions)
	case c.MaxFetchBytes < 0 || c.MaxFetchBytes > fetchBytesCeiling:
		return fmt.Errorf("fetch.max.bytes must be from 1 to %d, not %d", fetchBytesCeiling, c.MaxFetchBytes)
	case c.FetchSessionSlots < 0 || c.MaxFetchSessionPartitions < 0:
		return errors.New("the limits on fetch sessions must not be negative")
	case c.MaxDecompressedBytes < 0 || c.MaxDecompressedBytes > wire.MaxDecompressedBytes:
		return fmt.Errorf("the limit on a decompressed batch must be from 1 to %d, not %d", wire.MaxDecompressedBytes, c.MaxDecompressedBytes)
	case c.RetentionCheckInterval < 0 || c.ProducerExpiration < 0:
		return errors.New("the retention check interval and the producer expiration must not be negative")
	case c.CleanerBackoff < 0 || c.CompactionBytes < 0 || c.MaxProducerStateBytes < 0:
		return errors.New("the cleaner's backoff, its memory and the memory for producers must not be negative")
	}
	return cmp.Or(groups.Config(c.Groups).Check(), transactions.Config(c.Transactions).Check())
}

// resolveTopicDefaults keeps only the values that differ from the table's, so
// that DescribeConfigs reports the rest as defaults.
func resolveTopicDefaults(values map[string]string) (map[string]string, error) {
	changed := make(map[string]string)
	for name, value := range values {
		key := topicconfig.Find(name)
		if key == nil || key.Inert {
			return nil, fmt.Errorf("%q is not a topic config with a server default", name)
		}
		normal, err := key.Normalize(value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key.Server, err)
		}
		if normal != key.Default {
			changed[name] = normal
		}
	}
	return topicconfig.Normalize(changed, nil)
}

func (c Config) storageOptions() (storage.Options, error) {
	defaults, err := storage.DefaultLogConfig().With(c.TopicDefaults)
	return storage.Options{
		Directory:             c.Directory,
		FileSystem:            c.fileSystem,
		NeverSync:             c.Fsync == FsyncNever,
		MaxOpenFiles:          c.MaxOpenFiles,
		ProducerExpiration:    c.ProducerExpiration,
		MaintenanceInterval:   c.RetentionCheckInterval,
		CompactionInterval:    c.CleanerBackoff,
		MaxProducerStateBytes: c.MaxProducerStateBytes,
		Logger:                c.Logger,
		CompactionBytes:       c.CompactionBytes,
		Defaults:              defaults,
	}, err
}
