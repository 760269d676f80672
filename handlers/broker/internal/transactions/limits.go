package transactions

import (
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// What each thing is charged against MaxStateBytes, beyond its name. A partition's covers its open transaction in the log.
	producerOverheadBytes  = 320
	partitionOverheadBytes = 320
	owedMarkerBytes        = 112

	// maxPartitionBytes bounds the charge for one transaction's partitions. Its record takes less, so that fits one batch.
	maxPartitionBytes = journal.MaxBatchBytes
	// maxCarriedMarkers bounds the unsynced markers of earlier transactions in a producer's record. Past it they are synced.
	maxCarriedMarkers = 64
	// maxRememberedAborts is how many synced abort markers a producer's record carries before their logs are told to
	// move their recovery points, and so release them.
	maxRememberedAborts = 256
	// maxKeptPartitions is the size up to which a producer keeps its map for the next transaction.
	maxKeptPartitions = 8
	// keptMapBytes is what such a map takes.
	keptMapBytes = 768

	// overLimit is not retried by clients, so the application learns of it at once.
	overLimit = wire.PolicyViolation
)

func (name partitionName) bytes() int64 { return partitionOverheadBytes + int64(len(name.topic)) }

func producerBytes(name string) int64 { return producerOverheadBytes + int64(len(name)) }

// recharge brings a producer's share of the state up to date.
func (c *Coordinator) recharge(p *producer) {
	bytes := producerBytes(p.name) + p.partitionBytes + int64(cap(p.owed))*owedMarkerBytes
	if p.partitions != nil {
		bytes += keptMapBytes
	}
	c.stateBytes.Add(bytes - p.charged)
	p.charged = bytes
}

// hasRoomForID leaves a quarter of the limit to the transactions of the ids that exist, so that those go on working.
func (c *Coordinator) hasRoomForID(name string) bool {
	return c.hasRoom(name, producerBytes(name)+c.options.MaxStateBytes/4)
}

func (c *Coordinator) hasRoomForPartitions(p *producer, growth int64) bool {
	if p.partitionBytes+growth > maxPartitionBytes {
		c.warnings.Warn().Str("transactional_id", p.name).Int("partitions", len(p.partitions)).
			Msg("refused a transaction that has too many partitions")
		return false
	}
	return c.hasRoom(p.name, growth)
}

// hasRoom can let the limit be passed by one request for each worker.
func (c *Coordinator) hasRoom(name string, growth int64) bool {
	if c.stateBytes.Load()+growth <= c.options.MaxStateBytes {
		return true
	}
	c.warnings.Warn().Str("transactional_id", name).Int64("limit", c.options.MaxStateBytes).
		Msg("refused a transactional request: transaction.max.state.bytes is used up; raise it, or lower transactional.id.expiration.ms")
	return false
}
