package client

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// AnyNode, in place of a node id, picks the least loaded broker. If that cannot be reached, the request goes to the
// next, and at last to the seeds.
const AnyNode int32 = -1

// A Cluster is one [Conn] for each broker of a Kafka cluster, and a cache of its metadata.
//
// Its methods must be called on its loop, where its callbacks run too.
type Cluster struct {
	loop   *reactor.Loop
	config Config

	seeds []*Conn
	nodes map[int32]*Conn // the brokers of the newest metadata, and any other that has work

	topics            map[string]Topic
	distrusted        time.Time // topics fetched before this are stale
	refreshingBrokers bool
	closed            bool
}

// NewCluster returns a cluster bound to a loop. It does no I/O, and any goroutine may call it.
func NewCluster(loop *reactor.Loop, config Config) (*Cluster, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	return newCluster(loop, config), nil
}

func newCluster(loop *reactor.Loop, config Config) *Cluster {
	config.MetadataMaxAge = cmp.Or(config.MetadataMaxAge, 5*time.Minute)
	c := &Cluster{loop: loop, config: config, nodes: map[int32]*Conn{}, topics: map[string]Topic{}}
	for _, seed := range config.Seeds {
		c.seeds = append(c.seeds, newConn(loop, seed, config.ConnConfig))
	}
	return c
}

// Conn returns the connection to a node, to be used now: the cluster closes it when the node leaves. If the node's
// address is not known, requests wait for a metadata refresh, and fail with [ErrUnknownNode] if that names none.
func (c *Cluster) Conn(node int32) *Conn {
	conn := c.nodes[node]
	if conn == nil {
		conn = newConn(c.loop, "", c.config.ConnConfig)
		conn.cluster, conn.closed = c, c.closed
		c.nodes[node] = conn
	}
	return conn
}

// Request is [Conn.Request] for a node, or for [AnyNode].
func (c *Cluster) Request(node int32, request kmsg.Request, done func(kmsg.Response, error)) {
	c.request(node, request, nil, done)
}

func (c *Cluster) request(node int32, request kmsg.Request, abandoned *bool, done func(kmsg.Response, error)) {
	if node == AnyNode {
		c.requestAny(request, abandoned, nil, nil, done)
		return
	}
	conn := c.Conn(node)
	call := conn.callFor(request, done)
	call.abandoned = abandoned
	conn.Send(call)
}

// requestAny tries each address once. It moves on only where that cannot make the request take effect twice.
func (c *Cluster) requestAny(request kmsg.Request, abandoned *bool, tried []string, last error, done func(kmsg.Response, error)) {
	conn := c.leastLoaded(tried)
	if conn == nil {
		if len(tried) > 1 {
			last = fmt.Errorf("none of %d addresses answered; one was %w", len(tried), last)
		}
		done(nil, last)
		return
	}
	tried = append(tried, conn.address)
	repeatable := true
	call := conn.callFor(request, func(response kmsg.Response, err error) {
		if repeatable && (errors.Is(err, ErrDisconnected) || errors.Is(err, ErrTimeout) || errors.Is(err, ErrUnknownNode)) {
			if !errors.Is(last, ErrHungUp) { // which says more than an address where nothing listens
				last = err
			}
			c.requestAny(request, abandoned, tried, last, done)
			return
		}
		done(response, err)
	})
	encode := call.Encode
	call.Encode = func(dst []byte, version int16) []byte {
		repeatable = wire.APIKey(request.Key()) == wire.Metadata
		return encode(dst, version)
	}
	call.abandoned = abandoned
	conn.Send(call)
}

// leastLoaded picks the connection likely to answer soonest, at random among equals, or nil if all were tried.
func (c *Cluster) leastLoaded(tried []string) *Conn {
	candidates := append(slices.Collect(maps.Values(c.nodes)), c.seeds...)
	candidates = slices.DeleteFunc(candidates, func(conn *Conn) bool {
		return conn.address == "" || slices.Contains(tried, conn.address)
	})
	if len(candidates) == 0 {
		return nil
	}
	rand.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	now := time.Now()
	return slices.MinFunc(candidates, func(a, b *Conn) int {
		return cmp.Or(cmp.Compare(a.prospect(now), b.prospect(now)), cmp.Compare(a.load(), b.load()),
			cmp.Compare(a.failures, b.failures), a.lastDial.Compare(b.lastDial))
	})
}

// prospect ranks how soon a connection could take a request. Lower is sooner.
func (c *Conn) prospect(now time.Time) int {
	const (
		writable = iota
		connecting
		dialable
		dialableSeed
		busy
		failing
	)
	switch {
	case c.socket != nil && c.socket.canWrite() && !now.Before(c.throttledUntil):
		return writable
	case c.socket != nil && c.socket.stage == ready:
		return busy
	case c.failures > 1 || c.socket == nil && now.Before(c.dialAfter):
		return failing
	case c.socket != nil:
		return connecting
	case c.cluster != nil:
		return dialable
	}
	return dialableSeed
}

// rebootstrap forgets the brokers' addresses and drops every connection, so that the next request starts from the seeds
// and resolves their names again.
func (c *Cluster) rebootstrap() {
	c.distrusted = time.Now()
	conns := append(slices.Collect(maps.Values(c.nodes)), c.seeds...)
	conns = slices.DeleteFunc(conns, func(conn *Conn) bool { return conn.socket == nil })
	for _, conn := range c.nodes {
		conn.address = "" // all before any callback runs, so that none can dial an old address
	}
	for _, conn := range conns {
		conn.failAll(fmt.Errorf("%w: %w", ErrDisconnected, wire.RebootstrapRequired))
	}
}

// Close closes every connection.
func (c *Cluster) Close() {
	c.closed = true
	conns := append(slices.Collect(maps.Values(c.nodes)), c.seeds...)
	for _, conn := range conns {
		conn.closed = true // all before any callback runs, so that none can start a dial
	}
	for _, conn := range conns {
		conn.Close()
	}
}
