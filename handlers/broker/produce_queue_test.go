package broker

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
)

func TestACrowdOfSmallProducesSharesWrites(t *testing.T) {
	for _, acks := range []int16{acksLeader, acksAll} {
		s := startServer(t)
		c := s.dial(t)
		c.createTopic("t", 1)
		c.produce("t", batchOf(t, "first"))
		var writes atomic.Int32
		release := make(chan struct{})
		s.disk.Intercept(func(call simulated.Call) error {
			if call.Operation == simulated.WriteFile && strings.HasSuffix(call.Path, ".log") {
				writes.Add(1)
				<-release
			}
			return nil
		})
		crowd := make([]*connection, 60)
		for i := range crowd {
			crowd[i] = s.dial(t)
			crowd[i].send(produceRequest("t", acks, fromProducer(batchOf(t, strconv.Itoa(i)), int64(i), 0, 0)))
			if i == 0 {
				eventually(t, "the first write", func() bool { return writes.Load() == 1 })
			}
		}
		eventually(t, "the crowd to wait for workers", func() bool {
			stats := s.reactor.Stats()
			return stats.QueuedRequests == len(crowd)-stats.Workers
		})
		close(release)

		values := make([]string, len(crowd))
		for i, producer := range crowd {
			values[receive[*kmsg.ProduceResponse](producer).Topics[0].Partitions[0].BaseOffset-1] = strconv.Itoa(i)
		}
		// A worker that was preempted may leave the others with less company, so the count is not exact.
		expect(t, "fewer writes than requests", int(writes.Load()) < len(crowd), true)
		remains := s.disk.AfterKill()
		if acks == acksAll {
			remains = s.disk.AfterPowerCut(0)
		}
		s.restartOn(t, remains)
		expect(t, "log", valuesIn(t, s.dial(t).fetch("t", 1).RecordBatches), strings.Join(values, " "))
	}
}
