//go:build interop

package storage

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const (
	rolledTopic    = "rolled"
	compactedTopic = "compacted"
	keyCount       = 700
)

// began is the first timestamp. Each record adds about a millisecond, which is what rolls the segments.
var began = time.Now().Add(-time.Hour)

func TestDumpLogSegmentsReadsRolledAndCompactedLogs(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	server := harness.Serve(t, "--log-retention-check-interval-ms", "50", "--log-roll-ms", "800", "--log-index-interval-bytes", "1000")
	createTopics(ctx, t, server)
	count := produce(ctx, t, server, 0)
	harness.Eventually(t, "the first segment is compacted", func() bool {
		first, err := os.ReadFile(filepath.Join(server.DataDir, compactedTopic+"-0", "00000000000000000000.log"))
		return err == nil && !strings.Contains(string(first), payload(1))
	})
	count = produce(ctx, t, server, count)
	server.Kill()
	killed := copyOf(t, server.DataDir)
	server.Restart()
	total := produce(ctx, t, server, count)
	server.Stop()

	t.Run("as a kill left them", func(t *testing.T) {
		wantReadable(ctx, t, slices.DeleteFunc(segmentFiles(t, killed), isUnfinishedIndex), count)
	})
	t.Run("after a restart and a clean stop", func(t *testing.T) {
		wantReadable(ctx, t, segmentFiles(t, copyOf(t, server.DataDir)), total)
	})
	t.Run("and would complain of a wrong index", func(t *testing.T) {
		index := files(t, copyOf(t, server.DataDir), rolledTopic, ".index")[0]
		entries, err := os.ReadFile(index)
		harness.Must(t, err)
		entries[3] ^= 1
		harness.Must(t, os.WriteFile(index, entries, 0o600))
		if _, complaints := dump(ctx, t, []string{index}); !strings.Contains(complaints, "Mismatches") {
			t.Fatalf("it said %q", complaints)
		}
	})
}

func createTopics(ctx context.Context, t *testing.T, server *harness.Server) {
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Address()))
	harness.Must(t, err)
	defer client.Close()
	for topic, configs := range map[string]map[string]*string{
		rolledTopic:    nil,
		compactedTopic: {"cleanup.policy": kadm.StringPtr("compact"), "min.cleanable.dirty.ratio": kadm.StringPtr("0.01")},
	} {
		_, err := kadm.NewClient(client).CreateTopic(ctx, 1, 1, configs, topic)
		harness.Must(t, err)
	}
}

func payload(offset int) string {
	return fmt.Sprintf("record-%06d-%s", offset, strings.Repeat("x", 40))
}

// key is reused for most records, so that compaction thins batches out as well as dropping them.
func key(offset int) string {
	if offset%50 == 0 {
		return fmt.Sprint("once-", offset)
	}
	return fmt.Sprint("key-", offset%keyCount)
}

// produce writes to both topics with every codec, and returns the next offset. Timestamps do not ascend.
func produce(ctx context.Context, t *testing.T, server *harness.Server, offset int) int {
	for _, codec := range []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		client, err := kgo.NewClient(kgo.SeedBrokers(server.Address()), kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(1500))
		harness.Must(t, err)
		var records []*kgo.Record
		for range 600 {
			for _, topic := range []string{rolledTopic, compactedTopic} {
				when := began.Add(time.Duration(offset-offset*7919%50) * time.Millisecond)
				records = append(records, &kgo.Record{Topic: topic, Key: []byte(key(offset)), Value: []byte(payload(offset)), Timestamp: when})
			}
			offset++
		}
		harness.Must(t, client.ProduceSync(ctx, records...).FirstErr())
		client.Close()
	}
	return offset
}

// files lists a topic's files of the given kinds.
func files(t *testing.T, root, topic string, suffixes ...string) (found []string) {
	for _, suffix := range suffixes {
		matches, err := filepath.Glob(filepath.Join(root, topic+"-0", "*"+suffix))
		harness.Must(t, err)
		if len(matches) < 2 {
			t.Fatalf("%s has %d %s files: it has not rolled", topic, len(matches), suffix)
		}
		found = append(found, matches...)
	}
	return found
}

