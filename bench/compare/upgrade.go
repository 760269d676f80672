//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/server"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	pauseTopic     = "bench"
	pauseProducers = 8
	// pauseInterval lies between a producer's records, and between its attempts to connect: it has no other backoff.
	pauseInterval = time.Millisecond
	pauseTimeout  = 30 * time.Second
)

// upgradeSuite measures the longest that a record waits while the server is replaced.
func upgradeSuite(ctx context.Context, s *session) error {
	scenario := func(name string, r replacing, limit time.Duration) harness.Scenario {
		return harness.Scenario{
			Name: name, Metrics: []harness.Metric{harness.MaxLatency},
			Contenders: []harness.Contender{
				r.contender(headgate, r.upgrade), r.contender(headgate+", restarted", r.restart),
				r.contender(headgate+", left alone", func(context.Context, *server.Server, string) error { return nil }),
			},
			Goals: []harness.Goal{{Metric: harness.MaxLatency, Subject: headgate, Limit: float64(limit.Microseconds())}},
		}
	}
	return s.run(ctx,
		scenario("the proxy", replacing{session: s, proxied: true, partitions: pauseProducers}, 250*time.Millisecond),
		scenario("an embedded log of 1,000 partitions", replacing{session: s, partitions: 1000}, time.Second))
}

type replacing struct {
	*session
	proxied    bool
	partitions int
}

func (r replacing) binary() string {
	program, _ := r.ourSide(filepath.Join(r.programs, "..", "headgate"))
	return program
}

func (r replacing) start(ctx context.Context, target *server.Server, upstream string) error {
	if r.proxied {
		return r.startHeadgate(ctx, target, upstream, "--upgrade-spread=1s")
	}
	return r.startHeadgate(ctx, target, "")
}

// upgrade returns once the old process has gone.
func (r replacing) upgrade(ctx context.Context, target *server.Server, _ string) error {
	if said, err := exec.CommandContext(ctx, r.binary(), "upgrade", "--pid", strconv.Itoa(target.PID())).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	for target.Running() && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return ctx.Err()
}

func (r replacing) restart(ctx context.Context, target *server.Server, upstream string) error {
	if err := target.Stop(ctx); err != nil {
		return err
	}
	return r.start(ctx, target, upstream)
}

func (r replacing) contender(name string, replace func(ctx context.Context, target *server.Server, upstream string) error) harness.Contender {
	return harness.Contender{Name: name, Measure: func(ctx context.Context) (harness.Sample, error) {
		var upstream string
		if r.proxied {
			backEnd, err := server.New(r.backEndCPUs)
			if err != nil {
				return harness.Sample{}, err
			}
			defer backEnd.Close()
			if err := backEnd.StartHeadgate(ctx, r.binary(), "", "--fsync=never"); err != nil {
				return harness.Sample{}, err
			}
			upstream = backEnd.Address
		}
		target, err := r.launch(ctx, func(ctx context.Context, target *server.Server) error {
			if err := target.ReserveBrokerPorts(); err != nil {
				return err
			}
			return r.start(ctx, target, upstream)
		})
		if err != nil {
			return harness.Sample{}, err
		}
		defer target.Close()
		defer func() { _ = syscall.Kill(-target.PID(), syscall.SIGKILL) }() // A successor is in the server's process group.
		longest, err := r.longestPause(ctx, target.Address, func() error { return replace(ctx, target, upstream) })
		if err != nil {
			return harness.Sample{}, target.Explain(err)
		}
		return harness.Sample{Values: map[harness.Metric]float64{harness.MaxLatency: float64(longest.Microseconds())}}, nil
	}}
}

