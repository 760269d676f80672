package broker

import (
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/wire"
)

func syncsSegment(call simulated.Call) bool {
	return call.Operation == simulated.SyncFile && strings.HasSuffix(call.Path, ".log")
}

// countSyncs counts the syncs of segments from now on.
func (s *server) countSyncs() *atomic.Int32 {
	var count atomic.Int32
	s.disk.Intercept(func(call simulated.Call) error {
		if syncsSegment(call) {
			count.Add(1)
		}
		return nil
	})
	return &count
}

func TestAcksAllWaitsForASyncThatPipelinedRequestsShare(t *testing.T) {
	s := startServer(t)
	c, observer := s.dial(t), s.dial(t)
	c.createTopic("t", 1)
	c.produce("t", batchOf(t, "first"))
	var syncs atomic.Int32
	gate := make(chan struct{})
	open := sync.OnceFunc(func() { close(gate) })
	defer open()
	s.disk.Intercept(func(call simulated.Call) error {
		if syncsSegment(call) {
			syncs.Add(1)
			<-gate
		}
		return nil
	})

	for range 5 {
		c.send(produceRequest("t", acksAll, batchOf(t, "waiting")))
	}
	eventually(t, "all five are appended behind one sync", func() bool { return observer.listOffset("t", latestOffset).Offset == 6 })
	leader := ask[*kmsg.ProduceResponse](observer, produceRequest("t", acksLeader, batchOf(t, "not waiting")))
	expect(t, "acks=1 meanwhile", leader.Topics[0].Partitions[0].BaseOffset, 6)
	open()
	for i := range int64(5) {
		expect(t, "offset", receive[*kmsg.ProduceResponse](c).Topics[0].Partitions[0].BaseOffset, 1+i)
	}
	expect(t, "at most the held sync and one more", syncs.Load() <= 2, true)
}

// A stale high watermark after a restart once stalled consumers until the next write.
func TestAcknowledgedRecordsAreReadableAfterAPowerCut(t *testing.T) {
	s := startServer(t)
	s.dial(t).createTopic("t", 2)
	var values []string
	for seed := range uint64(8) {
		c := s.dial(t)
		value := strings.Repeat("v", 1+int(seed))
		values = append(values, value)
		batch := fromProducer(batchOf(t, value), 1, 0, int32(seed))
		// The acknowledgement is for a duplicate, whose original asked for no sync.
		ask[*kmsg.ProduceResponse](c, produceRequest("t", acksLeader, batch))
		c.produce("t", batch, batchOf(t, value))

		s.restartOn(t, s.disk.AfterPowerCut(seed))
		c = s.dial(t)
		for index := range 2 {
			var read []byte
			for next, end := int64(0), int64(1); next < end; { // A response ends with its segment.
				partition := ask[*kmsg.FetchResponse](c, fetchRequest("t", next, next)).Topics[0].Partitions[index]
				batches := batchesIn(t, partition.RecordBatches)
				read, next, end = append(read, partition.RecordBatches...), batches[len(batches)-1].NextOffset(), partition.HighWatermark
			}
			expect(t, "log", valuesIn(t, read), strings.Join(values, " "))
		}
	}
}

func TestFailedSyncIsNoAcknowledgement(t *testing.T) {
	for _, version := range []int16{3, 12} {
		s := startServer(t)
		c := s.dial(t)
		c.createTopic("t", 3)
		c.produce("t", batchOf(t, "a"), batchOf(t, "a"), batchOf(t, "a"))
		s.disk.Intercept(func(call simulated.Call) error {
			if syncsSegment(call) && strings.Contains(call.Path, "t-1") {
				return syscall.EIO
			}
			return nil
		})

		request := produceRequest("t", acksAll, nil, batchOf(t, "b"), batchOf(t, "b"))
		request.Version = version
		results := ask[*kmsg.ProduceResponse](c, request).Topics[0].Partitions
		expectCode(t, "the refused partition", results[0].ErrorCode, wire.InvalidRecord)
		expectCode(t, "the failed partition", results[1].ErrorCode, wire.KafkaStorageError)
		expect(t, "its offset", results[1].BaseOffset, -1)
		expectCode(t, "the sound partition", results[2].ErrorCode, wire.None)
		expect(t, "its offset", results[2].BaseOffset, 1)

		read := ask[*kmsg.FetchResponse](c, fetchRequest("t", 0, 0)).Topics[0].Partitions[1]
		expect(t, "reads go on", strings.HasPrefix(valuesIn(t, read.RecordBatches), "a"), true)
		s.restartOn(t, s.disk.AfterKill())
	}
}

