// Package meter turns a load generator's completions and a server's kernel accounting into a sample.
//
// A Meter is a clock with a warm-up and then a measured window. Each generator thread owns a Recorder. Rates come
// from what completed inside the window. Latencies come from what was meant to be sent inside it, however late it
// completed, so a stall cannot hide by outlasting the window.
package meter

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/process"
)

const (
	maxLatency        = 10 * time.Minute
	significantDigits = 3
	progressInterval  = 250 * time.Millisecond
	saturatedPercent  = 90 // of a thread's time; above it the generator, not the server, may set the pace
	keptUpShare       = 0.98
)

// Notes that a sample may carry.
const (
	GeneratorBusyNote = "the generator was the limit (its CPU was saturated), so the server can do more than this"
	GeneratorLateNote = "the generator was the limit (it sent late), so half of the median latency is its own"
	FellBehindNote    = "the rate was not reached, so latency is mostly time spent waiting to be sent"
)

// ErrNothingCompleted is what Sample returns for an empty window.
var ErrNothingCompleted = errors.New("no request completed in the measured time; give it longer, or a higher rate")

// Config says when and what to measure.
type Config struct {
	WarmUp, Duration time.Duration
	// Rate is in requests per second over all threads. Zero is a closed loop.
	Rate float64
	// ServerPID is the process whose cost is reported, or zero.
	ServerPID int
	// Allocations, if set, returns the server's count of heap allocations so far.
	Allocations func() (int64, error)
	// Compiling, if set, returns the CPU time that the server has spent on compiling itself. It is not charged.
	Compiling func() time.Duration
	// AtEdge, if set, is called as the measured window begins and as it ends.
	AtEdge func() error
	// Progress, if set, is called a few times a second with the time gone and the requests completed.
	Progress func(elapsed time.Duration, requests int64)
}

// A Meter measures one run. Its clock starts when it is made, so make it once the connections are open.
type Meter struct {
	config    Config
	start     time.Time
	recorders []*Recorder
	first     reading
	last      reading
	wakeUps   float64 // for each request, warm-up included
}

type reading struct {
	at, serverCPU, generatorCPU time.Duration
	compiling                   time.Duration
	requests, records, bytes    int64
	allocations                 int64
	residentBytes               int64
}

// New returns a meter with a Recorder for each of the generator's threads.
func New(config Config, threads int) *Meter {
	m := &Meter{config: config}
	for thread := range threads {
		r := &Recorder{meter: m, latency: newHistogram(), lateness: newHistogram()}
		if config.Rate > 0 {
			// The threads take turns, so that together they keep one even schedule.
			r.interval = float64(time.Second) * float64(threads) / config.Rate
			r.phase = float64(thread) / float64(threads)
		}
		m.recorders = append(m.recorders, r)
	}
	m.start = time.Now()
	return m
}

func newHistogram() *hdrhistogram.Histogram {
	return hdrhistogram.New(1, int64(maxLatency), significantDigits)
}

// Recorder returns the recorder of a thread.
func (m *Meter) Recorder(thread int) *Recorder { return m.recorders[thread] }

// Watch returns when the window has passed, having read the counters at both of its ends.
func (m *Meter) Watch(ctx context.Context) (err error) {
	if pid := m.config.ServerPID; pid != 0 {
		// This reads a file for each of the server's threads. Inside the window, the delay would count as the server's latency.
		requests, wakeUps := m.count().requests, process.WakeUps(pid)
		defer func() {
			m.wakeUps = float64(max(process.WakeUps(pid)-wakeUps, 0)) / float64(max(m.count().requests-requests, 1))
		}()
	}
	m.first, err = m.readAt(ctx, m.config.WarmUp)
	if err != nil {
		return err
	}
	m.last, err = m.readAt(ctx, m.config.WarmUp+m.config.Duration)
	return err
}

