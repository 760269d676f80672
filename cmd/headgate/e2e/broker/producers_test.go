//go:build interop

package broker

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

const recordCount = 200_000

var codecs = []wire.Codec{wire.Uncompressed, wire.Gzip, wire.Snappy, wire.LZ4, wire.Zstd}

// Each producer creates its topic by writing to it, and is read back by its own kind.
func TestRealProducersSurviveAKill(t *testing.T) {
	harness.Must(t, kafka.Install(t.Context()))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	server := harness.Serve(t, "--set=log.segment.bytes=2097152")
	address := server.Address()
	var text, numbers strings.Builder
	for i := range recordCount {
		fmt.Fprintf(&text, "record %d of a stream that compresses well\n", i)
		fmt.Fprintf(&numbers, "%d\n", i)
	}

	for _, codec := range codecs {
		kcat(ctx, t, text.String(), "-P", "-b", address, "-t", kcatTopic(codec), "-z", kcatCodec(codec))
	}
	produceWithFranz(ctx, t, address, text.String())
	_, err := kafka.Run(ctx, kafka.ProducerPerformance, "--topic", "java", "--num-records", strconv.Itoa(recordCount),
		"--payload-monotonic", "--throughput", "-1", "--bootstrap-server", address)
	harness.Must(t, err)

	server.Kill()
	server.Restart()

	for _, codec := range codecs {
		topic := kcatTopic(codec)
		expectSameLines(t, topic, kcat(ctx, t, "", "-C", "-b", address, "-t", topic, "-e", "-q", "-X", "check.crcs=true"), text.String())
		expectStoredCodec(t, dial(t, address), topic, codec)
	}
	expectSameLines(t, "franz-go", consumeWithFranz(ctx, t, address), text.String())
	printed, err := kafka.Run(ctx, kafka.ConsoleConsumer, "--bootstrap-server", address, "--topic", "java",
		"--partition", "0", "--offset", "earliest", "--max-messages", strconv.Itoa(recordCount))
	harness.Must(t, err)
	expectSameLines(t, "java", printed, numbers.String())
	for _, topic := range []string{"franz", "java"} { // their readers stop at the count, and would miss a surplus
		if end := ask[*kmsg.FetchResponse](t, dial(t, address), fetchRequest(topic, 0)).Topics[0].Partitions[0].HighWatermark; end != recordCount {
			t.Errorf("%s holds %d records", topic, end)
		}
	}

	server.Stop()
	expectKafkaReadsTheFiles(ctx, t, server.DataDir, (len(codecs)+2)*recordCount)
}

func kcatTopic(codec wire.Codec) string { return "kcat-" + kcatCodec(codec) }

func kcatCodec(codec wire.Codec) string {
	if codec == wire.Uncompressed {
		return "none"
	}
	return codec.String()
}

func kcat(ctx context.Context, t *testing.T, input string, arguments ...string) string {
	t.Helper()
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, clients.Program(t, "kcat"), arguments...)
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	output, err := command.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("kcat %v: %v\n%s", arguments, err, &complaints)
	}
	return string(output)
}

func produceWithFranz(ctx context.Context, t *testing.T, address, text string) {
	t.Helper()
	createTopic(t, dial(t, address), "franz", 1) // by default franz-go asks for no creation
	client, err := kgo.NewClient(kgo.SeedBrokers(address))
	harness.Must(t, err)
	defer client.Close()
	var records []*kgo.Record
	for line := range strings.Lines(text) {
		records = append(records, &kgo.Record{Topic: "franz", Value: []byte(line)})
	}
	harness.Must(t, client.ProduceSync(ctx, records...).FirstErr())
}

func consumeWithFranz(ctx context.Context, t *testing.T, address string) string {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumeTopics("franz"))
	harness.Must(t, err)
	defer client.Close()
	var text strings.Builder
	for count := 0; count < recordCount; {
		fetches := client.PollFetches(ctx)
		harness.Must(t, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) { text.Write(record.Value) })
		count += fetches.NumRecords()
	}
	return text.String()
}

func expectSameLines(t *testing.T, what, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%s: record %d is %q, want %q", what, i, gotLines[i], wantLines[i])
		}
	}
	if len(gotLines) != len(wantLines) {
		t.Fatalf("%s: read %d records, want %d", what, len(gotLines)-1, len(wantLines)-1)
	}
}

// librdkafka sends a batch uncompressed if compressing would not shrink it, as
// with a few records, and silently sends them all so if Produce 0 is not listed.
func expectStoredCodec(t *testing.T, c connection, topic string, want wire.Codec) {
	t.Helper()
	const fewRecords = 5
	for offset := int64(0); offset < recordCount; {
		records := ask[*kmsg.FetchResponse](t, c, fetchRequest(topic, offset)).Topics[0].Partitions[0].RecordBatches
		if len(records) == 0 {
			t.Fatalf("%s ends at offset %d", topic, offset)
		}
		for len(records) > 0 {
			batch, rest, err := wire.NextBatch(records)
			harness.Must(t, err)
			if batch.Codec() != want && batch.Count() > fewRecords {
				t.Fatalf("%s: the batch at offset %d is stored as %v", topic, batch.BaseOffset(), batch.Codec())
			}
			offset, records = batch.NextOffset(), rest
		}
	}
}

func expectKafkaReadsTheFiles(ctx context.Context, t *testing.T, directory string, wantRecords int) {
	t.Helper()
	var files []string
	for _, suffix := range []string{"log", "index", "timeindex"} {
		found, err := filepath.Glob(filepath.Join(directory, "*-0", "*."+suffix))
		harness.Must(t, err)
		if len(found) <= len(codecs)+2 {
			t.Fatalf("only %d .%s files: no segment has rolled", len(found), suffix)
		}
		files = append(files, found...)
	}
	command, err := kafka.Command(ctx, kafka.DumpLogSegments, "--files", strings.Join(files, ","))
	harness.Must(t, err)
	var output, complaints bytes.Buffer
	command.Stdout, command.Stderr = &output, &complaints
	if err := command.Run(); err != nil || complaints.Len() > 0 {
		t.Fatalf("DumpLogSegments: %v\n%.2000s", err, &complaints)
	}

	records, indexEntries := 0, 0
	for line := range strings.Lines(output.String()) {
		var base, last, count int
		switch _, err := fmt.Sscanf(line, "baseOffset: %d lastOffset: %d count: %d", &base, &last, &count); {
		case err == nil && strings.HasSuffix(line, "isvalid: true\n"):
			records += count
		case strings.HasPrefix(line, "offset: "), strings.HasPrefix(line, "timestamp: "):
			indexEntries++
		case strings.HasPrefix(line, "Dumping "), strings.HasPrefix(line, "Log starting offset: "), strings.HasSuffix(line, " is empty.\n"):
		default:
			t.Fatalf("DumpLogSegments says: %s", line)
		}
	}
	if records != wantRecords || indexEntries == 0 {
		t.Fatalf("DumpLogSegments found %d records, want %d, and %d index entries", records, wantRecords, indexEntries)
	}
}
