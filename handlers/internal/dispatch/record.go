package dispatch

import (
	"sync"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/reactor"
)

// record follows one request for the metrics. It belongs to whoever may end the request, and then to the loop.
type record struct{ metrics.Request }

var spareRecords = sync.Pool{New: func() any { return new(record) }}

// record returns nil without metrics.
func (s *session) record(request *reactor.Request, judged *gate.Request) *record {
	listed := s.client.Listed()
	if listed == nil {
		return nil
	}
	r := spareRecords.Get().(*record)
	r.Begin(listed, listed.Shard(), judged.Header, judged.Size, judged.Body, 0)
	request.SetObserver(r)
	return r
}

func (r *record) respond(response []byte) {
	if r != nil {
		r.Respond(response)
	}
}

func (r *record) respondInParts(parts []reactor.Part, size int) {
	if r == nil {
		return
	}
	r.BeginResponse(size)
	for _, part := range parts {
		r.SeeResponse(part.Bytes)
		r.Skip(int(part.Length))
	}
	r.AddResponseBytes(metrics.PrefixBytes + size)
}

// Observe implements reactor.Observer.
func (r *record) Observe(timing reactor.Timing) {
	r.Handled(timing)
	spareRecords.Put(r)
}
