package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// lateTimeout is how long the end of a log must stay still before what is missing counts as lost. With acks below
// all, a record can be fetched only some time after it was acknowledged.
const lateTimeout = 3 * time.Second

// A ledger sets the records that are read back against those that were written, with one bit for each.
type ledger struct {
	corpus                             corpus
	accounts                           map[uint32]*account // by lane
	written, found, doubled, reordered int64
}

type account struct {
	partition int32
	written   int64
	seen      []uint64
	next      int64 // one past the highest that was seen
}

func newLedger(corpus corpus, lanes []lane) *ledger {
	l := &ledger{corpus: corpus, accounts: make(map[uint32]*account)}
	for _, lane := range lanes {
		l.accounts[lane.id] = &account{partition: lane.partition.index, written: lane.written, seen: make([]uint64, (lane.written+63)/64)}
		l.written += lane.written
	}
	return l
}

func (l *ledger) enter(partition int32, value []byte) error {
	s, whole := l.corpus.check(value)
	a, number := l.accounts[s.lane], int64(s.sequence)
	if !whole || a == nil || a.partition != partition || number >= a.written {
		return errors.New("the record is damaged, or another producer wrote it")
	}
	word, bit := &a.seen[number/64], uint64(1)<<(number%64)
	if *word&bit != 0 {
		l.doubled++
		return nil
	}
	if number < a.next {
		l.reordered++
	}
	*word |= bit
	l.found, a.next = l.found+1, max(a.next, number+1)
	return nil
}

// audit reads back all that the writers wrote, and adds the counts to a sample's values. The writers must be done.
func (r *Run) audit(ctx context.Context, values map[harness.Metric]float64) error {
	var lanes []lane
	for _, w := range r.writers {
		lanes = append(lanes, w.lanes...)
	}
	l, offsets := newLedger(r.corpus, lanes), make([]int64, len(r.topic.partitions))
	for index, p := range r.topic.partitions {
		offsets[index] = p.start
	}
	for lastProgress := time.Now(); ; {
		moved, unread := false, error(nil)
		for index, p := range r.topic.partitions {
			before := offsets[index]
			if err := r.auditPartition(ctx, l, p, &offsets[index]); err != nil {
				unread = fmt.Errorf("reading back partition %d, offset %d: %w", p.index, offsets[index], err)
				if !client.Retriable(err) {
					return unread
				}
			}
			moved = moved || offsets[index] > before
		}
		if moved {
			lastProgress = time.Now()
		}
		still := time.Since(lastProgress)
		if unread == nil && (l.found == l.written || still > lateTimeout) {
			break
		} else if unread != nil && still > adminTimeout {
			return unread // What could not be read is not known to be lost.
		}
		time.Sleep(retryInterval)
	}
	values[Written], values[Lost] = float64(l.written), float64(l.written-l.found)
	values[Doubled], values[Reordered] = float64(l.doubled), float64(l.reordered)
	return nil
}

// auditPartition reads from an offset to the end of the log. Offsets may have gaps, as after a power cut.
func (r *Run) auditPartition(ctx context.Context, l *ledger, p *partition, offset *int64) error {
	topic, err := r.admin.Topic(ctx, r.topic.name)
	if err != nil {
		return err
	}
	leader, err := leaderOf(topic, p.index)
	for before := int64(-1); err == nil && *offset > before; {
		var data []byte
		before = *offset
		if data, err = r.fetch(ctx, leader, p.index, *offset); err == nil {
			err = l.enterBatches(p.index, data, offset)
		}
	}
	if client.Retriable(err) {
		_, _ = r.admin.Refresh(ctx, r.topic.name) // The next attempt meets any failure again.
	}
	return err
}

func (r *Run) fetch(ctx context.Context, leader, partition int32, offset int64) ([]byte, error) {
	request, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	request.Version, request.MaxBytes = lastNamedVersion, int32(r.config.FetchBytes)
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, request.MaxBytes
	request.Topics = []kmsg.FetchRequestTopic{{Topic: r.topic.name, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	answer, err := r.admin.Do(ctx, leader, request)
	if err != nil {
		return nil, err
	}
	response := answer.(*kmsg.FetchResponse)
	if err := wire.ErrorCode(response.ErrorCode).Err(); err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, errors.New("a Fetch response does not match its request")
	}
	fetched := response.Topics[0].Partitions[0]
	return fetched.RecordBatches, wire.ErrorCode(fetched.ErrorCode).Err()
}

func (l *ledger) enterBatches(partition int32, data []byte, offset *int64) error {
	for len(data) > 0 {
		batch, rest, err := wire.NextBatch(data)
		if errors.Is(err, wire.ErrTruncated) {
			return nil // a broker may cut the last batch short
		} else if err == nil {
			err = batch.Verify()
		}
		if err != nil {
			return err
		}
		for record, err := range batch.Records() {
			if err == nil && record.Offset >= *offset {
				err, *offset = l.enter(partition, record.Value), record.Offset+1
			}
			if err != nil {
				return err
			}
		}
		data = rest
	}
	return nil
}
