package broker

// Fetch, v4-17. It sends whole batches only, and declines fetch sessions.
//
// A fetch that finds too little is parked. It then holds no worker, frame or
// file: it watches its logs, and looks again after each append.

import (
	"fmt"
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
	watching      bool

	topics     []wire.TopicHeader // their names point into names
	names      []byte
	partitions []fetchPartition // of all topics, in order
	parts      []reactor.Part   // scratch for the reply

	resume func(*reactor.Request, reactor.WakeReason) // f.look, bound once

	// Any goroutine.
	waker    atomic.Pointer[reactor.Waker]
	appended atomic.Bool // since the last look began
}

type fetchPartition struct {
	log      *storage.Log // nil if the request is at fault, and then code says how
	offset   int64
	index    int32
	maxBytes int32
	code     wire.ErrorCode
	// A power cut took records that the client read in lastEpoch. The reply says so, and has no records.
	diverged  bool
	lastEpoch int32
}

// checkHistory compares the client's last epoch with the log's.
func (p *fetchPartition) checkHistory(lastEpoch int32) error {
	_, epochEnd := p.log.EndOfEpoch(lastEpoch)
	if epochEnd == unknown {
		p.log = nil
		return storage.ErrOffsetOutOfRange
	}
	start, _ := p.log.Offsets()
	p.diverged, p.lastEpoch = p.offset > epochEnd && p.offset >= start, lastEpoch
	return nil
}

var fetches sync.Pool

func (b *Broker) fetch(call *dispatch.Call) {
	request, err := wire.ReadFetchRequest(call.Body, call.Header.Version)
	if err != nil {
		call.Malformed(err)
		return
	}
	// Epochs 0 and -1 are full fetches. Any other continues a session, and we gave out none.
	if request.SessionEpoch != 0 && request.SessionEpoch != unknown {
		response := wire.BeginFetchResponse(call.Begin(), call.Header.Version, wire.FetchSessionIDNotFound, 0)
		call.Reply(response.End())
		return
	}

	f, reused := fetches.Get().(*fetch)
	if !reused {
		f = new(fetch)
		f.resume = f.look
	}
	f.broker, f.version, f.correlationID = b, call.Header.Version, call.Header.CorrelationID
	f.later = call.Later()
	f.maxBytes = min(max(0, int(request.MaxBytes)), b.config.MaxFetchBytes)
	f.minBytes = min(int(request.MinBytes), f.maxBytes)
	f.deadline = time.Now().Add(time.Duration(request.MaxWaitMillis) * time.Millisecond)
	maxEntries := min(maxFetchEntries, decoding.MaxElements(call.Listener()))
	if err := f.copyPartitions(&request, maxEntries); err != nil {
		call.Malformed(err)
		return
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

		for range named.Partitions {
			wanted := request.NextPartition()
			partition := fetchPartition{index: wanted.Index, offset: wanted.Offset, maxBytes: max(0, wanted.MaxBytes)}
			err := topicErr
			if err == nil {
				partition.log, err = findLog(topic, wanted.Index, max(wanted.CurrentLeaderEpoch, unknown))
			}
			if err == nil && wanted.LastFetchedEpoch >= 0 {
				err = partition.checkHistory(wanted.LastFetchedEpoch)
			}
			partition.code = codeOf(err)
			f.partitions = append(f.partitions, partition)
		}
	}
	return nil
}

// look answers the fetch if it can or must, and parks it otherwise.
func (f *fetch) look(request *reactor.Request, reason reactor.WakeReason) {
	for reason == reactor.Woken {
		f.appended.Store(false)
		remaining := time.Until(f.deadline)
		if remaining <= 0 || f.hasEnough() {
			break
		}
		if f.watching {
			f.park(request, remaining)
			return
		}
		if !f.watch() { // and look again, for what came before the watch
			break
		}
	}
	f.unwatch()
	f.reply(request)
	f.recycle()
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
		if f.minBytes > 0 && partition.log != nil && partition.log.CaughtUp(partition.offset) {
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
	return len(f.partitions) == 0
}

// read finds a partition's region, given how many bytes come before it in the response.
func (f *fetch) read(partition *fetchPartition, total int) (storage.Region, wire.ErrorCode) {
	if partition.log == nil {
		return storage.Region{}, partition.code
	}
	limit := max(0, min(int(partition.maxBytes), f.maxBytes-total))
	// The first batch of a response comes whatever its size, or a consumer could be stuck on it.
	region, err := partition.log.Read(partition.offset, limit, total == 0)
	code := codeOf(err)
	if code == wire.UnknownTopicOrPartition && f.version >= firstTopicIDVersion {
		code = wire.UnknownTopicID // deleted while we waited
	}
	return region, code
}

// watchCost counts topics too: their names are kept while the fetch waits.
func (f *fetch) watchCost() int64 {
	const nameBytesPerEntry = 128
	return int64(len(f.topics) + len(f.partitions) + len(f.names)/nameBytesPerEntry)
}

// watch reports false if too much is being watched already.
func (f *fetch) watch() bool {
	if f.broker.watchedPartitions.Add(f.watchCost()) > maxWatchedPartitions {
		f.broker.watchedPartitions.Add(-f.watchCost())
		return false
	}
	for i := range f.partitions {
		f.partitions[i].log.Watch(f)
	}
	f.watching = true
	f.broker.waitingFetches.Add(1)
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
	f.waker.Store(nil)
	f.broker.watchedPartitions.Add(-f.watchCost())
	f.broker.waitingFetches.Add(-1)
}

// park and Wake each write their own field and then read the other's, so at
// least one of them sees an append that races with parking.
func (f *fetch) park(request *reactor.Request, timeout time.Duration) {
	waker := request.Wait(timeout, f.resume)
	f.waker.Store(waker)
	if f.appended.Load() {
		waker.Wake()
	}
}

// Wake is called by a watched log when it grows or is deleted.
func (f *fetch) Wake() {
	f.appended.Store(true)
	if waker := f.waker.Load(); waker != nil {
		waker.Wake()
	}
}

func (f *fetch) recycle() {
	if cap(f.partitions)+cap(f.topics) > maxPooledPartitions || cap(f.names) > maxInlineRegionBytes {
		return
	}
	clear(f.topics)
	clear(f.partitions)
	clear(f.parts)
	f.later = dispatch.Later{}
	f.broker, f.topics, f.names, f.partitions, f.parts = nil, f.topics[:0], f.names[:0], f.partitions[:0], f.parts[:0]
	fetches.Put(f)
}
