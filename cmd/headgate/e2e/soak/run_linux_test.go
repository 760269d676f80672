//go:build soak

package soak

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const (
	startingThreads = 4
	maxOpenFiles    = 12
)

// Limits are small, so that a modest load runs into them.
const commonSettings = `
http.pprof=true
queued.max.request.bytes=2MiB
queued.max.response.bytes=16MiB
socket.send.buffer.bytes=128KiB
socket.request.stall.ms=2s
`

const eagerCompaction = `
log.cleaner.backoff.ms=1s
log.cleaner.delete.retention.ms=1s
log.cleaner.min.cleanable.ratio=0.05
`

// A run is one server, its clients and its faults. Its methods are for the test's goroutine,
// except speak and visit.
type run struct {
	t           *testing.T
	random      *rand.Rand
	proxy       bool
	tls         *tls.Config // nil for plaintext
	firstClient int         // Marks differ between runs, since two of them share a cluster.
	anyOwner    mark

	server         *harness.Server
	address        string // the listener's
	settings       string // all but the two below
	loops, workers int

	clientSide, upstreamSide side
	relay                    *relay // nil for the embedded log
	clients                  []*client
	transactions             *transactions
	verdict                  verdict

	struck                       map[string]int
	heapSamples, residentSamples []int64
}

func startRun(t *testing.T, index int, s setup, shared fixtures) *run {
	r := &run{
		t: t, random: rand.New(rand.NewPCG(*seed, uint64(index))), proxy: s.proxy, firstClient: index * len(codecs),
		loops: startingThreads, workers: startingThreads, struck: map[string]int{},
	}
	r.anyOwner, r.clientSide.seed, r.upstreamSide.seed = newMark(r.firstClient), r.random.Uint64(), r.random.Uint64()
	port := harness.FreePorts(t, 3)
	r.address = harness.Loopback(port)
	settings := []string{commonSettings, fmt.Sprintf("listeners=%s://%s", s.protocol, r.address)}
	if s.protocol == "SSL" {
		r.tls = shared.authority.ClientConfig()
		// The default key share takes over a kilobyte, which is slow a byte at a time.
		r.tls.ServerName, r.tls.CurvePreferences = "localhost", []tls.CurveID{tls.X25519}
		settings = append(settings, "ssl.cert.file="+shared.certificate.CertFile, "ssl.key.file="+shared.certificate.KeyFile)
	}
	if s.proxy {
		r.relay = startRelay(t, &r.upstreamSide, shared.relays[s.protocol], shared.cluster(t).Node(1).Address(s.protocol))
		settings = append(settings, "upstream="+r.relay.address, "upstream.connect.timeout.ms=30s", "upgrade.spread=1s")
		if r.tls != nil {
			settings = append(settings, "upstream.ssl.ca.file="+shared.authority.File, "fan.in=true")
		}
	} else {
		settings = append(settings, "log.roll.ms=5s", eagerCompaction, fmt.Sprint("max.open.files=", maxOpenFiles))
	}
	r.settings = strings.Join(settings, "\n")
	r.server = harness.Start(t, harness.Options{Config: r.config()})
	r.server.WaitUntilReady()
	t.Cleanup(func() {
		if err := r.verdict.err(); err != nil {
			t.Error(err)
		}
	})
	return r
}

func (r *run) config() string {
	return fmt.Sprintf("%s\nnum.network.threads=%d\nnum.io.threads=%d\n", r.settings, r.loops, r.workers)
}

// administer lends a client that no fault touches.
func (r *run) administer(work func(ctx context.Context, admin *kadm.Client, topics []string)) {
	kafka, err := kgo.NewClient(kgo.SeedBrokers(r.address), kgo.DialTLSConfig(r.tls))
	harness.Must(r.t, err)
	defer kafka.Close()
	ctx, cancel := context.WithTimeout(r.t.Context(), harness.Patience)
	defer cancel()
	var topics []string
	for index := range codecs {
		topics = append(topics, string(newMark(r.firstClient+index)))
	}
	work(ctx, kadm.NewClient(kafka), topics)
}

