package reactor

import (
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// A large frame arrives and leaves in many packets, and what it costs is
// mostly a wake-up for each of them, ours or the receiver's. So the kernel is
// asked to collect them, and they are sent on together.

const (
	// maxBurstBytes limits what the kernel collects before it wakes us, and what one splice
	// sends on. BBR paces a larger burst by timers, which cost more than the calls that it saves.
	maxBurstBytes = 256 << 10
	// maxLowWaterDelay limits for how long it collects, so that a slow sender is served, and watched, as any other.
	maxLowWaterDelay = 50 * time.Millisecond
)

// missing is how much of a half-received frame is sure to follow.
func (in *input) missing() int { return max(in.pass, in.want-(in.end-in.start)) }

// adjustLowWater is called when c's share of a turn is over. The mark is never
// left above what is missing, or the frame's end would wait for the timer.
func (c *Conn) adjustLowWater(progressed bool) {
	in := &c.in
	// Under TLS, part of what is missing may already be inside crypto/tls.
	if c.readable || c.state != stateServing || c.tls != nil || !socket.CanSetLowWater {
		return
	}
	mark := 0
	if missing := in.missing(); missing >= minSpliceBytes && (progressed || in.lowWater > 0) {
		mark = min(missing, maxBurstBytes)
	}
	if mark != int(in.lowWater) {
		c.setLowWater(mark)
	}
}

// setLowWater also has the kernel report what is there already, if that is enough. Zero is the ordinary mark.
func (c *Conn) setLowWater(mark int) {
	c.in.lowWater = int32(mark)
	socket.SetLowWater(c.fd, max(mark, 1))
	if mark > 0 {
		c.scheduleHousekeeping()
	}
}

func (c *Conn) lowWaterDeadline() time.Duration {
	if c.in.lowWater == 0 {
		return never
	}
	return c.activeAt + maxLowWaterDelay
}

// uncork sends a last partial packet that was held back for bytes that did not follow in this turn.
func (c *Conn) uncork() {
	if c.out.corked {
		c.out.corked = false
		socket.Push(c.fd)
	}
}
