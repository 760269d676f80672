//go:build linux

// Package load is the cheapest generator that can be written in Go: one thread, one epoll set, one prepared
// request, one read and one write per exchange. Servers that cost a few microseconds a request can be told apart
// only by a generator that costs no more than they do.
//
// Each connection has one request in flight. A response must carry its request's correlation id and have the
// expected size; anything else fails the run.
package load

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
)

const (
	readBytes    = 256 << 10
	maxEvents    = 256
	replyTimeout = 30 * time.Second
	maxWait      = 100 * time.Millisecond // how soon a cancelled run ends
	timerEvent   = -1
)

// Config describes the load.
type Config struct {
	Address       string // IPv4 host:port
	TLS           *tls.Config
	Connections   int
	Request       []byte // a Kafka request with its length prefix
	ResponseBytes int    // without the length prefix
}

// A Generator is a set of open connections. It is for one goroutine.
type Generator struct {
	config      Config
	poller      int
	timer       int
	connections []*connection
	buffer      []byte
	plaintext   []byte

	// idle is a ring of the connections with no request in flight, longest idle first, so that a paced load
	// visits them all.
	idle             []*connection
	firstIdle, idles int
	armedFor         time.Duration
	answered         int64
}

// Open dials the connections and makes one exchange on each, so that every one is really served.
func Open(ctx context.Context, config Config) (*Generator, error) {
	g := &Generator{config: config, poller: -1, timer: -1, buffer: make([]byte, readBytes), plaintext: make([]byte, readBytes)}
	if err := g.open(ctx); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Generator) open(ctx context.Context) (err error) {
	g.poller, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	// epoll_wait's own timeout is in milliseconds, far coarser than the latencies to be measured.
	g.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return err
	}
	err = unix.EpollCtl(g.poller, unix.EPOLL_CTL_ADD, g.timer, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: timerEvent})
	if err != nil {
		return err
	}
	for index := range g.config.Connections {
		if err := ctx.Err(); err != nil {
			return err
		}
		c := &connection{generator: g, index: int32(index), descriptor: -1}
		g.connections = append(g.connections, c)
		if err := c.open(); err != nil {
			return fmt.Errorf("connection %d to %s: %w", index+1, g.config.Address, err)
		}
	}
	g.idle, g.idles = append(g.idle, g.connections...), len(g.connections)
	return nil
}

// Close resets the connections, which leaves no ports in TIME_WAIT to slow the next run.
func (g *Generator) Close() {
	for _, c := range g.connections {
		_ = unix.SetsockoptLinger(c.descriptor, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
		_ = unix.Close(c.descriptor)
	}
	_, _ = unix.Close(g.timer), unix.Close(g.poller)
}

// Answered returns how many requests all runs have had answered, inside their windows or not.
func (g *Generator) Answered() int64 { return g.answered }

// Run applies the load for the meter's warm-up and window.
func (g *Generator) Run(ctx context.Context, config meter.Config) (harness.Sample, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := meter.New(config, 1)
	watched := make(chan error, 1)
	go func() { watched <- m.Watch(ctx) }()
	if err := g.drive(ctx, m.Recorder(0)); err != nil {
		return harness.Sample{}, err
	}
	if err := <-watched; err != nil {
		return harness.Sample{}, err
	}
	return m.Sample()
}

func (g *Generator) drive(ctx context.Context, recorder *meter.Recorder) error {
	defer recorder.Finish()
	events := make([]unix.EpollEvent, maxEvents)
	g.armedFor = 0
	for ctx.Err() == nil {
		if err := g.sendDue(recorder); err != nil {
			return err
		}
		switch now, inFlight := recorder.Now(), len(g.idle)-g.idles; {
		case now >= recorder.End() && inFlight == 0:
			return nil
		case now >= recorder.End()+replyTimeout:
			return fmt.Errorf("%d requests were not answered within %s", inFlight, replyTimeout)
		}
		if err := g.armTimer(recorder); err != nil {
			return err
		}
		count, err := unix.EpollWait(g.poller, events, int(maxWait.Milliseconds()))
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		for _, event := range events[:max(count, 0)] {
			if event.Fd == timerEvent {
				continue
			}
			if err := g.serve(g.connections[event.Fd], event.Events, recorder); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (g *Generator) serve(c *connection, events uint32, recorder *meter.Recorder) error {
	if events&unix.EPOLLOUT != 0 {
		if err := c.flush(); err != nil || events == unix.EPOLLOUT {
			return err
		}
	}
	if answered, err := c.receive(); err != nil || !answered {
		return err
	}
	now := recorder.Now()
	g.answered++
	recorder.Complete(c.intended, now, 0, len(g.config.Request)+g.config.ResponseBytes)
	if g.idles == 0 {
		recorder.Unblocked(now)
	}
	g.idle[(g.firstIdle+g.idles)%len(g.idle)] = c
	g.idles++
	return g.sendDue(recorder)
}

func (g *Generator) sendDue(recorder *meter.Recorder) error {
	for g.idles > 0 {
		intended, due := recorder.Take(recorder.Now())
		if !due {
			break
		}
		c := g.idle[g.firstIdle]
		g.firstIdle, g.idles = (g.firstIdle+1)%len(g.idle), g.idles-1
		c.intended = intended
		if err := c.send(); err != nil {
			return err
		}
	}
	return nil
}

func (g *Generator) armTimer(recorder *meter.Recorder) error {
	due := recorder.Due()
	if g.idles == 0 || due == g.armedFor {
		return nil
	}
	g.armedFor = due
	wait := max(due-recorder.Now(), 1) // zero would disarm it
	return unix.TimerfdSettime(g.timer, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil)
}
