package producer

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// Acks says who must have a record before it counts as written.
type Acks uint8

// The choices of Acks. Only AcksAll is idempotent.
const (
	AcksAll    Acks = iota // every replica that is in sync
	AcksLeader             // the leader
	AcksNone               // our own kernel: the broker does not answer, and the offset is unknown
)

// NoWait, as Config.QueueTimeout, makes a send fail at once when the queue is full.
const NoWait time.Duration = -1

// Config describes a producer. Only Client.Seeds is needed: a zero field takes its default.
type Config struct {
	// Client describes the cluster. Its Backoff also paces retries.
	Client client.Config

	Acks Acks
	// DisableIdempotence lets a retry write a record twice. Order is then kept by having only one batch of a partition
	// in flight, as it is with AcksLeader.
	DisableIdempotence bool
	Compression        wire.Codec
	// Partitioner places the records that name no partition. Default HashKey.
	Partitioner Partitioner

	// Linger is how long a batch that is not full waits for more records. By default it waits only for its broker.
	// A batch that holds a synchronous send does not linger.
	Linger time.Duration
	// BatchBytes is the size of a full batch, before compression. Default 256 KiB.
	BatchBytes int
	// MaxRecordBytes is the size of the largest batch of one record, before compression. The default, 1,048,588, is
	// that of a broker's message.max.bytes.
	MaxRecordBytes int

	// MaxQueuedRecords and MaxQueuedBytes bound the records that have been accepted and have no outcome yet.
	// Defaults 100,000 and 32 MiB. An empty queue takes a record of any size.
	MaxQueuedRecords, MaxQueuedBytes int
	// QueueTimeout is how long a send waits for room. By default it waits until its context ends. See also NoWait.
	QueueTimeout time.Duration

	// TopicTimeout is how long the first send to a topic waits to learn its partitions. Default 30 s.
	TopicTimeout time.Duration
	// DeliveryTimeout is how long a batch may take from its first record to its outcome, retries included.
	// Default 2 min.
	DeliveryTimeout time.Duration
}

func (c Config) withDefaults() Config {
	if c.Partitioner == nil {
		c.Partitioner = HashKey
	}
	c.MaxRecordBytes = cmp.Or(c.MaxRecordBytes, 1<<20+12)
	c.BatchBytes = cmp.Or(c.BatchBytes, 256<<10)
	c.MaxQueuedRecords = cmp.Or(c.MaxQueuedRecords, 100_000)
	c.MaxQueuedBytes = cmp.Or(c.MaxQueuedBytes, 32<<20)
	c.TopicTimeout = cmp.Or(c.TopicTimeout, 30*time.Second)
	c.DeliveryTimeout = cmp.Or(c.DeliveryTimeout, 2*time.Minute)
	c.Client.RequestTimeout = cmp.Or(c.Client.RequestTimeout, 30*time.Second)
	return c
}

func (c Config) check() error {
	switch {
	case c.Acks > AcksNone:
		return fmt.Errorf("acks %d is not one of AcksAll, AcksLeader and AcksNone", c.Acks)
	case c.Compression < wire.Uncompressed || c.Compression > wire.Zstd:
		return fmt.Errorf("there is no compression codec %d", c.Compression)
	case min(c.Linger, c.TopicTimeout, c.DeliveryTimeout) < 0 ||
		min(c.BatchBytes, c.MaxRecordBytes, c.MaxQueuedRecords, c.MaxQueuedBytes) < 0:
		return errors.New("a producer's times and limits cannot be negative")
	case max(c.BatchBytes, c.MaxRecordBytes) > wire.MaxDecompressedBytes:
		return fmt.Errorf("a batch or a record cannot be over %d bytes", wire.MaxDecompressedBytes)
	case c.Linger >= c.DeliveryTimeout:
		return fmt.Errorf("a linger of %v leaves no time within the delivery timeout of %v", c.Linger, c.DeliveryTimeout)
	}
	return nil
}

func (c Config) idempotent() bool { return c.Acks == AcksAll && !c.DisableIdempotence }
