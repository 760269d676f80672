package relay

import (
	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/fanin"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// firstReturnStreak is how many shareable requests in a row bring a producer back from a connection of its own.
	// It doubles each time, so that one who often sends large requests stays there.
	firstReturnStreak = 64
	// maxUnsentAnswerBytes keeps a client that reads nothing from piling up cached answers, which can be large.
	maxUnsentAnswerBytes = 64 << 10
)

// sharingState says which way a client's requests take. It changes only when none is outstanding, which keeps their order.
//
//	sharing ─► leaving ─► apart ─► returning ─► sharing
type sharingState uint8

const (
	sharing sharingState = iota
	leaving
	apart
	returning
)

// shared is the upstream of fan-in. It falls back on a dedicated one for what cannot be shared.
type shared struct {
	downstream *downstream
	state      sharingState
	sender     fanin.Sender
	next       fanin.Submission // between route and submit

	own *dedicated // nil unless it is apart or returning
	// streak counts the shareable requests since the last that was not. At returnStreak it returns, unless that is zero.
	streak, returnStreak int
}

func newShared(d *downstream) *shared {
	u := &shared{downstream: d, returnStreak: firstReturnStreak / 2}
	u.sender = d.config.FanIn.NewSender(d.conn, d.node, d.login(), u)
	return u
}

func (u *shared) route(request gate.Request, replacement []byte) route {
	key := request.Header.Key
	mayShare := fanin.MayShare(key, request.Size) && (replacement == nil || key != wire.Produce)
	switch {
	case u.state == apart:
		return u.routeApart(request, mayShare)
	case u.state != sharing || mayShare && !u.accepts(key):
		return later
	case mayShare && !request.Whole():
		return incomplete
	case mayShare:
		header, body := request.Header, request.Body
		if replacement != nil {
			header, body, _ = wire.ReadRequestHeader(replacement) // The gate has made it.
		}
		u.next = u.sender.Prepare(header, body)
		if u.next != nil {
			return pooled
		}
	}
	u.state = leaving
	u.sender.Leave()
	return later
}

func (u *shared) routeApart(request gate.Request, mayShare bool) route {
	key := request.Header.Key
	// Other APIs may leave state on the connection. And without a response, nothing tells when the broker has taken a request.
	if !fanin.MayShare(key, 0) || u.downstream.history&sentUnacknowledged != 0 {
		u.returnStreak = 0
	}
	way := u.own.route(request, nil)
	switch {
	case way != relayed:
	case !mayShare:
		u.streak = 0
	case u.returnStreak > 0 && u.streak == u.returnStreak && u.downstream.exchanges.length == 0:
		u.state = returning
		return later
	default:
		u.streak = min(u.streak+1, u.returnStreak)
	}
	return way
}

func (u *shared) submit(e *exchange) {
	next := u.next
	u.next = nil
	if e == nil {
		next.Submit(nil)
	} else {
		next.Submit(e)
	}
}

func (u *shared) accepts(key wire.APIKey) bool {
	switch u.state {
	case sharing:
		return u.sender.Accepts(key) && (key == wire.Produce || u.downstream.conn.Unsent() < maxUnsentAnswerBytes)
	case apart:
		return u.own.accepts(key)
	default:
		return false
	}
}

func (u *shared) prepare(key wire.APIKey) {
	switch {
	case u.state == leaving && u.sender.Idle() && u.downstream.exchanges.length == 0:
		u.state, u.own = apart, &dedicated{downstream: u.downstream}
		u.streak, u.returnStreak = 0, 2*u.returnStreak
		u.own.prepare(key)
	case u.state == apart:
		u.own.prepare(key)
	case u.state == returning:
		u.own.release()
		u.state, u.own = sharing, nil
	}
}

func (u *shared) send(frames []byte, missing int) { u.own.send(frames, missing) }
func (u *shared) sendOwned(frame []byte)          { u.own.sendOwned(frame) }
func (u *shared) makeWay()                        { u.sender.MakeWay() }

func (u *shared) endRequests(midFrame bool) {
	if u.own != nil {
		u.own.endRequests(midFrame)
	}
}

func (u *shared) close() {
	u.sender.Leave()
	if u.own != nil {
		u.own.close()
	}
}

func (u *shared) release() {
	u.sender.Leave()
	if u.own != nil {
		u.own.release()
	}
}

// Progressed implements [fanin.Client].
func (u *shared) Progressed() {
	u.downstream.heardFromBroker()
	u.downstream.settle()
}

// Fail implements [fanin.Client].
func (u *shared) Fail(cause error) { u.downstream.drop(cause) }
