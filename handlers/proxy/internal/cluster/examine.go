package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire/client"
)

// maxExaminations is how many addresses are examined at once. The others wait.
const maxExaminations = 64

// A Step is one of the things that must succeed, in this order, before a broker serves a client.
type Step uint8

// Passed comes after every step.
const (
	StepName Step = iota
	StepConnection
	StepTLS
	StepLogin
	StepClusterID
	Passed
)

// A Finding says how far one address came.
type Finding struct {
	Address string
	Node    int32 // AnyNode for a seed that no metadata names
	Failed  Step
	Cause   error // nil if it passed
	// Metadata is nil if the broker gave none, which is no failure if it leaves the login to each client.
	Metadata *kmsg.MetadataResponse
}

// ClusterID returns the id that the broker gave, if any.
func (f *Finding) ClusterID() string {
	if f.Metadata == nil || f.Metadata.ClusterID == nil {
		return ""
	}
	return *f.Metadata.ClusterID
}

// Examine tries each seed once, and then each broker that the seeds name, where
// [Cluster.Discover] would keep trying. It changes nothing in the cluster's view.
func (c *Cluster) Examine(ctx context.Context, loop *reactor.Loop) []Finding {
	var findings []Finding
	for _, seed := range c.seeds {
		findings = append(findings, Finding{Address: seed.Address, Node: AnyNode})
	}
	for node, address := range c.config.Nodes {
		findings[indexOf(findings, address)].Node = node
	}
	expected := identity{id: c.config.ID, pinned: c.config.ID != ""}
	c.examineAll(ctx, loop, findings, &expected)

	seeds := len(findings)
	for _, seed := range findings[:seeds] {
		if seed.Failed == Passed && seed.Metadata != nil {
			findings = c.addNamed(findings, seed.Metadata.Brokers)
		}
	}
	c.examineAll(ctx, loop, findings[seeds:], &expected)
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Node, b.Node) })
	return findings
}

func indexOf(findings []Finding, address string) int {
	return slices.IndexFunc(findings, func(f Finding) bool { return f.Address == address })
}

// addNamed adds the advertised addresses that clients would be relayed to.
func (c *Cluster) addNamed(findings []Finding, brokers []kmsg.MetadataResponseBroker) []Finding {
	for _, named := range brokers {
		declared, isDeclared := c.config.Nodes[named.NodeID]
		if named.NodeID < 0 || named.Host == "" || isDeclared && findings[indexOf(findings, declared)].Failed == Passed {
			continue
		}
		address := net.JoinHostPort(named.Host, strconv.Itoa(int(named.Port)))
		if known := indexOf(findings, address); known < 0 {
			findings = append(findings, Finding{Address: address, Node: named.NodeID})
		} else if findings[known].Node == AnyNode {
			findings[known].Node = named.NodeID
		}
	}
	return findings
}

// examineAll fills in the findings. If no id is expected yet, the first that one of them gives becomes so.
func (c *Cluster) examineAll(ctx context.Context, loop *reactor.Loop, findings []Finding, expected *identity) {
	var running sync.WaitGroup
	slots := make(chan struct{}, maxExaminations)
	for i := range findings {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			f := &findings[i]
			p := prober{cluster: c, loop: loop, target: &Target{Address: f.Address}, mechanism: "PLAIN"}
			if f.Failed, f.Cause = p.examineTransport(ctx); f.Cause == nil {
				f.Metadata, f.Cause = p.askForMetadata(ctx)
				f.Failed, f.Cause = p.blame(ctx, f.Cause)
			}
		})
	}
	running.Wait()

	for i := range findings {
		switch f := &findings[i]; {
		case f.Metadata == nil:
		case !expected.pinned:
			*expected = identity{pinned: true, id: f.ClusterID(), source: f.Address}
		case f.ClusterID() != expected.id:
			f.Failed, f.Cause = StepClusterID, fmt.Errorf("it belongs to cluster %.64q, not to %.64q, which %s gives",
				f.ClusterID(), expected.id, cmp.Or(expected.source, "--upstream-cluster-id"))
		}
	}
}

// examineTransport takes one by one the steps that a dial takes together.
func (p *prober) examineTransport(ctx context.Context) (Step, error) {
	timeout := p.cluster.config.ConnectTimeout
	host, _, _ := net.SplitHostPort(p.target.Address)
	if _, err := netip.ParseAddr(host); err != nil {
		lookup, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if _, err := net.DefaultResolver.LookupNetIP(lookup, "ip", host); err != nil {
			return StepName, err
		}
	}
	return p.connect(ctx, p.cluster.Security().TLSFor(p.target))
}

// connect opens a connection, under TLS unless that is nil, and closes it.
func (p *prober) connect(ctx context.Context, config *tls.Config) (Step, error) {
	timeout := p.cluster.config.ConnectTimeout
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", p.target.Address)
	if err != nil {
		return StepConnection, err
	}
	defer func() { _ = conn.Close() }()
	if config == nil {
		return Passed, nil
	}
	if verify := config.VerifyConnection; verify != nil {
		config = config.Clone()
		config.VerifyConnection = func(state tls.ConnectionState) error {
			state.ServerName = config.ServerName // as the reactor does: crypto/tls tells no IP address
			return verify(state)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch err := tls.Client(conn, config).HandshakeContext(ctx); {
	case isTimeout(err):
		return StepTLS, fmt.Errorf("it accepts the connection, but has not finished the handshake after %v", timeout)
	case err != nil:
		return StepTLS, p.cluster.explain(err)
	}
	return Passed, nil
}

// blame finds the step behind a failure that came after the transport seemed to work.
func (p *prober) blame(ctx context.Context, err error) (Step, error) {
	switch {
	case err == nil:
		return Passed, nil
	case errors.Is(err, client.ErrLogin):
		return StepLogin, p.cluster.explain(err)
	case isTimeout(err):
		return StepConnection, fmt.Errorf("it accepts the connection, but does not answer: %w", err)
	case !errors.Is(err, client.ErrNegotiation):
		if p.cluster.Security().Credentials != nil {
			return StepLogin, err
		}
		return StepClusterID, err
	case p.cluster.SpeaksTLS():
		return StepTLS, p.cluster.explain(err)
	case p.offersTLS(ctx):
		return StepTLS, errors.New("the broker speaks TLS on this port, so set --upstream-ssl")
	}
	return StepConnection, fmt.Errorf("what listens there does not speak Kafka's protocol: %w", err)
}

// offersTLS reports whether the address answers a handshake, trusted or not.
func (p *prober) offersTLS(ctx context.Context) bool {
	_, err := p.connect(ctx, Security{TLS: new(tls.Config)}.TLSFor(p.target))
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || untrusted || isTLSAlert(err)
}
