package broker

import (
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// maxPooledPartitions keeps the state of a huge request out of the pools.
const maxPooledPartitions = 1024

// pendingReply holds a Produce response back until its partitions are synced.
//
// The response is encoded beforehand, as if every sync will succeed, so nothing
// of the request has to be kept. The rare failure pays for decoding it again.
// Whoever takes remaining to zero owns the other fields from then on.
type pendingReply struct {
	remaining atomic.Int32 // unfinished syncs, and one for the handler

	// Written by the handler.
	later   dispatch.Later
	version int16
	body    []byte
	syncs   []*pendingSync // kept for reuse beyond used
	used    int
}

// pendingSync is one partition's wait.
type pendingSync struct {
	position int         // among all the partitions of the response
	err      error       // written by done
	done     func(error) // made once, because a closure for each wait would allocate
}

var pendingReplies = sync.Pool{New: func() any { return new(pendingReply) }}

func newPendingReply() *pendingReply {
	pending := pendingReplies.Get().(*pendingReply)
	pending.remaining.Store(1)
	return pending
}

// await starts a sync of the partition at this position in the response.
func (p *pendingReply) await(log *storage.Log, nextOffset int64, position int) {
	if p.used == len(p.syncs) {
		fresh := new(pendingSync)
		fresh.done = func(err error) {
			fresh.err = err
			p.release()
		}
		p.syncs = append(p.syncs, fresh)
	}
	wait := p.syncs[p.used]
	p.used++
	wait.position = position
	p.remaining.Add(1)
	log.AfterSync(nextOffset, wait.done)
}

// replyWhenSynced is the handler's last use of p.
func (p *pendingReply) replyWhenSynced(later dispatch.Later, version int16, body []byte) {
	p.later, p.version, p.body = later, version, body
	p.release()
}

func (p *pendingReply) release() {
	remaining := p.remaining.Add(-1)
	if remaining > 0 {
		return
	}
	if body, err := p.finalBody(); err != nil {
		p.later.Close(err)
	} else {
		p.later.Send(body)
	}
	p.later, p.body, p.used = dispatch.Later{}, nil, 0
	if len(p.syncs) <= maxPooledPartitions {
		pendingReplies.Put(p)
	}
}

func (p *pendingReply) finalBody() ([]byte, error) {
	for _, wait := range p.syncs[:p.used] {
		if wait.err != nil {
			return p.bodyWithFailures()
		}
	}
	return p.body, nil
}

func (p *pendingReply) bodyWithFailures() ([]byte, error) {
	correlationID, body, err := wire.ReadResponseHeader(p.body, wire.Produce, p.version)
	if err != nil {
		return nil, err
	}
	response := &kmsg.ProduceResponse{Version: p.version}
	if err := wire.Decode(response, body); err != nil {
		return nil, err
	}
	var partitions []*kmsg.ProduceResponseTopicPartition
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			partitions = append(partitions, &topic.Partitions[i])
		}
	}
	for _, wait := range p.syncs[:p.used] {
		if wait.err != nil {
			failed := partitions[wait.position]
			failed.ErrorCode, failed.ErrorMessage = outcome(wait.err)
			failed.BaseOffset, failed.LogAppendTime, failed.LogStartOffset = unknown, unknown, unknown
		}
	}
	return wire.AppendResponse(nil, correlationID, response), nil
}
