package cluster

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/handlers/activity"
)

const (
	// watchedSpeedUp is how many times as often as usual a broker is probed while somebody keeps asking about it.
	watchedSpeedUp = 10
	// overduePart of the connect timeout is how long a probe may take before that is reported. It tells a
	// frozen broker from those that only wait for its replicas, which still answer a new connection.
	overduePart = 0.4
)

// Brokers lists the known brokers by node, each with its best address and why that fails, if it does.
// It has old news renewed: a broker that has handed over its partitions is not missed by any client when it stops.
func (c *Cluster) Brokers() []activity.Broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	var rows []activity.Broker
	for _, node := range slices.Sorted(maps.Keys(c.brokers)) {
		best := slices.MinFunc(c.brokers[node].targets(), func(a, b *Target) int { return c.rank(a) - c.rank(b) })
		if best.health != failing && best.askedAt.IsZero() && time.Since(best.probedAt) > c.config.RefreshInterval/watchedSpeedUp {
			best.probeSoon.send()
		}
		row := activity.Broker{Node: node, Address: best.Address}
		switch {
		case c.foreign(best):
			row.Failure = c.mismatch(best).Error()
		case best.health == failing:
			row.Failure = Brief(best.Address, best.cause)
		case !best.askedAt.IsZero() && time.Since(best.askedAt).Seconds() > overduePart*c.config.ConnectTimeout.Seconds():
			row.Failure = fmt.Sprintf("it has not answered a new connection for %v", time.Since(best.askedAt).Round(time.Second))
		case !best.failingSince.IsZero():
			row.Failure = "a client's connection to it failed"
		}
		rows = append(rows, row)
	}
	return rows
}
