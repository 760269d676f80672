// Package input holds the bytes that a connection has received and its protocol has not consumed.
//
// A read goes to the loop's slab, and whole frames are used where they lie. What is left over moves to a
// buffer of the connection's own, which grows with the bytes received, not with the length declared.
package input

import (
	"github.com/headgate-kafka/headgate/reactor/internal/memory"
	"github.com/headgate-kafka/headgate/reactor/internal/transport"
)

const (
	// MaxCarryBytes is the largest part of a frame that is copied in front of the next read, which then
	// brings the frames after it too. A larger frame is gathered in a buffer of its own.
	MaxCarryBytes = 16 << 10
	// growth is the factor by which a connection's own buffer grows when it is full.
	growth = 4
)

// Input is for its connection's loop only.
type Input struct {
	Bytes  []byte         // unconsumed, with the rest of Buffer as their capacity
	Buffer *memory.Buffer // that Bytes lie in; nil when there are none
	Want   int            // the length that Bytes must reach before the protocol sees them again
	Pass   int            // bytes that go to the partner unseen
	Waiter *memory.Waiter // while a pool lacks room
}

func (in *Input) MidFrame() bool { return in.Buffer != nil || in.Pass > 0 || in.Want > 0 }

// Missing is how much of a half-received frame is sure to follow.
func (in *Input) Missing() int { return max(in.Pass, in.Want-len(in.Bytes)) }

// Exempt says that Bytes lie beyond the pool's limit, so that others may be waiting for the frame to end.
func (in *Input) Exempt() bool { return in.Buffer != nil && in.Buffer.Exempt() }

// Read adds to Bytes by one read, of at most limit bytes into the connection's own buffer
// or window bytes on the slab. If that brings any, Keep must follow before the slab is used again.
func (in *Input) Read(from *transport.Transport, slab *Slab, pool *memory.Pool, limit, window int) (n int, refused memory.Claim, err error) {
	have := len(in.Bytes)
	if have > 0 && (max(in.Want, have) > MaxCarryBytes || !pool.Fits(2*MaxCarryBytes, memory.Small)) {
		return in.gather(from, pool, limit)
	}
	if !pool.Fits(memory.MinBufferBytes, memory.Arrived) {
		return 0, memory.Claim{Pool: pool, Size: memory.MinBufferBytes}, nil
	}
	space := slab.Space(have + window)
	n, err = from.Read(space[have:])
	if n > 0 {
		copy(space, in.Bytes)
		in.Drop()
		in.Bytes, in.Buffer = space[:have+n], slab.buffer.Retain()
		slab.used += have + n
	}
	return n, refused, err
}

// Put is Read, on an empty input, for bytes that have been read elsewhere. They are at most MaxCarryBytes.
func (in *Input) Put(data []byte, slab *Slab) {
	space := slab.Space(len(data))
	in.Bytes, in.Buffer = space[:copy(space, data)], slab.buffer.Retain()
	slab.used += len(data)
}

// gather reads straight into the connection's own buffer, and no further than is wanted.
func (in *Input) gather(from *transport.Transport, pool *memory.Pool, limit int) (n int, refused memory.Claim, err error) {
	have, goal := len(in.Bytes), in.Want
	if goal <= have {
		goal = have + memory.MinBufferBytes
	}
	if have == cap(in.Bytes) {
		claim := memory.Claim{Pool: pool, Size: nextCapacity(have, goal), Tier: pool.TierOf(goal), FrameBytes: goal}
		grown := in.grow(from, claim)
		if grown == nil {
			return 0, claim, nil
		}
		in.moveTo(grown, in.Bytes) // the old buffer is never compacted, since a worker may be reading its earlier frames
		in.StopWaiting()
	}
	n, err = from.Read(in.Bytes[have:min(goal, have+limit, cap(in.Bytes))])
	in.Bytes = in.Bytes[:have+n]
	return n, refused, err
}

func (in *Input) grow(from *transport.Transport, claim memory.Claim) (grown *memory.Buffer) {
	if !in.Exempt() {
		grown = claim.Pool.TryBuffer(claim.Size, claim.Tier)
		if grown == nil && from.Arrived()-from.Received >= int64(claim.FrameBytes-len(in.Bytes)) {
			grown = claim.Pool.TryBuffer(claim.FrameBytes, memory.Arrived)
		}
	}
	if grown == nil {
		grown = claim.Pool.ExemptBuffer(claim.Size, claim.FrameBytes, in.Buffer, in.Waiter)
	}
	return grown
}

// nextCapacity skips a last small step, so that the old and the new buffer together stay near the frame's size.
func nextCapacity(have, want int) int {
	if size := max(growth*have, memory.MinBufferBytes); 2*size < want {
		return memory.CapacityFor(size)
	}
	return memory.CapacityFor(max(have, want))
}

// Keep gives up all of Bytes but their end, rest. That leaves the slab, and an exempt buffer whose frame is done.
func (in *Input) Keep(rest []byte, pool *memory.Pool) {
	switch {
	case len(rest) == 0:
		in.Drop()
	case !in.Buffer.Charged() || in.Exempt() && len(rest) < len(in.Bytes):
		var own *memory.Buffer
		if in.Want > MaxCarryBytes {
			own = pool.TryBuffer(nextCapacity(len(rest), in.Want), pool.TierOf(in.Want))
		}
		if own == nil {
			own = memory.NewBuffer(len(rest)).ChargeTo(pool)
		}
		in.moveTo(own, rest)
	default:
		in.Bytes = rest
	}
}

func (in *Input) moveTo(b *memory.Buffer, data []byte) {
	n := copy(b.Bytes, data)
	in.Drop()
	in.Bytes, in.Buffer = b.Bytes[:n], b
}

func (in *Input) Drop() {
	if in.Buffer != nil {
		in.Buffer.Release()
		in.Bytes, in.Buffer = nil, nil
	}
}

func (in *Input) StopWaiting() {
	if in.Waiter != nil {
		in.Waiter.Leave()
		in.Waiter = nil
	}
}

// Slab is where a loop reads, for all its connections. Reads follow each other while workers still use earlier
// ones, and start over, on warm cache lines, as soon as none does. The buffer in use is the loop's
// fixed cost, and so not Charged. One that is left behind is charged in full until its last frame is done.
type Slab struct {
	TurnBytes int
	Pool      *memory.Pool

	buffer *memory.Buffer
	used   int
}

// Space returns room for a read of up to size bytes.
func (s *Slab) Space(size int) []byte {
	if s.buffer != nil && !s.buffer.Shared() {
		memory.Poison(s.buffer.Bytes[:s.used])
		s.used = 0
	} else if s.buffer == nil || len(s.buffer.Bytes)-s.used < min(size, s.TurnBytes/4+MaxCarryBytes) {
		if s.buffer != nil {
			s.buffer.ChargeTo(s.Pool).Release()
		}
		s.buffer, s.used = memory.NewBuffer(max(2*s.TurnBytes, 4*MaxCarryBytes)), 0
	}
	return s.buffer.Bytes[s.used:min(s.used+size, len(s.buffer.Bytes))]
}
