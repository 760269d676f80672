package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

const (
	// maxPause is how long a batch is sent again before the server is taken to be gone for good.
	maxPause = 2 * time.Minute
	// resendInterval and outageBackoff are far below a real client's, so that a pause is mostly the server's.
	resendInterval  = 5 * time.Millisecond
	outageProgress  = 250 * time.Millisecond
	histogramDigits = 3
)

var outageBackoff = client.Backoff{Initial: 5 * time.Millisecond, Max: 20 * time.Millisecond}

// The metrics of a run through an outage. All but the first two count records.
var (
	LongestPause    = harness.Metric{Key: "longest_pause_ms", Title: "longest pause ms"}
	LostConnections = harness.Metric{Key: "lost_connections", Title: "connections lost", Count: true}
	Written         = harness.Metric{Key: "written_records", Title: "records", HigherIsBetter: true, Count: true}
	Resent          = harness.Metric{Key: "resent_records", Title: "sent again", Count: true}
	Lost            = harness.Metric{Key: "lost_records", Title: "lost", Count: true}
	Doubled         = harness.Metric{Key: "doubled_records", Title: "doubled", Count: true}
	Reordered       = harness.Metric{Key: "reordered_records", Title: "reordered", Count: true}
)

// An Outage is what Endure runs through.
type Outage struct {
	WarmUp time.Duration
	// Duration is the load's length after the warm-up, apart from the time that Cause takes in its middle.
	Duration time.Duration
	Rate     float64 // requests per second, or zero for a closed loop
	// Cause returns once the outage is over. It is nil if someone else causes it.
	Cause    func(context.Context) error
	Progress func(elapsed time.Duration, requests int64) // may be nil
}

// An ordeal is what the producers of one Endure share.
type ordeal struct {
	measuredFrom time.Time    // zero during the first batches, which open the connections
	requests     atomic.Int64 // acknowledged since the start
	ending       atomic.Bool
	abort        context.CancelCauseFunc
}

// A tally is what the producers of one thread have met. It belongs to that thread until they have stopped.
type tally struct {
	latency                           *hdrhistogram.Histogram
	longestPause                      time.Duration
	measured, resent, lostConnections int64
}

func (t *tally) record(latency time.Duration) {
	_ = t.latency.RecordValue(min(int64(latency), t.latency.HighestTrackableValue())) // fails only out of range
}

// A producer is a writer that behaves as a real client does: it finds the leader anew after a failure, and sends the
// same batch again until it is acknowledged. It has one in flight, and belongs to its thread.
type producer struct {
	*writer
	*ordeal
	tally   *tally
	cluster *client.Cluster
	watched *client.Conn // the last leader's
	produce client.Call
	pacer   *reactor.Timer
	resend  *reactor.Timer

	interval time.Duration // between batches; zero in a closed loop
	due      time.Time     // of the next batch
	stopped  func(error)   // non-nil while it is to go on
	served   bool          // it has had an acknowledgement since it last lost a connection

	// The batch in flight.
	lane            int
	firstRecord     int64
	intended, began time.Time
	inDoubt         bool // it has been written before
	ended           func(error)
}

// Endure produces through an outage, and then reads everything back. Unlike in Measure, a lost or doubled record is a
// figure and not an error. The run must be of the kind Produce, without pipelining.
func (r *Run) Endure(parent context.Context, outage Outage) (harness.Sample, error) {
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	shared := &ordeal{abort: abort}
	defer shared.ending.Store(true)
	for _, link := range r.links { // Producers find their own leaders, and an idle connection would hold up an upgrade.
		link.post(link.conn.Close)
	}
	producers, tallies, err := r.newProducers(shared)
	defer func() {
		for _, p := range producers {
			p.post(p.close)
		}
	}()
	if err == nil {
		err = each(ctx, producers, (*producer).prime)
	}
	if err != nil {
		return harness.Sample{}, err
	}

	start := time.Now()
	shared.measuredFrom = start.Add(outage.WarmUp)
	for index, p := range producers {
		if p.due = start; outage.Rate > 0 { // They take turns, so that a pause meets a request at once.
			p.interval = time.Duration(float64(len(producers)) * float64(time.Second) / outage.Rate)
			p.due = start.Add(time.Duration(float64(index) * float64(time.Second) / outage.Rate))
		}
	}
	conducted := make(chan struct{})
	go func() {
		defer close(conducted)
		if err := shared.conduct(ctx, outage, start); err != nil {
			abort(err)
		}
		shared.ending.Store(true)
		for _, p := range producers {
			p.post(p.stopIfIdle)
		}
	}()
	_ = inParallel(ctx, producers, len(producers), (*producer).begin) // every failure becomes the context's cause
	<-conducted
	if ctx.Err() != nil {
		return harness.Sample{}, cmp.Or(parent.Err(), context.Cause(ctx))
	}
	sample, err := r.sampleOf(tallies, time.Since(shared.measuredFrom))
	if err == nil {
		err = r.audit(ctx, sample.Values)
	}
	return sample, err
}

