//go:build soak

package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// An ending is what a writer means to do with a transaction.
type ending string

const (
	commit ending = "committed"
	abort  ending = "aborted"
	fence  ending = "left to a successor"
	expire ending = "left to time out"
	broken ending = "broken by a fault" // and then left to a successor

	firstTransactionalClient = 900 // for marks
	shortTimeout             = time.Second
	mostTimeOpen             = 100 * time.Millisecond
)

// endingOf goes by rote, so that the shortest run has every ending.
func endingOf(turn int) ending {
	switch {
	case turn%97 == 5:
		return expire
	case turn%11 == 3:
		return fence
	case turn%3 == 1:
		return abort
	}
	return commit
}

// transactions are two writers, one for each version of the protocol, whose transactions interleave in two topics. One
// is compacted. No key comes twice, so it loses only what was aborted, and markers.
type transactions struct {
	owner   mark
	topics  []string // the compacted one is last
	writers []*writer
}

// A writer puts records in every partition, and the transaction's number in its group's offset. Its name is that of its
// book, its transactional id and its group.
type writer struct {
	book
	topics  []string
	options []kgo.Opt
	random  *rand.Rand
	verdict *verdict
	commits atomic.Int64

	// These belong to its goroutine, until that ends.
	endings      map[ending]int
	faults       map[string]int // by error
	firstAborted int            // the number of a transaction; never 0, which is committed
}

func (r *run) startTransactions() (finish func()) {
	owner := newMark(firstTransactionalClient + r.firstClient)
	topics := []string{string(owner), string(owner) + "-compacted"}
	r.transactions = &transactions{owner: owner, topics: topics}
	r.administer(func(ctx context.Context, admin *kadm.Client, _ []string) {
		for index, policy := range []string{"delete", "compact"} {
			_, err := admin.CreateTopic(ctx, partitions, 1, map[string]*string{"cleanup.policy": &policy}, topics[index])
			harness.Must(r.t, err)
		}
	})
	var finishing atomic.Bool
	var running atomic.Int64
	var writers sync.WaitGroup
	r.t.Cleanup(writers.Wait)
	for name, versions := range map[string]*kversion.Versions{"v1": kversion.V3_7_0(), "v2": kversion.V4_0_0()} {
		w := &writer{
			book: book{name: string(owner) + "-" + name}, topics: topics, verdict: &r.verdict,
			options: []kgo.Opt{kgo.SeedBrokers(r.address), r.dialer(owner), kgo.MaxVersions(versions), kgo.RecordPartitioner(kgo.ManualPartitioner())},
			random:  rand.New(rand.NewPCG(*seed, uint64(name[1]))), endings: map[ending]int{}, faults: map[string]int{},
		}
		r.transactions.writers = append(r.transactions.writers, w)
		running.Add(1)
		writers.Go(func() {
			defer running.Add(-1)
			w.write(r.t.Context(), &finishing)
		})
	}
	finishReading := r.readTransactions()
	return func() {
		finishing.Store(true)
		r.await("the last commits", func() bool { return running.Load() == 0 })
		finishReading()
		for _, w := range r.transactions.writers {
			r.t.Logf("transactions of %s: %v; errors: %v", w.name, w.endings, w.faults)
			for _, e := range []ending{commit, abort, fence, expire} {
				if w.endings[e] == 0 {
					r.t.Errorf("%s: no transaction was %s", w.name, e)
				}
			}
		}
	}
}

// write ends with a commit, so that a reader who has that transaction has had all the others.
func (w *writer) write(ctx context.Context, finishing *atomic.Bool) {
	kafka, closeClient := w.connect(ctx, kgo.TransactionalID(w.name))
	defer func() { closeClient() }()
	for turn := 0; ctx.Err() == nil; turn++ {
		e := endingOf(turn)
		var err error
		if e == expire {
			other, closeOther := w.connect(ctx, kgo.TransactionalID(fmt.Sprint(w.name, "-brief-", turn)), kgo.TransactionTimeout(shortTimeout))
			err = w.transact(ctx, other, e)
			closeOther()
		} else {
			err = w.transact(ctx, kafka, e)
		}
		if err != nil {
			w.blame(e, err)
			e = broken
		}
		w.endings[e]++
		if e == fence || e == broken {
			closeClient()
			kafka, closeClient = w.connect(ctx, kgo.TransactionalID(w.name))
		}
		if e == commit && finishing.Load() {
			return
		}
	}
}

