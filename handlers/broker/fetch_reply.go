package broker

import (
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// maxInlineRegionBytes is the size up to which copying a region into the
	// reply is cheaper than a sendfile of its own.
	maxInlineRegionBytes = 32 << 10
	// minBorrowedBytes is the size from which such a copy gets recycled memory of its own.
	minBorrowedBytes = 512
	// maxInlineBytes bounds the copies in one reply. The rest goes from files.
	maxInlineBytes = 1 << 20
	// maxFileRegions bounds the files that one reply keeps open until it is sent.
	// Past it the reply counts as full, and the consumer's next fetch gets the rest.
	maxFileRegions = 64
)

var _ reactor.CacheMemo = (*storage.File)(nil)

// fetchReply is a response being written. It lives on the worker's stack.
type fetchReply struct {
	wire.FetchResponse
	request     *reactor.Request
	recordBytes int // so far
	inlineBytes int // of those
	fileRegions int
}

func (f *fetch) reply(request *reactor.Request) {
	header := wire.AppendResponseHeader(request.Buffer(), wire.Fetch, f.version, f.correlationID)
	reply := fetchReply{FetchResponse: wire.BeginFetchResponse(header, f.version, wire.None, len(f.topics)), request: request}
	partitions := f.partitions
	for _, topic := range f.topics {
		reply.Topic(topic)
		for i := range topic.Partitions {
			f.addPartition(&reply, &partitions[i])
		}
		partitions = partitions[topic.Partitions:]
	}
	f.broker.fetchedBytes.Add(uint64(reply.recordBytes))

	if len(f.parts) == 0 {
		f.later.Send(reply.End())
		return
	}
	f.parts = append(f.parts, reactor.Part{Bytes: reply.End()})
	f.later.SendParts(f.parts)
}

func (f *fetch) addPartition(reply *fetchReply, partition *fetchPartition) {
	if partition.diverged {
		reply.addDivergence(partition)
		return
	}
	if reply.fileRegions == maxFileRegions {
		f.maxBytes = 0
	}
	region, code := f.read(partition, reply.recordBytes)
	length := int(region.Length)
	// Without transactions, the last stable offset is the high watermark.
	result := wire.FetchResult{Index: partition.index, HighWatermark: region.EndOffset, LastStableOffset: region.EndOffset, LogStartOffset: region.StartOffset}
	switch {
	case code != wire.None:
		reply.addFailure(partition.index, code)
	case length == 0:
		reply.Partition(result, 0)
	case length <= min(maxInlineRegionBytes, maxInlineBytes-reply.inlineBytes):
		f.addCopy(reply, result, region)
	default:
		reply.Partition(result, length)
		reply.recordBytes += length
		reply.fileRegions++
		f.parts = append(f.parts, reactor.Part{Bytes: reply.Cut(), File: region.File, Offset: region.Position, Length: region.Length})
	}
}

func (f *fetch) addCopy(reply *fetchReply, result wire.FetchResult, region storage.Region) {
	defer region.File.Release()
	before, length := reply.FetchResponse, int(region.Length)
	reply.Partition(result, length)
	var records []byte
	borrowed := length >= minBorrowedBytes
	if borrowed {
		records = reply.request.Borrow(length)
	} else {
		records = reply.Records(length)
	}
	if _, err := region.AppendTo(records[:0]); err != nil {
		reply.FetchResponse = before
		reply.addFailure(result.Index, codeOf(err))
		return
	}
	if borrowed {
		f.parts = append(f.parts, reactor.Part{Bytes: reply.Cut()}, reactor.Part{Bytes: records})
	}
	reply.recordBytes += length
	reply.inlineBytes += length
}

func (r *fetchReply) addDivergence(partition *fetchPartition) {
	epoch, epochEnd := partition.log.EndOfEpoch(partition.lastEpoch)
	start, end := partition.log.Offsets()
	r.DivergedPartition(wire.FetchResult{Index: partition.index, HighWatermark: end, LastStableOffset: end, LogStartOffset: start}, epoch, epochEnd)
}

func (r *fetchReply) addFailure(index int32, code wire.ErrorCode) {
	r.Partition(wire.FetchResult{Index: index, Error: code, HighWatermark: unknown, LastStableOffset: unknown, LogStartOffset: unknown}, 0)
}
