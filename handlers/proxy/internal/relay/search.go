package relay

import (
	"errors"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire/client"
)

const (
	// lookupInterval is how often a relay looks for a broker whose address is not known yet.
	lookupInterval = 100 * time.Millisecond
	// impatienceDivisor gives the part of the connect timeout that a silent broker gets
	// while another address is left. The kernel accepts connections for a frozen process.
	impatienceDivisor = 5
)

var (
	errSilent     = errors.New("it did not answer in time")
	errHungUp     = errors.New("it accepted a connection and hung up without a response")
	errOwnAddress = errors.New("this is Headgate's own address; brokers must advertise theirs, or be declared in --upstream")
)

// progress is what has passed between the relay and the address that it is trying.
type progress uint8

const (
	unheard   progress = iota
	heard              // it has answered Headgate's own request
	committed          // it has answered the client, whose versions or login are now that broker's
)

// search is the work of finding an address at which a broker of the right cluster answers.
// Trying another repeats no write: only a greeting of the client's is sent before it ends.
type search struct {
	giveUpAt time.Duration  // by metrics.Now: for an address to become known
	lookup   *reactor.Timer // nil unless none was known

	targets  []*cluster.Target
	tried    int      // the index of the target in use
	progress progress // at that target
	greeting []byte   // the client's first request, while it is unanswered
}

func (s *search) target() *cluster.Target { return s.targets[s.tried] }

func (u *dedicated) beginSearch() {
	u.state, u.search = locating, &search{giveUpAt: metrics.Now() + u.downstream.config.ConnectTimeout}
	u.locate()
}

func (u *dedicated) locate() {
	d, s := u.downstream, u.search
	s.targets = d.config.Cluster.Targets(d.node)
	switch {
	case len(s.targets) > 0:
		u.dial()
	case metrics.Now() < s.giveUpAt:
		// Another replica may have named this node before we heard of it.
		d.config.Cluster.Nudge()
		if s.lookup == nil {
			s.lookup = d.conn.NewTimer(u.locate)
		}
		s.lookup.Reset(lookupInterval)
	default:
		d.drop(d.config.Cluster.Unnamed(d.node))
	}
}

func (u *dedicated) dial() {
	config, target := u.downstream.config, u.search.target()
	u.state, u.search.progress = dialling, unheard
	u.conn = u.downstream.conn.Dial(reactor.DialConfig{
		Address: target.Address, TLS: config.Cluster.Security().TLSFor(target), Timeout: config.ConnectTimeout,
		SendBufferBytes: config.SendBufferBytes, ReceiveBufferBytes: config.ReceiveBufferBytes,
	}, u)
}

func (u *dedicated) connected() {
	switch config := u.downstream.config; {
	case config.Owns(u.conn.Peer().Remote()):
		// A request to ourselves would open another connection, until descriptors ran out.
		u.failed(errOwnAddress)
	case config.Cluster.CredentialsFor(u.downstream.login()) != nil:
		u.logIn(loggingIn)
	case u.search.greeting != nil:
		u.state = greeting
		u.conn.WriteOwned(u.search.greeting)
		u.awaitSignOfLife()
	default:
		u.state = unchecked
	}
}

// awaitSignOfLife limits the wait for a response that any broker gives at once. With a
// single address there is no limit, so the client decides, as it would without Headgate.
func (u *dedicated) awaitSignOfLife() {
	switch s, timeout := u.search, u.downstream.config.ConnectTimeout; {
	case u.mayTryNext():
		u.conn.SetTimer(timeout / impatienceDivisor)
	case len(s.targets) > 1 && s.progress == unheard:
		u.conn.SetTimer(timeout)
	}
}

// noteFirstResponse is called when the broker first sends something.
func (u *dedicated) noteFirstResponse() {
	s := u.search
	s.progress = heard
	u.downstream.config.Cluster.Reached(s.target())
	switch u.state {
	case greeting:
		u.state, s.progress, s.greeting = unchecked, committed, nil
		u.conn.SetTimer(0)
	case loggingIn:
		u.conn.SetTimer(u.downstream.config.ConnectTimeout)
	default:
	}
}

// logIn reads the credentials afresh, since a reload may have changed them.
func (u *dedicated) logIn(state linkState) {
	config := u.downstream.config
	u.state, u.session = state, config.Cluster.CredentialsFor(u.downstream.login()).NewSession(u.conn, cluster.ClientID, u.loggedIn)
	u.conn.SetTimer(config.ConnectTimeout)
	if state == loggingIn {
		u.awaitSignOfLife()
	}
	u.session.LogIn()
}

func (u *dedicated) loggedIn(err error) {
	switch {
	case u.downstream.life == closed:
		return
	case err != nil:
		u.failed(err)
	case u.state == renewing:
		u.state = checked
		u.conn.SetTimer(0)
	default:
		u.askClusterID()
	}
	u.downstream.settle()
}

// failed gives up the connection to the present address.
func (u *dedicated) failed(cause error) {
	d := u.downstream
	if u.state == renewing || errors.Is(cause, client.ErrLogin) {
		d.config.Cluster.Nudge()
		d.drop(fmt.Errorf("cannot log in at %s for this client: %w", u.name(), cause))
		return
	}
	d.config.Cluster.Failed(u.search.target(), cause)
	u.tryNext()
}

// tryNext moves to another address if the client cannot notice, and otherwise drops it.
func (u *dedicated) tryNext() {
	if !u.mayTryNext() {
		u.downstream.drop(nil) // The cluster logs why, once for all clients.
		return
	}
	u.conn.Abort(nil)
	u.search.tried++
	u.dial()
}

func (u *dedicated) mayTryNext() bool {
	s := u.search
	return s.tried+1 < len(s.targets) && s.progress != committed && (u.state != greeting || s.greeting != nil)
}