func (m *Meter) readAt(ctx context.Context, at time.Duration) (reading, error) {
	for wait := at - time.Since(m.start); wait > 0; wait = at - time.Since(m.start) {
		if m.config.Progress != nil {
			m.config.Progress(time.Since(m.start), m.count().requests)
			wait = min(wait, progressInterval)
		}
		select {
		case <-ctx.Done():
			return reading{}, context.Cause(ctx)
		case <-time.After(wait):
		}
	}
	// The counts and the server's CPU time are divided by one another, so nothing slow comes between them.
	r, pid := m.count(), m.config.ServerPID
	var failures [5]error
	if pid != 0 {
		r.serverCPU, failures[0] = process.CPUTime(pid)
	}
	if m.config.Compiling != nil {
		r.compiling = m.config.Compiling()
	}
	if m.config.AtEdge != nil {
		failures[4] = m.config.AtEdge()
	}
	r.generatorCPU, failures[1] = process.CPUTime(os.Getpid())
	if m.config.Allocations != nil {
		r.allocations, failures[2] = m.config.Allocations()
	}
	if pid != 0 {
		r.residentBytes, failures[3] = process.ResidentBytes(pid)
	}
	return r, errors.Join(failures[:]...)
}

func (m *Meter) count() reading {
	r := reading{at: time.Since(m.start)}
	for _, recorder := range m.recorders {
		r.requests += recorder.requests.Load()
		r.records += recorder.records.Load()
		r.bytes += recorder.bytes.Load()
	}
	return r
}

// Sample returns the measurement. Call it after Watch, once no thread uses its Recorder any more.
func (m *Meter) Sample() (harness.Sample, error) {
	latency, lateness := newHistogram(), newHistogram()
	for _, recorder := range m.recorders {
		latency.Merge(recorder.latency)
		lateness.Merge(recorder.lateness)
	}
	seconds := (m.last.at - m.first.at).Seconds()
	requests, megabytes := float64(m.last.requests-m.first.requests), float64(m.last.bytes-m.first.bytes)/1e6
	if requests == 0 || latency.TotalCount() == 0 {
		return harness.Sample{}, ErrNothingCompleted
	}
	values := map[harness.Metric]float64{
		harness.RequestRate:   requests / seconds,
		harness.P50:           float64(latency.ValueAtPercentile(50)) / 1e3,
		harness.P90:           float64(latency.ValueAtPercentile(90)) / 1e3,
		harness.P99:           float64(latency.ValueAtPercentile(99)) / 1e3,
		harness.P999:          float64(latency.ValueAtPercentile(99.9)) / 1e3,
		harness.MaxLatency:    float64(latency.Max()) / 1e3,
		harness.GeneratorBusy: 100 * (m.last.generatorCPU - m.first.generatorCPU).Seconds() / seconds,
	}
	if records := m.last.records - m.first.records; records > 0 {
		values[harness.RecordRate] = float64(records) / seconds
	}
	if megabytes > 0 {
		values[harness.ByteRate] = megabytes / seconds
	}
	compiling := m.last.compiling - m.first.compiling
	if m.config.Compiling != nil {
		values[harness.Compiling] = 100 * compiling.Seconds() / seconds
	}
	if cpu := (m.last.serverCPU - m.first.serverCPU - compiling).Seconds(); cpu > 0 {
		values[harness.CPUPerRequest] = 1e6 * cpu / requests
		values[harness.RequestsPerCPUSecond] = requests / cpu
		values[harness.BytesPerCPUSecond] = megabytes / cpu
		values[harness.ServerBusy] = 100 * cpu / seconds
		values[harness.WakeUps] = m.wakeUps
		values[harness.Memory] = float64(m.last.residentBytes) / (1 << 20)
	}
	if m.config.Allocations != nil {
		values[harness.Allocations] = float64(max(m.last.allocations-m.first.allocations, 0)) / requests
	}
	return harness.Sample{Values: values, Latency: latency, Notes: m.notes(values, lateness)}, nil
}

func (m *Meter) notes(values map[harness.Metric]float64, lateness *hdrhistogram.Histogram) []string {
	var notes []string
	if values[harness.GeneratorBusy] > saturatedPercent*float64(len(m.recorders)) {
		notes = append(notes, GeneratorBusyNote)
	} else if float64(lateness.ValueAtPercentile(50))/1e3 > values[harness.P50]/2 {
		notes = append(notes, GeneratorLateNote)
	}
	var abandoned int64
	for _, recorder := range m.recorders {
		abandoned += recorder.abandoned
	}
	if float64(abandoned) > (1-keptUpShare)*m.config.Rate*m.config.Duration.Seconds() {
		notes = append(notes, FellBehindNote)
	}
	return notes
}
