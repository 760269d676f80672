package reactor

import "github.com/headgate-kafka/headgate/reactor/internal/memory"

// Hold is received bytes that outlive the call of Receive. The memory pool is charged for them, so connections are
// no longer read while too much is held. A Hold belongs to its loop, and must be released there exactly once.
type Hold struct {
	Bytes  []byte
	buffer *memory.Buffer
	loop   *Loop
}

// holdBuffer is where a loop copies small holds, one after the other. Only they count as its references.
type holdBuffer struct {
	*memory.Buffer
	pool *memory.Pool
	used int
}

// Hold, called in Receive, keeps a part of its data, even beyond the connection's end. Bytes that fill most of a buffer
// of their own stay there. Others are copied, or a few of them would keep a large buffer from being used again.
func (c *Conn) Hold(p []byte) Hold {
	l, pool := c.loop, c.inputPool()
	if source := c.in.Buffer; source.Charged() && !source.Exempt() && 2*len(p) > len(source.Bytes) {
		return Hold{p[:len(p):len(p)], source.Retain(), l}
	}
	shared := &l.holdBuffer
	if shared.Buffer == nil || shared.pool != pool || len(shared.Bytes)-shared.used < len(p) {
		*shared = holdBuffer{Buffer: memory.NewBuffer(len(p)).ChargeTo(pool), pool: pool}
	} else {
		shared.Retain()
	}
	start := shared.used
	shared.used += copy(shared.Bytes[start:], p)
	return Hold{shared.Bytes[start:shared.used:shared.used], shared.Buffer, l}
}

// Release ends the hold. Its bytes must not be used afterwards.
func (h *Hold) Release() {
	memory.Poison(h.Bytes)
	if h.buffer == h.loop.holdBuffer.Buffer && !h.buffer.Shared() {
		h.loop.holdBuffer = holdBuffer{}
	}
	h.buffer.Release()
	*h = Hold{}
}
