// Package workload drives any Kafka-protocol cluster through wire/client, and checks what it reads back.
//
// A Run is prepared (topic, connections, stored data), measured once, and closed. Its connections are spread over
// threads, each a reactor loop with its own recorder. Every connection has as many slots as it may have requests
// in flight, and a thread gives each request that falls due to the slot that has been free the longest. Nothing is
// retried: the first error stops the sending and fails the run.
//
// Endure, in place of Measure, is the exception. Its producers use no slots, retry as real clients do, and leave it to
// an audit of the log to count what was lost or doubled.
package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// A Kind is what a run does, and so what its latency means.
type Kind string

// The kinds of workload.
const (
	Produce   Kind = "produce"    // until the acknowledgement; everything is read back afterwards
	Consume   Kind = "consume"    // of a Fetch, over stored data that is read again and again
	EndToEnd  Kind = "end-to-end" // until a waiting consumer has the record
	RoundTrip Kind = "round-trip" // of an ApiVersions request, which touches no log
	Idle      Kind = "idle"       // the same, on one connection while the others sit still
	Churn     Kind = "churn"      // of connecting, logging in and one round trip; then the connection closes
	// ShortLived is Produce by producers that connect, ask for metadata, send one batch and leave.
	ShortLived Kind = "short-lived"
	// Transact is until the commit of a transaction of one batch. It needs a single broker, and acks=all.
	Transact Kind = "transact"
)

// Kinds lists those that run against any cluster.
var Kinds = []Kind{Produce, Consume, EndToEnd, RoundTrip, Idle, Churn, ShortLived}

// UsesTopic reports whether the workload writes records.
func (k Kind) UsesTopic() bool {
	return k == Produce || k == Consume || k == EndToEnd || k == ShortLived || k == Transact
}

// MinRecordBytes is the size of the stamp by which a record is checked.
const MinRecordBytes = stampBytes

// Config describes a run. Counts and sizes must be positive, except where zero is explained.
type Config struct {
	Kind        Kind
	Client      client.Config
	Relay       string // if set, the writers dial this in place of the one broker
	Connections int
	Pipelining  int // requests in flight on a connection; a consumer has one
	Threads     int

	// Topic is created and removed if it is missing, and otherwise written to and kept. Empty picks a new name.
	Topic             string
	Partitions        int
	ReplicationFactor int // zero for the cluster's default

	RecordBytes, BatchRecords int
	Compressibility           float64 // the share of each record that is zeros, from 0 to 1
	Codec                     wire.Codec
	Acks                      int16
	Idempotent                bool // each connection gets a producer id
	StoredBytes, FetchBytes   int  // what Consume writes first; the most that one Fetch asks for
}

// A Run is a workload with its connections open. It is for one goroutine.
type Run struct {
	config  Config
	admin   *client.Client
	topic   topic
	corpus  corpus
	threads []*thread
	links   []*link
	writers []*writer
	readers []*reader

	residentBefore, residentAfter int64 // the server's, around opening the connections
}

// Prepare does everything that is not to be timed. The server's process id may be zero.
func Prepare(ctx context.Context, config Config, serverPID int) (*Run, error) {
	config.Client.ClientID = "headgate-bench"
	config.Client.MaxInFlight, config.Client.MaxUnsent = config.Pipelining, config.Pipelining+1
	config.Client.MaxResponseBytes = 2*config.FetchBytes + maxOversizeBatchBytes
	admin, err := client.New(config.Client)
	if err != nil {
		return nil, err
	}
	r := &Run{config: config, admin: admin}
	if err := r.prepare(ctx, serverPID); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Run) prepare(ctx context.Context, serverPID int) (err error) {
	for range min(r.config.Threads, r.config.Connections) {
		thread, err := newThread()
		if err != nil {
			return err
		}
		r.threads = append(r.threads, thread)
	}
	brokers, controller, err := r.describeCluster(ctx)
	if err != nil {
		return err
	}
	if !r.config.Kind.UsesTopic() {
		r.addPings(brokers)
	} else if err := r.openTopic(ctx, controller); err != nil {
		return err
	} else {
		r.addWritersAndReaders()
	}
	r.residentBefore, err = residentBytes(serverPID)
	if err != nil {
		return err
	}
	if err := each(ctx, r.links, (*link).connect); err != nil {
		return err
	}
	if r.config.Idempotent || r.config.Kind == Transact {
		if err := each(ctx, r.writers, (*writer).getProducerID); err != nil {
			return err
		}
	}
	r.residentAfter, err = residentBytes(serverPID)
	if err != nil || r.config.Kind != Consume {
		return err
	}
	return r.fill(ctx)
}

