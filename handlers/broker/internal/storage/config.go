package storage

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/topicconfig"
)

// Kafka's defaults.
const (
	DefaultProducerExpiration  = 24 * time.Hour
	DefaultMaintenanceInterval = 5 * time.Minute
	DefaultCompactionInterval  = 15 * time.Second
)

const (
	// DefaultMaxProducerStateBytes has room for about two million pairs of a producer and a partition.
	DefaultMaxProducerStateBytes = 256 << 20
	// DefaultCompactionBytes has room for half a million keys.
	DefaultCompactionBytes = 32 << 20
)

// Options configure a Store. Zero values mean the default.
type Options struct {
	Directory  string
	FileSystem filesystem.FileSystem
	// NeverSync makes AfterSync complete at once. Checkpoints still sync, in
	// the background.
	NeverSync bool
	// Defaults hold for each key that a topic does not set.
	Defaults LogConfig
	// MaxOpenFiles bounds the files kept open. Those that a reply is being
	// sent from cannot be closed, and may exceed it meanwhile. The default is a
	// quarter of the process's limit.
	MaxOpenFiles int
	// ProducerExpiration is how long a log remembers an idle producer.
	ProducerExpiration time.Duration
	// MaxProducerStateBytes bounds what all logs together remember of producers.
	MaxProducerStateBytes int64
	// MaintenanceInterval is the time between passes of retention. If it is
	// negative there is no background work at all: Maintain and Close do it.
	MaintenanceInterval time.Duration
	// CompactionInterval is the time between looks for logs to compact.
	CompactionInterval time.Duration
	// CompactionBytes bounds the memory for the keys of one pass of compaction.
	CompactionBytes int64
	Now             func() time.Time
	Logger          zerolog.Logger
}

func (o Options) withDefaults() Options {
	if o.FileSystem == nil {
		o.FileSystem = filesystem.Real{}
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.MaxOpenFiles <= 0 {
		o.MaxOpenFiles = defaultMaxOpenFiles()
	}
	o.Defaults = cmp.Or(o.Defaults, DefaultLogConfig())
	o.ProducerExpiration = cmp.Or(o.ProducerExpiration, DefaultProducerExpiration)
	o.MaintenanceInterval = cmp.Or(o.MaintenanceInterval, DefaultMaintenanceInterval)
	o.CompactionInterval = cmp.Or(o.CompactionInterval, DefaultCompactionInterval)
	o.MaxProducerStateBytes = cmp.Or(o.MaxProducerStateBytes, DefaultMaxProducerStateBytes)
	o.CompactionBytes = cmp.Or(o.CompactionBytes, DefaultCompactionBytes)
	return o
}

// defaultMaxOpenFiles leaves most descriptors to connections.
func defaultMaxOpenFiles() int {
	const fewest, most = 16, 32768
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return fewest
	}
	return int(min(max(limit.Cur/4, fewest), most))
}

// LogConfig is the part of a topic's config that takes effect in its logs.
// Each field means what Kafka's key does; -1 turns a retention limit off.
type LogConfig struct {
	SegmentBytes           int64
	SegmentMillis          int64
	RetentionBytes         int64
	RetentionMillis        int64
	IndexIntervalBytes     int64
	DeleteRetentionMillis  int64
	MinCompactionLagMillis int64
	MaxCompactionLagMillis int64
	MinCleanableDirtyRatio float64
	Delete, Compact        bool // cleanup.policy
}

// DefaultLogConfig returns Kafka's defaults.
func DefaultLogConfig() LogConfig {
	var c LogConfig
	for _, key := range topicconfig.Keys {
		if err := c.set(key.Name, key.Default); err != nil {
			panic("storage: the default of " + key.Name + " is out of range")
		}
	}
	return c
}

// With returns c changed by Kafka's topic keys. It ignores keys that mean
// nothing to a log.
func (c LogConfig) With(configs map[string]string) (LogConfig, error) {
	for key, value := range configs {
		if err := c.set(key, strings.TrimSpace(value)); err != nil {
			return c, fmt.Errorf("%w: %s=%q: %w", ErrInvalidConfig, key, value, err)
		}
	}
	return c, nil
}

func (c *LogConfig) set(key, value string) (err error) {
	integer := func(field *int64, least, most int64) {
		if *field, err = strconv.ParseInt(value, 10, 64); err != nil || *field < least || *field > most {
			err = fmt.Errorf("want a whole number from %d to %d", least, most)
		}
	}
	switch key {
	case "segment.bytes":
		integer(&c.SegmentBytes, 1, math.MaxInt32)
	case "segment.ms":
		integer(&c.SegmentMillis, 1, math.MaxInt64)
	case "retention.bytes":
		integer(&c.RetentionBytes, math.MinInt64, math.MaxInt64)
	case "retention.ms":
		integer(&c.RetentionMillis, -1, math.MaxInt64)
	case "index.interval.bytes":
		integer(&c.IndexIntervalBytes, 0, math.MaxInt32)
	case "delete.retention.ms":
		integer(&c.DeleteRetentionMillis, 0, math.MaxInt64)
	case "min.compaction.lag.ms":
		integer(&c.MinCompactionLagMillis, 0, math.MaxInt64)
	case "max.compaction.lag.ms":
		integer(&c.MaxCompactionLagMillis, 1, math.MaxInt64)
	case "min.cleanable.dirty.ratio":
		c.MinCleanableDirtyRatio, err = strconv.ParseFloat(value, 64)
	case "cleanup.policy":
		err = c.setPolicy(value)
	}
	return err
}

func (c *LogConfig) setPolicy(list string) error {
	c.Delete, c.Compact = false, false
	for policy := range strings.SplitSeq(list, ",") {
		switch strings.TrimSpace(policy) {
		case "delete":
			c.Delete = true
		case "compact":
			c.Compact = true
		case "":
		default:
			return fmt.Errorf("want compact or delete, not %q", policy)
		}
	}
	return nil
}
