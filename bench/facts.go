package bench

import (
	"fmt"
	"os"
	"strings"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/internal/workload"
)

var latencyMeanings = map[workload.Kind]string{
	workload.Produce:    "until the acknowledgement",
	workload.Consume:    "of one Fetch",
	workload.EndToEnd:   "until a waiting consumer has the record",
	workload.RoundTrip:  "of one ApiVersions request",
	workload.Idle:       "of an ApiVersions request on one more connection",
	workload.Churn:      "of connecting, logging in and one request",
	workload.ShortLived: "of connecting, asking for metadata and sending one batch",
}

// facts lists what shaped the results.
func (r *runner) facts() []harness.Fact {
	c, kind := r.config, workload.Kind(r.config.Workload)
	facts := []harness.Fact{harness.Machine()}
	add := func(name, value string) { facts = append(facts, harness.Fact{Name: name, Value: value}) }
	if len(r.serverCPUs) > 0 {
		add("Pinning", fmt.Sprintf("our own server on CPUs %v, the generator on the others", r.serverCPUs))
	}
	load := fmt.Sprintf("connections %d, generator threads %d", c.Connections, min(c.Threads, c.Connections))
	if kind == workload.Produce || kind == workload.EndToEnd || kind == workload.RoundTrip {
		load += fmt.Sprintf(", pipelining %d", c.Pipelining)
	}
	add("Load", load)
	add("Time", fmt.Sprintf("rounds %d, each %s after %s of warm-up", c.Rounds, c.Duration, c.WarmUp))
	if c.Through != "" {
		add("Through", string(c.Through)+"; producers send a batch again until it is acknowledged, and a pause is the longest that one took")
	}
	if c.Rounds > 1 && c.Through != "" {
		add("Figures", "the pause is the longest of all rounds, and counts are their sums")
	} else if c.Rounds > 1 {
		add("Figures", "latencies are over the requests of all rounds together; the others are medians of the rounds")
	}
	if kind.UsesTopic() {
		add("Records", fmt.Sprintf("%d bytes, %.0f%% compressible, %d to a batch, codec %s; all read back and checked; MB/s counts their values, uncompressed",
			c.RecordBytes, 100*c.Compressibility, c.BatchRecords, c.Codec))
	}
	latency := latencyMeanings[kind]
	switch {
	case kind == workload.Consume:
		add("Fetches", fmt.Sprintf("up to %d bytes, over %d stored", c.FetchBytes, c.StoredBytes))
	case kind.UsesTopic():
		add("Acks", strings.Replace(fmt.Sprint(c.Acks), "-1", "all", 1))
		if c.Idempotent {
			add("Producers", "idempotent")
		}
		if c.Acks == 0 && kind == workload.Produce {
			latency = "until the request was written, since nothing acknowledges it"
		}
	}
	add("Latency", latency+"; in an open loop, from the time at which it was meant to be sent")
	for _, target := range c.Targets {
		add(target.Name, r.describe(target, kind))
	}
	return facts
}

func (r *runner) describe(target Target, kind workload.Kind) string {
	var parts []string
	embedded := target.own() && target.Upstream == ""
	switch {
	case embedded:
		parts = append(parts, "our own embedded server")
	case target.own():
		parts = append(parts, "our own proxy before "+target.Upstream)
	default:
		parts = append(parts, "the cluster at "+strings.Join(target.Client.Seeds, ","))
	}
	if flags := append(r.config.outageFlags(target), target.Flags...); len(flags) > 0 {
		parts = append(parts, strings.Join(flags, " "))
	}
	if target.TLS || target.Client.TLS != nil {
		parts = append(parts, "TLS")
	}
	if target.Client.Credentials != nil {
		parts = append(parts, "SASL")
	}
	if !kind.UsesTopic() {
		return strings.Join(parts, "; ")
	}
	parts = append(parts, r.topics[target.Name])
	if !embedded {
		return strings.Join(append(parts, "sync mode and file system are the cluster's own"), "; ")
	}
	sync := "fsync " + flagValue(target.Flags, "--fsync", "acks-all")
	if sync == "fsync acks-all" && r.config.Acks != -1 {
		sync += ", so these acks wait for no sync"
	}
	return strings.Join(append(parts, sync, "file system "+process.FileSystem(flagValue(target.Flags, "--data-dir", os.TempDir()))), "; ")
}

func flagValue(flags []string, name, value string) string {
	for _, flag := range flags {
		if given, found := strings.CutPrefix(flag, name+"="); found {
			value = given
		}
	}
	return value
}
