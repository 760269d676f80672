//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/kafka"
)

var (
	brokerCPU         = harness.Metric{Key: "broker_cpu_us_per_record", Title: "broker µs/record"}
	brokerConnections = harness.Metric{Key: "broker_connections", Title: "broker connections"}
	newConnections    = harness.Metric{Key: "broker_connections_opened", Title: "of them opened meanwhile"}
)

// maxFleetWarmUps limits the unmeasured turns of one contender. With one round nothing is judged, so there is only one.
const maxFleetWarmUps = 30

// upstreamCluster is Kafka with a node for each replica. It stays up, to keep its compiled code.
type upstreamCluster struct {
	*kafka.Cluster
	compilers []process.Threads
}

// provide starts the cluster, unless one of that size is running.
func (f *fleets) provide(ctx context.Context, nodes int) error {
	if f.upstream != nil && len(f.upstream.Nodes()) == nodes {
		return nil
	}
	f.upstream.close()
	f.upstream = nil
	cluster, err := kafka.Start(ctx, kafka.Config{Nodes: nodes, Tuned: true, CPUs: f.cpus, Properties: map[string]string{
		"log.segment.delete.delay.ms": "100", "log.initial.task.delay.ms": "0",
		"socket.listen.backlog.size": "4096", // as an operator with a thousand short-lived clients would set it
	}})
	if err != nil {
		return err
	}
	f.upstream = &upstreamCluster{Cluster: cluster}
	for _, node := range cluster.Nodes() {
		f.upstream.compilers = append(f.upstream.compilers, process.ThreadsNamed(node.PID(), compilerThreads))
	}
	return nil
}

func (c *upstreamCluster) close() {
	if c != nil {
		c.Close()
	}
}

func (f *fleets) warmUpBrokers(try func() (harness.Sample, error)) error {
	for range min(maxFleetWarmUps, 1+8*(f.rounds-1)) {
		sample, err := try()
		if err != nil && !errors.Is(err, meter.ErrNothingCompleted) { // a cold JVM may take a whole window
			return fmt.Errorf("warming up: %w", err)
		}
		if err == nil && sample.Values[harness.Compiling] <= notableCompiling {
			break
		}
	}
	return nil
}

// brokerReading is all brokers together at one moment.
type brokerReading struct {
	at             time.Time
	cpu, compiling time.Duration
	peers          map[string]bool // of their established connections
}

func (c *upstreamCluster) cpuTime() (total time.Duration, err error) {
	for _, node := range c.Nodes() {
		spent, err := process.CPUTime(node.PID())
		if err != nil {
			return 0, err
		}
		total += spent
	}
	return total, nil
}

func (c *upstreamCluster) read() (reading brokerReading, err error) {
	reading.at = time.Now()
	reading.cpu, err = c.cpuTime()
	for _, threads := range c.compilers {
		reading.compiling += threads.CPUTime()
	}
	return reading, err
}

// peers lists the other ends of the connections to the brokers' listener for clients.
func (c *upstreamCluster) peers() (map[string]bool, error) {
	const established = "01"
	ports := map[string]bool{}
	for _, address := range c.Addresses("PLAINTEXT") {
		ports[fmt.Sprintf("%04X", netip.MustParseAddrPort(address).Port())] = true
	}
	peers := map[string]bool{}
	// Java's sockets are in the first table wherever there is IPv6. The second holds every client that has lately
	// left, and takes so long to read that the short-lived ones have gone by then.
	for _, name := range []string{"/proc/net/tcp6", "/proc/net/tcp"} {
		if len(peers) > 0 {
			break
		}
		table, err := os.ReadFile(name)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		for line := range strings.Lines(string(table)) {
			if fields := strings.Fields(line); fields[3] == established && ports[fields[1][len(fields[1])-4:]] {
				peers[fields[2]] = true
			}
		}
	}
	return peers, nil
}

// metered adds what the brokers spent in the measured window. Their compilers are not charged.
func (c *upstreamCluster) metered(apply func(meter.Config) (harness.Sample, error)) func(meter.Config) (harness.Sample, error) {
	return func(config meter.Config) (harness.Sample, error) {
		var readings []brokerReading
		config.AtEdge = func() error {
			reading, err := c.read()
			if err == nil {
				reading.peers, err = c.peers()
			}
			readings = append(readings, reading)
			return err
		}
		sample, err := apply(config)
		if err != nil {
			return sample, err
		}
		first, last := readings[0], readings[1]
		seconds, compiling := last.at.Sub(first.at).Seconds(), last.compiling-first.compiling
		sample.Values[brokerCPU] = 1e6 * (last.cpu - first.cpu - compiling).Seconds() / seconds / sample.Values[harness.RecordRate]
		sample.Values[harness.Compiling] = 100 * compiling.Seconds() / seconds
		sample.Values[brokerConnections], sample.Values[newConnections] = float64(len(last.peers)), 0
		for peer := range last.peers {
			if !first.peers[peer] {
				sample.Values[newConnections]++
			}
		}
		return sample, nil
	}
}

func (c *upstreamCluster) awaitQuiet() error { return awaitQuiet(c.cpuTime) }

func freePort() (uint16, error) {
	address, err := process.FreeAddress()
	if err != nil {
		return 0, err
	}
	return netip.MustParseAddrPort(address).Port(), nil
}
