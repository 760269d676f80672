package reactor

import (
	"github.com/headgate-kafka/headgate/reactor/internal/memory"
	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

const (
	// minCrowd is how many connections a turn must read for their calls to be made together.
	minCrowd = 4
	// batchReadBytes is what a batch reads from each connection. One that has sent more is then read by itself.
	batchReadBytes = 2 << 10
)

// batch makes the small reads and sends of a crowded turn in a few system calls. It belongs to its loop.
type batch struct {
	*socket.Batch
	crowded bool // this turn is, so small output waits for company

	// The reads that have been made and not yet handed over, in the order of the turn.
	reads        [socket.MaxBatch]earlyRead
	next, filled int
	space        [socket.MaxBatch][batchReadBytes]byte
}

type earlyRead struct {
	conn *Conn
	size int
	err  error
}

func (l *Loop) crowded() bool { return l.batch != nil && l.batch.crowded }

// serveReaders gives each connection with input its share of the turn. In a crowd, output leaves after each batch of
// them, so that their peers can work while the rest are read.
func (l *Loop) serveReaders() {
	b, ahead := l.batch, l.lists[toRead].conns
	if b != nil {
		b.crowded = len(ahead) >= minCrowd
	}
	if !l.crowded() {
		l.each(toRead, (*Conn).serveInput)
		return
	}
	covered := 0
	l.each(toRead, func(c *Conn) {
		if covered == 0 {
			l.flush()
			covered = min(len(ahead), socket.MaxBatch)
			b.readTogether(c, ahead[1:covered])
		}
		ahead, covered = ahead[1:], covered-1
		if b.next < b.filled && b.reads[b.next].conn == c {
			read := b.reads[b.next]
			b.reads[b.next] = earlyRead{}
			b.next++
			c.serveEarlyRead(b.space[b.next-1][:read.size], read.err)
		} else {
			c.serveInput()
		}
	})
}

func (b *batch) readTogether(first *Conn, others []*Conn) {
	b.next, b.filled = 0, 0
	b.addRead(first)
	for _, c := range others {
		b.addRead(c)
	}
	b.Submit()
	for index := range b.filled {
		read := &b.reads[index]
		n, errno := b.Result(index)
		read.size, read.err = read.conn.transport.Took(n, errno, batchReadBytes)
	}
}

// addRead takes a connection that is between frames, sends small ones, and would be read now anyway.
func (b *batch) addRead(c *Conn) {
	if c.phase == serving && c.reading&(bulk|sizeable|unshown) == 0 && !c.in.MidFrame() && c.transport.Plain() && c.transport.Readable() &&
		c.in.Waiter == nil && len(c.loop.backlog) == 0 && c.mayReceive() && c.inputPool().Fits(socket.MaxBatch*batchReadBytes, memory.Small) {
		b.Receive(c.transport.FD(), b.space[b.filled][:])
		b.reads[b.filled].conn = c
		b.filled++
	}
}

// serveEarlyRead is serveInput for a connection that a batch has read. Since then it may have been paused or closed.
func (c *Conn) serveEarlyRead(data []byte, err error) {
	c.noteReceived(len(data), err)
	if len(data) > 0 && c.phase < closing {
		c.in.Put(data, &c.loop.slab)
		c.reading |= unshown
		c.noteSize(len(data))
	}
	c.serveInput()
	if c.in.Buffer != nil && !c.in.Buffer.Charged() {
		c.in.Keep(c.in.Bytes, c.inputPool())
	}
}

// noteSize keeps a connection out of batches for as long as its reads would not fit one.
func (c *Conn) noteSize(read int) {
	if c.reading &^= sizeable; read >= batchReadBytes {
		c.reading |= sizeable
	}
}

// flush sends the output of all listed connections, and tells those who waited for that.
func (l *Loop) flush() {
	ahead, covered := l.lists[toFlush].conns, 0
	if l.batch == nil || len(ahead) < 2 {
		l.each(toFlush, (*Conn).settleOutput)
		return
	}
	l.each(toFlush, func(c *Conn) {
		if covered == 0 {
			covered = min(len(ahead), socket.MaxBatch)
			l.batch.sendTogether(c, ahead[1:covered])
		}
		ahead, covered = ahead[1:], covered-1
		c.settleOutput()
	})
}

// sendTogether makes the first send of each connection whose output is one small run of plain bytes. It calls no Protocol.
func (b *batch) sendTogether(first *Conn, others []*Conn) {
	senders := make([]*Conn, 0, socket.MaxBatch)
	add := func(c *Conn) {
		if run := c.out.SmallRun(); run != nil && c.phase.isServing() && c.transport.Plain() && c.transport.Writable() {
			b.Send(c.transport.FD(), run)
			senders = append(senders, c)
		}
	}
	add(first)
	for _, c := range others {
		add(c)
	}
	b.Submit()
	for index, c := range senders {
		sent, err := c.transport.Sent(b.Result(index))
		c.out.Take(sent)
		c.noteSent(sent, err)
	}
}
