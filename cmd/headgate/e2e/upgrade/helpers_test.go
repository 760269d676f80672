package upgrade

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

const topic = "numbers"

// A site is a server whose binary and settings can be replaced.
type site struct {
	*harness.Server
	t      *testing.T
	log    *harness.Server // the proxy's upstream; nil on the embedded log
	binary string          // a link to the real one, until install
	config string
}

func onBothBackends(t *testing.T, test func(t *testing.T, proxied bool)) {
	t.Helper()
	for name, proxied := range map[string]bool{"embedded": false, "proxy": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, proxied)
		})
	}
}

func newSite(t *testing.T, proxied bool, options harness.Options) *site {
	t.Helper()
	s := &site{t: t, binary: filepath.Join(t.TempDir(), "headgate")}
	s.restoreBinary()
	options.Config = "log.level=info\n" + options.Config + "\n"
	if proxied {
		s.log = harness.Serve(t)
		options.Config = "upgrade.spread=200ms\nupstream=" + s.log.Address() + "\n" + options.Config
	}
	s.config, options.Binary = options.Config, s.binary
	s.Server = harness.Start(t, options)
	s.WaitUntilReady()
	return s
}

func (s *site) restoreBinary() {
	_ = os.Remove(s.binary) // There is none at first.
	harness.Must(s.t, os.Symlink(harness.Binary(s.t), s.binary))
}

// install puts a shell script in the binary's place.
func (s *site) install(script string) {
	harness.Must(s.t, os.Remove(s.binary))
	// A descriptor for writing that a parallel test's child has inherited would keep the file from being run.
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	harness.Must(s.t, os.WriteFile(s.binary, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
}

// configure adds lines to the settings that the server began with.
func (s *site) configure(lines string) { harness.ReplaceFile(s.t, s.ConfigPath(), s.config+lines) }

func (s *site) mustFail(fragments ...string) {
	s.t.Helper()
	err := s.Upgrade()
	if err == nil {
		s.t.Fatal("the upgrade succeeded")
	}
	harness.ExpectText(s.t, err.Error(), fragments...)
}

func awaitOneProcess(t *testing.T, server *harness.Server) {
	t.Helper()
	harness.Eventually(t, "the old processes to exit", func() bool { return slices.Equal(server.Processes(), []int{server.PID()}) })
}

// client sends requests by hand.
type client struct {
	net.Conn
	sent int32
}

func dial(t *testing.T, address string) *client { return &client{Conn: harness.Dial(t, address)} }

func (c *client) send(request kmsg.Request) error {
	c.sent++
	frame, at := wire.BeginFrame(nil)
	frame = wire.AppendRequest(frame, c.sent, "upgrade-test", request)
	wire.EndFrame(frame, at)
	_, err := c.Write(frame)
	return err
}

func (c *client) readFrame() ([]byte, error) {
	var size uint32
	if err := errors.Join(c.SetReadDeadline(time.Now().Add(harness.Patience)), binary.Read(c, binary.BigEndian, &size)); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c, frame)
	return frame, err
}

func receive[Response kmsg.Response](t *testing.T, c *client, request kmsg.Request) Response {
	t.Helper()
	frame, err := c.readFrame()
	harness.Must(t, err)
	_, body, err := wire.ReadResponseHeader(frame, wire.APIKey(request.Key()), request.GetVersion())
	harness.Must(t, err)
	response, _ := request.ResponseKind().(Response)
	harness.Must(t, wire.Decode(response, body))
	return response
}

func ask[Response kmsg.Response](t *testing.T, c *client, request kmsg.Request) Response {
	t.Helper()
	harness.Must(t, c.send(request))
	return receive[Response](t, c, request)
}

func metadataRequest() kmsg.Request {
	return &kmsg.MetadataRequest{Version: 4, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new(topic)}}}
}

// greet creates the topic, and returns the broker's address.
func (c *client) greet(t *testing.T) string {
	t.Helper()
	broker := ask[*kmsg.MetadataResponse](t, c, metadataRequest()).Brokers[0]
	return net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
}

func (c *client) awaitFIN(t *testing.T) {
	t.Helper()
	if frame, err := c.readFrame(); !errors.Is(err, io.EOF) {
		t.Fatalf("got %d bytes and %v, want the end of the connection", len(frame), err)
	}
}

