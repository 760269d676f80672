package metrics

import (
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"github.com/headgate-kafka/headgate/handlers/activity"
	"github.com/headgate-kafka/headgate/wire"
)

// MaxClientIDBytes cuts what a connection remembers of its client id.
const MaxClientIDBytes = 255

// pendingBits are the low bits of Connection.inFlight, which count requests. The rest is a time in units of sumTick.
const pendingBits = 14

// workerShards is as many as can count at once.
var workerShards = runtime.GOMAXPROCS(0)

// Peer is the connection of a client. Its methods are for any goroutine.
type Peer interface {
	Remote() netip.AddrPort
	Disconnect(cause error)
}

// Names are what a client is known by. They are interned, since an idle connection must be small and a fleet shares them.
type Names struct{ Principal, ClientID, Software unique.Handle[string] }

// Connection is what is known of one client's connection. Its methods are for any goroutine, and do nothing on nil.
type Connection struct {
	// What every request uses comes first, to share a cache line.
	listener *Listener       // set by Open
	broker   *brokerCounters // for the connection's loop; nil until its broker has answered
	inFlight atomic.Int64

	// Set by Open.
	peer   Peer
	id     uint64
	opened time.Duration
	node   int32

	place int32 // in Set.connections, under Set.mu; -1 once it has closed

	mu      sync.Mutex // guards the rest
	names   Names
	tally   *tally // since the last sample; nil unless somebody watches
	trouble trouble
}

// tally is a connection's part of an interval.
type tally struct {
	activity.Counts
	atBroker activity.Counts // only the latency
	served   bool            // it holds more than greetings
}

type trouble struct {
	errorAt        time.Duration // zero if there was none
	errorKey       wire.APIKey
	errorCode      wire.ErrorCode
	droppedKey     wire.APIKey
	droppedVersion int16 // one more, so that zero is none
}

// oldestVersions has the APIs whose first versions Kafka 4 has dropped, by KIP-896.
var oldestVersions = [...]int16{
	wire.Produce: 3, wire.Fetch: 4, wire.ListOffsets: 1, wire.OffsetCommit: 2, wire.OffsetFetch: 1, wire.CreateTopics: 2,
	wire.DeleteTopics: 1, wire.OffsetForLeaderEpoch: 2, wire.DescribeACLs: 1, wire.CreateACLs: 1, wire.DeleteACLs: 1,
	wire.DescribeConfigs: 1, wire.AlterReplicaLogDirs: 1, wire.DescribeLogDirs: 1, wire.CreateDelegationToken: 1,
	wire.RenewDelegationToken: 1, wire.ExpireDelegationToken: 1, wire.DescribeDelegationToken: 1,
}

// Open lists a new connection, which has dialled a node. The caller has the memory for it, beside its own.
// Close it when it has ended, after its requests.
func (m *Listener) Open(c *Connection, peer Peer, node int32, names Names) {
	c.listener, c.peer, c.opened, c.node, c.names = m, peer, Now(), node, names
	s := m.set
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	c.id, c.place = s.lastID, int32(len(s.connections))
	s.connections = append(s.connections, c)
}

// Close forgets the connection, and leaves its counts to the interval.
func (c *Connection) Close() {
	if c == nil {
		return
	}
	s := c.listener.set
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.place < 0 {
		return
	}
	last := len(s.connections) - 1
	s.connections[c.place], s.connections[last].place = s.connections[last], c.place
	s.connections, c.place = slices.Delete(s.connections, last, last+1), -1
	if s.watched.Load() {
		s.departed.add(c.take(), 1)
	}
}

// Shard is for a caller that does not know its loop.
func (c *Connection) Shard() int { return int(c.id % uint64(workerShards)) }

// Rename says what the client is called from now on. Its greetings count under the names that they lead to.
func (c *Connection) Rename(names Names) {
	if c == nil {
		return
	}
	var before state
	c.mu.Lock()
	if c.tally != nil && c.tally.served && names != c.names {
		before, c.tally = state{names: c.names, connection: c, tally: c.tally}, nil
	}
	c.names = names
	c.mu.Unlock()
	if s := c.listener.set; before.tally != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.departed.add(before, 0)
	}
}

// NoteVersion remembers a version that Kafka has dropped, whether or not it is served here.
func (c *Connection) NoteVersion(key wire.APIKey, version int16) {
	if c != nil && uint(key) < uint(len(oldestVersions)) && uint16(version) < uint16(oldestVersions[key]) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.trouble.droppedKey, c.trouble.droppedVersion = key, version+1
	}
}

// SetInFlight says how many requests have no response, and since when by [Now] the broker has owed the oldest.
// That may be in the future, and is zero if it owes none.
func (c *Connection) SetInFlight(pending int, owedSince time.Duration) {
	packed := int64(owedSince/sumTick)<<pendingBits | int64(min(pending, 1<<pendingBits-1))
	if c != nil && c.inFlight.Load() != packed {
		c.inFlight.Store(packed)
	}
}

func (c *Connection) loadInFlight(now time.Duration) activity.InFlight {
	packed := c.inFlight.Load()
	inFlight := activity.InFlight{Pending: int(packed & (1<<pendingBits - 1))}
	if since := time.Duration(uint64(packed)>>pendingBits) * sumTick; since > 0 {
		inFlight.OldestSeconds = max(now-since, 0).Seconds()
	}
	return inFlight
}

// lockTally returns the tally with mu held.
func (c *Connection) lockTally() *tally {
	c.mu.Lock()
	if c.tally == nil {
		c.tally = new(tally)
	}
	return c.tally
}

// state is a connection at one moment.
type state struct {
	connection *Connection
	names      Names
	tally      *tally // may be nil
	trouble    trouble
}

// take returns the connection's state, and begins a new tally.
func (c *Connection) take() state {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := state{c, c.names, c.tally, c.trouble}
	c.tally = nil
	return taken
}

func (c *Connection) identity() activity.Identity {
	c.mu.Lock()
	defer c.mu.Unlock()
	return identityOf(c.names, c.peer)
}

// identityOf mends broken UTF-8, which neither JSON nor a label could carry. A kick goes by the mended names.
func identityOf(names Names, peer Peer) activity.Identity {
	return activity.Identity{
		Principal: mend(names.Principal.Value()), ClientID: mend(names.ClientID.Value()), Software: mend(names.Software.Value()),
		Address: hostOf(peer).String(),
	}
}

func mend(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func hostOf(peer Peer) netip.Addr { return peer.Remote().Addr().Unmap().WithZone("") }

func (t trouble) describe(now time.Duration) (described activity.Trouble) {
	if t.errorAt != 0 {
		described.LastError = &activity.LastError{API: t.errorKey.String(), Error: t.errorCode.String(), AgeSeconds: max(now-t.errorAt, 0).Seconds()}
	}
	if t.droppedVersion != 0 {
		described.DroppedVersion = t.droppedKey.String() + " v" + strconv.Itoa(int(t.droppedVersion-1))
	}
	return described
}

// merge keeps the later error, and any dropped version.
func (t *trouble) merge(other trouble) {
	if other.errorAt > t.errorAt {
		t.errorAt, t.errorKey, t.errorCode = other.errorAt, other.errorKey, other.errorCode
	}
	if other.droppedVersion != 0 {
		t.droppedKey, t.droppedVersion = other.droppedKey, other.droppedVersion
	}
}

func (m *Set) openConnections() []*Connection {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.connections)
}
