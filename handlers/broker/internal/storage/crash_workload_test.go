package storage_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// The workload's topics. Small segments make all of them roll every few batches.
const (
	plainTopic     = "plain"     // has records deleted from its front
	compactedTopic = "compacted" // with tombstones
	passingTopic   = "passing"   // is deleted and created again
)

var workloadTopics = map[string]configs{
	plainTopic:     {"segment.bytes": "400", "index.interval.bytes": "100"},
	compactedTopic: compacted(configs{"segment.bytes": "400", "index.interval.bytes": "100", "delete.retention.ms": "3"}),
	journal.Topic:  compacted(configs{"segment.bytes": "400"}),
}

// bounds is a number that only rises: what a client was told, and what it asked for.
type bounds struct{ acknowledged, attempted int64 }

func (b bounds) admit(value int64) bool { return value >= b.acknowledged && value <= b.attempted }

// history is what one idempotent producer has sent to a topic. It counts records by their sequence numbers, which
// are their offsets without the gaps.
type history struct {
	batches  [][]record
	start    bounds
	end      bounds
	readable int64 // a consumer may have read the offsets below it
}

func withoutGaps(offset int64) int64 { return offset % gap }

func (h history) batch(i int) wire.Batch {
	batch := compressed([]wire.Codec{wire.Uncompressed, wire.Snappy}[i%2], h.batches[i]...)
	batch.SetProducer(0, 0, int32(h.batches[i][0].offset))
	return batch
}

// promises is all that clients know at one moment.
type promises struct {
	clusterID  string
	topicIDs   map[string][16]byte // of the topics that must exist
	deletedIDs [][16]byte
	histories  map[string]history
	commits    map[string]bounds // by group
	producerID int64             // the last issued
	stamped    int32             // the last leader epoch that a reader may have seen on a batch
}

// workload drives a store as clients would, and retries what fails.
type workload struct {
	disk        *simulated.Disk
	random      *rand.Rand
	clock       atomic.Int64
	store       *storage.Store
	coordinator *coordinators

	mu    sync.Mutex // guards known against snapshots from other goroutines
	known promises
}

func newWorkload(seed uint64) *workload {
	return &workload{
		disk: simulated.NewDisk(), random: rand.New(rand.NewPCG(seed, seed)),
		known: promises{topicIDs: map[string][16]byte{}, histories: map[string]history{}, commits: map[string]bounds{}, producerID: -1, stamped: -1},
	}
}

func (w *workload) note(change func(*promises)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.known)
}

func (w *workload) noteHistory(topic string, change func(*history)) {
	w.note(func(p *promises) {
		h := p.histories[topic]
		change(&h)
		p.histories[topic] = h
	})
}

func (w *workload) promises() promises {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := w.known
	p.topicIDs, p.histories, p.commits = maps.Clone(p.topicIDs), maps.Clone(p.histories), maps.Clone(p.commits)
	return p
}

func (w *workload) options(disk *simulated.Disk, logger zerolog.Logger) storage.Options {
	now := func() time.Time { return time.UnixMilli(epoch + w.clock.Load()) }
	return storage.Options{Directory: directory, FileSystem: disk, MaintenanceInterval: -1, MaxOpenFiles: 4, Now: now, Logger: logger}
}

func (w *workload) close() {
	if w.coordinator != nil {
		w.coordinator.Close()
	}
	if w.store != nil {
		_ = w.store.Close() // a fault may strike here too
	}
	w.store, w.coordinator = nil, nil
}

func (w *workload) restart() (err error) {
	w.close()
	if w.store, err = storage.Open(w.options(w.disk, zerolog.Nop())); err != nil {
		return err
	}
	w.note(func(p *promises) { p.clusterID = w.store.ClusterID() })
	for _, name := range slices.Sorted(maps.Keys(workloadTopics)) {
		if err := w.ensureTopic(name); err != nil {
			return err
		}
	}
	w.coordinator, err = openCoordinators(w.store, w.options(w.disk, zerolog.Nop()).Now, zerolog.Nop())
	return err
}

func (w *workload) ensureTopic(name string) error {
	if _, err := w.store.CreateTopic(name, 1, workloadTopics[name]); err != nil && !errors.Is(err, storage.ErrTopicExists) {
		return err
	}
	w.note(func(p *promises) { p.topicIDs[name] = w.store.Topic(name).ID })
	return nil
}

// attempt survives one fault: a step that fails is tried again, and then once more after a restart.
func (w *workload) attempt(step func() error) error {
	for range 2 {
		if step() == nil {
			return nil
		}
	}
	if err := w.restart(); err != nil {
		return err
	}
	return step()
}

