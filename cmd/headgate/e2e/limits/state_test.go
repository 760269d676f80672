package limits

import (
	"crypto/tls"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// Each start of an idempotent producer has a new id, which a partition remembers for a day.
func TestManyProducersStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	const producers, partitions, pipelined = 30_000, 32, 50
	x := &trial{T: t, budget: smallBudget}
	x.serveTopic(partitions)
	batch := wire.Batch(x.batchOfSize(100, wire.Uncompressed))
	batches := make([][]byte, partitions)
	for i := range batches {
		batches[i] = batch
	}
	c, request := x.dial(), produceRequest(batches...)
	lastOffset := func() int64 {
		response, err := receive[*kmsg.ProduceResponse](c, request)
		x.must(err)
		last := response.Topics[0].Partitions[partitions-1]
		x.must(errorOf(last.ErrorCode))
		return last.BaseOffset
	}
	for id := range int64(producers) {
		batch.SetProducer(id, 0, 0)
		c.send(request)
		if id%pipelined == pipelined-1 {
			for range pipelined {
				lastOffset()
			}
		}
	}
	x.checkSurvival()

	for _, end := range []func(){x.server.Kill, x.server.Stop} {
		end()
		x.server.Restart()
		c = x.dial()
		c.send(request)
		if offset := lastOffset(); offset != producers-1 {
			t.Errorf("the newest producer's retry was stored again, at %d", offset)
		}
		x.checkSurvival()
	}
}

// A connection that has carried a full TLS record keeps buffers of that size.
func TestManyTLSConnectionsStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	const connections = 6000
	x := &trial{T: t, budget: smallBudget}
	config := x.serveTLS()
	config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	request := &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: []string{strings.Repeat("g", 30_000), strings.Repeat("h", 30_000)}}
	for range connections {
		c := x.dialTried()
		c.socket = tls.Client(c.socket, config)
		x.must(c.answered(request))
	}
	x.checkSurvival()
}

// serveTLS gives the listener TRIED a certificate, and returns a client's configuration for it.
func (x *trial) serveTLS(settings ...string) *tls.Config {
	authority := harness.NewAuthority(x)
	certificate := authority.Issue("server")
	x.serve(append(settings, "listener.security.protocol.map=TRIED:SSL", "ssl.cert.file="+certificate.CertFile, "ssl.key.file="+certificate.KeyFile)...)
	config := authority.ClientConfig()
	config.ServerName = "localhost"
	return config
}