func (r *Run) newProducers(shared *ordeal) (producers []*producer, tallies map[*thread]*tally, err error) {
	config := r.config.Client
	config.Backoff, config.MaxInFlight, config.MaxUnsent = outageBackoff, 0, 0
	tallies = make(map[*thread]*tally)
	for _, w := range r.writers {
		if tallies[w.thread] == nil {
			tallies[w.thread] = &tally{latency: hdrhistogram.New(1, int64(10*time.Minute), histogramDigits)}
		}
		p := &producer{writer: w, ordeal: shared, tally: tallies[w.thread]}
		if p.cluster, err = client.NewCluster(w.reactor.Loop(), config); err != nil {
			return producers, nil, err
		}
		p.produce = w.call(new(time.Duration), p.answered)
		encode := p.produce.Encode
		p.produce.Encode = func(body []byte, version int16) []byte {
			if p.inDoubt {
				p.tally.resent += int64(r.config.BatchRecords)
			}
			p.inDoubt, w.turn, w.lanes[p.lane].written = true, p.lane, p.firstRecord
			return encode(body, version)
		}
		producers = append(producers, p)
	}
	return producers, tallies, nil
}

// conduct returns when the load is to end.
func (o *ordeal) conduct(ctx context.Context, outage Outage, start time.Time) error {
	wait := func(duration time.Duration) error {
		for end := time.Now().Add(duration); time.Now().Before(end) && ctx.Err() == nil; {
			if outage.Progress != nil {
				outage.Progress(time.Since(start), o.requests.Load())
			}
			select {
			case <-ctx.Done():
			case <-time.After(min(time.Until(end), outageProgress)):
			}
		}
		return context.Cause(ctx)
	}
	if err := wait(outage.WarmUp + outage.Duration/2); err != nil {
		return err
	}
	if outage.Cause != nil {
		if err := outage.Cause(ctx); err != nil {
			return err
		}
	}
	return wait(outage.Duration / 2)
}

func (r *Run) sampleOf(tallies map[*thread]*tally, elapsed time.Duration) (harness.Sample, error) {
	var all tally
	for _, t := range tallies {
		if all.latency == nil {
			all.latency = t.latency
		} else {
			all.latency.Merge(t.latency)
		}
		all.longestPause = max(all.longestPause, t.longestPause)
		all.measured, all.resent, all.lostConnections = all.measured+t.measured, all.resent+t.resent, all.lostConnections+t.lostConnections
	}
	if all.measured == 0 {
		return harness.Sample{}, meter.ErrNothingCompleted
	}
	return harness.Sample{Latency: all.latency, Values: map[harness.Metric]float64{
		LongestPause: float64(all.longestPause) / 1e6, LostConnections: float64(all.lostConnections), Resent: float64(all.resent),
		harness.RequestRate: float64(all.measured) / elapsed.Seconds(),
		harness.P50:         float64(all.latency.ValueAtPercentile(50)) / 1e3,
		harness.P99:         float64(all.latency.ValueAtPercentile(99)) / 1e3,
	}}, nil
}

// prime writes a first batch.
func (p *producer) prime(done func(error)) {
	p.pacer, p.resend = p.reactor.Loop().NewTimer(func() { p.next(time.Now()) }), p.reactor.Loop().NewTimer(p.lookUp)
	p.startBatch(time.Now(), done)
}