// blame counts an error that a fault can cause. Nobody else has the writer's id, so being fenced is the server's doing,
// unless the transaction had only a moment to live.
func (w *writer) blame(e ending, err error) {
	var code *kerr.Error
	if !errors.As(err, &code) {
		w.faults["connection"]++
		return
	}
	w.faults[code.Message]++
	if e != expire && !code.Retriable && !errors.Is(code, kerr.ConcurrentTransactions) {
		w.verdict.report(fmt.Errorf("%s: a transaction that was to be %s failed: %w", w.name, e, err))
	}
}

func (w *writer) connect(ctx context.Context, options ...kgo.Opt) (kafka *kgo.Client, closeClient func()) {
	kafka, err := kgo.NewClient(append(options, w.options...)...)
	if err != nil {
		panic(err) // only for bad options
	}
	stop := context.AfterFunc(ctx, kafka.Close) // Nothing else takes back a record that is in flight.
	return kafka, func() {
		if stop() {
			kafka.Close()
		}
	}
}

func (w *writer) transact(ctx context.Context, kafka *kgo.Client, e ending) error {
	if err := kafka.BeginTransaction(); err != nil {
		return err
	}
	records := make([]*kgo.Record, len(w.topics)*partitions+w.random.IntN(6))
	number := w.begin(len(records))
	for index := range records {
		value := w.record(number, index)
		records[index] = &kgo.Record{Topic: w.topics[index/partitions%len(w.topics)], Partition: int32(index % partitions), Key: value, Value: value}
	}
	if err := kafka.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	if err := w.sendOffset(ctx, kafka, number); err != nil {
		return err
	}
	time.Sleep(time.Duration(w.random.Int64N(int64(mostTimeOpen)))) // so that most faults strike an open transaction
	switch e {
	case abort:
		w.firstAborted = cmp.Or(w.firstAborted, number)
		return kafka.EndTransaction(ctx, kgo.TryAbort)
	case commit:
		w.note(number, inDoubt)
		if err := kafka.EndTransaction(ctx, kgo.TryCommit); err != nil {
			return err
		}
		w.note(number, committed)
		w.commits.Add(1)
		return w.checkOffset(ctx, kafka, number)
	}
	return nil
}

// sendOffset does by hand what franz-go does only for a member of a group.
func (w *writer) sendOffset(ctx context.Context, kafka *kgo.Client, number int) error {
	id, epoch, err := kafka.ProducerID(ctx)
	if err != nil {
		return err
	}
	transactionalID := kafka.OptValue(kgo.TransactionalID).(string)
	added, err := (&kmsg.AddOffsetsToTxnRequest{TransactionalID: transactionalID, ProducerID: id, ProducerEpoch: epoch, Group: w.name}).RequestWith(ctx, kafka)
	if err != nil || added.ErrorCode != 0 {
		return errorOf(err, func() int16 { return added.ErrorCode })
	}
	sent, err := (&kmsg.TxnOffsetCommitRequest{
		TransactionalID: transactionalID, ProducerID: id, ProducerEpoch: epoch, Group: w.name, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: w.topics[0], Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: int64(number), LeaderEpoch: -1}}}},
	}).RequestWith(ctx, kafka)
	return errorOf(err, func() int16 { return sent.Topics[0].Partitions[0].ErrorCode })
}

func errorOf(err error, code func() int16) error {
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(code())
}

// checkOffset expects the offset of the last commit, unless the server says that another is pending.
func (w *writer) checkOffset(ctx context.Context, kafka *kgo.Client, number int) error {
	offset, err := w.stableOffset(ctx, kafka)
	if err == nil && offset != int64(number) {
		w.verdict.report(fmt.Errorf("%s: the offset is %d after transaction %d: its own was %w", w.name, offset, number, errLost))
	}
	if errors.Is(err, kerr.UnstableOffsetCommit) {
		return nil
	}
	return err
}

