//go:build interop

package applications

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const (
	pipelineKeys = 16
	maxRuns      = 10 // of one copier
)

// A copier is one of the programs under testdata/transactions.
type copier struct {
	name   string
	driver driver
	counts bool // it adds to each value how often its key has come
	// givesUp marks a library that may not get over a restart of its only broker, with Kafka too.
	// Its program is started again, as a supervisor would. The others must live through the server's crashes.
	givesUp bool

	*process // the latest
	input    io.Writer
	released int // how many of the latest's holds
	runs     int
}

// release lets the program commit whatever it holds.
func (c *copier) release() {
	for ; c.released < len(c.lines()); c.released++ {
		_, _ = io.WriteString(c.input, "\n") // It may have given up.
	}
}

func (c *copier) kill() {
	_ = c.command.Process.Kill() // It may have given up.
	<-c.exited
}

// A pipeline is one source topic, and copiers that each have a topic of their own. It is for the test's goroutine.
type pipeline struct {
	broker
	t              *testing.T
	copiers        []*copier
	names          []string
	admin          *kadm.Client
	feeder         *kgo.Client
	fed            []*kgo.Record // those that were committed
	committed, all *reader
}

func startPipeline(t *testing.T, copiers []*copier) *pipeline {
	p := &pipeline{broker: startBroker(t), t: t, copiers: copiers}
	for _, c := range copiers {
		p.names = append(p.names, c.name)
	}
	p.admin = kadm.NewClient(p.client(t))
	p.feeder = p.client(t, kgo.TransactionalID("feeder"), kgo.DefaultProduceTopic(topic),
		kgo.ProducerBatchCompression(kgo.NoCompression())) // KafkaJS has no snappy
	created, err := p.admin.CreateTopics(t.Context(), partitions, 1, nil, append(p.names, topic)...)
	harness.Must(t, err)
	harness.Must(t, created.Error())
	p.committed, p.all = p.read(kgo.ReadCommitted()), p.read(kgo.ReadUncommitted())
	t.Cleanup(p.explain)
	for _, c := range copiers {
		p.launch(c)
	}
	return p
}

// explain shows how far everything had come when the test failed.
func (p *pipeline) explain() {
	if !p.t.Failed() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	stable, _ := p.admin.ListCommittedOffsets(ctx)
	ends, _ := p.admin.ListEndOffsets(ctx)
	for _, name := range append(p.names, topic) {
		offsets, _ := p.admin.FetchOffsets(ctx, name)
		p.t.Logf("%s: read %d as committed and %d in all; stable up to %v, ends at %v; its group is at %v", name,
			len(p.committed.values(name)), len(p.all.values(name)), stable.KOffsets()[name], ends.KOffsets()[name], offsets.KOffsets()[topic])
	}
	for _, r := range []*reader{p.committed, p.all} {
		if err := r.failure.Load(); err != nil {
			p.t.Log("a reader's latest error:", *err)
		}
	}
}

func (p *pipeline) launch(c *copier) {
	command := c.driver(p.t, p.address, topic, c.name)
	input, err := command.StdinPipe()
	harness.Must(p.t, err)
	c.process, c.input, c.released = start(p.t, command), input, 0
	c.runs++
}

// await keeps the copiers running meanwhile.
func (p *pipeline) await(what string, condition func() bool) {
	p.t.Helper()
	eventually(p.t, what, func() bool {
		for _, c := range p.copiers {
			select {
			case <-c.exited:
				if !c.givesUp || c.runs == maxRuns {
					p.t.Fatalf("%s ended in its run %d: %v", c.name, c.runs, c.err)
				}
				p.launch(c)
			default:
			}
		}
		return condition()
	})
}

// feed commits new records to the source, each wave behind an aborted one that the copiers must skip.
func (p *pipeline) feed(kind string, count int) {
	p.t.Helper()
	wave := func(kind string, outcome kgo.TransactionEndTry) (records []*kgo.Record) {
		for number := len(p.fed); len(records) < count; number++ {
			records = append(records, kgo.KeyStringRecord(fmt.Sprint("key-", number%pipelineKeys), fmt.Sprintf("%s-%04d", kind, number)))
		}
		harness.Must(p.t, p.feeder.BeginTransaction())
		harness.Must(p.t, p.feeder.ProduceSync(p.t.Context(), records...).FirstErr())
		harness.Must(p.t, p.feeder.EndTransaction(p.t.Context(), outcome))
		return records
	}
	wave("never", kgo.TryAbort)
	p.fed = append(p.fed, wave(kind, kgo.TryCommit)...)
}

// hold returns a value that every copier has written in a transaction that it keeps open.
func (p *pipeline) hold() string {
	p.t.Helper()
	p.feed("value", waveSize)
	p.feed("hold", 1)
	value := string(p.fed[len(p.fed)-1].Value)
	for _, c := range p.copiers {
		p.await(c.name+" to hold "+value, func() bool {
			return len(c.lines()) > c.released && slices.ContainsFunc(p.all.values(c.name), hasValue(value))
		})
	}
	p.expectOpen(value)
	return value
}

