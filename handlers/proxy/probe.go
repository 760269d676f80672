package proxy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/front"
	"github.com/headgate-kafka/headgate/reactor"
)

// Probed says how far [Probe] came with one address.
type Probed struct {
	Address string
	Node    int32 // -1 for a seed that is at no broker's advertised address
	// Steps are name, connection, TLS, login and cluster id. They end with the one that failed, if one did.
	Steps   []ProbeStep
	Failure string // the reason, or empty if none did
}

// ProbeStep is one step toward a broker. Its Outcome is a word or two for people.
type ProbeStep struct{ Name, Outcome string }

// Probe dials the seeds and the brokers that they name, as a proxy with these listeners
// would, and binds no port. A broker's failure is in its result, not in the error.
func Probe(ctx context.Context, config Config, listeners []Listener) ([]Probed, error) {
	if err := Check(config, listeners); err != nil {
		return nil, err
	}
	config = config.withDefaults()
	network, err := reactor.New(reactor.Config{Loops: 1, Workers: 1})
	if err != nil {
		return nil, err
	}
	findings := cluster.New(cluster.Config{
		Seeds: config.Upstream.Seeds, Nodes: config.Upstream.Nodes, ID: config.ClusterID, ConnectTimeout: config.ConnectTimeout,
		Security: cluster.Security{TLS: config.UpstreamTLS, Credentials: config.Credentials},
	}).Examine(ctx, network.Loop())
	if err := errors.Join(ctx.Err(), network.Shutdown(context.WithoutCancel(ctx))); err != nil {
		return nil, err
	}

	own := ownClaims(listeners, findings)
	ownAuth := slices.ContainsFunc(listeners, func(l Listener) bool { return l.ownAuth(&config) })
	results := make([]Probed, len(findings))
	for i, f := range findings {
		looping := slices.IndexFunc(own, func(c claim) bool { return front.Reaches(f.Address, c.bound.host, c.bound.port) })
		switch {
		case looping >= 0:
			f.Failed, f.Cause = cluster.StepConnection, fmt.Errorf(
				"this is Headgate's own address for %s; brokers must advertise theirs, or be declared in --upstream", own[looping].purpose)
		case f.Failed == cluster.Passed && f.Metadata == nil && ownAuth:
			f.Failed, f.Cause = cluster.StepLogin, errors.New(
				"the broker demands a login, which --upstream-auth own leaves to Headgate, so give --upstream-credentials-file")
		}
		results[i] = Probed{Address: f.Address, Node: f.Node, Steps: config.steps(f)}
		if f.Cause != nil {
			results[i].Failure = cluster.Brief(f.Address, f.Cause)
		}
	}
	return results, nil
}

// ownClaims returns the ports that the listeners would bind for the brokers that were found.
func ownClaims(listeners []Listener, findings []cluster.Finding) (own []claim) {
	found := Upstream{Nodes: map[int32]string{}}
	for _, f := range findings {
		if f.Node != cluster.AnyNode {
			found.Nodes[f.Node] = f.Address
		}
	}
	for _, listener := range listeners {
		claims, _ := listener.claims(found) // a node without a port is no trouble on the way to the brokers
		own = append(own, slices.DeleteFunc(claims, func(c claim) bool { return c.assumed })...)
	}
	return own
}

func (c *Config) steps(f cluster.Finding) []ProbeStep {
	steps := []ProbeStep{
		cluster.StepName: {"name", "ok"}, cluster.StepConnection: {"connection", "ok"}, cluster.StepTLS: {"TLS", "ok"},
		cluster.StepLogin: {"login", "ok"}, cluster.StepClusterID: {"cluster id", f.ClusterID()},
	}
	if c.UpstreamTLS == nil {
		steps[cluster.StepTLS].Outcome = "off"
	}
	switch {
	case c.Credentials != nil:
	case f.Failed == cluster.Passed && f.Metadata == nil:
		steps[cluster.StepLogin].Outcome, steps[cluster.StepClusterID].Outcome = "by clients", "not checked"
	default:
		steps[cluster.StepLogin].Outcome = "none"
	}
	if f.Failed == cluster.Passed {
		return steps
	}
	steps[f.Failed].Outcome = "FAILED"
	return steps[:f.Failed+1]
}
