package broker

// A reply is made in two steps, because a response counts its partitions before it lists them, and in a session only
// the reads tell which belong in it.

import (
	"slices"
	"sync"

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
	// A reply of more partitions than maxUnsizedAnswers outgrows the request's own buffer. It gets
	// answerBytes for each at once, which spares it a dozen copies.
	maxUnsizedAnswers = 256
	answerBytes       = 42
)

var _ reactor.CacheMemo = (*storage.File)(nil)

// fetchAnswer is what a response says of one partition.
type fetchAnswer struct {
	wire.FetchResult
	// region's File is held for the reply, or nil if there are no records or they are in copied.
	region storage.Region
	copied []byte
	// aborted is nil unless the fetch is read_committed.
	aborted []wire.AbortedTransaction
	// Where the client's epoch ended, if it diverged.
	diverged bool
	epoch    int32
	epochEnd int64
}

func (a *fetchAnswer) offsets() partitionOffsets {
	return partitionOffsets{a.HighWatermark, a.LastStableOffset, a.LogStartOffset}
}

// gathering counts what a reply holds so far. It lives on the worker's stack.
type gathering struct {
	request     *reactor.Request
	recordBytes int
	inlineBytes int // of those
	fileRegions int
}

// replyScratch is pooled apart from the fetches. No parked fetch holds one, so one may be as large as any reply needs.
type replyScratch struct {
	answers      []fetchAnswer
	smallRecords []byte
	parts        []reactor.Part
}

var replyScratches = sync.Pool{New: func() any { return new(replyScratch) }}

func (f *fetch) returnScratch() {
	s := f.replyScratch
	clear(s.answers)
	clear(s.parts)
	s.answers, s.smallRecords, s.parts, f.replyScratch = s.answers[:0], s.smallRecords[:0], s.parts[:0], nil
	replyScratches.Put(s)
}

func (f *fetch) reply(request *reactor.Request) {
	f.replyScratch = replyScratches.Get().(*replyScratch)
	defer f.returnScratch()
	f.gather(request)
	var sessionID int32
	if f.session != nil {
		sessionID = f.session.id
	} else if f.opener != nil {
		sessionID = f.openSession()
	}

	header := f.header(request)
	if len(f.answers) > maxUnsizedAnswers {
		header = slices.Grow(header, len(f.answers)*answerBytes)
	}
	response := wire.BeginSessionFetchResponse(header, f.version, sessionID, len(f.topics))
	answers := f.answers
	for _, topic := range f.topics {
		response.Topic(topic)
		for i := range topic.Partitions {
			f.encode(&response, &answers[i])
		}
		answers = answers[topic.Partitions:]
	}
	if len(f.parts) == 0 {
		f.later.Send(response.End())
		return
	}
	f.parts = append(f.parts, reactor.Part{Bytes: response.End()})
	f.later.SendParts(f.parts)
}

// refuse answers with an error of the session.
func (f *fetch) refuse(request *reactor.Request, code wire.ErrorCode) {
	response := wire.BeginFetchResponse(f.header(request), f.version, code, 0)
	f.later.Send(response.End())
}

func (f *fetch) header(request *reactor.Request) []byte {
	return wire.AppendResponseHeader(request.Buffer(), wire.Fetch, f.version, f.correlationID)
}

// gather reads every partition into f.answers. Those of which a session has no news are left out, and f.topics then
// counts the rest.
func (f *fetch) gather(request *reactor.Request) {
	tally := gathering{request: request}
	if f.session == nil {
		f.answers = slices.Grow(f.answers, len(f.partitions))
	}
	partitions := f.partitions
	for t := range f.topics {
		topic, before := &f.topics[t], len(f.answers)
		for i := range topic.Partitions {
			at := len(f.answers)
			f.answers = append(f.answers, f.answer(&tally, &partitions[i]))
			if remembered := partitions[i].remembered; remembered != nil && !remembered.note(&f.answers[at]) {
				f.answers = f.answers[:at]
			}
		}
		partitions, topic.Partitions = partitions[topic.Partitions:], len(f.answers)-before
	}
	if f.session != nil {
		f.topics = slices.DeleteFunc(f.topics, func(topic wire.TopicHeader) bool { return topic.Partitions == 0 })
	}
	f.broker.fetchedBytes.Add(uint64(tally.recordBytes))
}

func (f *fetch) answer(tally *gathering, partition *fetchPartition) fetchAnswer {
	if partition.diverged {
		return divergedAnswer(partition)
	}
	if tally.fileRegions == maxFileRegions {
		f.maxBytes = 0
	}
	index := partition.wanted.Index
	region, code := f.read(partition, tally.recordBytes)
	length := int(region.Length)
	result := wire.FetchResult{Index: index, HighWatermark: region.EndOffset, LastStableOffset: region.StableOffset, LogStartOffset: region.StartOffset}
	answer := fetchAnswer{FetchResult: result, region: region}
	if f.committed {
		answer.aborted = append([]wire.AbortedTransaction{}, f.aborted...)
	}
	switch {
	case code != wire.None:
		return failedAnswer(index, code)
	case length == 0:
	case length <= min(maxInlineRegionBytes, maxInlineBytes-tally.inlineBytes):
		if err := f.copyRecords(tally.request, &answer); err != nil {
			return failedAnswer(index, codeOf(err))
		}
		tally.inlineBytes += length
	default:
		tally.fileRegions++
	}
	tally.recordBytes += length
	return answer
}

// copyRecords trades an answer's file for a copy of its records.
func (f *fetch) copyRecords(request *reactor.Request, answer *fetchAnswer) (err error) {
	region, length := answer.region, int(answer.region.Length)
	defer region.File.Release()
	answer.region.File = nil
	if length >= minBorrowedBytes {
		answer.copied, err = region.AppendTo(request.Borrow(length)[:0])
		return err
	}
	start := len(f.smallRecords)
	f.smallRecords, err = region.AppendTo(f.smallRecords)
	answer.copied = f.smallRecords[start:]
	return err
}

func divergedAnswer(partition *fetchPartition) fetchAnswer {
	answer := fetchAnswer{diverged: true}
	answer.epoch, answer.epochEnd = partition.log.EndOfEpoch(partition.wanted.LastFetchedEpoch)
	stable := partition.log.StableOffset()
	start, end := partition.log.Offsets()
	answer.FetchResult = wire.FetchResult{Index: partition.wanted.Index, HighWatermark: end, LastStableOffset: stable, LogStartOffset: start}
	return answer
}

func failedAnswer(index int32, code wire.ErrorCode) fetchAnswer {
	return fetchAnswer{FetchResult: wire.FetchResult{Index: index, Error: code, HighWatermark: unknown, LastStableOffset: unknown, LogStartOffset: unknown}}
}

func (f *fetch) encode(response *wire.FetchResponse, answer *fetchAnswer) {
	if answer.diverged {
		response.DivergedPartition(answer.FetchResult, answer.epoch, answer.epochEnd)
		return
	}
	region, length := &answer.region, int(answer.region.Length)
	response.CommittedPartition(answer.FetchResult, answer.aborted, length)
	switch {
	case region.File != nil:
		f.parts = append(f.parts, reactor.Part{Bytes: response.Cut(), File: region.File, Offset: region.Position, Length: region.Length})
	case length >= minBorrowedBytes:
		f.parts = append(f.parts, reactor.Part{Bytes: response.Cut()}, reactor.Part{Bytes: answer.copied})
	default:
		copy(response.Records(length), answer.copied)
	}
}
