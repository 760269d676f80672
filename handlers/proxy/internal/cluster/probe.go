package cluster

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// ClientID is what Headgate calls itself in requests of its own.
const ClientID = "headgate"

var errOwnAddress = errors.New("this is Headgate's own address; brokers must advertise theirs, or be declared in --upstream")

// A prober asks one address for its metadata. It belongs to one goroutine.
type prober struct {
	cluster *Cluster
	loop    *reactor.Loop
	target  *Target

	expectsLogin bool   // the broker demanded one last time, and Headgate has no credentials
	mechanism    string // to offer when asking whether it still does
}

// probe returns neither metadata nor an error if the broker demands a login that Headgate cannot give.
func (p *prober) probe(ctx context.Context) (*kmsg.MetadataResponse, error) {
	metadata, err := p.askForMetadata(ctx)
	// Our own answer would name our own ports as the brokers'. This is checked
	// last, because a listener may have opened meanwhile.
	if p.leadsToProxy(ctx) {
		return nil, errOwnAddress
	}
	return metadata, err
}

func (p *prober) askForMetadata(ctx context.Context) (*kmsg.MetadataResponse, error) {
	if p.expectsLogin {
		if demanded, err := p.demandsLogin(ctx); demanded || err != nil {
			return nil, err
		}
	}
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // none, where nil would mean all
	metadata, err := ask[*kmsg.MetadataResponse](ctx, p, request)
	if err == nil || isTimeout(err) || p.cluster.Security().Credentials != nil {
		return metadata, err
	}
	// Kafka hangs up, without a word, on a request made before the login.
	if demanded, _ := p.demandsLogin(ctx); demanded {
		return nil, nil
	}
	return nil, err
}

// demandsLogin begins a login and hangs up. Any answer shows that the broker is
// there, and says whether it expects a login.
func (p *prober) demandsLogin(ctx context.Context) (bool, error) {
	response, err := ask[*kmsg.SASLHandshakeResponse](ctx, p, &kmsg.SASLHandshakeRequest{Mechanism: p.mechanism})
	if err != nil {
		return false, err
	}
	if len(response.SupportedMechanisms) > 0 {
		// Kafka logs a failed login for each mechanism that it has to refuse.
		p.mechanism = response.SupportedMechanisms[0]
	}
	p.expectsLogin = wire.ErrorCode(response.ErrorCode) != wire.IllegalSASLState
	return p.expectsLogin, nil
}

// refuses reports whether the address takes no TCP connection, as opposed to
// failing later. A kernel accepts at once however busy its broker is, and the
// probe has waited already, so this one does not wait long.
func (p *prober) refuses(ctx context.Context) bool {
	dialer := net.Dialer{Timeout: p.cluster.config.ConnectTimeout / 5}
	conn, err := dialer.DialContext(ctx, "tcp", p.target.Address)
	if err == nil {
		_ = conn.Close()
	}
	return err != nil && !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE)
}

func (p *prober) leadsToProxy(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, p.cluster.config.ConnectTimeout)
	defer cancel()
	host, portText, _ := net.SplitHostPort(p.target.Address)
	port, _ := strconv.ParseUint(portText, 10, 16)
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // the dial reports a name that does not resolve
	return slices.ContainsFunc(found, func(address netip.Addr) bool {
		return p.cluster.config.Owns(netip.AddrPortFrom(address.Unmap(), uint16(port)))
	})
}

// ask makes one request on a new connection, and so meets what a new client
// would. An old connection can outlive a full accept queue, a changed DNS record
// or an expired certificate.
func ask[Response kmsg.Response](ctx context.Context, p *prober, request kmsg.Request) (none Response, _ error) {
	security, timeout := p.cluster.Security(), p.cluster.config.ConnectTimeout
	connection := client.NewConn(p.loop, p.target.Address, client.ConnConfig{
		ClientID: ClientID, TLS: security.TLSFor(p.target), Credentials: security.Credentials,
		ConnectTimeout: timeout, RequestTimeout: timeout, UnsentTimeout: 2 * timeout,
	})
	defer p.loop.Post(connection.Close)
	type result struct {
		response kmsg.Response
		err      error
	}
	results := make(chan result, 1)
	// If the reactor has shut down this never runs, which is no news about the cluster.
	p.loop.Post(func() {
		connection.Request(request, func(response kmsg.Response, err error) { results <- result{response, err} })
	})
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case got := <-results:
		if got.err != nil {
			return none, got.err
		}
		return got.response.(Response), nil
	}
}

// CheckMetadata is [Cluster.CheckID] for the id in a response.
func (c *Cluster) CheckMetadata(target *Target, metadata *kmsg.MetadataResponse) error {
	if metadata.ClusterID == nil {
		return c.CheckID(target, "")
	}
	return c.CheckID(target, *metadata.ClusterID)
}

// learnFrom takes the brokers from a probe's answer, if that is known to come from the right cluster.
func (c *Cluster) learnFrom(target *Target, metadata *kmsg.MetadataResponse, askedAt time.Time) (_ health, believed bool) {
	if err := c.CheckMetadata(target, metadata); err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.foreign(target) {
			return answering, false
		}
		return unconfirmed, false
	}
	for _, found := range metadata.Brokers {
		if found.NodeID >= 0 && found.Host != "" {
			c.learnAsOf(askedAt, found.NodeID, net.JoinHostPort(found.Host, strconv.Itoa(int(found.Port))))
		}
	}
	c.forgetMissing()
	return answering, true
}
