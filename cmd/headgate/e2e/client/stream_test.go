//go:build interop

package client

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire/client"
	"github.com/headgate-kafka/headgate/wire/producer"
)

const (
	streamPartitions = 3
	// streamWindow bounds the records without an outcome, so progress beyond it comes from records sent later.
	streamWindow = 600
)

// A stream is a producer that sends numbers without pause, number n to partition n mod 3, and a consume command that
// follows it.
type stream struct {
	target
	name      string
	config    client.Config
	producer  *producer.Producer[string, string]
	consuming *running
	stop      context.CancelFunc
	sending   sync.WaitGroup

	sent         int
	read         [streamPartitions]int
	acknowledged [streamPartitions]atomic.Int64
}

func startStream(t *testing.T, brokers, name string) *stream {
	createTopic(t, brokers, name, streamPartitions, nil)
	s := &stream{target: at(t, brokers, name), name: name, config: client.Config{Seeds: strings.Split(brokers, ",")}}
	var err error
	s.producer, err = producer.New(producer.Config{Client: s.config, MaxQueuedRecords: streamWindow}, producer.String, producer.String)
	harness.Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	s.stop = stop
	t.Cleanup(func() {
		s.sending.Wait()
		_ = s.producer.Close(ctx)
	})
	s.sending.Go(func() {
		for ; s.send(ctx, s.sent); s.sent++ {
			if s.sent%10 == 0 {
				time.Sleep(time.Millisecond) // a pace that keeps several small requests in flight
			}
		}
	})
	s.awaitProgress()
	s.consuming = s.start("consume", "-K", " ")
	s.readLine()
	return s
}

func (s *stream) send(ctx context.Context, number int) bool {
	partition := int32(number % streamPartitions)
	record := producer.Record[string, string]{Topic: s.name, Partition: &partition, Key: fmt.Sprint(partition), Value: fmt.Sprint(number)}
	err := s.producer.SendAsync(ctx, record, func(result producer.Result, err error) {
		want := int64(number / streamPartitions)
		if turn := s.acknowledged[partition].Add(1) - 1; (err != nil || result.Offset != want || turn != want) && !s.t.Failed() {
			s.t.Errorf("%s: number %d was outcome %d of its partition, with offset %d and error %v", s.name, number, turn, result.Offset, err)
		}
	})
	if err != nil && ctx.Err() == nil {
		s.t.Error(err)
	}
	return err == nil
}

func (s *stream) awaitProgress() {
	for partition := range s.acknowledged {
		goal := s.acknowledged[partition].Load() + streamWindow + 1
		harness.Eventually(s.t, s.name+" makes progress", func() bool { return s.acknowledged[partition].Load() >= goal })
	}
}

func (s *stream) expectLeader(node int32) {
	c, err := client.New(s.config)
	harness.Must(s.t, err)
	defer func() { harness.Must(s.t, c.Close()) }()
	if topic, err := c.Topic(patient(s.t), s.name); err != nil || !slices.Contains(topic.Leaders, node) {
		s.t.Fatalf("node %d leads no partition of %s: %v, %v", node, s.name, topic.Leaders, err)
	}
}

// readLine checks that the next line that consume prints is its partition's next number.
func (s *stream) readLine() {
	var partition, number int
	line := s.consuming.line()
	if _, err := fmt.Sscan(line, &partition, &number); err != nil || number != s.read[partition]*streamPartitions+partition {
		s.t.Fatalf("%s: got %q after %v records of each partition", s.name, line, s.read)
	}
	s.read[partition]++
}

func (s *stream) finish() {
	s.stop()
	s.sending.Wait()
	harness.Must(s.t, s.producer.Close(patient(s.t)))
	for range s.sent - 1 { // the first was read at the start
		s.readLine()
	}
	if stored := strings.Count(s.consume(), "\n"); stored != s.sent {
		s.t.Errorf("%s holds %d records of %d", s.name, stored, s.sent)
	}
	if rest, code := s.consuming.interrupt(); len(rest) > 0 || code != 0 {
		s.t.Errorf("consume ended with %d more lines and exit code %d: %s", len(rest), code, &s.consuming.stderr)
	}
	s.t.Logf("%s: %d records, each once and in order", s.name, s.sent)
}
