package reactor

import "sync/atomic"

// job is something that crosses the ring to a worker and then returns through
// the inbox, or that goes straight to the inbox.
type job interface {
	work() (yielded bool) // on a worker; if it yields, again after the jobs that are in the ring
	finish()              // on the loop
}

// task is a job's place in the ring and the inbox. It is part of the job, so
// the place is there from the start: returning never waits and never allocates.
type task struct {
	job  job
	loop *Loop
	next *task
}

func (t *task) run() {
	for t.job.work() {
		// This worker looks at the ring next, so no other needs waking. If that is full, the job goes on at once.
		if pushed := t.loop.reactor.workers.Push(t); pushed {
			return
		}
	}
	t.loop.post(t)
}

// call is a job made of functions.
type call struct {
	task
	onWorker, onLoop func()
}

func newCall(l *Loop, onWorker, onLoop func()) *task {
	c := &call{onWorker: onWorker, onLoop: onLoop}
	c.task = task{job: c, loop: l}
	return &c.task
}

func (c *call) work() bool {
	c.onWorker()
	return false
}

func (c *call) finish() { c.onLoop() }

// inbox is a lock-free stack that any goroutine pushes on and its loop takes
// whole. It needs no limit of its own: it holds only tasks that were admitted.
type inbox struct {
	top    atomic.Pointer[task]
	length atomic.Int32
	closed task // on top for good once the loop has ended
}

func (in *inbox) push(t *task) bool {
	in.length.Add(1)
	for {
		if t.next = in.top.Load(); t.next == &in.closed {
			return false
		}
		if in.top.CompareAndSwap(t.next, t) {
			return true
		}
	}
}

func (in *inbox) empty() bool { return in.top.Load() == nil }

// close fails unless the inbox is empty, so every task that was taken in is run.
func (in *inbox) close() bool { return in.top.CompareAndSwap(nil, &in.closed) }

// drain finishes the tasks that are there now, oldest first.
func (in *inbox) drain() {
	if in.empty() {
		return
	}
	var oldest *task
	count := int32(0)
	for t := in.top.Swap(nil); t != nil; count++ {
		t.next, oldest, t = oldest, t, t.next
	}
	in.length.Add(-count)
	for oldest != nil {
		t := oldest
		oldest, t.next = t.next, nil
		t.job.finish()
	}
}

// Post runs f on the loop, in the order of the calls. It is for any goroutine,
// never blocks, and returns false once the loop has stopped.
func (l *Loop) Post(f func()) bool { return l.post(newCall(l, nil, f)) }

func (l *Loop) post(t *task) bool {
	if !l.inbox.push(t) {
		return false
	}
	l.wake()
	return true
}
