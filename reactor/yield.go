package reactor

// Resumer is the rest of a handler that has yielded.
type Resumer interface{ Resume() }

// MayYield reports whether other requests wait for a worker, and this one could let them go first. That is so only during
// Handle, for the last of the requests that a connection has sent together, so that none goes through the ring more than twice.
func (r *Request) MayYield() bool { return r.mayYield && r.task.loop.reactor.workers.HasQueued() }

// Yield is the last thing that Handle does, after MayYield. The requests that wait now are started, and then rest is
// called once, on a worker, as if Handle went on: Frame stays valid until it returns. Requests can share work that way.
func (r *Request) Yield(rest Resumer) { r.pipeline.yielded, r.rest = r, rest }

// resumeYielded ends the run.
func (p *pipeline) resumeYielded() {
	r := p.yielded
	p.yielded = nil
	if r.startedAt != 0 {
		r.startedAt = clock() // It has been queued until now.
	}
	r.callHandler(func(r *Request) { r.rest.Resume() })
	r.leaveHandle()
}
