package gate

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"unique"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/internal/sasl"
)

const (
	principalPrefix = "User:"

	// maxSoftwareBytes cuts what a connection remembers of its client's software.
	maxSoftwareBytes = 64
	// maxLoggedNameBytes cuts the name of a resource in a log line.
	maxLoggedNameBytes = 255
)

// Peer is the connection of a client. Its methods are for any goroutine.
type Peer interface {
	Remote() netip.AddrPort
	TLS() *tls.ConnectionState
	MarkLoggedIn()
	Disconnect(cause error)
}

// Client is the gate's state for one connection. It is for one goroutine at a time.
type Client struct {
	gate     *Gate
	login    login
	standing *standing // nil without a policy
	// Interned, since an idle connection must be small and a fleet shares its names.
	id, software unique.Handle[string]
	greetings    uint8 // the requests that it made without a standing
	purpose      purpose

	listed metrics.Connection // unused without metrics
	peer   Peer
}

// Open makes c the client of a new connection, which has dialled a node. Close it when the connection has ended.
// The caller has it within its own state for the connection, so that a request touches fewer pages of memory.
func (g *Gate) Open(c *Client, peer Peer, node int32) {
	c.gate, c.peer, c.id, c.software = g, peer, unique.Make(""), unique.Make("")
	switch {
	case g.PassesLogins:
		c.login = &passedLogin{client: c}
	case g.Listener.SASL != nil:
		c.login = &checkedLogin{client: c}
	default:
		c.login = noLogin{}
	}
	if g.Listener.SASL == nil {
		peer.MarkLoggedIn()
	}
	if g.metrics != nil {
		g.metrics.Open(&c.listed, peer, node, c.names())
	}
}

// Listed returns the client's entry among those who are connected, or nil without metrics.
func (c *Client) Listed() *metrics.Connection {
	if c.gate.metrics == nil {
		return nil
	}
	return &c.listed
}

func (c *Client) names() metrics.Names {
	return metrics.Names{Principal: unique.Make(c.Principal()), ClientID: c.id, Software: c.software}
}

// rename must follow each change of the principal, the id or the software.
func (c *Client) rename() {
	if c.Listed() != nil {
		c.listed.Rename(c.names())
	}
}

// Close forgets the client.
func (c *Client) Close() {
	c.login.close()
	c.leavePolicy()
	c.Listed().Close()
}

// LoggedIn reports whether the client has logged in with SASL, here or at the broker.
func (c *Client) LoggedIn() bool { return c.login.principal() != "" }

// Principal names the client as Kafka does: "User:" and then its SASL user or, on a
// listener without SASL, the subject of its verified certificate. Otherwise it is
// [handlers.Anonymous].
func (c *Client) Principal() string {
	if c.LoggedIn() {
		return c.login.principal()
	}
	state := c.peer.TLS()
	if c.gate.Listener.SASL != nil || state == nil || len(state.VerifiedChains) == 0 {
		return handlers.Anonymous
	}
	subject, err := sasl.Subject(state.VerifiedChains[0][0].RawSubject)
	if err != nil {
		return handlers.Anonymous
	}
	return principalPrefix + subject
}

// ID returns the client id of the latest request.
func (c *Client) ID() string { return c.id.Value() }

// Software returns the name and version that the client gave in ApiVersions, if any.
func (c *Client) Software() string { return c.software.Value() }

func (c *Client) noteID(id []byte) {
	id = id[:min(len(id), metrics.MaxClientIDBytes)]
	if string(id) != c.id.Value() {
		c.id = unique.Make(string(id))
		c.rename()
	}
}

// Blame adds the client's software, if it is known, to the cause of a close.
func (c *Client) Blame(err error) error {
	if err == nil || c.Software() == "" {
		return err
	}
	return fmt.Errorf("%w (the client is %s)", err, c.Software())
}

func (c *Client) warn() *zerolog.Event { return c.gate.warn(c.peer, c.Principal(), c.ID()) }
