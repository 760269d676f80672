package meter

import (
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
)

// simulate drives one connection on a fake clock. The server takes as long over a request as it says.
func simulate(t *testing.T, config Config, lateBy time.Duration, service func(now time.Duration) time.Duration) (sample harness.Sample) {
	synctest.Test(t, func(t *testing.T) {
		m := New(config, 1)
		watched := make(chan error)
		go func() { watched <- m.Watch(t.Context()) }()
		for r := m.Recorder(0); ; {
			if wait := r.Due() - r.Now(); wait > 0 {
				time.Sleep(wait + lateBy)
			}
			intended, due := r.Take(r.Now())
			if !due {
				r.Finish()
				break
			}
			time.Sleep(service(r.Now()))
			r.Unblocked(r.Now())
			r.Complete(intended, r.Now(), 10, 1000)
		}
		err := <-watched
		if err == nil {
			sample, err = m.Sample()
		}
		if err != nil {
			t.Fatal(err)
		}
	})
	// The generator's CPU time is real, so it means nothing on this clock.
	sample.Notes = slices.DeleteFunc(sample.Notes, func(note string) bool { return note == GeneratorBusyNote })
	return sample
}

func expect(t *testing.T, sample harness.Sample, want map[harness.Metric]float64, notes ...string) {
	t.Helper()
	for metric, value := range want {
		if got := sample.Values[metric]; math.Abs(got-value) > 0.02*value {
			t.Errorf("%s is %g, want %g", metric.Title, got, value)
		}
	}
	if !slices.Equal(sample.Notes, notes) {
		t.Errorf("notes %q, want %q", sample.Notes, notes)
	}
}

// stallOnce takes 10 ms over each request, but 10 s over the first one from the given time on.
func stallOnce(at time.Duration) func(time.Duration) time.Duration {
	return func(now time.Duration) time.Duration {
		if now < at {
			return 10 * time.Millisecond
		}
		at = math.MaxInt64
		return 10 * time.Second
	}
}

func TestOpenLoopChargesAStallToEveryRequestThatItDelayed(t *testing.T) {
	config := Config{Duration: 100 * time.Second, Rate: 10}
	expect(t, simulate(t, config, 0, stallOnce(time.Second)),
		map[harness.Metric]float64{harness.RequestRate: 10, harness.P50: 1e4, harness.P99: 9.1e6, harness.MaxLatency: 1e7})
	config.Rate = 0 // a closed loop sees one slow request in thousands
	expect(t, simulate(t, config, 0, stallOnce(time.Second)),
		map[harness.Metric]float64{harness.RequestRate: 90, harness.RecordRate: 900, harness.ByteRate: 0.09, harness.P99: 1e4, harness.MaxLatency: 1e7})
}

func TestWarmUpIsLeftOut(t *testing.T) {
	sample := simulate(t, Config{WarmUp: 20 * time.Second, Duration: 100 * time.Second, Rate: 10}, 0, stallOnce(0))
	expect(t, sample, map[harness.Metric]float64{harness.RequestRate: 10, harness.MaxLatency: 1e4})
}

func TestRequestsThatWereNeverSentStillCount(t *testing.T) {
	sample := simulate(t, Config{Duration: 100 * time.Second, Rate: 10}, 0, stallOnce(95*time.Second))
	expect(t, sample, map[harness.Metric]float64{harness.RequestRate: 9.5, harness.P99: 4e6}, FellBehindNote)
}

func TestLateGeneratorOwnsUp(t *testing.T) {
	sample := simulate(t, Config{Duration: 100 * time.Second, Rate: 10}, 30*time.Millisecond, stallOnce(time.Hour))
	expect(t, sample, map[harness.Metric]float64{harness.P50: 4e4}, GeneratorLateNote)
}

func TestThreadsShareOneEvenSchedule(t *testing.T) {
	m := New(Config{Duration: time.Hour, Rate: 1000}, 4)
	for request := range 12 {
		if got, _ := m.Recorder(request % 4).Take(time.Minute); got != time.Duration(request)*time.Millisecond {
			t.Errorf("request %d is meant for %s", request, got)
		}
	}
}

func TestRecordingDoesNotAllocate(t *testing.T) {
	r := New(Config{Duration: time.Hour, Rate: 1e6}, 1).Recorder(0)
	if allocations := testing.AllocsPerRun(100, func() {
		intended, _ := r.Take(time.Minute)
		r.Complete(intended, r.Now(), 1, 1)
	}); allocations > 0 {
		t.Errorf("%g allocations", allocations)
	}
}