// expectOpen asks the broker too, since a reader that has seen nothing may only be slow.
func (p *pipeline) expectOpen(value string) {
	p.t.Helper()
	var stable, ends kadm.ListedOffsets
	eventually(p.t, "the ends of the logs", func() bool {
		var stableErr, endsErr error
		stable, stableErr = p.admin.ListCommittedOffsets(p.t.Context(), p.names...)
		ends, endsErr = p.admin.ListEndOffsets(p.t.Context(), p.names...)
		return errors.Join(stableErr, endsErr, stable.Error(), ends.Error()) == nil
	})
	for _, c := range p.copiers {
		// Kafka Streams gives a transaction ten seconds, which a busy machine can use up.
		if !c.counts && maps.EqualFunc(stable[c.name], ends[c.name], func(a, b kadm.ListedOffset) bool { return a.Offset == b.Offset }) {
			p.t.Fatalf("%s has no open transaction: its logs are stable up to %v", c.name, stable[c.name])
		}
		if slices.ContainsFunc(p.committed.values(c.name), hasValue(value)) {
			p.t.Fatalf("%s: %s was read as committed while its transaction was open", c.name, value)
		}
	}
}

func (p *pipeline) expected(c *copier) (values []string) {
	for number, record := range p.fed {
		value := string(record.Value)
		if c.counts {
			value = fmt.Sprint(value, " ", number/pipelineKeys+1)
		}
		values = append(values, value)
	}
	return values
}

// awaitCopies releases what is held, and waits until all that was fed has been committed by every copier, and nothing else.
func (p *pipeline) awaitCopies() {
	p.t.Helper()
	for _, c := range p.copiers {
		want := p.expected(c)
		p.await(fmt.Sprintf("%s to commit %d records", c.name, len(want)), func() bool {
			for _, c := range p.copiers {
				c.release()
			}
			got := p.committed.values(c.name)
			if extra := without(got, want); len(extra) > 0 {
				p.t.Fatalf("%s: %q were doubled, or read though never committed", c.name, extra)
			}
			return len(got) == len(want)
		})
	}
}

// awaitWork feeds the copiers, and waits until each of those that live through a crash is writing.
func (p *pipeline) awaitWork() {
	p.t.Helper()
	p.feed("value", waveSize)
	value := string(p.fed[len(p.fed)-1].Value)
	for _, c := range p.copiers {
		p.await(c.name+" to write "+value, func() bool { return c.givesUp || slices.ContainsFunc(p.all.values(c.name), hasValue(value)) })
	}
}

// awaitOffsets waits until no group would read a record again.
func (p *pipeline) awaitOffsets() {
	p.t.Helper()
	for _, c := range p.copiers {
		p.await("the offsets of "+c.name, func() bool {
			offsets, err := p.admin.FetchOffsets(p.t.Context(), c.name)
			return err == nil && !slices.ContainsFunc(p.fed, func(record *kgo.Record) bool {
				offset, _ := offsets.Lookup(topic, record.Partition)
				return offset.At <= record.Offset
			})
		})
	}
}

// audit reads the copies from their start to an end that it writes itself.
func (p *pipeline) audit(isolation kgo.IsolationLevel) map[string][]string {
	p.t.Helper()
	end := fmt.Sprint("end of ", isolation)
	ends := slices.Repeat([]string{end}, partitions)
	writer, reader := p.client(p.t, kgo.RecordPartitioner(kgo.ManualPartitioner())), p.read(isolation)
	values := map[string][]string{}
	for _, name := range p.names {
		for partition := range int32(partitions) {
			harness.Must(p.t, writer.ProduceSync(p.t.Context(), &kgo.Record{Topic: name, Partition: partition, Value: []byte(end)}).FirstErr())
		}
	}
	for _, name := range p.names {
		eventually(p.t, "the end of "+name, func() bool { return len(without(ends, reader.values(name))) == 0 })
		values[name] = slices.DeleteFunc(reader.values(name), hasValue("end of "))
	}
	return values
}

// A reader collects the copiers' topics until the test ends.
type reader struct {
	mutex   sync.Mutex
	byTopic map[string][]string
	failure atomic.Pointer[error]
}

func (p *pipeline) read(isolation kgo.IsolationLevel) *reader {
	r := &reader{byTopic: map[string][]string{}}
	client := p.client(p.t, kgo.ConsumeTopics(p.names...), kgo.FetchIsolationLevel(isolation))
	go func(ctx context.Context) {
		for ctx.Err() == nil {
			fetches := client.PollFetches(ctx)
			if err := fetches.Err(); err != nil && ctx.Err() == nil {
				r.failure.Store(&err)
			}
			r.mutex.Lock()
			for record := range fetches.RecordsAll() {
				r.byTopic[record.Topic] = append(r.byTopic[record.Topic], string(record.Value))
			}
			r.mutex.Unlock()
		}
	}(p.t.Context())
	return r
}

func (r *reader) values(name string) []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.byTopic[name])
}
