package proxy

import (
	"context"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
)

// confirmationPollInterval is how often AwaitSent looks whether the brokers have confirmed the last requests with acks=0.
const confirmationPollInterval = 5 * time.Millisecond

// Learned is what a proxy has found out about its cluster, for [Config.Learned] of the one that replaces it.
type Learned struct {
	Seeds   []string         `json:"seeds"`   // the addresses in its Config.Upstream
	Brokers map[int32]string `json:"brokers"` // the addresses that the cluster advertises
	// ClusterID is the one that is relayed to. ClusterIDSource is the seed that gave it, or empty if none did.
	ClusterID       string `json:"cluster_id"`
	ClusterIDSource string `json:"cluster_id_source"`
}

// Learned returns what the proxy knows now.
func (p *Proxy) Learned() *Learned {
	known := p.cluster.Knowledge()
	return &Learned{Seeds: p.config.Upstream.addresses(), Brokers: known.Brokers, ClusterID: known.ID, ClusterIDSource: known.IDSource}
}

// adoptLearned leaves alone what may be of another cluster.
func (p *Proxy) adoptLearned() {
	learned, id := p.config.Learned, p.config.ClusterID
	if learned == nil || id != "" && id != learned.ClusterID {
		return
	}
	if slices.ContainsFunc(p.config.Upstream.addresses(), func(seed string) bool { return slices.Contains(learned.Seeds, seed) }) {
		p.cluster.Adopt(cluster.Knowledge{Brokers: learned.Brokers, ID: learned.ClusterID, IDSource: learned.ClusterIDSource})
	}
}

// FreezePorts stops the opening and closing of brokers' ports, once another process is in charge of them.
func (p *Proxy) FreezePorts() {
	for _, f := range p.allFronts() {
		f.Close()
	}
}

// AwaitSent returns when the brokers have the requests that clients with acks=0 have left behind, or when ctx ends.
func (p *Proxy) AwaitSent(ctx context.Context) {
	if p.fanIn != nil {
		p.fanIn.AwaitSent(ctx)
	}
	for p.counters.Confirming.Load() > 0 && ctx.Err() == nil {
		time.Sleep(confirmationPollInterval)
	}
}
