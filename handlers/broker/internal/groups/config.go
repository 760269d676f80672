package groups

import (
	"cmp"
	"fmt"
	"math"
	"time"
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
	} {
		if setting.value < 0 {
			return fmt.Errorf("%s must not be negative", setting.name)
		}
	}
	if c.MinSessionTimeout > c.MaxSessionTimeout {
		return fmt.Errorf("group.min.session.timeout.ms (%v) is above group.max.session.timeout.ms (%v)",
			c.MinSessionTimeout, c.MaxSessionTimeout)
	}
	return nil
}
