package reactor

import "github.com/headgate-kafka/headgate/reactor/internal/memory"

// meteredPool is a pool that counts the time during which connections wait for it.
type meteredPool struct {
	memory.Pool
	depleted stopwatch
}

func (p *meteredPool) init(limit int64, freed func()) {
	p.Limit, p.Freed = limit, freed
	p.Depleted = func(depleted bool) {
		if depleted {
			p.depleted.start(clock())
		} else {
			p.depleted.stop(clock())
		}
	}
}

func (p *meteredPool) stats() MemoryStats {
	return MemoryStats{Limit: p.Limit, Used: p.Used(), Waiting: p.Waiting(), Depleted: p.depleted.total()}
}