func TestFullDiskRefusesWritesAndServesReads(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("t", 1)
	c.produce("t", batchOf(t, "a"))
	s.disk.SetFreeSpace(0)
	refused := c.tryProduce("t", batchOf(t, "b"))
	expectCode(t, "produce", refused.ErrorCode, wire.KafkaStorageError)
	expect(t, "offset", refused.BaseOffset, -1)
	expectCode(t, "create", c.tryCreate(newTopic("u", 1))[0].ErrorCode, wire.KafkaStorageError)
	expect(t, "log", valuesIn(t, c.fetch("t", 0).RecordBatches), "a")

	s.disk.SetFreeSpace(1 << 30)
	expect(t, "offset once there is room", c.produce("t", batchOf(t, "c")), 1)
}

func TestFailedReadIsAStorageErrorOfItsPartitionAlone(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("t", 2)
	batch := batchOf(t, "unreadable")
	c.produce("t", batch, batchOf(t, "b"))
	s.disk.Intercept(func(call simulated.Call) error {
		if call.Operation == simulated.ReadFile && strings.Contains(call.Path, "t-0") && call.Bytes == len(batch) {
			return syscall.EIO
		}
		return nil
	})
	partitions := ask[*kmsg.FetchResponse](c, fetchRequest("t", 0, 0)).Topics[0].Partitions
	expectCode(t, "the failed partition", partitions[0].ErrorCode, wire.KafkaStorageError)
	expect(t, "its records", len(partitions[0].RecordBatches), 0)
	expect(t, "the other", valuesIn(t, partitions[1].RecordBatches), "b")
}

func TestNameIsFreeAfterADeletionThatLeftFiles(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("t", 1)
	c.produce("t", batchOf(t, "old"))
	s.disk.Intercept(func(call simulated.Call) error {
		if call.Operation == simulated.RemoveFile {
			return syscall.EIO
		}
		return nil
	})
	expectCode(t, "delete", c.deleteTopic("t"), wire.KafkaStorageError)
	s.disk.Intercept(nil)
	c.createTopic("t", 1)
	expect(t, "offset in the new topic", c.produce("t", batchOf(t, "new")), 0)
}

func TestFsyncNeverAcknowledgesWithoutASync(t *testing.T) {
	s := startServer(t, func(config *Config) { config.Fsync = FsyncNever })
	c := s.dial(t)
	c.createTopic("t", 1)
	syncs := s.countSyncs()
	c.produce("t", batchOf(t, "a"))
	expect(t, "syncs", syncs.Load(), 0)
}

func TestFlushConfigsSyncWhateverTheAcks(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("counted", 1, "flush.messages=3")
	c.createTopic("timed", 1, "flush.ms=1")
	syncs := s.countSyncs()
	for _, want := range []int32{0, 0, 1, 1, 1, 2} {
		ask[*kmsg.ProduceResponse](c, produceRequest("counted", acksLeader, batchOf(t, "a")))
		expect(t, "syncs", syncs.Load(), want)
	}
	for _, want := range []int32{3, 4} {
		ask[*kmsg.ProduceResponse](c, produceRequest("timed", acksLeader, batchOf(t, "a")))
		eventually(t, "flush.ms syncs", func() bool { return syncs.Load() == want })
	}
}