// produceRequest has a record whose value is the number, and then so many spaces.
func produceRequest(t *testing.T, acks int16, number, padding int) kmsg.Request {
	var builder wire.BatchBuilder
	builder.Add(time.Now().UnixMilli(), nil, []byte(strconv.Itoa(number)+strings.Repeat(" ", padding)), wire.Headers{})
	batch, err := builder.Finish(wire.Uncompressed)
	if err != nil {
		t.Error(err)
	}
	return &kmsg.ProduceRequest{Version: 7, Acks: acks, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
}

// A stream is a producer that sends numbers until it is finished.
type stream struct {
	t                  *testing.T
	address            string
	sent, acknowledged atomic.Int64
	finish             func()
}

func startStream(t *testing.T, address string) *stream {
	producer, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DefaultProduceTopic(topic), kgo.AllowAutoTopicCreation(),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.MetadataMinAge(20*time.Millisecond))
	harness.Must(t, err)
	s := &stream{t: t, address: address}
	ctx, stop := context.WithCancel(t.Context())
	var sending sync.WaitGroup
	sending.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			producer.Produce(t.Context(), kgo.StringRecord(fmt.Sprint(s.sent.Add(1)-1)), func(_ *kgo.Record, err error) {
				if err == nil {
					s.acknowledged.Add(1)
				} else if t.Context().Err() == nil {
					t.Errorf("a record failed: %v", err)
				}
			})
		}
	})
	s.finish = func() { stop(); sending.Wait() }
	t.Cleanup(func() { s.finish(); producer.Close() })
	s.awaitProgress()
	return s
}

func (s *stream) awaitProgress() {
	s.t.Helper()
	goal := s.sent.Load() + 1
	harness.Eventually(s.t, "a new record to be acknowledged", func() bool { return s.acknowledged.Load() >= goal })
}

func (s *stream) audit() {
	s.t.Helper()
	s.awaitProgress()
	s.finish()
	harness.Eventually(s.t, "every record to be acknowledged", func() bool { return s.acknowledged.Load() == s.sent.Load() })
	expectEachOnce(s.t, topic, int(s.sent.Load()), kgo.SeedBrokers(s.address))
}

// expectEachOnce reads a whole topic, which must hold the numbers below count.
func expectEachOnce(t *testing.T, topic string, count int, options ...kgo.Opt) {
	t.Helper()
	reader, err := kgo.NewClient(append(options, kgo.ConsumeTopics(topic))...)
	harness.Must(t, err)
	defer reader.Close()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	// Records with acks=0 may still be on their way.
	stored := 0
	for deadline := time.Now().Add(harness.Patience / 4); stored < count && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		ends, _ := kadm.NewClient(reader).ListEndOffsets(ctx, topic)
		stored = 0
		ends.Each(func(end kadm.ListedOffset) { stored += int(max(end.Offset, 0)) })
	}
	expectNumbers(t, topic, readNumbers(t, reader, stored), count)
}

// readNumbers returns fewer than count only when its patience ends.
func readNumbers(t *testing.T, reader *kgo.Client, count int) (numbers []int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for len(numbers) < count && ctx.Err() == nil {
		for record := range reader.PollFetches(ctx).RecordsAll() {
			number, err := strconv.Atoi(strings.TrimSpace(string(record.Value)))
			harness.Must(t, err)
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func expectNumbers(t *testing.T, what string, numbers []int, count int) {
	t.Helper()
	times := make(map[int]int, count)
	for _, number := range numbers {
		times[number]++
	}
	var lost, doubled []int
	for number := range count {
		if times[number] == 0 {
			lost = append(lost, number)
		} else if times[number] > 1 {
			doubled = append(doubled, number)
		}
	}
	if len(lost)+len(doubled) > 0 || len(numbers) != count {
		t.Errorf("%s: %d records for %d sent; %d lost, from %v; %d doubled, from %v",
			what, len(numbers), count, len(lost), lost[:min(len(lost), 10)], len(doubled), doubled[:min(len(doubled), 10)])
	}
}

// watch calls check again and again until the returned function is called, and fails the test at its first error.
func watch(t *testing.T, interval time.Duration, check func() error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(interval) {
			if err := check(); err != nil {
				t.Error(err)
				return
			}
		}
	})
	stop = func() { cancel(); watching.Wait() }
	t.Cleanup(stop)
	return stop
}

// knock connects to each address.
func knock(addresses ...string) func() error {
	return func() error {
		for _, address := range addresses {
			conn, err := net.DialTimeout("tcp", address, harness.Patience)
			if err == nil {
				_ = conn.Close()
			} else if !errors.Is(err, syscall.ECONNRESET) { // It was accepted, by a process that then let it go.
				return err
			}
		}
		return nil
	}
}
