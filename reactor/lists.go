package reactor

// listID names one of a loop's lists of connections to see to. A connection stands in each at most once, which bounds them.
type listID uint8

const (
	toRead listID = iota
	toFlush
	toMove
	toReap
	awaitingRing
	forwarding // its output points into the bytes that are being received
	listCount
)

type listSet uint8

func (s listSet) has(id listID) bool { return s&(1<<id) != 0 }

type connList struct {
	conns, spare []*Conn
}

func (c *Conn) list(id listID) {
	if !c.listed.has(id) && c.phase != closed {
		c.listed |= 1 << id
		c.loop.lists[id].conns = append(c.loop.lists[id].conns, c)
	}
}

func (l *Loop) hasListed(id listID) bool { return len(l.lists[id].conns) > 0 }

// each empties a list. What visit adds waits for the next call, so that no connection can prolong a turn.
func (l *Loop) each(id listID, visit func(*Conn)) {
	list := &l.lists[id]
	conns := list.conns
	if len(conns) == 0 {
		return
	}
	list.conns = list.spare[:0]
	for i, c := range conns {
		conns[i] = nil
		c.listed &^= 1 << id
		visit(c)
	}
	list.spare = conns
}