func segmentFiles(t *testing.T, root string) []string {
	suffixes := []string{".log", ".index", ".timeindex"}
	return append(files(t, root, rolledTopic, suffixes...), files(t, root, compactedTopic, suffixes...)...)
}

// isUnfinishedIndex is for what a kill during compaction leaves until the next start: an index
// that has outlived its log, or one that may have been replaced before its log.
func isUnfinishedIndex(path string) bool {
	log := strings.TrimSuffix(path, filepath.Ext(path)) + ".log"
	_, logErr := os.Stat(log)
	_, replacementErr := os.Stat(log + ".cleaned")
	return path != log && (logErr != nil || replacementErr == nil)
}

// dump returns the tool's output, and its complaints. It exits with 0 whatever it finds.
func dump(ctx context.Context, t *testing.T, paths []string, flags ...string) (output, complaints string) {
	command, err := kafka.Command(ctx, kafka.DumpLogSegments, append(flags, "--files", strings.Join(paths, ","))...)
	harness.Must(t, err)
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil {
		t.Fatalf("%v\n%s", err, stderr.String())
	}
	inOutput := regexp.MustCompile(`(?m)^.*(isvalid: false|invalid bytes|Exception).*$`).FindAllString(stdout.String(), -1)
	return stdout.String(), stderr.String() + strings.Join(inOutput, "\n")
}

func wantReadable(ctx context.Context, t *testing.T, paths []string, count int) {
	output, complaints := dump(ctx, t, paths, "--print-data-log")

	// Kafka 4.4's tool says "-1 is followed by N" of any segment that starts after 0, Kafka's own
	// included. It also lists the gaps that compaction leaves.
	expected := regexp.MustCompile(`(?m)^Non-consecutive offsets in .*/(` +
		rolledTopic + `-0/\d+\.log\n  -1 is followed by \d+\n|` + compactedTopic + `-0/\d+\.log\n(  -?\d+ is followed by \d+\n)+)`)
	if rest := expected.ReplaceAllString(complaints, ""); rest != "" {
		t.Errorf("it complained: %s", rest)
	}
	for _, entry := range []string{`(?m)^offset: [1-9]\d* position: [1-9]`, `(?m)^timestamp: [1-9]\d* offset: [1-9]`} {
		if found := len(regexp.MustCompile(entry).FindAllString(output, -1)); found < 20 {
			t.Errorf("only %d index entries match %s", found, entry)
		}
	}

	records := dumpedRecords(t, output)
	if len(records[rolledTopic]) != count || len(records[compactedTopic]) >= count {
		t.Errorf("of %d records, %d are in the rolled log and %d in the compacted one", count, len(records[rolledTopic]), len(records[compactedTopic]))
	}
	newest := map[string]int{}
	for offset := range count {
		newest[key(offset)] = offset
	}
	for _, offset := range slices.Sorted(maps.Values(newest)) {
		if !records[compactedTopic][offset] {
			t.Fatalf("compaction lost offset %d, the newest of %s", offset, key(offset))
		}
	}
}

// dumpedRecords checks each record's key and value, and returns the offsets by topic.
func dumpedRecords(t *testing.T, output string) map[string]map[int]bool {
	records := map[string]map[int]bool{rolledTopic: {}, compactedTopic: {}}
	var topic string
	for line := range strings.Lines(output) {
		if path, ok := strings.CutPrefix(line, "Dumping "); ok {
			topic = strings.TrimSuffix(filepath.Base(filepath.Dir(path)), "-0")
		}
		var offset int
		if _, err := fmt.Sscanf(line, "| offset: %d", &offset); err != nil {
			continue
		}
		if !strings.HasSuffix(line, fmt.Sprintf(" key: %s payload: %s\n", key(offset), payload(offset))) {
			t.Fatalf("%s has the wrong record: %s", topic, line)
		}
		records[topic][offset] = true
	}
	return records
}