func (r *run) createTopics() {
	r.administer(func(ctx context.Context, admin *kadm.Client, topics []string) {
		created, err := admin.CreateTopics(ctx, partitions, 1, nil, topics...)
		harness.Must(r.t, err)
		harness.Must(r.t, created.Error())
	})
	r.logEnds()
}

// logEnds waits until every partition has a leader.
func (r *run) logEnds() (ends kadm.ListedOffsets) {
	r.administer(func(ctx context.Context, admin *kadm.Client, topics []string) {
		r.await("the ends of the logs", func() bool {
			var err error
			ends, err = admin.ListEndOffsets(ctx, topics...)
			return err == nil && len(ends) == len(topics) && ends.Error() == nil
		})
	})
	return ends
}

// startStreams returns a function that stops the producers, waits for what they sent, and closes the clients.
func (r *run) startStreams() (finish func()) {
	ctx, stop := context.WithCancel(r.t.Context())
	var producers sync.WaitGroup
	r.t.Cleanup(producers.Wait)
	for index := range codecs {
		c, random := r.startClient(index, new([partitions]placement)), rand.New(rand.NewPCG(r.random.Uint64(), 0))
		r.clients = append(r.clients, c)
		producers.Go(func() { c.produce(ctx, random) })
	}
	finishTransactions := r.startTransactions()
	r.awaitStreams()
	return func() {
		finishTransactions()
		stop()
		producers.Wait()
		r.awaitRecords(0)
		for _, c := range r.clients {
			c.close()
		}
	}
}

func (r *run) ledgers(yield func(*ledger) bool) {
	for _, c := range r.clients {
		for i := range c.ledgers {
			if !yield(&c.ledgers[i]) {
				return
			}
		}
	}
}

// awaitStreams waits until every stream has carried a record that was not yet sent, and every writer has committed.
func (r *run) awaitStreams() {
	committed := r.expectCommits()
	r.awaitRecords(1)
	committed()
}

func (r *run) awaitRecords(beyondSent int64) {
	goals := map[*ledger]int64{}
	for l := range r.ledgers {
		goals[l] = l.sent.Load() + beyondSent
	}
	for l, goal := range goals {
		r.await(fmt.Sprintf("%d records of %v to be acknowledged", goal, l.stream), func() bool { return l.acknowledged.Load() >= goal })
		r.await(fmt.Sprintf("%d records of %v to be received", goal, l.stream), func() bool { return l.received.Load() >= goal })
	}
}

// await ends the run at the first violation, while the server's log still ends with its cause.
func (r *run) await(what string, condition func() bool) {
	r.t.Helper()
	harness.Eventually(r.t, what, func() bool {
		if r.verdict.err() != nil {
			r.t.FailNow()
		}
		if !r.server.Running() {
			r.t.Fatalf("the server died while waiting for %s", what)
		}
		return condition()
	})
}

// expectRise returns a function that waits until one of the server's counters has risen by so much.
func (r *run) expectRise(metric string, by float64, labels ...string) func() {
	goal := r.server.Metric(metric, labels...) + by
	return func() {
		if !r.t.Failed() {
			r.await(fmt.Sprint(metric, labels, " to rise"), func() bool { return r.server.Metric(metric, labels...) >= goal })
		}
	}
}

// audit reads every log again from its start, since a record that was consumed in time may have been lost since.
func (r *run) audit() (records int64) {
	ends := r.logEnds()
	for index, c := range r.clients {
		auditor := r.startClient(index, c.placements)
		for i := range auditor.ledgers {
			l := &auditor.ledgers[i]
			end, _ := ends.Lookup(string(l.owner), l.partition)
			for seen := int64(0); seen < end.Offset; seen = l.end(l.received.Load()) {
				r.await(fmt.Sprint("the audit of ", l.stream), func() bool { return l.end(l.received.Load()) > seen })
			}
			l.acknowledged.Store(c.ledgers[i].acknowledged.Load())
			r.verdict.report(l.balance())
			records += l.received.Load()
		}
		auditor.close()
	}
	r.auditTransactions()
	return records
}