func (p *producer) begin(stopped func(error)) {
	p.stopped = stopped
	p.schedule(nil)
}

// schedule follows each batch.
func (p *producer) schedule(err error) {
	if err != nil {
		p.abort(err)
	}
	switch wait := time.Until(p.due); {
	case err != nil || p.ending.Load():
		p.stopIfIdle()
	case wait > 0:
		p.pacer.Reset(wait)
	case p.interval > 0: // It is behind, so the latency counts from when the batch was due.
		p.post(func() { p.next(p.due) })
	default: // Going round the loop lets the others have their turn, even with acks=0.
		p.post(func() { p.next(time.Now()) })
	}
}

func (p *producer) next(intended time.Time) {
	if p.stopped != nil {
		p.due = p.due.Add(p.interval)
		p.startBatch(intended, p.schedule)
	}
}

func (p *producer) stopIfIdle() {
	if stopped := p.stopped; stopped != nil && p.ended == nil {
		p.stopped = nil
		// Batches that were due and never sent count with the wait that they had run up, or a long pause would hardly show.
		for now := time.Now(); p.interval > 0 && p.due.Add(p.interval).Before(now); p.due = p.due.Add(p.interval) {
			if p.due.After(p.measuredFrom) {
				p.tally.record(now.Sub(p.due))
			}
		}
		p.close()
		stopped(nil)
	}
}

func (p *producer) close() {
	if p.pacer != nil {
		p.pacer.Stop()
		p.resend.Stop()
	}
	p.cluster.Close()
}

func (p *producer) startBatch(intended time.Time, ended func(error)) {
	p.lane, p.firstRecord = p.turn, p.lanes[p.turn].written
	p.intended, p.began, p.inDoubt, p.ended = intended, time.Now(), false, ended
	if topic, found := p.cluster.Cached(p.run.topic.name); found {
		p.sendTo(topic)
	} else {
		p.lookUp()
	}
}

func (p *producer) lookUp() {
	p.cluster.Refresh([]string{p.run.topic.name}, false, func(topics []client.Topic, err error) {
		if err != nil {
			p.answered(err)
		} else {
			p.sendTo(topics[0])
		}
	})
}

func (p *producer) sendTo(topic client.Topic) {
	leader, err := leaderOf(topic, p.lanes[p.lane].partition.index)
	if err != nil {
		p.answered(err)
		return
	}
	conn := p.cluster.Conn(leader)
	if conn != p.watched {
		p.watched = conn
		conn.OnDisconnect(p.disconnected)
	}
	conn.Send(p.produce)
}

func leaderOf(topic client.Topic, partition int32) (int32, error) {
	switch {
	case topic.Err != nil:
		return 0, topic.Err
	case int(partition) >= len(topic.Leaders) || topic.Leaders[partition] == client.NoLeader:
		return 0, fmt.Errorf("partition %d: %w", partition, wire.LeaderNotAvailable)
	}
	return topic.Leaders[partition], nil
}

// disconnected is also called for each dial that fails, so it counts only once between acknowledgements.
func (p *producer) disconnected(error) {
	if p.served {
		p.tally.lostConnections++
	}
	p.served = false
}

func (p *producer) answered(err error) {
	now := time.Now()
	if errors.Is(err, wire.DuplicateSequenceNumber) {
		err = nil // the broker has it from an earlier attempt
	}
	switch pause := now.Sub(p.began); {
	case err == nil:
		p.served = true
		p.requests.Add(1)
		if !p.measuredFrom.IsZero() && now.After(p.measuredFrom) {
			p.tally.measured++
			p.tally.longestPause = max(p.tally.longestPause, pause)
			p.tally.record(now.Sub(p.intended))
		}
	case client.Retriable(err) && pause < maxPause:
		p.resend.Reset(resendInterval)
		return
	case client.Retriable(err):
		err = fmt.Errorf("a batch was not acknowledged within %s: %w", maxPause, err)
	}
	ended := p.ended
	p.ended = nil
	ended(err)
}
