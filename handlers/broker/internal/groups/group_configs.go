package groups

import (
	"maps"
	"slices"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/groupconfig"
	"github.com/headgate-kafka/headgate/wire"
)

// configured is a group's own configs. As in Kafka, they can be set before the group exists, and they outlast it.
type configured struct {
	values map[string]string // never changed
	timing groupconfig.Timing
}

func configsBytes(group string, values map[string]string) int64 {
	if len(values) == 0 {
		return 0
	}
	size := groupBytes(group)
	for name, value := range values {
		size += int64(nameOverheadBytes + len(name) + len(value))
	}
	return size
}

// ConfigTable returns the group configs, with this server's defaults and bounds.
func (c *Coordinator) ConfigTable() *groupconfig.Table { return c.table }

// Configs returns the configs that were set on a group. The map is shared, and never changes.
func (c *Coordinator) Configs(group string) map[string]string {
	c.mu.Lock()
	defer c.unlock()
	return c.configs[group].values
}

// ConfiguredGroups names the groups that have configs, in order.
func (c *Coordinator) ConfiguredGroups() []string {
	c.mu.Lock()
	defer c.unlock()
	return slices.Sorted(maps.Keys(c.configs))
}

// SetConfigs replaces a group's configs with values that the table has normalized, and keeps the map. Members follow
// them from their next heartbeat. It waits for the disk.
func (c *Coordinator) SetConfigs(group string, values map[string]string) error {
	if err := c.writeConfigs(group, values); err != nil {
		return err
	}
	return c.journal.Sync()
}

func (c *Coordinator) writeConfigs(group string, values map[string]string) error {
	c.mu.Lock()
	defer c.unlock()
	if !c.budget.HasRoom(group, configsBytes(group, values)-configsBytes(group, c.configs[group].values)) {
		return wire.Errorf(wire.PolicyViolation, fullMessage)
	}
	err := c.journal.Write(configRecord(group, values))
	if err == nil {
		c.setConfigs(group, values)
	}
	return err
}

func (c *Coordinator) setConfigs(group string, values map[string]string) {
	c.budget.Charge(configsBytes(group, values) - configsBytes(group, c.configs[group].values))
	delete(c.configs, group)
	if len(values) > 0 {
		c.configs[group] = configured{values, c.table.Timing(values)}
	}
}

func (c *Coordinator) timingOf(group string) groupconfig.Timing {
	if own, ok := c.configs[group]; ok {
		return own.timing
	}
	return groupconfig.Timing{
		Session: c.config.ConsumerSessionTimeout, Heartbeat: c.config.ConsumerHeartbeatInterval, Assignment: c.config.ConsumerAssignmentInterval,
	}
}
