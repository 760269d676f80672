package transactions

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// lastEpoch is the last that a producer is given. The one after it is for the markers that fence it.
const lastEpoch = math.MaxInt16 - 1

// Identity is one incarnation of a producer.
type Identity struct {
	ProducerID int64
	Epoch      int16
}

// Nobody is the identity of a producer that has none.
var Nobody = Identity{-1, -1}

// Sender is who a request says it is from. Its TransactionalID is borrowed for the call.
type Sender struct {
	TransactionalID string
	Identity
}

// The statuses that a producer rests in. While it is on its way to one of the last two, Kafka calls that Prepare.
const (
	empty     = kmsg.TransactionStateEmpty
	ongoing   = kmsg.TransactionStateOngoing
	committed = kmsg.TransactionStateCompleteCommit
	aborted   = kmsg.TransactionStateCompleteAbort
)

// A phase says how far a change of status has come. Only a settled producer takes a request.
type phase uint8

const (
	settled  phase = iota
	flushing       // the decision waits for other logs to be synced; the status is still the old one
	saving         // the record waits for the journal's sync
	inDoubt        // that sync failed, so the record may or may not survive
	marking        // the record is durable, and some of its markers could not be written
	removed
)

// state is what the journal keeps of a producer, but for its partitions.
type state struct {
	current Identity
	// previous lets the incarnation that was bumped to current learn of that. It is Nobody after a newcomer took over.
	previous      Identity
	status        kmsg.TransactionState
	timeoutMillis int32
	startMillis   int64 // of the latest transaction, or -1
	updateMillis  int64
	owed          []owedMarker // oldest first
	// savedIn is the leader epoch of its last decision or incarnation. What came after that waited for no sync.
	savedIn int32
}

// A producer is one transactional id.
type producer struct {
	name string

	mu sync.Mutex // guards the rest
	state
	phase          phase
	partitions     map[partitionName]enlisted // of the transaction that is open, or being ended
	partitionBytes int64
	charged        int64 // to the coordinator's stateBytes
	loss           loss  // until its next decision or incarnation
}

// A loss is what a power cut or damage may have taken from a producer.
type loss uint8

const (
	nothing      loss = iota
	enlistments       // the record that it enlisted a partition, so a write may do so, and an abort needs none
	acknowledged      // anything, so it must be fenced
)

// busy says that the producer takes no request now.
func (p *producer) busy() bool { return p.phase != settled || p.loss == acknowledged }

type partitionName struct {
	topic string
	index int32
}

// Partition is a log that a transaction can write to.
type Partition struct {
	partitionName
	topicID [16]byte
	log     *storage.Log
}

// PartitionOf reports false if the topic, which may be nil, has no such partition.
func PartitionOf(topic *storage.Topic, index int32) (Partition, bool) {
	if topic == nil || topic.Partition(index) == nil {
		return Partition{}, false
	}
	return Partition{partitionName{topic.Name, index}, topic.ID, topic.Partition(index)}, true
}

// Log returns the partition's log.
func (p Partition) Log() *storage.Log { return p.log }

type enlisted struct {
	Partition
	written int64 // the transaction's batches lie below it; 0 if there are none
}

// check tells a stranger from an earlier incarnation.
func (p *producer) check(sender Identity) wire.ErrorCode {
	switch {
	case sender == p.current:
		return wire.None
	case sender.ProducerID == p.current.ProducerID, p.wasPrevious(sender):
		return wire.ProducerFenced
	}
	return wire.InvalidProducerIDMapping
}

func (p *producer) wasPrevious(sender Identity) bool { return sender == p.previous && sender != Nobody }

// reported is the status as Kafka names it.
func (p *producer) reported() kmsg.TransactionState {
	if p.phase == settled || p.phase == flushing {
		return p.status
	}
	return prepared(p.status)
}

func prepared(status kmsg.TransactionState) kmsg.TransactionState {
	switch status {
	case committed:
		return kmsg.TransactionStatePrepareCommit
	case aborted:
		return kmsg.TransactionStatePrepareAbort
	default:
		return status
	}
}

// topics lists the enlisted partitions in order.
func (p *producer) topics() []kmsg.TxnMetadataValueTopic {
	var topics []kmsg.TxnMetadataValueTopic
	byName := func(a, b partitionName) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.index, b.index))
	}
	for _, name := range slices.SortedFunc(maps.Keys(p.partitions), byName) {
		if len(topics) == 0 || topics[len(topics)-1].Topic != name.topic {
			topics = append(topics, kmsg.TxnMetadataValueTopic{Topic: name.topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, name.index)
	}
	return topics
}

// setState is the one place where a status changes.
func (c *Coordinator) setState(p *producer, next state) {
	if p.status == ongoing {
		c.open.Add(-1)
	}
	if next.status == ongoing {
		c.open.Add(1)
	}
	p.state = next
}

// successor returns the identity that fences another.
func (c *Coordinator) successor(of Identity) (Identity, error) {
	if of != Nobody && of.Epoch < lastEpoch {
		return Identity{of.ProducerID, of.Epoch + 1}, nil
	}
	id, err := c.options.Store.NewProducerID()
	return Identity{ProducerID: id}, err
}
