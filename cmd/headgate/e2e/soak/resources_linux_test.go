//go:build soak

package soak

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// holdings are what a server without clients has in use.
type holdings struct {
	Descriptors int // less those below, the log's cache of open files, which has a limit of its own, and fan-in's pool
	PipeEnds    int // Each loop opens a pipe to splice through when it first needs one.
	NullDevices int // Likewise the process opens one, to read files ahead into.
	Goroutines  int
	PoolBytes   int
	Connections int
}

func (h holdings) within(before holdings) bool {
	return h.Descriptors <= before.Descriptors && h.PipeEnds <= before.PipeEnds+2*startingThreads && h.NullDevices <= before.NullDevices+1 &&
		h.Goroutines <= before.Goroutines && h.PoolBytes == before.PoolBytes && h.Connections == before.Connections
}

func (r *run) holdings() (h holdings) {
	for _, target := range r.descriptors() {
		switch {
		case strings.HasPrefix(target, "pipe:"):
			h.PipeEnds++
		case target == os.DevNull:
			h.NullDevices++
		default:
			h.Descriptors++
		}
	}
	h.Descriptors -= int(r.server.Metric("headgate_log_open_files") + r.server.Metric("headgate_fan_in_connections"))
	h.Goroutines = int(r.profileFigure("goroutine?debug=1", "total ")) // The metric counts those of its own scrape, which vary.
	h.PoolBytes = int(r.server.Metric("headgate_memory_pool_used_bytes"))
	h.Connections = int(r.server.Metric("headgate_connections"))
	return h
}

// restingHoldings takes the least of several looks, since a look itself holds a connection for a moment.
func (r *run) restingHoldings() holdings {
	least := r.holdings()
	for range 5 {
		time.Sleep(20 * time.Millisecond)
		now := r.holdings()
		least.Descriptors, least.Goroutines = min(least.Descriptors, now.Descriptors), min(least.Goroutines, now.Goroutines)
	}
	return least
}

func (r *run) expectHoldings(before holdings) {
	// A proxy keeps a consumer's last Fetch for its 5 s. Only a fault leaves a connection to the timer of 30 s.
	const patience = 20 * time.Second
	now := r.holdings()
	for deadline := time.Now().Add(patience); !now.within(before); now = r.holdings() {
		if time.Now().After(deadline) {
			_, stacks := r.server.Get("/debug/pprof/goroutine?debug=1")
			r.t.Fatalf("the server began with %+v and is left with %+v\n%v\n%s", before, now, r.descriptors(), stacks)
		}
		time.Sleep(50 * time.Millisecond)
	}
	if files := r.server.Metric("headgate_log_open_files"); files > maxOpenFiles {
		r.t.Errorf("%v log files are open, and the limit is %d", files, maxOpenFiles)
	}
	r.t.Logf("at rest: %+v before, %+v after", before, now)
}

// sampleMemory first returns to the starting sizes, since each loop has buffers of its own.
func (r *run) sampleMemory() {
	if r.loops != startingThreads || r.workers != startingThreads {
		r.resizeTo(startingThreads, startingThreads)
		r.awaitStreams()
	}
	r.residentSamples = append(r.residentSamples, r.server.ResidentBytes())
	r.server.Get("/debug/pprof/heap?gc=1&debug=1") // It takes two collections to empty a sync.Pool.
	r.heapSamples = append(r.heapSamples, r.profileFigure("heap?gc=1&debug=1", "# HeapAlloc = "))
}

// profileFigure returns the number that follows label in one of Go's profiles.
func (r *run) profileFigure(profile, label string) (figure int64) {
	_, text := r.server.Get("/debug/pprof/" + profile)
	_, rest, _ := strings.Cut(text, label)
	_, err := fmt.Sscan(rest, &figure)
	harness.Must(r.t, err)
	return figure
}

func (r *run) expectFlatMemory() {
	check := func(what string, samples []int64, slackBytes int64) {
		const mebibyte = 1 << 20
		early, late := levels(samples)
		r.t.Logf("%s: %.1f MiB early, %.1f MiB late, %.1f MiB at most, in %d samples", what,
			float64(early)/mebibyte, float64(late)/mebibyte, float64(slices.Max(samples))/mebibyte, len(samples))
		if err := checkFlat(what, samples, slackBytes); err != nil {
			r.t.Error(err)
		}
	}
	check("live heap", r.heapSamples, heapSlackBytes)
	check("resident memory", r.residentSamples, residentSlackBytes)
}
