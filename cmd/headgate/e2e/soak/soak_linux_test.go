//go:build soak

package soak

import (
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

var (
	seed     = flag.Uint64("seed", rand.Uint64N(1e9), "picks the records, and the order and sizes of the faults")
	duration = flag.Duration("duration", 20*time.Minute, "how long faults strike; longer if each has not yet had its turn")
	rate     = flag.Int("rate", 100, "records a second from each client")
)

// overtime bounds the whole test, beyond its duration.
const overtime = 10 * time.Minute

type setup struct {
	name     string
	proxy    bool
	protocol string // on both sides of the proxy
}

var setups = []setup{
	{"embedded", false, "PLAINTEXT"}, {"embedded-tls", false, "SSL"},
	{"proxy", true, "PLAINTEXT"}, {"fan-in-tls", true, "SSL"},
}

// fixtures are shared by the runs.
type fixtures struct {
	authority   *harness.Authority
	certificate harness.Certificate
	relays      map[string]string               // addresses by protocol
	cluster     func(*testing.T) *kafka.Cluster // started on first use
}

// A fault returns once it is over, and fails the test unless it saw proof that it struck.
type fault struct {
	name   string
	strike func()
}

// faults returns those that end the process, and those that it must survive.
func (r *run) faults() (fatal, survivable []fault) {
	fatal = []fault{{"kill -9", r.kill}, {"kill -9 before answers", r.killBeforeAnswers}, {"SIGTERM", r.terminate}, {"upgrade", r.upgrade}}
	survivable = []fault{
		{"SIGHUP", r.resize}, {"SIGSTOP", r.freeze}, {"abandoned request", r.abandonedRequest},
		{"clients never read", r.neverRead}, {"storm", r.storm}, {"no descriptors", r.exhaustDescriptors},
	}
	onSide := func(name string, s *side) {
		survivable = append(survivable,
			fault{name + " resets", func() { r.resets(s) }},
			fault{name + " stalls", func() { r.stalls(s) }},
			fault{name + " single bytes", func() { r.dribble(s) }})
	}
	onSide("client", &r.clientSide)
	if r.proxy {
		onSide("upstream", &r.upstreamSide)
		survivable = append(survivable, fault{"broker outage", r.brokerOutage})
	} else {
		fatal = append(fatal, fault{"kill -9 on a full disk", r.killOnFullDisk})
		survivable = append(survivable, fault{"full disk", r.fullDisk})
	}
	return fatal, survivable
}

func TestSoak(t *testing.T) {
	t.Logf(`seed %d: repeat with make soak ARGS="-seed %[1]d -duration %v -rate %d"`, *seed, *duration, *rate)
	harness.Binary(t)
	harness.Must(t, kafka.Install(t.Context()))
	defer time.AfterFunc(*duration+overtime, func() { panic("the soak is stuck") }).Stop()

	shared := fixtures{authority: harness.NewAuthority(t)}
	shared.certificate = shared.authority.Issue("soak")
	port := harness.FreePorts(t, 2)
	shared.relays = map[string]string{"PLAINTEXT": harness.Loopback(port), "SSL": harness.Loopback(port + 1)}
	// Kafka advertises the relays, or the proxy would find its way around their faults. Port 0 stands for the bound one.
	advertised := "BETWEEN_BROKERS://127.0.0.1:0,PLAINTEXT://" + shared.relays["PLAINTEXT"] + ",SSL://" + shared.relays["SSL"]
	startCluster := sync.OnceValues(func() (*kafka.Cluster, error) {
		cluster, err := kafka.Start(t.Context(), kafka.Config{
			Listeners:       []kafka.Listener{{Name: "SSL", Protocol: "SSL"}},
			Properties:      map[string]string{"advertised.listeners": advertised},
			CertificateFile: shared.certificate.CertFile, KeyFile: shared.certificate.KeyFile,
		})
		if err == nil {
			t.Cleanup(cluster.Close)
		}
		return cluster, err
	})
	shared.cluster = func(t *testing.T) *kafka.Cluster {
		cluster, err := startCluster()
		harness.Must(t, err)
		return cluster
	}
	// t.Parallel would run only as many at once as there are CPUs.
	var runs sync.WaitGroup
	for index, s := range setups {
		runs.Go(func() { t.Run(s.name, func(t *testing.T) { startRun(t, index, s, shared).soak() }) })
	}
	runs.Wait()
}

// soak ends the process again and again for a quarter of the time. One process then lives
// through the rest, which is where a leak would show.
func (r *run) soak() {
	before := r.restingHoldings()
	r.createTopics()
	finishStreams := r.startStreams()
	fatal, survivable := r.faults()

	start := time.Now()
	r.strikeUntil(start.Add(*duration/4), fatal, func() {
		r.strike(survivable[r.random.IntN(len(survivable))])
	})
	survivor := time.Now()
	r.strikeUntil(start.Add(*duration), survivable, r.sampleMemory)
	r.t.Logf("the last process lived for %v; faults: %v", time.Since(survivor).Round(time.Second), r.struck)

	finishStreams()
	r.expectHoldings(before)
	r.expectFlatMemory()

	r.server.Kill()
	r.server.Restart()
	records := r.audit()
	r.server.Stop()
	if r.verdict.err() == nil {
		r.t.Logf("%d records were acknowledged, and each read twice: as it came, and after a last kill -9", records)
	}
}

// strikeUntil goes through the faults in shuffled rounds, and always finishes the first.
func (r *run) strikeUntil(deadline time.Time, faults []fault, afterEach func()) {
	faults = slices.Clone(faults)
	for turn := 0; turn < len(faults) || time.Now().Before(deadline); turn++ {
		if turn%len(faults) == 0 {
			r.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		}
		r.strike(faults[turn%len(faults)])
		afterEach()
	}
}

func (r *run) strike(f fault) {
	start := time.Now()
	defer func() {
		if r.t.Failed() {
			r.t.Logf("the fault was %q, from %s, after %v", f.name, start.Format(time.TimeOnly), r.struck)
		}
	}()
	f.strike()
	r.awaitStreams()
	r.struck[f.name]++
}
