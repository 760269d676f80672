// Command producer sends 100-byte records with Headgate's producer or with franz-go, under the same settings, and
// prints what that cost as JSON. Each has a process to itself, so that its CPU time and its garbage are its own.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// The settings of both libraries. Both are also idempotent, with acks=all, no compression and no keys.
const (
	topic         = "producer"
	valueBytes    = 100
	batchBytes    = 256 << 10
	queuedRecords = 100_000
	asyncLinger   = 5 * time.Millisecond
	// sendsPerLook is how many asynchronous sends share one look at the clock.
	sendsPerLook = 1000
)

// A library is one producer. It tells the tally of each asynchronous outcome.
type library interface {
	send(ctx context.Context, value []byte) error
	sendAsync(ctx context.Context, value []byte) error
	flush(ctx context.Context) error
}

type tally struct {
	acknowledged atomic.Int64
	failure      atomic.Pointer[error]
}

func (t *tally) count(err error) {
	if err != nil {
		t.failure.Store(new(err))
		return
	}
	t.acknowledged.Add(1)
}

func main() {
	broker := flag.String("broker", "127.0.0.1:9092", "the broker's `address`; it must create topics on first use")
	name := flag.String("library", "headgate", "headgate or franz-go")
	synchronous := flag.Bool("sync", false, "wait for each record")
	warmUp := flag.Duration("warm-up", time.Second, "load before the measurement")
	duration := flag.Duration("duration", 2*time.Second, "length of the measurement")
	flag.Parse()
	if err := run(*broker, *name, *synchronous, *warmUp, *duration); err != nil {
		fmt.Fprintln(os.Stderr, "producer:", err)
		os.Exit(1)
	}
}

func run(broker, name string, synchronous bool, warmUp, duration time.Duration) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), warmUp+duration+time.Minute)
	defer cancel()
	open := map[string]func(string, time.Duration, *tally) (library, error){"headgate": openHeadgate, "franz-go": openFranz}[name]
	if open == nil {
		return fmt.Errorf("there is no library %q", name)
	}
	l := load{value: make([]byte, valueBytes), latency: hdrhistogram.New(1, int64(time.Minute), 3)}
	apply, linger := l.async, asyncLinger
	if synchronous {
		apply, linger = l.sync, 0
	}
	l.library, err = open(broker, linger, &l.tally)
	if err != nil {
		return err
	}
	if err := errors.Join(l.send(ctx, l.value), apply(ctx, warmUp)); err != nil {
		return err
	}
	l.latency.Reset()
	l.acknowledged.Store(0)
	before := readUsage()
	if err := apply(ctx, duration); err != nil {
		return err
	}
	after, records := readUsage(), float64(l.acknowledged.Load())
	figures := map[string]float64{
		"records_per_second":     records / after.at.Sub(before.at).Seconds(),
		"records_per_cpu_second": records / (after.cpu - before.cpu).Seconds(),
		"allocations_per_record": float64(after.allocations-before.allocations) / records,
	}
	if synchronous {
		for key, percent := range map[string]float64{"p50_us": 50, "p90_us": 90, "p99_us": 99, "p999_us": 99.9} {
			figures[key] = float64(l.latency.ValueAtPercentile(percent)) / float64(time.Microsecond)
		}
	}
	return json.NewEncoder(os.Stdout).Encode(figures)
}

type load struct {
	library
	tally
	value   []byte
	latency *hdrhistogram.Histogram
}

func (l *load) sync(ctx context.Context, duration time.Duration) error {
	for began := time.Now(); time.Since(began) < duration; {
		sent := time.Now()
		if err := l.send(ctx, l.value); err != nil {
			return err
		}
		if err := l.latency.RecordValue(int64(time.Since(sent))); err != nil {
			return err
		}
		l.count(nil)
	}
	return nil
}

// async ends with a flush, so that every record whose cost is counted has been acknowledged.
func (l *load) async(ctx context.Context, duration time.Duration) error {
	for began := time.Now(); time.Since(began) < duration; {
		for range sendsPerLook {
			if err := l.sendAsync(ctx, l.value); err != nil {
				return err
			}
		}
	}
	if err := l.flush(ctx); err != nil {
		return err
	}
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

type usage struct {
	at          time.Time
	cpu         time.Duration
	allocations uint64
}

func readUsage() usage {
	var (
		memory runtime.MemStats
		self   syscall.Rusage
	)
	runtime.ReadMemStats(&memory)
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &self) // fails only for bad arguments
	return usage{time.Now(), time.Duration(self.Utime.Nano() + self.Stime.Nano()), memory.Mallocs}
}
