package producer

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

func TestBatchLingers(t *testing.T) {
	const linger = 100 * time.Millisecond
	r := newRig(t, Config{Linger: linger}, 0)
	for offset := range int64(2) {
		began := time.Now()
		r.send(0, "a")
		request := r.brokers.Next()
		if waited := time.Since(began); waited < linger {
			t.Errorf("it was sent after %v", waited)
		}
		answer(request, offset)
		r.expectOffsets(offset)
	}
}

func TestFullBatchAndSynchronousSendDoNotLinger(t *testing.T) {
	r := newRig(t, Config{Linger: time.Hour, DeliveryTimeout: 2 * time.Hour, BatchBytes: 300}, 0)
	padding := strings.Repeat(" ", 99)
	r.send(0, "a"+padding, "b"+padding)
	r.brokers.ExpectNone()
	r.send(0, "c"+padding)
	answer(r.expect("n0 p0 e0 s0 a       ,b       "), 0)
	r.brokers.ExpectNone()
	go func() {
		result, err := r.Send(t.Context(), textRecord{Topic: "t", Value: "d"})
		r.outcomes <- outcome{result, err}
	}()
	request := r.expect("n0 p0 e0 s2 c       ,d")
	r.expectOffsets(0, 1)
	answer(request, 2)
	if sum := r.outcome().result.Offset + r.outcome().result.Offset; sum != 2+3 {
		t.Errorf("the offsets add up to %d", sum)
	}
}

func TestOneRequestPerBrokerAndBrokersInParallel(t *testing.T) {
	r := newRig(t, Config{Linger: time.Minute}, 0, 1, 0, 1)
	r.brokers.SetLeaders("u", 0, 0)
	for partition, value := range []string{"a", "b", "c", "d"} {
		r.send(int32(partition), value)
	}
	if err := r.SendAsync(patient(t), textRecord{Topic: "u", Value: "e"}, nil); err != nil {
		t.Fatal(err)
	}
	r.hurry()
	requests := []string{"n0 p0 e0 s0 a p2 e0 s0 c p0 e0 s0 e", "n1 p1 e0 s0 b p3 e0 s0 d"}
	first, second := r.expect(requests...), r.expect(requests...) // both before either is answered
	answer(first, 0)
	answer(second, 0)
	if err := r.Flush(patient(t)); err != nil || r.brokers.Accepted(0) != 1 || r.brokers.Accepted(1) != 1 {
		t.Errorf("Flush returned %v after %d and %d connections", err, r.brokers.Accepted(0), r.brokers.Accepted(1))
	}
}

func TestCodecsAreApplied(t *testing.T) {
	for _, codec := range []wire.Codec{wire.Gzip, wire.Snappy, wire.LZ4, wire.Zstd} {
		r := newRig(t, Config{Compression: codec}, 0)
		for i, size := range []int{inlineCompressionBytes / 2, inlineCompressionBytes * 2} {
			r.send(0, strings.Repeat("x", size))
			request := r.expect(fmt.Sprintf("n0 p0 e0 s%d xxxxxxxx", i))
			batch := wire.Batch(request.Body.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records)
			if batch.Codec() != codec || len(batch) > size/4 {
				t.Errorf("%v: %d bytes became a %v batch of %d", codec, size, batch.Codec(), len(batch))
			}
			answer(request, 0)
		}
	}
}

func TestMurmur2MatchesKafkasVectors(t *testing.T) {
	for key, want := range map[string]int32{
		"21": -973932308, "foobar": -790332482, "a-little-bit-long-string": -985981536, "a-little-bit-longer-string": -1486304829,
		"lkjh234lh9fiuh90y23oiuhsafujhadof229phr9h19h89h8": -58897971, "abc": 479470107,
	} {
		if got := int32(murmur2([]byte(key))); got != want {
			t.Errorf("%q hashes to %d, want %d", key, got, want)
		}
	}
	// The sign bit is masked off, which is not the absolute value: that would give 308.
	if got := HashKey("", []byte("21"), nil, 1000); got != 340 {
		t.Errorf("got partition %d, want 340", got)
	}
	if HashKey("", []byte{}, nil, 3) == Sticky || HashKey("", nil, nil, 3) != Sticky {
		t.Error("an empty key is to be hashed, and only a null one is not")
	}
}

func TestRecordsWithoutAKeyStickForABatchAndAvoidLeaderlessPartitions(t *testing.T) {
	const perBatch, batches = 10, 30
	r := newRig(t, Config{Acks: AcksNone, BatchBytes: wire.BatchHeaderSize + perBatch*(17+deltaBytes)}, 0, client.NoLeader, 1, 0)
	var partitions []int32
	for range perBatch * batches {
		result, err := r.Send(patient(t), textRecord{Topic: "t", Value: "ten bytes!"})
		if err != nil {
			t.Fatal(err)
		}
		partitions = append(partitions, result.Partition)
	}
	for i := 1; i < len(partitions); i++ {
		if moved := partitions[i] != partitions[i-1]; moved != (i%perBatch == 0) || partitions[i] == 1 {
			t.Fatalf("record %d breaks the pattern: %v", i, partitions)
		}
	}
}

func TestCustomPartitioner(t *testing.T) {
	byLength := func(_ string, _, value []byte, _ int32) int32 { return int32(len(value)) }
	r := newRig(t, Config{Acks: AcksNone, Partitioner: byLength}, 0, 0, 0)
	if result, err := r.Send(patient(t), textRecord{Topic: "t", Value: "ab"}); err != nil || result != (Result{"t", 2, -1}) {
		t.Errorf("got %+v, %v", result, err)
	}
	_, err := r.Send(patient(t), textRecord{Topic: "t", Value: "abc"})
	expectError(t, err, ErrNoSuchPartition)
}