func (w *writer) stableOffset(ctx context.Context, kafka *kgo.Client) (int64, error) {
	fetched, err := (&kmsg.OffsetFetchRequest{
		Group: w.name, RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: w.topics[0], Partitions: []int32{0}}},
	}).RequestWith(ctx, kafka)
	if err := errorOf(err, func() int16 { return fetched.ErrorCode }); err != nil {
		return 0, err
	}
	partition := fetched.Topics[0].Partitions[0]
	return partition.Offset, kerr.ErrorForCode(partition.ErrorCode)
}

// expectCommits returns a function that waits until each writer has committed again.
func (r *run) expectCommits() func() {
	before := map[*writer]int64{}
	for _, w := range r.transactions.writers {
		before[w] = w.commits.Load()
	}
	return func() {
		for w, commits := range before {
			r.await("a commit by "+w.name, func() bool { return w.commits.Load() > commits })
		}
	}
}

// readTransactions consumes from the start. Call finish once the writers are done.
func (r *run) readTransactions() (finish func()) {
	owner, readings := r.transactions.owner, map[string]*reading{}
	for _, w := range r.transactions.writers {
		readings[w.name] = w.read()
	}
	kafka, err := kgo.NewClient(kgo.SeedBrokers(r.address), r.dialer(owner), kgo.ConsumeTopics(r.transactions.topics...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	harness.Must(r.t, err)
	var consumer sync.WaitGroup
	stop := func() {
		r.clientSide.set(healthy)
		kafka.Close()
		consumer.Wait()
	}
	r.t.Cleanup(stop)
	consumer.Go(func() {
		for fetches := (kgo.Fetches{}); !fetches.IsClientClosed(); fetches = kafka.PollFetches(context.Background()) {
			for record := range fetches.RecordsAll() {
				name, _, _ := strings.Cut(string(record.Value), " ")
				partition := fmt.Sprint(record.Topic, "/", record.Partition)
				if reading := readings[name]; reading != nil {
					r.verdict.report(reading.receive(partition, record.Value))
				} else {
					r.verdict.report(fmt.Errorf("%s: offset %d: %w", partition, record.Offset, errCorrupt))
				}
			}
		}
	})
	return func() {
		for _, reading := range readings {
			r.await("the last transaction of "+reading.name+" to be read", reading.hasLast)
			r.verdict.report(reading.settle())
		}
		stop()
	}
}

// awaitCompaction waits until the first aborted transaction has left the compacted topic.
func (r *run) awaitCompaction() {
	w := r.transactions.writers[0]
	r.await("compaction to drop an aborted transaction", func() bool {
		kafka, err := kgo.NewClient(kgo.SeedBrokers(r.address), kgo.DialTLSConfig(r.tls),
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{w.topics[1]: {0: kgo.NewOffset().AtStart()}}))
		harness.Must(r.t, err)
		defer kafka.Close()
		for {
			for record := range kafka.PollFetches(r.t.Context()).RecordsAll() {
				var number int
				if _, err := fmt.Sscanf(string(record.Value), w.name+" %d", &number); err == nil && number >= w.firstAborted {
					return number > w.firstAborted
				}
			}
		}
	})
}

// auditTransactions reads everything again, and expects that nothing hangs: no record, and no offset.
func (r *run) auditTransactions() {
	if !r.proxy {
		r.awaitCompaction()
	}
	r.readTransactions()()
	topics := r.transactions.topics
	kafka, err := kgo.NewClient(kgo.SeedBrokers(r.address), kgo.DialTLSConfig(r.tls), kgo.MaxVersions(kversion.V4_0_0()))
	harness.Must(r.t, err)
	defer kafka.Close()
	admin := kadm.NewClient(kafka)
	r.await("every transaction to end", func() bool {
		stable, stableErr := admin.ListCommittedOffsets(r.t.Context(), topics...)
		ends, endsErr := admin.ListEndOffsets(r.t.Context(), topics...)
		ended := errors.Join(stableErr, endsErr, stable.Error(), ends.Error()) == nil
		ends.Each(func(end kadm.ListedOffset) { ended = ended && stable[end.Topic][end.Partition].Offset == end.Offset })
		return ended
	})
	for _, w := range r.transactions.writers {
		r.await("the last offset of "+w.name, func() bool {
			offset, err := w.stableOffset(r.t.Context(), kafka)
			return err == nil && offset == int64(len(w.entries)-1)
		})
	}
}
