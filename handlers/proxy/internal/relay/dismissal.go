package relay

import "time"

// A retiring listener is in no hurry, so it lets a client go at a moment that does that client no harm.

const (
	// greetingTimeout is how long it waits for a silent client to log in or to send a real request.
	greetingTimeout = 10 * time.Second
	// noticeTime is for a consumer to notice that it has lost its coordinator.
	noticeTime = time.Second
)

// dismissal is what a connection waits for after the reactor has asked it to drain.
type dismissal uint8

const (
	undismissed dismissal = iota
	// Until the client is established only a reset could end it, which might cross a first request with acks=0,
	// and which some clients report as a failed login.
	awaitingEstablishment
	awaitingMetadata // see isLoneConsumer
)

// drain begins the end that the reactor asks for.
func (d *downstream) drain() {
	switch {
	case !d.conn.Retiring():
		d.life = max(d.life, finishing)
	case d.isLoneConsumer():
		// Every other connection has its turn first. Those that then still wait go in a spread of their own.
		d.dismissal = awaitingMetadata
		d.conn.NewTimer(func() {
			if d.life == serving {
				d.life = finishing
				d.settle()
			}
		}).Reset(2*d.conn.RetirementLeft() + noticeTime)
	default:
		d.dismissal = awaitingEstablishment
	}
}

func (d *downstream) followDismissal() {
	if d.dismissal != undismissed && d.stopping || d.dismissal == awaitingEstablishment && d.established() {
		d.life, d.dismissal = max(d.life, finishing), undismissed
	}
}

// established reports whether the client would take a FIN for an ordinary end. See drop.
func (d *downstream) established() bool {
	return d.history != 0 || d.input != examining && d.client.LoggedIn()
}

// isLoneConsumer reports whether a retiring connection may be a Java consumer's to a cluster's only broker. It must end at a
// Metadata request, for the reason that [gate.Client.MayBeJavaConsumer] gives.
func (d *downstream) isLoneConsumer() bool {
	return d.conn.Retiring() && d.history&served != 0 && d.client.MayBeJavaConsumer() && len(d.config.Cluster.Nodes()) == 1
}
