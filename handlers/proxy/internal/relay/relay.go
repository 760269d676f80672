// Package relay moves frames between clients and brokers, on the event loops.
//
// A relay has two halves, which live on one loop and are touched nowhere else:
//
//	client ─► downstream ─► gate ─► upstream ─► broker
//	client ◄─ exchanges, in order ◄─ a broker's response, or the gate's answer
//
// The [downstream] half belongs to the client. It shows each request to the gate, and
// keeps an [exchange] for each that expects a response. Any source may complete an
// exchange; the client gets the responses in the order of its requests.
//
// The [upstream] half gets requests to a broker. A [dedicated] one is a connection of the
// client's own. Consecutive frames cross in one piece, and the part of a frame that has
// not arrived yet is passed on unseen. A [shared] one gives requests to package fanin.
package relay

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/fanin"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/front"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/rewrite"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// prefixBytes is the size of the length that precedes each frame.
const prefixBytes = 4

// Config is what the relays of one listener share. It never changes.
type Config struct {
	Front    *front.Front
	Cluster  *cluster.Cluster
	Counters *Counters
	FanIn    *fanin.FanIn // nil if it is off
	// Owns reports whether an address is one of the proxy's own.
	Owns func(netip.AddrPort) bool
	// OwnAuth ends a client's login at Headgate, which logs in at the brokers with its own credentials if it has any.
	OwnAuth bool

	ConnectTimeout                      time.Duration
	MaxRewriteBytes, MaxRequestBytes    int
	MaxInFlight                         int
	SendBufferBytes, ReceiveBufferBytes int
}

// Counters count what is rare enough for all loops to share a cache line.
type Counters struct {
	Rewritten, HintsRemoved, Denied atomic.Uint64
	// Confirming is how many connections to brokers outlive their clients, until the last requests are known to be taken.
	Confirming atomic.Int64
}

// Acceptor returns the function that starts the relay for each new client of the listener.
func (c *Config) Acceptor() func(*reactor.Conn) reactor.Protocol {
	rules := c.newGate()
	explain := sync.OnceFunc(func() {
		if c.Front.Kafka.SASL == nil && c.Cluster.Security().Credentials == nil { // Otherwise the settings have shown it.
			c.Front.Logger.Warn().Msg("fan.in has no effect, because the cluster demands that each client logs in; see upstream.auth=own")
		}
	})
	return func(conn *reactor.Conn) reactor.Protocol {
		node, err := c.Front.Route(conn.Peer())
		d := &downstream{config: c, conn: conn, node: node}
		rules.Open(&d.client, conn.Peer(), node)
		if c.FanIn != nil && c.clientsLogIn() {
			explain()
		}
		d.upstream = d.newUpstream()
		if err != nil {
			d.close(err)
		}
		return d
	}
}

func (d *downstream) newUpstream() upstream {
	if d.config.FanIn == nil || d.config.clientsLogIn() {
		return &dedicated{downstream: d}
	}
	return newShared(d)
}

func (d *downstream) login() cluster.Login {
	return cluster.Login{Own: d.config.OwnAuth, Credentials: d.credentials}
}

// clientsLogIn reports whether the listener's clients are known to log in to Kafka themselves. Each then has its own identity there.
func (c *Config) clientsLogIn() bool {
	return !c.OwnAuth && (c.Front.Kafka.SASL != nil || c.Cluster.DemandsLogin())
}

func (c *Config) newGate() *gate.Gate {
	config := gate.Config{
		Listener: c.Front.Kafka, Backend: relayable{}, Now: time.Now, PassesLogins: !c.OwnAuth,
		Denied: func() { c.Counters.Denied.Add(1) },
	}
	if c.OwnAuth || ownCertificate(c.Cluster.Security()) != nil {
		config.OwnUsers = c.ownUsers
	}
	return gate.New(config)
}

// relayable tells the gate which requests may go to a broker.
type relayable struct{}

func (relayable) Serves(key wire.APIKey, version int16, _ int) error {
	newest, known := rewrite.Relayable(int16(key))
	switch {
	case !known:
		return fmt.Errorf("the API %v is not relayed: it is unknown, or for brokers and controllers only", key)
	case key != wire.APIVersions && (version < 0 || version > newest):
		return fmt.Errorf("%v v%d is not relayed: the newest that ApiVersions offers is v%d", key, version, newest)
	}
	return nil
}

func (relayable) NewestAPIVersions() int16 {
	newest, _ := rewrite.Relayable(int16(wire.APIVersions))
	return newest
}

// withPrefix returns the start of a frame of the given size.
func withPrefix(size int, start []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, prefixBytes+len(start)), uint32(size)), start...)
}

func framed(frame []byte) []byte { return withPrefix(len(frame), frame) }
