package simulated

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// tearBytes is the unit in which an unsynced write survives or not. Real
// sectors are larger; a small one tears small test batches everywhere.
const tearBytes = 32

// AfterKill returns a copy of d as the next process would find it if this one
// were killed now: everything is visible, and what was unsynced still is.
func (d *Disk) AfterKill() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &Disk{root: d.root.clone(map[*node]*node{}), capacity: -1, powerCuts: d.powerCuts}
}

func (n *node) clone(clones map[*node]*node) *node {
	if n == nil || clones[n] != nil {
		return clones[n]
	}
	twin := &node{
		data: slices.Clone(n.data), durableData: slices.Clone(n.durableData), writes: slices.Clone(n.writes),
		names: maps.Clone(n.names), durableNames: maps.Clone(n.durableNames), changes: slices.Clone(n.changes),
	}
	clones[n] = twin
	for _, names := range []map[string]*node{twin.names, twin.durableNames} {
		for name, child := range names {
			names[name] = child.clone(clones)
		}
	}
	for i := range twin.changes {
		twin.changes[i].node = twin.changes[i].node.clone(clones)
	}
	return twin
}

// AfterPowerCut returns a copy of d as it could be found if the power failed
// now. Of what was not synced, each file and each directory keeps nothing,
// all, a beginning, or scattered pieces, as the seed decides. Seed 0 keeps nothing.
func (d *Disk) AfterPowerCut(seed uint64) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	cut := powerCut{survivors: map[*node]*node{}}
	if seed != 0 {
		cut.random = rand.New(rand.NewPCG(seed, 0))
	}
	return &Disk{root: cut.survivor(d.root), capacity: -1, powerCuts: d.powerCuts + 1}
}

type powerCut struct {
	random    *rand.Rand // nil loses all that is unsynced
	survivors map[*node]*node
}

// fate returns a function that says, for each of count pieces in turn, whether it survives.
func (c powerCut) fate(count int) func() bool {
	kept := 0
	if c.random != nil {
		switch c.random.IntN(4) {
		case 0:
			kept = count
		case 1:
			kept = c.random.IntN(count + 1)
		case 2:
			return func() bool { return c.random.IntN(3) > 0 }
		}
	}
	return func() bool { kept--; return kept >= 0 }
}

func (c powerCut) survivor(n *node) *node {
	if found := c.survivors[n]; found != nil {
		return found
	}
	result := &node{}
	c.survivors[n] = result
	if n.names == nil {
		result.data = c.contents(n)
		result.durableData = slices.Clone(result.data)
		return result
	}
	result.names = maps.Clone(n.durableNames)
	survives := c.fate(len(n.changes))
	for _, change := range n.changes {
		if survives() {
			change.apply(result.names)
		}
	}
	// Sorted, so that a seed always gives the same outcome.
	for _, name := range slices.Sorted(maps.Keys(result.names)) {
		result.names[name] = c.survivor(result.names[name])
	}
	result.durableNames = maps.Clone(result.names)
	return result
}

func (c powerCut) contents(n *node) []byte {
	var pieces []write
	for _, w := range n.writes {
		for len(w.data) > 0 {
			size := min(len(w.data), tearBytes-int(w.offset%tearBytes))
			pieces = append(pieces, write{offset: w.offset, data: w.data[:size]})
			w.offset, w.data = w.offset+int64(size), w.data[size:]
		}
		if w.truncate {
			pieces = append(pieces, w)
		}
	}
	data := slices.Clone(n.durableData)
	survives := c.fate(len(pieces))
	for _, piece := range pieces {
		if survives() {
			data = piece.apply(data)
		}
	}
	if c.random != nil && len(data) < len(n.data) && c.random.IntN(4) == 0 {
		// The size reached the disk before the data.
		data = write{offset: int64(len(n.data)), truncate: true}.apply(data)
	}
	return data
}
