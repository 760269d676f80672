package limits

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const storage = "handlers/broker/internal/storage/"

var recordTrials = map[string]func(*trial){
	"Batch, as sent": func(x *trial) {
		x.serveTopic(1)
		x.bothSides(func(n int) error { return x.dial().produce(x.batchOfSize(n, wire.Uncompressed)) })
	},
	"Batch, decompressed": func(x *trial) {
		x.serveTopic(1)
		codecs := []wire.Codec{wire.Zstd}
		if x.budget == smallBudget {
			codecs = append(codecs, wire.Gzip, wire.Snappy, wire.LZ4)
		}
		for _, codec := range codecs {
			x.bothSides(func(n int) error { return x.dial().produce(x.batchOfSize(wire.BatchHeaderSize+n, codec)) })
		}
	},
	"Window of a zstd frame": func(x *trial) {
		x.serveTopic(1)
		x.bothSides(func(n int) error { return x.dial().produce(x.batchWithWindow(n)) })
	},
	"Record in a compressed batch": func(x *trial) {
		x.serveTopic(1, x.lower(5000))
		const lengthBytes = 2
		x.bothSides(func(n int) error {
			return x.dial().produce(x.batchOfSize(wire.BatchHeaderSize+lengthBytes+n, wire.Gzip))
		})
	},
	"Errors with a message in a Produce response": func(x *trial) {
		x.serveTopic(x.limit + 1)
		x.capped(func(n int) int {
			request := produceRequest(slices.Repeat([][]byte{[]byte("not a batch")}, n)...)
			partitions := mustAsk[*kmsg.ProduceResponse](x, x.dial(), request).Topics[0].Partitions
			return count(partitions, func(p kmsg.ProduceResponseTopicPartition) bool { return p.ErrorMessage != nil })
		})
	},
	"Faulty records named in a Produce response": func(x *trial) {
		x.definedIn("handlers/broker/produce.go", "maxRecordErrors")
		x.triedIn("cmd/headgate/e2e/broker/record_errors_test.go", "TestARefusalNamesAllItsFaultyRecordsOrNone")
	},
	"Records in a Fetch response": func(x *trial) {
		const batchBytes = 1 << 20
		x.serveTopic(1)
		c, batch, batches := x.dial(), x.batchOfSize(batchBytes, wire.Uncompressed), x.limit/batchBytes
		x.must(c.produce(x.batchOfSize(batchBytes+1, wire.Uncompressed)))
		for range batches + 1 {
			x.must(c.produce(batch))
		}
		// From offset 1 the batches fill the limit exactly. From 0 the last is one byte over.
		for offset, want := range []int{batches - 1, batches} {
			records := mustAsk[*kmsg.FetchResponse](x, c, fetchRequest(int64(offset), 0)).Topics[0].Partitions[0].RecordBatches
			if whole := wholeBatches(records); len(records) > x.limit || whole != want {
				x.Errorf("from offset %d: %d bytes with %d whole batches, want %d", offset, len(records), whole, want)
			}
		}
	},
	"Partitions that a Fetch response sends from files": func(x *trial) {
		x.serveTopic(x.limit + 1)
		x.must(x.dial().produce(slices.Repeat([][]byte{x.batchOfSize(32<<10+1, wire.Uncompressed)}, x.limit+1)...))
		x.capped(func(n int) int {
			partitions := mustAsk[*kmsg.FetchResponse](x, x.dial(), fetchRequest(0, firstPartitions(n)...)).Topics[0].Partitions
			return count(partitions, func(p kmsg.FetchResponseTopicPartition) bool { return len(p.RecordBatches) > 0 })
		})
	},
	"Topics and partitions of all waiting fetches": func(x *trial) {
		const each = 30_000
		x.serveTopic(1)
		poll := func(entries int) *client {
			c, request := x.dial(), fetchRequest(0, slices.Repeat([]int32{0}, entries-1)...)
			request.MaxWaitMillis, request.MinBytes = math.MaxInt32, 1
			c.send(request)
			return c
		}
		left, waiting := x.limit, 0
		for ; left > each; left -= each {
			poll(each)
			waiting++
			x.waitForMetric(waiting, "headgate_waiting_fetches")
		}
		x.must(poll(left + 1).awaitAnswer())
		poll(left)
		x.waitForMetric(waiting+1, "headgate_waiting_fetches")
	},
	"Fetch sessions": func(x *trial) {
		x.serveTopic(1, x.lower(20))
		c := x.dial()
		for range x.limit {
			x.expectSession(c, 2, true)
		}
		x.expectSession(c, 2, false)
	},
	"Topics and partitions of all fetch sessions": func(x *trial) {
		const each = 1000
		x.serveTopic(each)
		c, left := x.dial(), x.limit
		for ; left > each; left -= each {
			x.expectSession(c, each, true)
		}
		x.expectSession(c, left+1, false)
		x.expectSession(c, left, true)
		x.waitForMetric(x.limit, "headgate_fetch_session_partitions")
	},
	"Producers remembered by a partition": func(x *trial) {
		x.definedIn(storage+"producers.go", "maxProducers")
		x.triedIn(storage+"limits_test.go", "TestIdlestProducersAreForgottenAtTheLimit")
	},
	"Leader epochs remembered by a partition": func(x *trial) {
		x.definedIn(storage+"leader_epoch.go", "maxEpochs")
		x.triedIn(storage+"leader_epoch_test.go", "TestEpochHistoryForgetsItsOldestEntries")
	},
	"Memory for the producers of all partitions": func(x *trial) {
		x.definedIn(storage+"config.go", "DefaultMaxProducerStateBytes")
		x.triedIn("cmd/headgate/e2e/limits/state_test.go", "TestManyProducersStayWithinTheBudget")
	},
	"Memory for the keys in a pass of compaction": func(x *trial) {
		x.definedIn(storage+"config.go", "DefaultCompactionBytes")
		x.triedIn(storage+"limits_test.go", "TestCompactionTakesMorePassesForMoreKeys")
	},
	"Partitions syncing at once": func(x *trial) {
		x.definedIn(storage+"sync.go", "maxConcurrentSyncs")
		x.triedIn(storage+"limits_test.go", "TestSyncsBeyondTheLimitWait")
	},
	"Open log files": func(x *trial) {
		x.derivedDefault = true
		x.definedIn(storage+"config.go", "most")
		x.serveTopic(17, x.lower(16))
		for _, partitions := range []int{x.limit, x.limit + 1} {
			x.must(x.dial().produce(slices.Repeat([][]byte{x.batchOfSize(100, wire.Uncompressed)}, partitions)...))
			x.waitForMetric(x.limit, "headgate_log_open_files")
		}
	},
}

