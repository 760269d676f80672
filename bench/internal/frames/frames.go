// Package frames finds the ends of length-prefixed frames in a byte stream without gathering them. It is the
// cheapest framing that is still right when frames are split or joined, so baselines and generator share it.
package frames

import "encoding/binary"

// HeadBytes is how much of each frame is shown: a request's API key, version and correlation id.
const HeadBytes = 8

const prefixBytes = 4

// A Cutter holds one connection's place in its stream. The zero value is at the start of a frame.
type Cutter struct {
	start [prefixBytes + HeadBytes]byte
	seen  int // bytes of the present frame, with its prefix
}

// Next consumes data up to the end of a frame and returns the rest. If the frame is whole, Size and Head describe
// it until the next call.
func (c *Cutter) Next(data []byte) (rest []byte, whole bool) {
	if c.seen < len(c.start) {
		copy(c.start[c.seen:], data)
	}
	if missing := prefixBytes + c.Size() - c.seen; c.seen+len(data) >= prefixBytes && len(data) >= missing {
		c.seen = 0
		return data[missing:], true
	}
	c.seen += len(data)
	return nil, false
}

// Size returns the frame's length, without its prefix.
func (c *Cutter) Size() int { return int(binary.BigEndian.Uint32(c.start[:])) }

// Head returns the frame's first HeadBytes. Those past the end of a shorter frame mean nothing.
func (c *Cutter) Head() []byte { return c.start[prefixBytes:] }
