package producer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/wire"
)

// lossy makes a cluster's connections die just as they are about to answer, after the request has taken effect.
type lossy struct {
	mu     sync.Mutex
	random *rand.Rand
	on     atomic.Bool
	losses atomic.Int64
}

type lossyListener struct {
	net.Listener
	faults *lossy
}

type lossyConn struct {
	net.Conn
	faults *lossy
}

func (l *lossy) listen(network, address string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	return lossyListener{listener, l}, err
}

func (l lossyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return lossyConn{conn, l.faults}, err
}

func (c lossyConn) Write(data []byte) (int, error) {
	c.faults.mu.Lock()
	lost := c.faults.on.Load() && c.faults.random.IntN(12) == 0
	c.faults.mu.Unlock()
	if lost {
		c.faults.losses.Add(1)
		return 0, errors.Join(net.ErrClosed, c.Close())
	}
	return c.Conn.Write(data)
}

func readBack(t *testing.T, seeds []string, count int) (records []*kgo.Record) {
	reader, err := kgo.NewClient(kgo.SeedBrokers(seeds...), kgo.ConsumeTopics("t"))
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	for ctx := patient(t); len(records) < count; {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("after %d of %d records: %v", len(records), count, err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

func TestLostResponsesAndMovingLeadersLoseDoubleAndReorderNothing(t *testing.T) {
	const senders, each = 4, 1500
	for seed, codec := range []wire.Codec{wire.Uncompressed, wire.Snappy, wire.Zstd} {
		t.Run(codec.String(), func(t *testing.T) {
			faults := &lossy{random: rand.New(rand.NewPCG(uint64(seed), 0))}
			cluster := kfake.MustCluster(kfake.NumBrokers(3), kfake.SeedTopics(5, "t"), kfake.ListenFn(faults.listen))
			defer cluster.Close()
			p := newProducer(t, Config{Compression: codec, BatchBytes: 6000, MaxQueuedRecords: 800}, cluster.ListenAddrs()...)
			ctx := patient(t)
			if _, err := p.Partitions(ctx, "t"); err != nil {
				t.Fatal(err)
			}
			faults.on.Store(true)
			var (
				group   sync.WaitGroup
				results [senders][each]Result
			)
			for sender := range senders {
				group.Go(func() {
					for number := range each {
						if number%500 == 250 {
							cluster.ShufflePartitionLeaders()
						}
						value := fmt.Sprintf("%d %d %s", sender, number, strings.Repeat("x", 200))
						err := p.SendAsync(ctx, textRecord{Topic: "t", Key: fmt.Sprint(number % 17), Value: value}, func(result Result, err error) {
							if err != nil || results[sender][number].Topic != "" {
								t.Errorf("record %d of sender %d failed, or had two outcomes: %v", number, sender, err)
							}
							results[sender][number] = result
						})
						if err != nil {
							t.Error(err)
						}
					}
				})
			}
			group.Wait()
			if err := p.Close(ctx); err != nil || faults.losses.Load() == 0 {
				t.Fatalf("Close returned %v after %d losses", err, faults.losses.Load())
			}
			faults.on.Store(false)

			next := map[[2]int]int{} // the least number that may follow, by sender and partition
			for _, record := range readBack(t, cluster.ListenAddrs(), senders*each) {
				var sender, number int
				if _, err := fmt.Sscan(string(record.Value), &sender, &number); err != nil {
					t.Fatal(err)
				}
				stream := [2]int{sender, int(record.Partition)}
				if told := results[sender][number]; number < next[stream] || told != (Result{"t", record.Partition, record.Offset}) {
					t.Fatalf("record %d of sender %d is at %d/%d, after %d; its sender was told %+v",
						number, sender, record.Partition, record.Offset, next[stream]-1, told)
				}
				next[stream] = number + 1
			}
		})
	}
}

func TestAnotherClientReadsEveryPartOfARecord(t *testing.T) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))
	defer cluster.Close()
	config := Config{Compression: wire.Gzip}
	config.Client.Seeds = cluster.ListenAddrs()
	p, err := New(config, JSON[int], Bytes)
	if err != nil {
		t.Fatal(err)
	}
	at, began := time.UnixMilli(1_700_000_000_123), time.Now().Truncate(time.Millisecond)
	for _, record := range []Record[int, []byte]{
		{Topic: "t", Key: 7, Value: []byte{}, Timestamp: at, Headers: []Header{{"a", []byte("1")}, {"a", nil}}},
		{Topic: "t", Key: 8},
	} {
		if err := p.SendAsync(patient(t), record, nil); err != nil {
			t.Fatal(err)
		}
	}
	if err := p.Close(patient(t)); err != nil {
		t.Fatal(err)
	}
	records := readBack(t, cluster.ListenAddrs(), 2)
	if r := records[0]; string(r.Key) != "7" || r.Value == nil || !r.Timestamp.Equal(at) ||
		len(r.Headers) != 2 || string(r.Headers[0].Value) != "1" || r.Headers[1].Key != "a" || r.Headers[1].Value != nil {
		t.Errorf("the first record is %+v", r)
	}
	if r := records[1]; string(r.Key) != "8" || r.Value != nil || r.Timestamp.Before(began) || len(r.Headers) != 0 {
		t.Errorf("the second record is %+v", r)
	}
}