func (w *workload) run(rounds int) error {
	defer w.close()
	err := w.attempt(w.restart)
	for round := range rounds {
		w.clock.Add(1)
		steps := []func() error{w.produce(plainTopic), w.produce(compactedTopic), w.commit()}
		switch round % 6 {
		case 1:
			steps = append(steps, w.newProducerID, w.createPassing)
		case 2, 5:
			steps = append(steps, w.deleteRecords, func() error { return w.store.Maintain() })
		case 3:
			steps = append(steps, w.deletePassing)
		case 4:
			steps = append(steps, w.restart)
		}
		for _, step := range steps {
			if err == nil {
				err = w.attempt(step)
			}
		}
	}
	return err
}

// produce pipelines up to five batches, and then waits for the disk.
func (w *workload) produce(topic string) func() error {
	batches := make([][]record, 1+w.random.IntN(5))
	h := w.promises().histories[topic]
	first, offset := len(h.batches), h.end.attempted
	for i := range batches {
		for range 1 + w.random.IntN(3) {
			r := record{offset, epoch + offset, strconv.Itoa(w.random.IntN(6)), fmt.Sprint("value ", offset)}
			if w.random.IntN(4) == 0 {
				r.value = ""
			}
			batches[i], offset = append(batches[i], r), offset+1
		}
	}
	return func() error {
		w.noteHistory(topic, func(known *history) {
			known.batches, known.end.attempted = slices.Concat(known.batches[:first], batches), offset
			h = *known
		})
		log := w.store.Topic(topic).Partition(0)
		var end int64
		for i := range batches {
			appended, err := log.Append(h.batch(first + i))
			if err != nil {
				return err
			}
			end = appended.NextOffset
			if !appended.Duplicate {
				w.note(func(p *promises) { p.stamped = log.LeaderEpoch() })
				w.noteHistory(topic, func(h *history) { h.readable = end })
			}
		}
		if err := syncTo(log, end); err != nil {
			return err
		}
		w.noteHistory(topic, func(h *history) { h.end.acknowledged = offset })
		return nil
	}
}

func (w *workload) commit() func() error {
	group := "group " + strconv.Itoa(w.random.IntN(3))
	return func() error {
		offset := w.promises().histories[plainTopic].end.acknowledged
		w.note(func(p *promises) { p.commits[group] = bounds{p.commits[group].acknowledged, offset} })
		if err := commitOffset(w.coordinator, group, plainTopic, offset); err != nil {
			return err
		}
		w.note(func(p *promises) { p.commits[group] = bounds{offset, offset} })
		return nil
	}
}

// await makes a call of the coordinator, and waits for its reply.
func await[Request, Response any](call func(Request, func(Response)), request Request) Response {
	replies := make(chan Response, 1)
	call(request, func(response Response) { replies <- response })
	return <-replies
}

func commitOffset(coordinator *coordinators, group, topic string, offset int64) error {
	response := await(coordinator.Offsets().Commit, &kmsg.OffsetCommitRequest{
		Version: 8, Group: group, Generation: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}}},
	})
	return wire.ErrorCode(response.Topics[0].Partitions[0].ErrorCode).Err()
}

func committedOffset(coordinator *coordinators, group, topic string) int64 {
	response := await(coordinator.Offsets().Fetch, &kmsg.OffsetFetchRequest{
		Version: 7, Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	})
	return response.Topics[0].Partitions[0].Offset
}

func (w *workload) deleteRecords() error {
	before := w.promises().histories[plainTopic].end.acknowledged / 2
	w.noteHistory(plainTopic, func(h *history) { h.start.attempted = before })
	log := w.store.Topic(plainTopic).Partition(0)
	records, err := readAll(log)
	if err != nil {
		return err
	}
	first := slices.IndexFunc(records, func(r record) bool { return withoutGaps(r.offset) == before })
	if _, err := log.DeleteRecords(records[first].offset); err != nil {
		return err
	}
	w.noteHistory(plainTopic, func(h *history) { h.start.acknowledged = before })
	return nil
}

func (w *workload) newProducerID() error {
	id, err := w.store.NewProducerID()
	w.note(func(p *promises) { p.producerID = max(p.producerID, id) })
	return err
}

// createPassing writes the topic's id into it, so that a record from an earlier life would show.
func (w *workload) createPassing() error {
	if err := w.ensureTopic(passingTopic); err != nil {
		return err
	}
	topic := w.store.Topic(passingTopic)
	appended, err := topic.Partition(0).Append(batchOf(record{timestamp: epoch, value: string(topic.ID[:])}))
	if err != nil {
		return err
	}
	return syncTo(topic.Partition(0), appended.NextOffset)
}

func (w *workload) deletePassing() error {
	topic := w.store.Topic(passingTopic)
	if topic == nil {
		return nil // by an attempt that reported a failure, and so promised nothing
	}
	w.note(func(p *promises) { delete(p.topicIDs, passingTopic) })
	if err := w.store.DeleteTopic(passingTopic); err != nil {
		return err
	}
	w.note(func(p *promises) { p.deletedIDs = append(slices.Clip(p.deletedIDs), topic.ID) })
	return nil
}
