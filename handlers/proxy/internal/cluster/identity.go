package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

var errUndecided = errors.New("the seeds have not yet shown that they belong to one cluster")

// identity is the id of the one cluster that is relayed to. Once pinned it never changes.
type identity struct {
	pinned bool
	id     string // empty is an id too, that of a cluster which gives none
	source string // the seed that gave it, or empty if the operator did
}

// A sighting is the cluster id that an address gave last.
type sighting struct {
	id      string
	at      time.Time // zero if it has given none
	matched bool      // it has given the pinned id, now or earlier
}

// CheckID returns an error unless the broker at a target, which gave clusterID
// as its cluster's, may be relayed to and believed.
//
// With no id stated, it pins the one that the seeds agree on. It waits for their
// answers first, or the fastest of two clusters would get the records.
func (c *Cluster) CheckID(target *Target, clusterID string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := target.sighting.at.IsZero() || target.sighting.id != clusterID
	reported := !c.identity.pinned && c.disagreement() != nil
	c.heardAnswer()
	target.sighting.id, target.sighting.at = clusterID, c.lastAnswer
	if !c.identity.pinned && c.disagreement() == nil && c.heardSeeds() {
		c.pin(target)
	}
	if c.identity.pinned && clusterID == c.identity.id {
		if changed && target.sighting.matched {
			c.config.Logger.Info().Str("upstream", target.Address).Msg("the address belongs to the cluster again")
		}
		target.sighting.matched = true
		return nil
	}

	message, err := "the seeds belong to different clusters", c.disagreement()
	switch {
	case c.identity.pinned && !c.dissents(target):
		message, err = "a broker belongs to another cluster, so nothing is relayed to it", c.mismatch(target)
	case err == nil:
		return errUndecided
	}
	if changed && !reported {
		c.config.Logger.Error().Str("upstream", target.Address).Err(err).Msg(message)
		c.probeAllSoon()
	}
	return err
}

// pin takes a seed's id for the cluster's. It needs mu.
func (c *Cluster) pin(source *Target) {
	c.identity = identity{pinned: true, id: source.sighting.id, source: source.Address}
	for _, seed := range c.seeds {
		if seed != source && !seed.sighting.at.IsZero() {
			seed.sighting.matched = true
			seed.probeSoon.send() // the brokers that it named were not believed
		}
	}
	c.config.Logger.Info().Str("cluster_id", c.identity.id).Msg("pinned the cluster id; no broker of another cluster is relayed to")
}

// heardSeeds reports whether every seed has had its chance to give an id. A silent
// one gets half of the connect timeout, since clients wait for the whole. It needs mu.
func (c *Cluster) heardSeeds() bool {
	if c.firstAnswer.IsZero() {
		return false
	}
	// A failure from before the first answer does not count: the seeds may be starting together.
	awaited := func(seed *Target) bool {
		return seed.sighting.at.IsZero() && seed.health != loginRequired && seed.probedAt.Before(c.firstAnswer)
	}
	return !slices.ContainsFunc(c.seeds, awaited) || time.Since(c.firstAnswer) > c.config.ConnectTimeout/2
}

// undecided reports whether clients must wait for the seeds to answer or to agree. It needs mu.
func (c *Cluster) undecided() bool {
	if c.identity.pinned || len(c.seeds) == 1 {
		return false
	}
	allFail := !slices.ContainsFunc(c.seeds, func(seed *Target) bool { return seed.health != failing })
	return c.disagreement() != nil || !allFail && !c.heardSeeds()
}

// Disagreement returns an error that names two seeds of different clusters, unless
// the operator has stated which is meant. If the second came up after the id was
// pinned, relaying goes on, but another replica may have pinned the other id.
func (c *Cluster) Disagreement() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.disagreement()
}

func (c *Cluster) disagreement() error {
	first := c.identity
	for _, seed := range c.seeds {
		switch {
		case seed.sighting.at.IsZero():
		case !first.pinned && first.source == "":
			first.id, first.source = seed.sighting.id, seed.Address
		case !first.pinned && seed.sighting.id != first.id, c.dissents(seed):
			return fmt.Errorf("the seed %s belongs to cluster %.64q, but %s to cluster %.64q: "+
				"remove the wrong one from --upstream, or set --upstream-cluster-id", first.source, first.id, seed.Address, seed.sighting.id)
		}
	}
	return nil
}

// dissents reports whether a target is a running seed that has only ever shown another
// cluster than the seeds before it. One whose address was taken over is no more
// than a lost broker. It needs mu.
func (c *Cluster) dissents(target *Target) bool {
	running := target.health != failing || target.sighting.at.After(target.probedAt)
	return target.seed && running && c.identity.source != "" && c.foreign(target) && !target.sighting.matched
}

// foreign reports whether a target last gave the id of another cluster. It needs mu.
func (c *Cluster) foreign(target *Target) bool {
	return c.identity.pinned && !target.sighting.at.IsZero() && target.sighting.id != c.identity.id
}

// excluded reports whether clients are kept from a target. Where probes get no id,
// only a client's connection can show that the right broker is back, so the
// exclusion lapses. It needs mu.
func (c *Cluster) excluded(target *Target) bool {
	return c.foreign(target) && (target.health == answering || time.Since(target.sighting.at) < c.config.RefreshInterval)
}

// mismatch describes a foreign target. It needs mu.
func (c *Cluster) mismatch(target *Target) error {
	origin := "which --upstream-cluster-id names"
	if c.identity.source != "" {
		origin = fmt.Sprintf("which %s gave at the start (restart Headgate if the cluster was created anew)", c.identity.source)
	}
	return fmt.Errorf("%s belongs to cluster %.64q, not to %.64q, %s", target.Address, target.sighting.id, c.identity.id, origin)
}