func residentBytes(pid int) (int64, error) {
	if pid == 0 {
		return 0, nil
	}
	return process.ResidentBytes(pid)
}

// Measure applies the load, and then checks that every acknowledged record reads back.
func (r *Run) Measure(ctx context.Context, config meter.Config) (harness.Sample, error) {
	m := meter.New(config, len(r.senders()))
	watchContext, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	watched := make(chan error, 1)
	go func() { watched <- m.Watch(watchContext) }()
	if err := r.drive(ctx, m); err != nil {
		stopWatching()
		<-watched
		return harness.Sample{}, err
	}
	if err := <-watched; err != nil {
		return harness.Sample{}, err
	}
	if r.config.Kind.UsesTopic() && r.config.Kind != Consume {
		r.expectWritten()
		if err := each(ctx, r.readers, (*reader).readToEnd); err != nil {
			return harness.Sample{}, fmt.Errorf("reading back: %w", err)
		}
	}
	sample, err := m.Sample()
	if err == nil && r.config.Kind == Idle && r.residentAfter > 0 {
		sample.Values[harness.MemoryPerConnection] = float64(r.residentAfter-r.residentBefore) / 1024 / float64(len(r.links))
	}
	return sample, err
}

// senders returns the threads that have slots. They come first.
func (r *Run) senders() []*thread {
	if r.config.Kind == Idle {
		return r.threads[:1]
	}
	return r.threads
}

func (r *Run) drive(ctx context.Context, m *meter.Meter) error {
	threads := r.senders()
	for index, thread := range threads {
		thread.recorder = m.Recorder(index)
	}
	if r.config.Kind == EndToEnd {
		if err := each(ctx, r.readers, (*reader).follow); err != nil {
			return err
		}
	}
	// One thread's failure ends the others' sending too.
	stopAll := sync.OnceFunc(func() {
		for _, thread := range threads {
			thread.post(thread.stop)
		}
	})
	err := inParallel(ctx, threads, len(threads), func(t *thread, done func(error)) { t.drive(stopAll, done) })
	if err != nil && ctx.Err() == nil {
		failures := int64(0)
		for _, thread := range threads {
			failures += thread.failures.Load()
		}
		return fmt.Errorf("%d of the requests failed, the first with: %w", failures, err)
	}
	return err
}

// Describe says what the cluster made of the topic. It is empty if the workload has none.
func (r *Run) Describe() string {
	if len(r.topic.partitions) == 0 {
		return ""
	}
	return fmt.Sprintf("partitions %d, replication factor %d", len(r.topic.partitions), r.topic.replicationFactor)
}

// Close ends the connections, and removes the topic if this run created it.
func (r *Run) Close() error {
	for _, link := range r.links {
		link.post(link.conn.Close)
	}
	for _, thread := range r.threads {
		thread.close()
	}
	return errors.Join(r.removeTopic(), r.admin.Close())
}

// A poster is something that lives on a thread.
type poster interface{ post(func()) }

// each runs start for every item, on the item's thread, a few at a time: a broker's accept queue may be short.
func each[T poster](ctx context.Context, items []T, start func(item T, done func(error))) error {
	const atOnce = 32
	return inParallel(ctx, items, atOnce, start)
}

// inParallel returns the first error once all that were started are done, or at once if the context ends.
func inParallel[T poster](ctx context.Context, items []T, atOnce int, start func(item T, done func(error))) error {
	outcomes := make(chan error, len(items))
	var first error
	for waiting, running := slices.Clone(items), 0; len(waiting) > 0 || running > 0; running-- {
		for ; len(waiting) > 0 && running < atOnce; waiting, running = waiting[1:], running+1 {
			item := waiting[0]
			item.post(func() { start(item, func(err error) { outcomes <- err }) })
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-outcomes:
			if err != nil && first == nil {
				first, waiting = err, nil
			}
		}
	}
	return first
}
