// Package consumer reads a topic's partitions without a group, and follows their leaders. It is the consume command.
//
// One goroutine does it all, in a poll loop: each leader has one request in flight, for all of its partitions.
package consumer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

const (
	// topicAttempts is how often a topic is asked for before it counts as missing. A new one takes a moment to
	// reach every broker.
	topicAttempts = 6
	// noticeAfter is how long a partition may fail before the user is told. A change of leader is quicker.
	noticeAfter = 5 * time.Second
)

// Options says what to read.
type Options struct {
	Client     client.Config
	Topic      string
	Partitions []int32 // none means all, those added later too
	From       Position
	StopAtEnd  bool  // stop at the end that each partition had when reading began
	Limit      int64 // stop after so many records; zero for never
	// ReadUncommitted also reads the records of open and aborted transactions.
	ReadUncommitted bool
	// StartTimeout is how long to keep trying, at the start, brokers that accept a connection and then hang up.
	StartTimeout time.Duration
	// GiveUpAfter is how long a partition may fail with StopAtEnd. Other runs keep trying.
	GiveUpAfter time.Duration
}

// A Sink takes records, in order within each partition.
type Sink interface {
	Write(partition int32, record wire.Record) error
	// Flush is called before each wait for more.
	Flush() error
}

type consumer struct {
	Options
	client  *client.Client
	sink    Sink
	notices io.Writer

	cursors []*cursor
	busy    map[int32]bool // leaders with a request in flight
	stale   bool           // a failure suggests that a leader has changed
	noticed bool           // the user knows of the present outage
	written int64
	err     error // what ends the run
}

var errLimitReached = errors.New("limit reached")

// Run reads until the options or the context say to stop, neither of which is an error.
func Run(ctx context.Context, options Options, sink Sink, notices io.Writer) error {
	connection, err := client.New(options.Client)
	if err != nil {
		return err
	}
	c := &consumer{Options: options, client: connection, sink: sink, notices: notices, busy: map[int32]bool{}}
	defer context.AfterFunc(ctx, connection.Wakeup)()
	err = c.start(ctx)
	if err == nil {
		err = c.run(ctx)
	}
	if ctx.Err() != nil || errors.Is(err, errLimitReached) {
		err = nil
	}
	c.err = client.ErrClosed // Close completes the futures that are left, and they must print nothing
	flushErr := sink.Flush()
	if err == nil {
		err = flushErr
	}
	return errors.Join(err, connection.Close())
}

// findTopic asks again while the answer may change. It does not insist where nothing listens, since that is far more
// often a wrong address than an outage.
func (c *consumer) findTopic(ctx context.Context) (client.Topic, error) {
	deadline := time.Now().Add(c.StartTimeout)
	for attempt := 1; ; attempt++ {
		topic, err := c.client.Refresh(ctx, c.Topic)
		settling := attempt < topicAttempts && wire.CodeOf(err).Retriable()
		away := time.Now().Before(deadline) && (errors.Is(err, client.ErrHungUp) || errors.Is(err, wire.RebootstrapRequired))
		if !settling && !away {
			return topic, err
		}
		_ = c.client.Poll(c.Client.Backoff.Delay(attempt), nil) // a pause that the context can end
	}
}

func (c *consumer) start(ctx context.Context) error {
	topic, err := c.findTopic(ctx)
	if errors.Is(err, wire.UnknownTopicOrPartition) {
		return fmt.Errorf("topic %q does not exist", c.Topic)
	} else if err != nil {
		return err
	}
	for partition := range int32(len(topic.Leaders)) {
		if len(c.Partitions) == 0 || slices.Contains(c.Partitions, partition) {
			c.cursors = append(c.cursors, newCursor(partition, c.From, &c.Options))
		}
	}
	for _, partition := range c.Partitions {
		if partition < 0 || int(partition) >= len(topic.Leaders) {
			return fmt.Errorf("topic %q has partitions 0 to %d, not %d", c.Topic, len(topic.Leaders)-1, partition)
		}
	}
	c.learn(topic)
	return nil
}

func (c *consumer) run(ctx context.Context) error {
	for c.err == nil && ctx.Err() == nil {
		if c.StopAtEnd {
			c.cursors = slices.DeleteFunc(c.cursors, func(at *cursor) bool { return at.placed && at.offset >= at.end })
			if len(c.cursors) == 0 {
				return nil
			}
		}
		if err := c.sink.Flush(); err != nil {
			return err
		}
		c.refresh(ctx)
		wait := c.ask(time.Now())
		if c.err == nil {
			_ = c.client.Poll(wait, nil) // it fails only when woken, which the context shows
		}
	}
	return c.err
}

func (c *consumer) refresh(ctx context.Context) {
	lookUp := c.client.Topic
	if c.stale {
		lookUp, c.stale = c.client.Refresh, false
	}
	switch topic, err := lookUp(ctx, c.Topic); {
	case err == nil:
		c.learn(topic)
	case !client.Retriable(err):
		c.err = err
	} // else the old leaders are tried again, and their failures are counted
}

func (c *consumer) learn(topic client.Topic) {
	if len(c.Partitions) == 0 && !c.StopAtEnd {
		for partition := len(c.cursors); partition < len(topic.Leaders); partition++ {
			c.cursors = append(c.cursors, newCursor(int32(partition), Position{}, &c.Options))
		}
	}
	for _, at := range c.cursors {
		at.leader = client.NoLeader
		if int(at.partition) < len(topic.Leaders) {
			at.leader = topic.Leaders[at.partition]
		}
	}
}

// ask sends a request to each leader that has none, and returns how long nothing but a response needs attention.
func (c *consumer) ask(now time.Time) time.Duration {
	wait := time.Second
	byLeader := map[int32][]*cursor{}
	for _, at := range c.cursors {
		if at.leader == client.NoLeader && !at.busy && !now.Before(at.retryAt) {
			c.fail(at, wire.LeaderNotAvailable)
		}
		if now.Before(at.retryAt) {
			wait = min(wait, at.retryAt.Sub(now))
		} else if !at.busy && !c.busy[at.leader] {
			byLeader[at.leader] = append(byLeader[at.leader], at)
		}
	}
	for leader, cursors := range byLeader {
		unplaced := slices.DeleteFunc(slices.Clone(cursors), func(at *cursor) bool { return len(at.lookups) == 0 })
		if len(unplaced) > 0 {
			c.listOffsets(leader, unplaced)
		} else {
			c.fetch(leader, cursors)
		}
	}
	return wait
}

func (c *consumer) fail(at *cursor, err error) {
	now := time.Now()
	at.failures++
	if at.failures == 1 {
		at.failingSince = now
	}
	at.retryAt, c.stale = now.Add(c.Client.Backoff.Delay(at.failures)), true
	switch failing := now.Sub(at.failingSince); {
	case !client.Retriable(err) || c.StopAtEnd && failing > c.GiveUpAfter:
		c.err = fmt.Errorf("topic %q, partition %d: %w", c.Topic, at.partition, err)
	case failing > noticeAfter && !c.noticed:
		c.noticed = true
		c.notify(at, fmt.Sprintf("%v; still trying", err))
	}
}

func (c *consumer) succeed(at *cursor) {
	if at.failures > 0 {
		at.failures = 0
		c.noticed = c.noticed && slices.ContainsFunc(c.cursors, func(at *cursor) bool { return at.failures > 0 })
	}
}

func (c *consumer) notify(at *cursor, notice string) {
	_, _ = fmt.Fprintf(c.notices, "partition %d: %s\n", at.partition, notice)
}
