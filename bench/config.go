package bench

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/workload"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// These keep a slip of the finger from exhausting the generator's own memory.
const (
	maxConnections = 1 << 20
	maxPipelining  = 1024
	maxSlots       = 1 << 21 // connections × pipelining
	maxThreads     = 256
	maxBatchBytes  = 64 << 20
	maxFetchBytes  = 256 << 20
	maxRate        = 1e8
)

// maxIdempotentPipelining is how many batches of a producer a broker remembers.
const maxIdempotentPipelining = 5

// Config describes a run. Start from DefaultConfig. Errors name each field by its flag in headgate bench.
type Config struct {
	// Workload is produce, consume, end-to-end, round-trip, idle, churn or short-lived.
	Workload string
	Targets  []Target
	// Rates are in requests per second, and each gives a table. Zero is a closed loop.
	Rates            []float64
	Rounds           int
	WarmUp, Duration time.Duration

	Connections int
	Pipelining  int // requests in flight on each connection
	Threads     int // of the generator
	// Pin gives a server of our own half of the CPUs and, for the length of the run, this process the rest.
	Pin bool

	// Topic is created and removed if it is missing, and otherwise written to and kept. Empty picks a new name.
	Topic             string
	Partitions        int
	ReplicationFactor int // zero for the cluster's default

	RecordBytes, BatchRecords int
	Compressibility           float64 // the share of each record that a codec can remove, from 0 to 1
	Codec                     wire.Codec
	Acks                      int16 // 0, 1, or -1 for all
	Idempotent                bool  // each connection writes with a producer id
	StoredBytes               int   // written before the consume workload starts
	FetchBytes                int

	// Through, if set, is what happens to each target in the middle of each measurement.
	Through Outage

	// Progress, if set, is called a few times a second, never concurrently.
	Progress func(Progress)
}

// A Target is one row of the tables.
type Target struct {
	Name string
	// Client reaches a running cluster. For a server of our own, its seeds are ignored.
	Client client.Config
	// Program, if set, is a headgate binary to start, with these extra flags of serve. It stands before Upstream
	// if that is set, and is embedded otherwise.
	Program  string
	Upstream string
	Flags    []string
	// TLS has a server of our own serve TLS, with a certificate that is made for it.
	TLS bool
	// Swept are those of the Flags in which a sweep's servers differ. The report ends with the ones to use.
	Swept []Choice
	// Direct marks Kafka itself. The report ends with what Headgate costs or saves beside it, where Headgate is a
	// server of our own, or else the first other target.
	Direct bool
}

// A Choice is one value of a swept flag.
type Choice struct {
	Flag    string // as --name=value
	Default bool   // the server would have this value without the flag
}

func (t Target) own() bool { return t.Program != "" }

// DefaultConfig returns the defaults of headgate bench, without a target.
func DefaultConfig() Config {
	return Config{
		Workload: string(workload.Produce), Rates: []float64{0}, Rounds: 1, WarmUp: time.Second, Duration: 5 * time.Second,
		Connections: 64, Pipelining: 1, Threads: min(max(runtime.NumCPU()/2, 1), 4), Pin: true,
		Partitions: 8, RecordBytes: 100, BatchRecords: 1, Compressibility: 0.5, Acks: 1,
		StoredBytes: 64 << 20, FetchBytes: 1 << 20,
	}
}

// Check returns what is wrong with the config, as Run would, without starting anything.
func (c Config) Check() error {
	for _, limit := range []struct {
		flag             string
		value, low, high int
	}{
		{"--rounds", c.Rounds, 1, 1000},
		{"--connections", c.Connections, 1, maxConnections},
		{"--pipelining", c.Pipelining, 1, min(maxPipelining, maxSlots/max(c.Connections, 1))},
		{"--threads", c.Threads, 1, maxThreads},
		{"--partitions", c.Partitions, 1, math.MaxInt32},
		{"--replication-factor", c.ReplicationFactor, 0, math.MaxInt16},
		{"--record-size", c.RecordBytes, workload.MinRecordBytes, maxBatchBytes},
		{"--batch-records", c.BatchRecords, 1, maxBatchBytes / max(c.RecordBytes, 1)},
		{"--acks", int(c.Acks), -1, 1},
		{"--stored-size", c.StoredBytes, 0, math.MaxInt},
		{"--fetch-size", c.FetchBytes, 1, maxFetchBytes},
	} {
		if limit.value < limit.low || limit.value > limit.high {
			return fmt.Errorf("%s must be from %d to %d, not %d", limit.flag, limit.low, limit.high, limit.value)
		}
	}
	names := make(map[string]bool)
	for _, target := range c.Targets {
		if names[target.Name] {
			return fmt.Errorf("%q is to be measured twice; give each target its own name", target.Name)
		}
		names[target.Name] = true
	}
	switch {
	case !slices.Contains(workload.Kinds, workload.Kind(c.Workload)):
		return fmt.Errorf("there is no workload %q; there are %v", c.Workload, workload.Kinds)
	case len(c.Targets) == 0:
		return errors.New("there is no target to measure")
	case c.Idempotent && (c.Acks != -1 || c.Pipelining > maxIdempotentPipelining || c.Workload != string(workload.Produce) && c.Workload != string(workload.EndToEnd)):
		return fmt.Errorf("--idempotent is for produce and end-to-end, with --acks all and --pipelining up to %d", maxIdempotentPipelining)
	case c.Workload == string(workload.ShortLived) && (c.Pipelining > 1 || c.Acks == 0):
		return errors.New("a short-lived producer sends one request and waits for its answer, so --pipelining and --acks 0 do not apply")
	case c.Duration <= 0 || c.WarmUp < 0:
		return errors.New("--duration must be above zero, and --warm-up not below it")
	case !(c.Compressibility >= 0 && c.Compressibility <= 1):
		return fmt.Errorf("--compressibility must be from 0 to 1, not %g", c.Compressibility)
	case len(c.Rates) == 0 || slices.ContainsFunc(c.Rates, func(rate float64) bool { return rate != 0 && !(rate >= 1 && rate <= maxRate) }):
		return fmt.Errorf("--rate takes requests per second from 1 to %.0f, or max", maxRate)
	case len(slices.Compact(slices.Sorted(slices.Values(c.Rates)))) < len(c.Rates):
		return errors.New("--rate names a rate twice")
	}
	return c.checkOutage()
}

func (c Config) workload(cluster client.Config) workload.Config {
	return workload.Config{
		Kind: workload.Kind(c.Workload), Client: cluster,
		Connections: c.Connections, Pipelining: c.Pipelining, Threads: c.Threads,
		Topic: c.Topic, Partitions: c.Partitions, ReplicationFactor: c.ReplicationFactor,
		RecordBytes: c.RecordBytes, BatchRecords: c.BatchRecords, Compressibility: c.Compressibility,
		Codec: c.Codec, Acks: c.Acks, Idempotent: c.Idempotent, StoredBytes: c.StoredBytes, FetchBytes: c.FetchBytes,
	}
}
