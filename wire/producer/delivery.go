package producer

import "slices"

// finish gives out the outcome of a batch that has ended. Synchronous sends hear from the loop, which saves them a
// hop. Callbacks go to the deliverer, where a slow one holds up no socket. It needs mu.
func (p *pipeline) finish(b *batch) {
	if silent := len(b.recipients) - b.callbacks - b.waiters; b.err != nil && silent > 0 {
		p.unreported += silent
		if p.firstUnreported == nil {
			p.firstUnreported = b.err
		}
	}
	if b.waiters > 0 {
		for i, to := range b.recipients {
			if to.waiter != nil {
				to.waiter <- outcome{b.result(i), b.err}
			}
		}
	}
	if b.callbacks == 0 {
		p.release(b)
		p.retire(b)
		return
	}
	p.finished = append(p.finished, b)
	select {
	case p.deliver <- struct{}{}:
	default:
	}
}

func (p *pipeline) runDeliverer() {
	defer close(p.delivered)
	var batches []*batch
	for range p.deliver {
		p.mu.Lock()
		batches, p.finished = p.finished, batches[:0]
		for _, b := range batches {
			p.release(b)
			p.mu.Unlock()
			for i, to := range b.recipients {
				if to.callback != nil {
					to.callback(b.result(i), b.err)
				}
			}
			p.mu.Lock()
			p.retire(b)
		}
		p.mu.Unlock()
		clear(batches)
	}
}

// release takes a batch's records out of the queue's count. It needs mu.
func (p *pipeline) release(b *batch) {
	p.queuedRecords -= len(b.recipients)
	p.queuedBytes -= b.queuedBytes
	if p.room != nil {
		close(p.room)
		p.room = nil
	}
}

// retire ends a batch whose outcomes have all been given. It needs mu.
func (p *pipeline) retire(b *batch) {
	p.outstanding--
	p.flushes = slices.DeleteFunc(p.flushes, func(f *flush) bool {
		if b.serial <= f.serial {
			f.remaining--
		}
		if f.remaining == 0 {
			close(f.done)
		}
		return f.remaining == 0
	})
	if !b.abandoned {
		b.reset()
		p.batches.Put(b)
	}
}
