package client

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/reactor"
)

// closeTimeout bounds the wait for sockets to close in good order.
const closeTimeout = 10 * time.Second

// A Client sends requests to a Kafka cluster. It is safe for concurrent use. Requests that one goroutine sends to
// one node are written in that order, whether by [Client.Do] or [Client.Send].
type Client struct {
	reactor    *reactor.Reactor
	loop       *reactor.Loop
	cluster    *Cluster // the loop's
	maxFutures int      // for each node, sent and not yet completed by a Poll
	close      func() error

	mu       sync.Mutex
	closed   bool
	futures  map[int32]int // how many each node has; a node with none has no entry
	finished []*Future     // those that await a Poll
	woken    bool
	changed  chan struct{} // closed at the next change that a Poll must see; nil if none is waiting
}

// New returns a client, with a loop of its own. It connects on first use.
func New(config Config) (*Client, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	core, err := reactor.New(reactor.Config{Loops: 1, Workers: 1})
	if err != nil {
		return nil, err
	}
	limits := config.withDefaults()
	c := &Client{reactor: core, loop: core.Loop(), maxFutures: limits.MaxUnsent + limits.MaxInFlight, futures: map[int32]int{}}
	c.cluster = newCluster(c.loop, config)
	c.close = sync.OnceValue(c.shutDown)
	return c, nil
}

// Do sends a request to a node, or to [AnyNode], and waits for the response. It needs no Poll. If the context ends
// first, a request that has not been written never will be. See [Conn.Request] for the version and for acks=0.
func (c *Client) Do(ctx context.Context, node int32, request kmsg.Request) (kmsg.Response, error) {
	abandoned := false // the loop's
	response, err := await(ctx, c, func(done func(kmsg.Response, error)) {
		c.cluster.request(node, request, &abandoned, done)
	})
	if err != nil && ctx.Err() != nil {
		// Waiting for the loop here is what gives the request back to the caller.
		_, _ = await(context.WithoutCancel(ctx), c, func(done func(struct{}, error)) {
			abandoned = true
			done(struct{}{}, nil)
		})
	}
	return response, err
}

// Topic returns a topic's metadata, from the cache if that is fresh. It never creates the topic.
func (c *Client) Topic(ctx context.Context, name string) (Topic, error) {
	return await(ctx, c, func(done func(Topic, error)) {
		if topic, fresh := c.cluster.Cached(name); fresh {
			done(topic, nil)
			return
		}
		c.refresh(name, done)
	})
}

// Refresh is [Client.Topic] without the cache, for when a broker has said that it no longer leads a partition.
func (c *Client) Refresh(ctx context.Context, name string) (Topic, error) {
	return await(ctx, c, func(done func(Topic, error)) { c.refresh(name, done) })
}

func (c *Client) refresh(name string, done func(Topic, error)) {
	c.cluster.Refresh([]string{name}, false, func(topics []Topic, err error) {
		if err != nil {
			done(Topic{}, err)
			return
		}
		done(topics[0], topics[0].Err)
	})
}

// await runs start on the loop, and waits for it to call done.
func await[T any](ctx context.Context, c *Client, start func(done func(T, error))) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	var zero T
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	outcomes := make(chan outcome, 1)
	c.mu.Lock()
	posted := c.post(func() { start(func(value T, err error) { outcomes <- outcome{value, err} }) })
	c.mu.Unlock()
	if !posted {
		return zero, ErrClosed
	}
	select {
	case o := <-outcomes:
		return o.value, o.err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// post needs mu, so that all it accepts reaches the loop before the cluster is closed.
func (c *Client) post(task func()) bool { return !c.closed && c.loop.Post(task) }

// Close fails every request that is not done with [ErrClosed], completes the futures that no Poll has, and stops the
// loop. It may be called again.
func (c *Client) Close() error {
	err := c.close()
	c.completeFinished()
	return err
}

func (c *Client) shutDown() error {
	closed := make(chan struct{})
	c.mu.Lock()
	c.post(func() {
		c.cluster.Close()
		close(closed)
	})
	c.closed = true
	c.signal()
	c.mu.Unlock()
	<-closed
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := c.reactor.Shutdown(ctx); err != nil {
		return fmt.Errorf("stopping the client's loop: %w", err)
	}
	return nil
}
