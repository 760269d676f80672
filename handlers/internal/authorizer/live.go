// Package authorizer answers what a policy allows, and keeps count of its quotas. It knows no request and no file.
//
// A [policy.Document] is compiled into [Rules], which never change. A [Live] policy points to the
// present rules, and keeps what must outlast a reload: each principal's connections and
// the use of each quota.
package authorizer

import (
	"sync"
	"sync/atomic"

	"github.com/headgate-kafka/headgate/handlers/policy"
)

// Live is the policy of a running server. It is safe for concurrent use.
type Live struct {
	dryRun bool
	rules  atomic.Pointer[Rules]

	mu          sync.Mutex // guards the rest
	connections map[string]int64
	buckets     map[bucketKey]*Bucket
	untilSweep  int // new buckets, before the unused ones are next dropped
}

// NewLive returns a policy with its first document.
func NewLive(document policy.Document, dryRun bool) *Live {
	l := &Live{dryRun: dryRun, connections: map[string]int64{}, buckets: map[bucketKey]*Bucket{}}
	l.Replace(document)
	return l
}

// Replace applies a document from each connection's next request on.
func (l *Live) Replace(document policy.Document) { l.rules.Store(Compile(document)) }

// DryRun reports whether the gate is to log what it would deny or slow down, and to let it pass.
func (l *Live) DryRun() bool { return l.dryRun }

// Rules returns the present ones.
func (l *Live) Rules() *Rules { return l.rules.Load() }

// Connect counts a connection of a principal. If that had all that it may have, it returns the limit, and counts only in a dry run.
func (l *Live) Connect(rights *Rights) (reached int64) {
	limit := rights.own.Quotas.Connections
	if limit == 0 {
		limit = rights.common.Quotas.Connections
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if limit > 0 && l.connections[rights.Principal] >= limit {
		reached = limit
	}
	if reached == 0 || l.dryRun {
		l.connections[rights.Principal]++
	}
	return reached
}

// Disconnect undoes a Connect that has counted.
func (l *Live) Disconnect(principal string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connections[principal]--
	if l.connections[principal] == 0 {
		delete(l.connections, principal)
	}
}
