package reactor

import (
	"maps"
	"slices"
)

// Local gives each loop a value of its own, such as a pool of connections that its clients share.
// It must not be copied after its first use.
type Local[State any] struct {
	// New makes a loop's value, on that loop, when Of is first called for it.
	New func(*Loop) State
	// Retire is called once for each value, on its loop, when the loop is to end. The loop's accepted connections
	// then move away or close. It lives until the connections of its own Dial have closed too.
	Retire func(State)
}

// local is a Local's value on one loop.
type local struct {
	state  any
	retire func()
}

// Of returns the loop's value. It must be called on that loop.
func (v *Local[State]) Of(l *Loop) State {
	if known, found := l.locals[v]; found {
		return known.state.(State)
	}
	state := v.New(l)
	l.locals[v] = local{state, func() { v.Retire(state) }}
	if l.life != running {
		v.Retire(state)
	}
	return state
}

// end moves the loop toward its end. The first step retires its locals.
func (l *Loop) end(life loopLife) {
	wasRunning := l.life == running
	l.life = max(l.life, life)
	if wasRunning {
		for _, each := range slices.Collect(maps.Values(l.locals)) {
			each.retire()
		}
	}
}

// BeforeFlush has f called once, when this turn's connections have been read and before their output is sent. So f can
// join what they brought, and still write in this turn. If f itself calls BeforeFlush, that is for the next turn.
func (l *Loop) BeforeFlush(f func()) { l.beforeFlush = append(l.beforeFlush, f) }

func (l *Loop) callBeforeFlush() {
	due := len(l.beforeFlush)
	if due == 0 {
		return
	}
	for i := range due {
		l.beforeFlush[i]()
	}
	rest := copy(l.beforeFlush, l.beforeFlush[due:])
	clear(l.beforeFlush[rest:])
	l.beforeFlush = l.beforeFlush[:rest]
}
