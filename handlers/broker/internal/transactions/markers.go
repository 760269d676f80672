package transactions

import (
	"errors"
	"slices"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// An owedMarker is one that a decision calls for, and that is not yet known to be synced.
type owedMarker struct {
	Partition
	marker wire.Marker
	// The transaction's batches lie below this offset, and those of any later one do not. No offset is used twice, so a
	// start can tell whether what it finds open is this marker's. It is 0 if there are none.
	below int64
	end   int64 // the offset after the marker; 0 until that is written
	// bumped says that the producer's later transactions have another epoch. The record does not keep it.
	bumped bool
}

// outlastsSync is true of a marker that is owed until its log's recovery point has passed it. Before that, damage to it
// can pass for a torn write, and its aborted transaction for the producer's next.
func (owed *owedMarker) outlastsSync() bool { return !owed.marker.Commit && !owed.bumped }

// writeMarkers settles a producer whose record is durable, unless a partition takes no writes.
func (c *Coordinator) writeMarkers(p *producer) {
	p.phase = settled
	var refusing map[*storage.Log]bool // in these, a later marker would end the earlier one's transaction
	for i := range p.owed {
		owed := &p.owed[i]
		if owed.end > 0 || refusing[owed.log] {
			continue
		}
		var err error
		owed.end, err = c.AppendMarker(owed.Partition, owed.marker)
		if errors.Is(err, storage.ErrUnknownTopic) {
			owed.below = 0
		} else if err != nil {
			p.phase = marking // the log has reported it
			if refusing == nil {
				refusing = make(map[*storage.Log]bool)
			}
			refusing[owed.log] = true
		}
	}
	if p.phase != settled {
		return
	}
	// A marker that ends nothing may be lost.
	p.owed = slices.DeleteFunc(p.owed, func(owed owedMarker) bool { return owed.below == 0 })
	if p.status != ongoing {
		if len(p.partitions) > maxKeptPartitions {
			p.partitions = nil
		}
		clear(p.partitions)
		p.partitionBytes = 0
	}
	if p != c.unowned {
		c.recharge(p)
	}
}

func (owed *owedMarker) isSynced() bool { return owed.end > 0 && owed.log.IsSynced(owed.end) }

// forgetSynced drops the markers that are owed no more. Of a log's synced aborts the last is enough, since it covers
// whatever a cut before it leaves open.
func (p *producer) forgetSynced() {
	var remembered map[logProducer]int64 // the last one's below
	for i := range p.owed {
		if owed := &p.owed[i]; owed.outlastsSync() && owed.isSynced() && !owed.log.IsCheckpointed(owed.end) {
			if remembered == nil {
				remembered = make(map[logProducer]int64)
			}
			key := logProducer{owed.log, owed.marker.ProducerID}
			remembered[key] = max(remembered[key], owed.below)
		}
	}
	p.owed = slices.DeleteFunc(p.owed, func(owed owedMarker) bool {
		if !owed.outlastsSync() {
			return owed.isSynced()
		}
		return owed.end > 0 && (owed.log.IsCheckpointed(owed.end) || owed.below < remembered[logProducer{owed.log, owed.marker.ProducerID}])
	})
	if cap(p.owed) > maxRememberedAborts && len(p.owed) < cap(p.owed)/4 { // the producer is charged for the capacity
		p.owed = slices.Clone(p.owed)
	}
	if len(remembered) > maxRememberedAborts {
		for key := range remembered {
			key.log.CheckpointSoon()
		}
	}
}

// unsyncedMarkers returns where the owed markers end that a power cut could take.
func (p *producer) unsyncedMarkers() (markers []logPrefix) {
	for i := range p.owed {
		if owed := &p.owed[i]; !owed.isSynced() {
			markers = append(markers, logPrefix{owed.log, owed.end})
		}
	}
	return markers
}

// AppendMarker writes a marker, whatever the coordinator knows of its producer, and returns the offset after it.
func (c *Coordinator) AppendMarker(partition Partition, marker wire.Marker) (end int64, err error) {
	if partition.topic == journal.Topic {
		return c.options.Offsets.EndTransaction(marker)
	}
	appended, err := partition.log.AppendMarker(marker)
	return appended.NextOffset, err
}
