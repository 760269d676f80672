package reactor

import "time"

// CuedSession is a Session whose client minds at which moment a Quiesce ends its connection. Such a connection gives no
// more requests to a worker once the Quiesce has begun. It stays open, also into the Close that follows, until the client sends its cue.
// Both methods are called on the loop, at times when Admit could be.
type CuedSession interface {
	Session
	// CuePatience is how long to wait for the cue. With zero, the connection ends like any other.
	CuePatience() time.Duration
	// IsCue is shown each frame that is left unhandled, and must not keep it.
	IsCue(frame []byte) bool
}

// cueState is how far a pipeline has come with a CuedSession. It only moves down this list.
type cueState uint8

const (
	cueUnasked cueState = iota
	cueUnwanted
	cueAwaited
	cuePassed // it came, or the patience ended
)

// endsOnCue asks the session, at the first chance in a Quiesce. No run may be away.
func (p *pipeline) endsOnCue() bool {
	if p.cue == cueUnasked && !p.heldBack() {
		p.cue = cueUnwanted
		if session, is := p.session.(CuedSession); is {
			p.awaitCue(session.CuePatience())
		}
	}
	return p.cue >= cueAwaited
}

func (p *pipeline) awaitCue(patience time.Duration) {
	if patience > 0 {
		p.cue = cueAwaited
		p.conn.NewTimer(func() {
			p.cue = cuePassed
			p.advance()
		}).Reset(patience)
	}
}

// seekCue passes over the whole frames in data, and returns how many bytes it has no more use for.
func (p *pipeline) seekCue(data []byte) (passed int) {
	session, _ := p.session.(CuedSession)
	for p.cue == cueAwaited {
		rest := data[passed:]
		if len(rest) < prefixBytes {
			return passed
		}
		size, err := FrameSize(rest, p.conn.loop.config.MaxFrameBytes)
		if err == nil && prefixBytes+size > len(rest) {
			p.conn.Want(prefixBytes + size)
			return passed
		}
		if passed += prefixBytes + size; err != nil || session.IsCue(rest[prefixBytes:prefixBytes+size]) {
			p.cue = cuePassed
		}
	}
	return len(data)
}