// batchOfSize returns a batch of one record that has this size before it is compressed.
func (x *trial) batchOfSize(size int, codec wire.Codec) []byte {
	var builder wire.BatchBuilder
	now, value := time.Now().UnixMilli(), make([]byte, size)
	fit(size, func(padding int) int {
		value = value[:padding]
		return builder.SizeWith(now, nil, value, wire.Headers{})
	})
	builder.Add(now, nil, value, wire.Headers{})
	batch, err := builder.Finish(codec)
	x.must(err)
	return batch
}

// batchWithWindow returns a small zstd batch that asks for a window of at least that size.
func (x *trial) batchWithWindow(size int) []byte {
	var batch kmsg.RecordBatch
	x.must(batch.ReadFrom(x.batchOfSize(100, wire.Uncompressed)))
	// By RFC 8878: the magic, no flags, a window of 2^exponent plus some eighths of that, and a last, raw block.
	exponent := bits.Len(uint(size)) - 1
	eighth := 1 << exponent / 8
	window := (exponent-10)<<3 + (size-1<<exponent+eighth-1)/eighth
	frame := binary.LittleEndian.AppendUint16([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, byte(window)}, uint16(len(batch.Records)<<3|1))
	frame = append(frame, 0)
	batch.Attributes, batch.Records, batch.Length = int16(wire.Zstd), slices.Concat(frame, batch.Records), batch.Length+int32(len(frame))
	const checkedFrom = 21
	batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}

func wholeBatches(records []byte) (whole int) {
	for ; ; whole++ {
		batch, rest, err := wire.NextBatch(records)
		if err != nil || batch == nil {
			return whole
		}
		records = rest
	}
}

// produceRequest writes a batch to each of the first partitions.
func produceRequest(batches ...[]byte) *kmsg.ProduceRequest {
	partitions := make([]kmsg.ProduceRequestTopicPartition, len(batches))
	for i, batch := range batches {
		partitions[i] = kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: batch}
	}
	return &kmsg.ProduceRequest{Version: 8, Acks: 1, Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: partitions}}}
}

func (c *client) produce(batches ...[]byte) error {
	response, err := ask[*kmsg.ProduceResponse](c, produceRequest(batches...))
	for i := 0; err == nil && i < len(batches); i++ {
		err = errorOf(response.Topics[0].Partitions[i].ErrorCode)
	}
	return err
}

func fetchRequest(offset int64, indexes ...int32) *kmsg.FetchRequest {
	partitions := make([]kmsg.FetchRequestTopicPartition, len(indexes))
	for i, index := range indexes {
		partitions[i] = kmsg.FetchRequestTopicPartition{Partition: index, FetchOffset: offset, PartitionMaxBytes: math.MaxInt32}
	}
	return &kmsg.FetchRequest{Version: 4, ReplicaID: -1, MaxBytes: math.MaxInt32, Topics: []kmsg.FetchRequestTopic{{Topic: topic, Partitions: partitions}}}
}

// expectSession asks for a session of one topic and its partitions. It continues one that is granted, since only then
// does that take all its memory.
func (x *trial) expectSession(c *client, entries int, granted bool) {
	x.Helper()
	request := fetchRequest(0, firstPartitions(entries-1)...)
	request.Version = 7
	id := mustAsk[*kmsg.FetchResponse](x, c, request).SessionID
	if (id != 0) != granted {
		x.Fatalf("a session of %d entries got the id %d", entries, id)
	}
	if granted {
		next := &kmsg.FetchRequest{Version: 7, ReplicaID: -1, SessionID: id, SessionEpoch: 1}
		x.must(wire.ErrorCode(mustAsk[*kmsg.FetchResponse](x, c, next).ErrorCode).Err())
	}
}

func firstPartitions(n int) []int32 {
	indexes := make([]int32, n)
	for i := range indexes {
		indexes[i] = int32(i)
	}
	return indexes
}

func count[T any](items []T, matches func(T) bool) (matching int) {
	for _, item := range items {
		if matches(item) {
			matching++
		}
	}
	return matching
}
