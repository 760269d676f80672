package relay

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire/client"
)

const (
	// lookupInterval is how often a relay looks for a node that is not known yet.
	lookupInterval = 100 * time.Millisecond
	// maxLoginBytes bounds a broker's response during our login.
	maxLoginBytes = 512 << 10
)

var (
	errLoginTimeout = errors.New("it did not answer in time")
	errOwnAddress   = errors.New("this is Headgate's own address; brokers must advertise theirs, or be declared in --upstream")
)

// dialling is the search for an address that accepts the connection. No byte of
// the client's is sent before it ends, so trying another repeats no request.
type dialling struct {
	targets  []*cluster.Target // the first is being tried
	deadline time.Duration     // for the node to become known, by clock
}

// upstreamLogin is Headgate's own login, the first or a renewal.
type upstreamLogin struct {
	*client.Login
	began time.Duration // by clock
}

// prepareUpstream dials the broker, or renews the login there. The dial waits
// for the first request, so that a health check costs Kafka nothing.
func (r *relay) prepareUpstream() {
	if r.broker != nil {
		r.logIn()
		return
	}
	r.dialling = &dialling{deadline: clock() + r.config.ConnectTimeout}
	r.findTargets()
}

func (r *relay) findTargets() {
	r.dialling.targets = r.config.Cluster.Targets(r.node)
	switch {
	case len(r.dialling.targets) > 0:
		r.dial()
	case clock() < r.dialling.deadline:
		// Another replica may have named this node before we heard of it.
		r.config.Cluster.Nudge()
		r.client.SetTimer(lookupInterval)
	default:
		r.close(fmt.Errorf("the client asked for node %d, which the cluster has not named; if it exists, declare it in --upstream", r.node))
	}
}

func (r *relay) dial() {
	target := r.dialling.targets[0]
	r.broker = r.client.Dial(reactor.DialConfig{
		Address: target.Address, TLS: r.config.Cluster.Security().TLSFor(target), Timeout: r.config.ConnectTimeout,
		SendBufferBytes: r.config.SendBufferBytes, ReceiveBufferBytes: r.config.ReceiveBufferBytes,
	}, (*brokerSide)(r))
}

func (r *relay) dialFailed(cause error) {
	r.config.Cluster.Failed(r.dialling.targets[0], cause)
	if r.dialling.targets = r.dialling.targets[1:]; len(r.dialling.targets) > 0 {
		r.dial()
		return
	}
	r.close(nil) // the cluster logs an outage once, for all clients
}

func (r *relay) connected() {
	// A request to ourselves would open another connection, until descriptors ran out.
	if r.config.Owns(r.broker.Peer().Remote()) {
		r.broker.Abort(errOwnAddress)
		return
	}
	r.unproven, r.dialling = r.dialling.targets[0], nil
	if r.config.OwnAuth {
		r.logIn()
		return
	}
	r.resume()
}

func (r *relay) logIn() {
	login, first := r.config.Cluster.Security().Credentials.NewLogin(cluster.ClientID)
	r.upstreamLogin = &upstreamLogin{Login: login, began: clock()}
	r.broker.SetTimer(r.config.ConnectTimeout)
	r.broker.WriteOwned(first)
}

// receiveLogin takes the broker's input during our login.
func (r *relay) receiveLogin(data []byte) (consumed int) {
	if len(data) < prefixBytes {
		r.broker.Want(prefixBytes)
		return 0
	}
	size, err := r.responseSize(data)
	if err == nil && size > maxLoginBytes {
		err = fmt.Errorf("its response of %d bytes is over the limit of %d", size, maxLoginBytes)
	}
	if err != nil {
		r.loginFailed(err)
		return len(data)
	}
	if len(data) < prefixBytes+size {
		r.broker.Want(prefixBytes + size)
		return 0
	}
	login, response := r.upstreamLogin, data[prefixBytes:prefixBytes+size]
	if !login.Slow() {
		r.loginStepped(login.Step(response))
		return prefixBytes + size
	}
	var next []byte
	owned := slices.Clone(response)
	r.broker.Pause() // the login is the worker's until it is done
	r.broker.Offload(func() { next, err = login.Step(owned) }, func() {
		if !r.closed {
			r.broker.Resume()
			r.loginStepped(next, err)
		}
	})
	return prefixBytes + size
}

func (r *relay) loginStepped(next []byte, err error) {
	switch {
	case err != nil:
		r.loginFailed(err)
	case next != nil:
		r.broker.WriteOwned(next)
	default:
		r.renewAt = 0
		if after := r.upstreamLogin.RenewAfter(); after > 0 {
			// Counted from the start, which is before the broker's count began, but
			// never so short that the waiting request cannot go out.
			r.renewAt = max(r.upstreamLogin.began+after, clock()+after/2)
		}
		r.upstreamLogin = nil
		r.broker.SetTimer(0)
		r.resume()
		r.settle()
	}
}

func (r *relay) loginFailed(cause error) {
	r.config.Cluster.Nudge()
	r.close(fmt.Errorf("cannot log in at %s for this client: %w", r.brokerName(), cause))
}

func (r *relay) brokerName() string {
	if r.node == cluster.AnyNode {
		return "the bootstrap broker"
	}
	return fmt.Sprintf("broker %d", r.node)
}
