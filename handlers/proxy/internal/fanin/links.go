package fanin

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/wire/client"
)

const (
	// maxOpening limits the links of a pool that connect at once. Kafka's listen backlog is 50.
	maxOpening = 16
	// retryPause is how long a pool waits after it could not open a link.
	retryPause = 100 * time.Millisecond
	// growthPause is the same when it has others, which may be all that the broker allows.
	growthPause = time.Second
	// maxSilence is how long a pool with no link tries a broker that accepts connections and does not answer.
	maxSilence = 30 * time.Second
	// spareLinkTime is how long a link stays idle before it is closed. The last one stays for lastLinkTime,
	// which is less than any broker's usual idle timeout, so that no request meets that close on its way.
	spareLinkTime = 10 * time.Second
	lastLinkTime  = 4 * time.Minute
	// responseTimeout is how long a broker may take beyond what a request allows it.
	responseTimeout = 30 * time.Second
)

// links are a pool's connections to its broker. There are never more than it has members, or one.
type links struct {
	all     []*link
	idle    []*link // a stack, so that those at the bottom grow old and are closed
	opening int

	security cluster.Security // that new links were last seen to get
	outdated int              // links that have another, and were still busy then

	openAfter    time.Duration
	failingSince time.Duration // zero unless the pool has no link and cannot get one
	forgottenAt  time.Duration // see memorySpan
}

type linkState uint8

const (
	opening linkState = iota // it connects, logs in and is asked for its cluster's id
	idle
	busy
	closed
)

// link is one connection to a broker. It is not dialled again once it is lost, since each must be checked.
type link struct {
	pool     *pool
	conn     *client.Conn
	security cluster.Security // that it was opened with
	state    linkState
	since    time.Duration // when it last became idle
	openedAt time.Duration
	cause    error // why it was lost

	merged  []*mergedRequest // in flight, oldest first
	queries int              // in flight; never beside merged requests
	sole    *Sender          // if all that is in flight is this sender's, and none of it fused
}

func (p *pool) takeIdleLink() *link {
	last := len(p.links.idle) - 1
	l := p.links.idle[last]
	p.links.idle, l.state = slices.Delete(p.links.idle, last, last+1), busy
	return l
}

// finished is called after each response.
func (l *link) finished(now time.Duration) {
	if l.state < closed && len(l.merged)+l.queries == 0 {
		l.state, l.since, l.sole = idle, now, nil
		l.pool.links.idle = append(l.pool.links.idle, l)
		l.pool.schedule()
	}
}

// possibleGrowth is how many links could be opening now, with those that are. It doubles, so a short burst opens few.
func (p *pool) possibleGrowth(now time.Duration) int {
	ready := len(p.links.all) - p.links.opening
	if now < p.links.openAfter {
		return p.links.opening
	}
	return max(min(max(ready, 1), maxOpening, len(p.members)-ready), 0)
}

// grow opens links for the requests that lack one. Members with nothing to send get one too, which tells them of an outage.
func (p *pool) grow(lacking int, now time.Duration) {
	if len(p.links.all) == 0 && len(p.members) > 0 {
		lacking = 1
	}
	if lacking > 0 && now < p.links.openAfter {
		p.wakeAt(p.links.openAfter, now)
	}
	for wanted := min(lacking, p.possibleGrowth(now)) - p.links.opening; wanted > 0 && now >= p.links.openAfter; wanted-- {
		p.open(p.fanIn.config.Cluster.Targets(p.node), nil)
	}
}

