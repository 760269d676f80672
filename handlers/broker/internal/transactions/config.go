package transactions

import (
	"cmp"
	"fmt"
	"time"
)

// Config sets the coordinator's limits. A zero field means its value in DefaultConfig. The broker converts its
// TransactionConfig to this, so the two have the same fields.
type Config struct {
	MaxTimeout    time.Duration // the longest that a producer may ask to keep a transaction open
	CheckInterval time.Duration // between looks for transactions that have timed out, and ids that have expired
	IDExpiration  time.Duration // how long an idle transactional id is remembered
	MaxStateBytes int64         // of all ids and their partitions; past it, whatever would add to them is refused
}

// DefaultConfig returns Kafka's defaults.
func DefaultConfig() Config {
	return Config{MaxTimeout: 15 * time.Minute, CheckInterval: 10 * time.Second, IDExpiration: 7 * 24 * time.Hour, MaxStateBytes: 128 << 20}
}

func (c Config) withDefaults() Config {
	defaults := DefaultConfig()
	c.MaxTimeout = cmp.Or(c.MaxTimeout, defaults.MaxTimeout)
	c.CheckInterval = cmp.Or(c.CheckInterval, defaults.CheckInterval)
	c.IDExpiration = cmp.Or(c.IDExpiration, defaults.IDExpiration)
	c.MaxStateBytes = cmp.Or(c.MaxStateBytes, defaults.MaxStateBytes)
	return c
}

// Check names the first setting that cannot work.
func (c Config) Check() error {
	for _, setting := range []struct {
		name  string
		value int64
	}{
		{"transaction.max.timeout.ms", int64(c.MaxTimeout)},
		{"transaction.abort.timed.out.transaction.cleanup.interval.ms", int64(c.CheckInterval)},
		{"transactional.id.expiration.ms", int64(c.IDExpiration)},
		{"transaction.max.state.bytes", c.MaxStateBytes},
	} {
		if setting.value < 0 {
			return fmt.Errorf("%s must not be negative", setting.name)
		}
	}
	return nil
}
