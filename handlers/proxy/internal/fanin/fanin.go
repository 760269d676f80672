// Package fanin lets many producers share a few connections to each broker.
//
//	sender ─┐                      ┌─► merged request ─► link ─┐
//	sender ─┼─► pool ─► plan ──────┤   with fused batches      ├─► broker
//	sender ─┘     │                └─► merged request ─► link ─┘
//	              └─► cached answers to ApiVersions and Metadata
//
// Each loop has a [pool] for each broker and login, and a [Sender] for each client of that broker. Before a turn's
// flush, the pool plans which of the waiting Produce requests go together, sends each such merged request on
// a [link] of its own, and splits the response. Everything but [FanIn] belongs to one loop.
//
// Three rules keep the clients' guarantees:
//
//  1. A sender's requests are never on two links at once, and a broker answers each link in order.
//  2. Nothing follows a fused batch of the same sender before its answer, since its parts may have to be sent again.
//  3. A batch is sent again only after the broker has refused it for good. In doubt, the senders are closed.
//
// Neither a link nor a cached answer is shared between logins. A client that logs in to Kafka itself gets no Sender.
package fanin

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/reactor"
)

// Config never changes.
type Config struct {
	Cluster *cluster.Cluster
	Linger  time.Duration
	// MaxHeldBytes limits the requests in one pool, and apart from those its cached answers.
	MaxHeldBytes int

	ConnectTimeout                      time.Duration
	SendBufferBytes, ReceiveBufferBytes int
}

// FanIn is what the pools of all loops have in common. It is safe for concurrent use.
type FanIn struct {
	Counters Counters

	config Config
	loops  reactor.Local[*loopPools]
	// By clock, when all metadata last went stale, and when a topic may last have been created by asking for it.
	staleAt, creationAt atomic.Int64
	busyPools           atomic.Int64
}

// Counters change about once for each request to a broker, so all loops can share them.
type Counters struct {
	Links, Senders atomic.Int64
	// What the merged requests have carried: the clients' Produce requests, their records, and batches after fusing.
	Merged, Requests, Records, Batches atomic.Uint64
	// Unfused counts the fused batches that a broker refused, and whose parts were sent again.
	Unfused atomic.Uint64
	// Spared counts the ApiVersions and Metadata requests that no broker saw.
	Spared atomic.Uint64
}

// destination is what the members of a pool have in common.
type destination struct {
	node  int32
	login cluster.Login
}

// loopPools are one loop's pools.
type loopPools struct {
	byDestination map[destination]*pool
	busy          int // those with a Produce request waiting or in flight
	retiring      bool
	scratch       scratch
}

// New opens no connection yet.
func New(config Config) *FanIn {
	f := &FanIn{config: config}
	f.staleAt.Store(int64(-settlingTime))
	f.creationAt.Store(int64(-settlingTime))
	f.loops.New = func(*reactor.Loop) *loopPools { return &loopPools{byDestination: map[destination]*pool{}} }
	f.loops.Retire = func(pools *loopPools) {
		pools.retiring = true
		for _, p := range pools.byDestination {
			p.schedule()
		}
	}
	return f
}

func (f *FanIn) poolOf(loop *reactor.Loop, to destination) *pool {
	pools := f.loops.Of(loop)
	if pools.byDestination[to] == nil {
		pools.byDestination[to] = newPool(f, loop, pools, to)
	}
	return pools.byDestination[to]
}

// AwaitSent returns when no Produce request is left, or the context ends. Those with
// acks=0 can outlive their clients, which a listener therefore does not wait for.
func (f *FanIn) AwaitSent(ctx context.Context) {
	const interval = 5 * time.Millisecond
	for f.busyPools.Load() > 0 && ctx.Err() == nil {
		time.Sleep(interval)
	}
}

var epoch = time.Now()

func clock() time.Duration { return time.Since(epoch) }
