package broker

// Fetch, v4-18. It sends whole batches only.
//
// A fetch that finds too little is parked. It then holds no worker, frame or
// file: it watches its logs, and looks again after each append. One that
// continues a session leaves the watching to that: see fetch_session.go.

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/decoding"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// fetchBytesCeiling leaves room for headers in a frame's 32-bit length.
	fetchBytesCeiling = 1 << 30
	// maxFetchEntries bounds the topics and partitions of one request, and so
	// what it makes us build. Past it, the connection closes. A small memory limit lowers it.
	maxFetchEntries = 100_000
	// maxWatchedPartitions bounds the memory of all parked fetches, at about 100
	// bytes for each topic and partition that they name. Past it, a fetch is
	// answered at once with what there is.
	maxWatchedPartitions = 250_000

	// readCommitted is the isolation level that stops at the last stable offset.
	readCommitted = 1
)

// fetch is one Fetch request, copied out of its frame. It belongs to the worker
// that runs the handler or a resume, except for the fields that Wake uses.
type fetch struct {
	broker        *Broker
	later         dispatch.Later
	version       int16
	correlationID int32
	minBytes      int
	maxBytes      int
	deadline      time.Time
	committed     bool // its isolation level is readCommitted
	watching      bool // its own logs
	waiting       bool // it has been parked

	opener  *sessionOwner // set if it asks for a session
	session *fetchSession // set if it continues one

	topics     []wire.TopicHeader // their names point into names, or into the session
	names      []byte
	partitions []fetchPartition // of all topics, in order

	aborted []wire.AbortedTransaction // of the latest read

	*replyScratch // nil until the reply is made

	resume func(*reactor.Request, reactor.WakeReason) // f.look, bound once

	// Any goroutine.
	waker    atomic.Pointer[reactor.Waker]
	appended atomic.Bool // since the last look began
}

type fetchPartition struct {
	wanted     wire.FetchPartition
	log        *storage.Log      // nil if the request is at fault, and then code says how
	remembered *sessionPartition // nil in a full fetch
	code       wire.ErrorCode
	// A power cut took records that the client read in its last epoch. The reply says so, and has no records.
	diverged bool
}

func findPartition(topic *storage.Topic, err error, wanted wire.FetchPartition) fetchPartition {
	partition := fetchPartition{wanted: wanted}
	if err == nil {
		partition.log, err = findLog(topic, wanted.Index, max(wanted.CurrentLeaderEpoch, unknown))
	}
	if err == nil && wanted.LastFetchedEpoch >= 0 {
		err = partition.checkHistory()
	}
	partition.code = codeOf(err)
	return partition
}

// checkHistory compares the client's last epoch with the log's.
func (p *fetchPartition) checkHistory() error {
	_, epochEnd := p.log.EndOfEpoch(p.wanted.LastFetchedEpoch)
	if epochEnd == unknown {
		p.log = nil
		return storage.ErrOffsetOutOfRange
	}
	start, _ := p.log.Offsets()
	p.diverged = p.wanted.Offset > epochEnd && p.wanted.Offset >= start
	return nil
}

var fetches sync.Pool

func (b *Broker) fetch(call *dispatch.Call) {
	request, err := wire.ReadFetchRequest(call.Body, call.Header.Version)
	if err != nil {
		call.Malformed(err)
		return
	}
	f, reused := fetches.Get().(*fetch)
	if !reused {
		f = new(fetch)
		f.resume = f.look
	}
	f.broker, f.version, f.correlationID = b, call.Header.Version, call.Header.CorrelationID
	f.later, f.committed = call.Later(), request.IsolationLevel == readCommitted
	f.maxBytes = min(max(0, int(request.MaxBytes)), b.config.MaxFetchBytes)
	f.minBytes = min(int(request.MinBytes), f.maxBytes)
	f.deadline = time.Now().Add(time.Duration(request.MaxWaitMillis) * time.Millisecond)
	maxEntries := min(maxFetchEntries, decoding.MaxElements(call.Listener()))

	if request.SessionEpoch != openingEpoch && request.SessionEpoch != sessionlessEpoch {
		if code := f.continueSession(&request, ownerOf(call), maxEntries); code != wire.None {
			f.refuse(call.Request, code)
			f.recycle()
			return
		}
	} else {
		if err := f.copyPartitions(&request, maxEntries); err != nil {
			call.Malformed(err)
			return
		}
		if request.SessionID != 0 {
			b.closeSession(request.SessionID, ownerOf(call))
		}
		if request.SessionEpoch == openingEpoch {
			f.opener = new(ownerOf(call))
		}
	}
	f.look(call.Request, reactor.Woken)
}

func (f *fetch) copyPartitions(request *wire.FetchRequest, maxEntries int) error {
	for range request.Topics {
		named := request.NextTopic()
		if len(f.topics)+len(f.partitions)+named.Partitions >= maxEntries {
			return fmt.Errorf("the request names more than %d topics and partitions%s", maxEntries, decoding.Advice(maxEntries, maxFetchEntries))
		}
		topic, topicErr := f.broker.topicOf(named, f.version)
		start := len(f.names)
		f.names = append(f.names, named.Name...)
		named.Name = f.names[start:]
		f.topics = append(f.topics, named)

		f.partitions = slices.Grow(f.partitions, named.Partitions)
		for range named.Partitions {
			f.partitions = append(f.partitions, findPartition(topic, topicErr, request.NextPartition()))
		}
	}
	return nil
}

