package reactor

// maxYields is how often one run may go back into the ring, each time to wait for all that is there.
// It is as many requests as an idempotent producer has in flight.
const maxYields = 5

// Resumer is the rest of a handler that has yielded.
type Resumer interface{ Resume() }

// MayYield reports whether other requests wait for a worker, and this one could let them go first. That is so only during
// Handle, and at most five times among the requests of one connection that a worker takes together.
func (r *Request) MayYield() bool { return r.mayYield && r.task.loop.reactor.workers.HasQueued() }

// Yield is the last thing that Handle does, after MayYield. The requests that wait now are started, and then rest is
// called once, on a worker, as if Handle went on: Frame stays valid until it returns. Requests can share work that way.
func (r *Request) Yield(rest Resumer) { r.pipeline.yielded, r.rest = r, rest }

func (p *pipeline) resume(r *Request) {
	p.yielded = nil
	p.allowedYields--
	if r.startedAt != 0 {
		r.startedAt = clock() // It has been queued until now.
	}
	r.callHandler(func(r *Request) { r.rest.Resume() })
}
