package advice

import (
	"fmt"
	"slices"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/figure"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

const (
	neverIdle    = 0.95 // the part of the time that a loop, or the workers, are busy
	oftenIdle    = 0.5
	depletedPart = 0.1 // of the time, in which connections waited for a pool
)

func notReady(e Evidence) []Advice {
	if e.Server.NotReady == "" {
		return nil
	}
	return []Advice{{
		Kind: "not_ready", Severity: Fault,
		Finding: "The server is not ready: " + printable.Name(e.Server.NotReady, maxReasonLength) + ".",
		Remedy:  "Load balancers that ask /readyz send it no clients. Its log has the details.",
	}}
}

func poolsFull(e Evidence) (found []Advice) {
	for _, pool := range e.Server.Pools {
		if pool.Depleted < depletedPart {
			continue
		}
		remedy := "Raise --memory-limit or --queued-max-request-bytes."
		if pool.Name == "responses" {
			remedy = "Slow readers hold it. Raise --queued-max-response-bytes, or lower --max-unsent-bytes."
		}
		found = append(found, Advice{
			Kind: "pool_full", Severity: Fault, Remedy: remedy,
			Finding: fmt.Sprintf("The memory pool for %s (%s) is full: connections waited %s of the time.",
				printable.Name(pool.Name, maxNameLength), figure.Bytes(float64(pool.LimitBytes)), figure.Percent(pool.Depleted)),
		})
	}
	return found
}

func busyLoops(e Evidence) []Advice {
	loops := e.Server.LoopsBusy
	if len(loops) == 0 || slices.Max(loops) < neverIdle {
		return nil
	}
	found := Advice{
		Kind: "loop_busy", Severity: Hint,
		Finding: fmt.Sprintf("Loop %d of %d is never idle, and the idlest is %s busy.",
			slices.Index(loops, slices.Max(loops)), len(loops), figure.Percent(slices.Min(loops))),
	}
	if slices.Min(loops) >= neverIdle {
		found.Finding = "No event loop is ever idle."
	}
	switch {
	case slices.Min(loops) < oftenIdle:
		found.Remedy = "One connection is one loop's work. Spread the busiest client over more connections."
	case len(loops) < e.Server.CPUs:
		found.Remedy = fmt.Sprintf("Raise --num-network-threads from %d toward the %d CPUs.", len(loops), e.Server.CPUs)
	default:
		found.Remedy = "Give the server more CPUs, or have clients send larger batches."
	}
	return []Advice{found}
}

func busyWorkers(e Evidence) []Advice {
	ringFull := !slices.ContainsFunc(e.Parts, func(part *activity.Report) bool {
		return part.Server.QueueCapacity == 0 || part.Server.QueuedRequests < part.Server.QueueCapacity
	})
	if e.Server.WorkersBusy < neverIdle && !ringFull {
		return nil
	}
	return []Advice{{
		Kind: "workers_busy", Severity: Hint,
		Finding: fmt.Sprintf("The workers are %s busy, and the request queue holds %d of %d.",
			figure.Percent(e.Server.WorkersBusy), e.Server.QueuedRequests, e.Server.QueueCapacity),
		Remedy: fmt.Sprintf("Raise --num-io-threads from %d, and check that the disk keeps up.", e.Server.Workers),
	}}
}
