package cluster

// Knowledge is what a view has learned beyond its configuration.
type Knowledge struct {
	Brokers map[int32]string // the addresses that the cluster advertises
	// ID is the cluster id that IDSource, a seed, gave. Without a source, none was learned.
	ID, IDSource string
}

// Knowledge returns a copy of what has been learned.
func (c *Cluster) Knowledge() Knowledge {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := Knowledge{Brokers: map[int32]string{}, ID: c.identity.id, IDSource: c.identity.source}
	for node, b := range c.brokers {
		if b.advertised != nil {
			known.Brokers[node] = b.advertised.Address
		}
	}
	return known
}

// Adopt takes over what another view of the same cluster has learned. It must come before [Cluster.Discover].
func (c *Cluster) Adopt(known Knowledge) {
	c.mu.Lock()
	if !c.identity.pinned && known.IDSource != "" {
		c.identity = identity{pinned: true, id: known.ID, source: known.IDSource}
	}
	c.mu.Unlock()
	for node, address := range known.Brokers {
		c.Learn(node, address)
	}
}
