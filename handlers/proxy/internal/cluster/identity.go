package cluster

import "fmt"

// CheckID returns an error unless the broker at a target, which gave clusterID
// as its cluster's, may be relayed to. It does no I/O, so a loop may call it.
func (c *Cluster) CheckID(target *Target, clusterID string) error {
	c.mu.Lock()
	if c.id == "" {
		c.id = clusterID
	}
	pinned := c.id
	c.mu.Unlock()
	if clusterID == pinned {
		target.foreign.Store(false)
		return nil
	}
	err := fmt.Errorf("%s is of cluster %q, not of %q", target.Address, clusterID, pinned)
	if !target.foreign.Swap(true) {
		c.config.Logger.Error().Err(err).Msg("a broker belongs to another cluster, so nothing is relayed to it")
	}
	return err
}
