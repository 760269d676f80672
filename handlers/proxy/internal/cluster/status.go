package cluster

import (
	"maps"
	"slices"

	"github.com/headgate-kafka/headgate/handlers/activity"
)

// Brokers lists the known brokers by node, each with its best address and why that fails, if it does.
func (c *Cluster) Brokers() []activity.Broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	var rows []activity.Broker
	for _, node := range slices.Sorted(maps.Keys(c.brokers)) {
		best := slices.MinFunc(c.brokers[node].targets(), func(a, b *Target) int { return c.rank(a) - c.rank(b) })
		row := activity.Broker{Node: node, Address: best.Address}
		switch {
		case c.foreign(best):
			row.Failure = c.mismatch(best).Error()
		case best.health == failing:
			row.Failure = best.cause.Error()
		case !best.failingSince.IsZero():
			row.Failure = "a client's connection to it failed"
		}
		rows = append(rows, row)
	}
	return rows
}
