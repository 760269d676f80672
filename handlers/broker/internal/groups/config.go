package groups

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/assignor"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/groupconfig"
)

// Config sets the coordinator's limits. A zero field means its value in DefaultConfig. The broker converts its
// GroupConfig to this, so the two have the same fields.
type Config struct {
	InitialRebalanceDelay         time.Duration // how long an empty group's first round waits for more members
	MinSessionTimeout             time.Duration
	MaxSessionTimeout             time.Duration
	OffsetsRetention              time.Duration // how long offsets outlive their last use
	OffsetsRetentionCheckInterval time.Duration
	MaxOffsetMetadataBytes        int
	MaxGroupSize                  int   // members of one group
	MaxStateBytes                 int64 // of all groups, members and offsets; past it, whatever would add to them is refused

	// Groups of KIP-848. A group's own configs may replace the three times, within their bounds.
	ConsumerSessionTimeout        time.Duration
	MinConsumerSessionTimeout     time.Duration
	MaxConsumerSessionTimeout     time.Duration
	ConsumerHeartbeatInterval     time.Duration
	MinConsumerHeartbeatInterval  time.Duration
	MaxConsumerHeartbeatInterval  time.Duration
	ConsumerAssignmentInterval    time.Duration // zero is none
	MinConsumerAssignmentInterval time.Duration
	MaxConsumerAssignmentInterval time.Duration
	MaxConsumerGroupSize          int
	ConsumerAssignors             string // with commas; the first is the default
	ConsumerMigrationPolicy       string
}

// DefaultConfig returns Kafka's defaults, except that a group's first round is not delayed.
func DefaultConfig() Config {
	return Config{
		MinSessionTimeout:             6 * time.Second,
		MaxSessionTimeout:             30 * time.Minute,
		OffsetsRetention:              7 * 24 * time.Hour,
		OffsetsRetentionCheckInterval: 10 * time.Minute,
		MaxOffsetMetadataBytes:        4096,
		MaxGroupSize:                  math.MaxInt32,
		MaxStateBytes:                 256 << 20,

		ConsumerSessionTimeout:        45 * time.Second,
		MinConsumerSessionTimeout:     45 * time.Second,
		MaxConsumerSessionTimeout:     time.Minute,
		ConsumerHeartbeatInterval:     5 * time.Second,
		MinConsumerHeartbeatInterval:  5 * time.Second,
		MaxConsumerHeartbeatInterval:  15 * time.Second,
		ConsumerAssignmentInterval:    time.Second,
		MaxConsumerAssignmentInterval: 15 * time.Second,
		MaxConsumerGroupSize:          math.MaxInt32,
		ConsumerAssignors:             "uniform,range",
		ConsumerMigrationPolicy:       migrationBidirectional,
	}
}

func (c Config) withDefaults() Config {
	defaults := DefaultConfig()
	c.MinSessionTimeout = cmp.Or(c.MinSessionTimeout, defaults.MinSessionTimeout)
	c.MaxSessionTimeout = cmp.Or(c.MaxSessionTimeout, defaults.MaxSessionTimeout)
	c.OffsetsRetention = cmp.Or(c.OffsetsRetention, defaults.OffsetsRetention)
	c.OffsetsRetentionCheckInterval = cmp.Or(c.OffsetsRetentionCheckInterval, defaults.OffsetsRetentionCheckInterval)
	c.MaxOffsetMetadataBytes = cmp.Or(c.MaxOffsetMetadataBytes, defaults.MaxOffsetMetadataBytes)
	c.MaxGroupSize = cmp.Or(c.MaxGroupSize, defaults.MaxGroupSize)
	c.MaxStateBytes = cmp.Or(c.MaxStateBytes, defaults.MaxStateBytes)
	c.ConsumerSessionTimeout = cmp.Or(c.ConsumerSessionTimeout, defaults.ConsumerSessionTimeout)
	c.MinConsumerSessionTimeout = cmp.Or(c.MinConsumerSessionTimeout, defaults.MinConsumerSessionTimeout)
	c.MaxConsumerSessionTimeout = cmp.Or(c.MaxConsumerSessionTimeout, defaults.MaxConsumerSessionTimeout)
	c.ConsumerHeartbeatInterval = cmp.Or(c.ConsumerHeartbeatInterval, defaults.ConsumerHeartbeatInterval)
	c.MinConsumerHeartbeatInterval = cmp.Or(c.MinConsumerHeartbeatInterval, defaults.MinConsumerHeartbeatInterval)
	c.MaxConsumerHeartbeatInterval = cmp.Or(c.MaxConsumerHeartbeatInterval, defaults.MaxConsumerHeartbeatInterval)
	c.MaxConsumerAssignmentInterval = cmp.Or(c.MaxConsumerAssignmentInterval, defaults.MaxConsumerAssignmentInterval)
	c.MaxConsumerGroupSize = cmp.Or(c.MaxConsumerGroupSize, defaults.MaxConsumerGroupSize)
	c.ConsumerAssignors = cmp.Or(c.ConsumerAssignors, defaults.ConsumerAssignors)
	c.ConsumerMigrationPolicy = cmp.Or(c.ConsumerMigrationPolicy, defaults.ConsumerMigrationPolicy)
	return c
}