// look answers the fetch if it can or must, and parks it otherwise.
func (f *fetch) look(request *reactor.Request, reason reactor.WakeReason) {
	look := (*fetch).lookAtAll
	if f.session != nil {
		look = (*fetch).lookInSession
	}
	if parked := look(f, request, reason); !parked {
		f.recycle()
	}
}

func (f *fetch) lookAtAll(request *reactor.Request, reason reactor.WakeReason) (parked bool) {
	for reason == reactor.Woken {
		f.appended.Store(false)
		remaining := time.Until(f.deadline)
		if remaining <= 0 || f.hasEnough() {
			break
		}
		if f.watching {
			f.park(request, remaining)
			return true
		}
		if !f.watch() { // and look again, for what came before the watch
			break
		}
	}
	f.unwatch()
	f.reply(request)
	return false
}

// hasEnough reports whether there is no reason to wait. It keeps no region for
// the reply: a fetch of many partitions would hold as many files open.
func (f *fetch) hasEnough() bool {
	total := 0
	for i := range f.partitions {
		partition := &f.partitions[i]
		if partition.diverged {
			return true
		}
		if f.minBytes > 0 && partition.log != nil && f.caughtUp(partition) {
			continue
		}
		if f.minBytes <= wire.BatchHeaderSize {
			return true // any batch will do, so only the reply has to find it
		}
		region, code := f.read(partition, total)
		if region.File != nil {
			region.File.Release()
		}
		total += int(region.Length)
		if code != wire.None || region.More || total >= f.minBytes {
			return true
		}
	}
	return f.minBytes <= 0 || len(f.partitions) == 0 && f.session == nil
}

func (f *fetch) caughtUp(partition *fetchPartition) bool {
	if f.committed {
		return partition.log.CaughtUpCommitted(partition.wanted.Offset)
	}
	return partition.log.CaughtUp(partition.wanted.Offset)
}

// read finds a partition's region, given how many bytes come before it in the response.
func (f *fetch) read(partition *fetchPartition, total int) (storage.Region, wire.ErrorCode) {
	if partition.log == nil {
		return storage.Region{}, partition.code
	}
	limit := max(0, min(int(partition.wanted.MaxBytes), f.maxBytes-total))
	var aborted *[]wire.AbortedTransaction
	if f.committed {
		aborted = &f.aborted
	}
	// The first batch of a response comes whatever its size, or a consumer could be stuck on it.
	region, err := partition.log.ReadCommitted(partition.wanted.Offset, limit, total == 0, aborted)
	code := codeOf(err)
	if code == wire.UnknownTopicOrPartition && f.version >= firstTopicIDVersion {
		code = wire.UnknownTopicID // deleted while we waited
	}
	return region, code
}

// entriesFor weighs what a parked fetch or a session keeps. Topics count too, and so do long names.
func entriesFor(topics, partitions, nameBytes int) int {
	const nameBytesPerEntry = 128
	return topics + partitions + nameBytes/nameBytesPerEntry
}

func (f *fetch) entries() int { return entriesFor(len(f.topics), len(f.partitions), len(f.names)) }

// watch reports false if too much is being watched already.
func (f *fetch) watch() bool {
	if f.broker.watchedPartitions.Add(int64(f.entries())) > maxWatchedPartitions {
		f.broker.watchedPartitions.Add(-int64(f.entries()))
		return false
	}
	for i := range f.partitions {
		f.partitions[i].log.Watch(f)
	}
	f.watching = true
	return true
}

// unwatch ends all calls of Wake, since logs make them under their lock.
func (f *fetch) unwatch() {
	if !f.watching {
		return
	}
	for i := range f.partitions {
		f.partitions[i].log.Unwatch(f)
	}
	f.watching = false
	f.broker.watchedPartitions.Add(-int64(f.entries()))
}

// park and Wake each write their own field and then read the other's, so at
// least one of them sees an append that races with parking.
func (f *fetch) park(request *reactor.Request, timeout time.Duration) {
	if !f.waiting {
		f.waiting = true
		f.broker.waitingFetches.Add(1)
	}
	waker := request.Wait(timeout, f.resume)
	f.waker.Store(waker)
	if f.appended.Load() {
		waker.Wake()
	}
}

// Wake is called by a watched log, or by the session, when there may be more to send.
func (f *fetch) Wake() {
	f.appended.Store(true)
	if waker := f.waker.Load(); waker != nil {
		waker.Wake()
	}
}

// recycle ends a fetch that has been answered, and that nothing can wake any more.
func (f *fetch) recycle() {
	if f.waiting {
		f.broker.waitingFetches.Add(-1)
	}
	if cap(f.partitions)+cap(f.topics) > maxPooledPartitions || cap(f.names) > maxInlineRegionBytes {
		return
	}
	clear(f.topics)
	clear(f.partitions)
	*f = fetch{resume: f.resume, topics: f.topics[:0], names: f.names[:0], partitions: f.partitions[:0]}
	fetches.Put(f)
}
