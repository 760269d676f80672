package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var errNotDone = errors.New("the future is not done: call Poll until it is")

// A Future is the outcome of a [Client.Send]. It is completed by a [Client.Poll], on that caller's goroutine.
type Future struct {
	client *Client
	node   int32

	// Guarded by the client's mu.
	done      bool
	response  kmsg.Response
	err       error
	listeners []func(kmsg.Response, error)
}

// Done reports whether the future is complete.
func (f *Future) Done() bool {
	f.client.mu.Lock()
	defer f.client.mu.Unlock()
	return f.done
}

// Result returns the response or the error of a complete future. It does not wait: before then, it returns an error.
func (f *Future) Result() (kmsg.Response, error) {
	if !f.Done() {
		return nil, errNotDone
	}
	return f.response, f.err
}

// OnDone has the Poll that completes the future call listener, with no lock held. If the future is already complete,
// OnDone calls it.
func (f *Future) OnDone(listener func(kmsg.Response, error)) {
	f.client.mu.Lock()
	done := f.done
	if !done {
		f.listeners = append(f.listeners, listener)
	}
	f.client.mu.Unlock()
	if done {
		listener(f.response, f.err)
	}
}

// Send queues a request for a node, or for [AnyNode], and returns at once. The request is written as soon as the
// node can take it, with or without a Poll, and must not change until the future is done.
//
// A node may have MaxUnsent plus MaxInFlight futures that no Poll has completed. Beyond that, and after Close, the
// future is born complete, with [ErrQueueFull] or [ErrClosed].
func (c *Client) Send(node int32, request kmsg.Request) *Future {
	f := &Future{client: c, node: node}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.futures[node] >= c.maxFutures {
		f.done, f.err = true, fmt.Errorf("%w: %d futures for node %d await a response or a Poll", ErrQueueFull, c.maxFutures, node)
		return f
	}
	posted := c.post(func() { c.cluster.Request(node, request, f.finish) })
	if posted {
		c.futures[node]++
	} else {
		f.done, f.err = true, ErrClosed
	}
	return f
}

func (f *Future) finish(response kmsg.Response, err error) {
	c := f.client
	c.mu.Lock()
	defer c.mu.Unlock()
	f.response, f.err = response, err
	c.finished = append(c.finished, f)
	c.signal()
}

// Poll completes futures as their responses arrive, in that order, until the condition holds or the timeout passes.
// The condition is checked first and after each round of completions; a nil one holds once any future was completed.
// A future's Done method makes a good condition. A timeout of zero completes only what has already arrived.
//
// Poll returns [ErrWakeup] if it was interrupted, [ErrClosed] after Close, and otherwise nil.
func (c *Client) Poll(timeout time.Duration, condition func() bool) error {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for expired := timeout <= 0; ; {
		// Taken before looking, so that what happens meanwhile, even in another Poll, is not missed.
		changed := c.nextChange()
		completed := c.completeFinished()
		if err := c.interruption(); err != nil {
			return err
		}
		if expired || condition == nil && completed || condition != nil && condition() {
			return nil
		}
		select {
		case <-changed:
		case <-timer.C:
			expired = true
		}
	}
}

// Wakeup makes the Poll in progress, or else the next one, return [ErrWakeup]. Requests are not affected.
func (c *Client) Wakeup() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.woken = true
	c.signal()
}

// completeFinished takes futures one at a time, so that a listener may itself Poll without upsetting their order.
func (c *Client) completeFinished() (completed bool) {
	c.mu.Lock()
	// What finishes meanwhile is left for the next round, or a busy node could keep a Poll past its timeout.
	for left := len(c.finished); left > 0 && len(c.finished) > 0; left-- {
		f := c.finished[0]
		c.finished[0] = nil
		c.finished = c.finished[1:]
		c.futures[f.node]--
		if c.futures[f.node] == 0 {
			delete(c.futures, f.node)
		}
		listeners := f.listeners
		f.done, f.listeners, completed = true, nil, true
		c.mu.Unlock()
		for _, listener := range listeners {
			listener(f.response, f.err)
		}
		c.mu.Lock()
		c.signal()
	}
	c.mu.Unlock()
	return completed
}

func (c *Client) interruption() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.woken:
		c.woken = false
		return ErrWakeup
	case c.closed:
		return ErrClosed
	}
	return nil
}

func (c *Client) nextChange() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.changed
}

// signal needs mu.
func (c *Client) signal() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}