// Check names the first setting that cannot work.
func (c Config) Check() error {
	c = c.withDefaults()
	for _, setting := range []struct {
		name  string
		value int64
	}{
		{"group.initial.rebalance.delay.ms", int64(c.InitialRebalanceDelay)},
		{"group.min.session.timeout.ms", int64(c.MinSessionTimeout)},
		{"offsets.retention.minutes", int64(c.OffsetsRetention)},
		{"offsets.retention.check.interval.ms", int64(c.OffsetsRetentionCheckInterval)},
		{"offset.metadata.max.bytes", int64(c.MaxOffsetMetadataBytes)},
		{"group.max.size", int64(c.MaxGroupSize)},
		{"group.max.state.bytes", c.MaxStateBytes},
		{"group.consumer.max.size", int64(c.MaxConsumerGroupSize)},
	} {
		if setting.value < 0 {
			return fmt.Errorf("%s must not be negative", setting.name)
		}
	}
	if c.MinSessionTimeout > c.MaxSessionTimeout {
		return fmt.Errorf("group.min.session.timeout.ms (%v) is above group.max.session.timeout.ms (%v)",
			c.MinSessionTimeout, c.MaxSessionTimeout)
	}
	return c.checkConsumerGroups()
}

var migrationPolicies = []string{migrationBidirectional, migrationUpgrade, migrationDowngrade, migrationDisabled}

func (c Config) checkConsumerGroups() error {
	session, heartbeat, assignment := c.ranges()
	for _, setting := range []struct {
		name string
		groupconfig.Range
	}{{"session.timeout.ms", session}, {"heartbeat.interval.ms", heartbeat}, {"assignment.interval.ms", assignment}} {
		if setting.Min < 0 || setting.Default < setting.Min || setting.Default > setting.Max || setting.Max > millis(math.MaxInt32) {
			return fmt.Errorf("group.consumer.%[1]s (%[2]v) must be from group.consumer.min.%[1]s (%[3]v) to group.consumer.max.%[1]s (%[4]v), and they from 0 to 24 days",
				setting.name, setting.Default, setting.Min, setting.Max)
		}
	}
	switch {
	case heartbeat.Default >= session.Default:
		return fmt.Errorf("group.consumer.heartbeat.interval.ms (%v) must be below group.consumer.session.timeout.ms (%v)", heartbeat.Default, session.Default)
	case slices.ContainsFunc(strings.Split(c.ConsumerAssignors, ","), func(name string) bool { return assignor.Named(name) == nil }):
		return fmt.Errorf("group.consumer.assignors may list uniform and range, not %q", c.ConsumerAssignors)
	case !slices.Contains(migrationPolicies, c.ConsumerMigrationPolicy):
		return fmt.Errorf("group.consumer.migration.policy must be %s, not %q", strings.Join(migrationPolicies, " or "), c.ConsumerMigrationPolicy)
	}
	return nil
}

func (c Config) ranges() (session, heartbeat, assignment groupconfig.Range) {
	return groupconfig.Range{Default: c.ConsumerSessionTimeout, Min: c.MinConsumerSessionTimeout, Max: c.MaxConsumerSessionTimeout},
		groupconfig.Range{Default: c.ConsumerHeartbeatInterval, Min: c.MinConsumerHeartbeatInterval, Max: c.MaxConsumerHeartbeatInterval},
		groupconfig.Range{Default: c.ConsumerAssignmentInterval, Min: c.MinConsumerAssignmentInterval, Max: c.MaxConsumerAssignmentInterval}
}