// open tries the addresses in turn. The cause is why the one before failed.
func (p *pool) open(targets []*cluster.Target, cause error) {
	if len(targets) == 0 {
		p.couldNotOpen(cause)
		return
	}
	config, target := &p.fanIn.config, targets[0]
	l := &link{pool: p, security: config.Cluster.Security(), openedAt: clock()}
	settings := client.ConnConfig{
		ClientID: cluster.ClientID, TLS: l.security.TLSFor(target), ConnectTimeout: config.ConnectTimeout, RequestTimeout: config.ConnectTimeout,
		SendBufferBytes: config.SendBufferBytes, ReceiveBufferBytes: config.ReceiveBufferBytes,
	}
	settings.Credentials = config.Cluster.CredentialsFor(p.login)
	l.conn = client.NewConn(p.loop, target.Address, settings)
	p.links.all = append(p.links.all, l)
	p.links.opening++
	p.fanIn.Counters.Links.Add(1)

	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // none, where nil would mean all
	l.conn.Request(request, func(response kmsg.Response, err error) {
		if l.state == closed {
			return
		}
		if err == nil {
			err = config.Cluster.CheckMetadata(target, response.(*kmsg.MetadataResponse))
		} else if !errors.Is(err, client.ErrLogin) {
			config.Cluster.Failed(target, err)
		}
		if err != nil {
			l.close()
			p.open(targets[1:], err)
			return
		}
		config.Cluster.Reached(target)
		p.links.opening, p.links.failingSince = p.links.opening-1, 0
		l.conn.OnDisconnect(func(cause error) { _ = l.lose(cause) }) // Those in flight are told by their calls.
		l.finished(clock())
	})
}

// couldNotOpen is given no cause if no address is known for the broker.
func (p *pool) couldNotOpen(cause error) {
	config, now := &p.fanIn.config, clock()
	config.Cluster.Nudge()
	if len(p.links.all) > 0 {
		p.links.openAfter = now + growthPause
		p.wakeAt(p.links.openAfter, now)
		return
	}
	if p.links.failingSince == 0 {
		p.links.failingSince = now
	}
	p.links.openAfter = now + retryPause
	p.wakeAt(p.links.openAfter, now)
	failing := now - p.links.failingSince
	switch {
	case cause == nil && failing < config.ConnectTimeout: // Another replica may have named this node before we heard of it.
		return
	case errors.Is(cause, client.ErrTimeout) && failing < maxSilence && p.node != cluster.AnyNode: // Its clients would wait for it too.
		return
	case cause == nil:
		cause = config.Cluster.Unnamed(p.node)
	case errors.Is(cause, client.ErrLogin):
		cause = fmt.Errorf("cannot log in for this client: %w", cause)
	default:
		cause = nil // The cluster logs why, once for all clients.
	}
	p.links.failingSince = 0
	p.failMembers(cause)
}

// lose gives up a link that has failed, and returns why it first did.
func (l *link) lose(cause error) error {
	if l.state != closed {
		p := l.pool
		l.cause = fmt.Errorf("a shared connection to its broker was lost: %w", cause)
		p.fanIn.Invalidate()
		p.fanIn.config.Cluster.Nudge()
		p.links.openAfter = max(p.links.openAfter, l.openedAt+retryPause) // A broker may hang up on each at once.
		p.schedule()
		l.close()
	}
	return l.cause
}

// close fails what is in flight.
func (l *link) close() {
	links := &l.pool.links
	isThis := func(other *link) bool { return other == l }
	links.all = slices.DeleteFunc(links.all, isThis)
	switch l.state {
	case opening:
		links.opening--
	case idle:
		links.idle = slices.DeleteFunc(links.idle, isThis)
	default:
	}
	l.state, l.sole = closed, nil
	l.pool.fanIn.Counters.Links.Add(-1)
	l.conn.Close()
}

// closeOutdatedLinks closes those that a loop at its end no longer needs, and idle ones whose credentials have been replaced.
func (p *pool) closeOutdatedLinks() {
	for p.siblings.retiring && len(p.members) == 0 && len(p.links.all) > 0 {
		p.links.all[0].close()
	}
	if current := p.fanIn.config.Cluster.Security(); current != p.links.security || p.links.outdated > 0 {
		p.links.security, p.links.outdated = current, 0
		for _, l := range slices.Clone(p.links.all) {
			switch {
			case l.security == current:
			case l.state == idle:
				l.close()
			default:
				l.sole = nil // or its sender could keep it for ever
				p.links.outdated++
			}
		}
	}
}

func (p *pool) shrink(now time.Duration) {
	for len(p.links.idle) > 0 {
		oldest, limit := p.links.idle[0], spareLinkTime
		if len(p.links.all) == 1 {
			limit = lastLinkTime
		}
		if now-oldest.since < limit {
			return
		}
		oldest.close()
	}
}