// longestPause writes to every partition, before, during and after the replacement. Half of the producers wait for the disk.
func (r replacing) longestPause(ctx context.Context, address string, replace func() error) (time.Duration, error) {
	creator := &redialler{address: address}
	defer creator.hangUp()
	created, err := creator.ask(ctx, &kmsg.CreateTopicsRequest{Version: 4, TimeoutMillis: int32(pauseTimeout.Milliseconds()),
		Topics: []kmsg.CreateTopicsRequestTopic{{Topic: pauseTopic, NumPartitions: int32(r.partitions), ReplicationFactor: 1}}})
	if err == nil {
		err = wire.ErrorCode(created.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode).Err()
	}
	if err != nil {
		return 0, fmt.Errorf("creating the topic: %w", err)
	}
	creator.hangUp()

	producing, stop := context.WithCancel(ctx)
	defer stop()
	var warm, running sync.WaitGroup
	longest, failures := make([]time.Duration, pauseProducers), make([]error, pauseProducers)
	for index := range pauseProducers {
		warm.Add(1)
		running.Go(func() {
			warmed := sync.OnceFunc(warm.Done)
			defer warmed()
			producer, own := &redialler{address: address}, r.partitions/pauseProducers
			defer producer.hangUp()
			for sent := 0; producing.Err() == nil && failures[index] == nil; sent++ {
				began := time.Now()
				failures[index] = producer.produce(ctx, [...]int16{1, -1}[index%2], int32(index*own+sent%own), int64(sent/own))
				if sent >= own { // A partition's first record creates its files.
					longest[index] = max(longest[index], time.Since(began))
					warmed()
				}
				time.Sleep(pauseInterval)
			}
		})
	}
	warm.Wait()
	time.Sleep(r.warmUp)
	err = replace()
	time.Sleep(r.duration)
	stop()
	running.Wait()
	return slices.Max(longest), errors.Join(append(failures, err)...)
}

// redialler sends one request at a time, and sends it again on a new connection until it is answered.
type redialler struct {
	address string
	conn    net.Conn
}

// produce fails unless the record gets the offset, which shows that none before it was lost or doubled.
func (p *redialler) produce(ctx context.Context, acks int16, partition int32, offset int64) error {
	var builder wire.BatchBuilder
	builder.Add(time.Now().UnixMilli(), nil, make([]byte, 100), wire.Headers{})
	batch, err := builder.Finish(wire.Uncompressed)
	if err != nil {
		return err
	}
	response, err := p.ask(ctx, &kmsg.ProduceRequest{Version: 7, Acks: acks, TimeoutMillis: int32(pauseTimeout.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{Topic: pauseTopic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}}}}})
	if err != nil {
		return err
	}
	if got := response.(*kmsg.ProduceResponse).Topics[0].Partitions[0]; got.ErrorCode != 0 || got.BaseOffset != offset {
		return fmt.Errorf("record %d of partition %d got offset %d and error code %d", offset, partition, got.BaseOffset, got.ErrorCode)
	}
	return nil
}

func (p *redialler) ask(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	frame, at := wire.BeginFrame(nil)
	frame = wire.AppendRequest(frame, 1, "bench", request)
	wire.EndFrame(frame, at)
	for deadline := time.Now().Add(pauseTimeout); ; time.Sleep(pauseInterval) {
		reply, err := p.exchange(frame, deadline)
		if err == nil {
			response := request.ResponseKind()
			_, body, err := wire.ReadResponseHeader(reply, wire.APIKey(request.Key()), request.GetVersion())
			return response, errors.Join(err, wire.Decode(response, body))
		}
		if p.hangUp(); ctx.Err() != nil || time.Now().After(deadline) {
			return nil, err
		}
	}
}

func (p *redialler) exchange(frame []byte, deadline time.Time) (reply []byte, err error) {
	if p.conn == nil {
		if p.conn, err = net.DialTimeout("tcp", p.address, time.Until(deadline)); err != nil {
			return nil, err
		}
	}
	if err := p.conn.SetDeadline(deadline); err != nil {
		return nil, err
	}
	if _, err := p.conn.Write(frame); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(p.conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	reply = make([]byte, size)
	_, err = io.ReadFull(p.conn, reply)
	return reply, err
}

func (p *redialler) hangUp() {
	if p.conn != nil {
		_ = p.conn.Close() // Nothing more is wanted of it.
		p.conn = nil
	}
}
