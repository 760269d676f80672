//go:build interop

package applications

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/wire"
)

// https://github.com/kroxylicious/kroxylicious/issues/2844: librdkafka quietly stops compressing unless Produce 0 is
// advertised.
func TestKcatCompresses(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	input := strings.Repeat("compressible ", 200) + "\n"
	for partition, name := range map[string]string{"0": "gzip", "1": "snappy", "2": "lz4", "3": "zstd"} {
		run(t, kcatCommand(t, s.Address(), "-P", "-t", topic, "-p", partition, "-z", name), input)
		segment := readFile(t, filepath.Join(s.DataDir, topic+"-"+partition, "00000000000000000000.log"))
		batch, _, err := wire.NextBatch([]byte(segment))
		if err != nil || batch.Codec().String() != name {
			t.Fatalf("the %s batch was stored as %v: %v", name, batch.Codec(), err)
		}
		if read := run(t, kcatCommand(t, s.Address(), "-C", "-t", topic, "-p", partition, "-c", "1"), ""); read.stdout.String() != input {
			t.Fatalf("%s: read %q", name, &read.stdout)
		}
	}
}

// https://github.com/estuary/flow/pull/1693: null records in an empty answer could not be parsed.
// https://github.com/nisshi-io/nisshi/issues/62: absurd preferred replicas made librdkafka skip records.
func TestKcatReadsToTheEndWithoutComplaint(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	for range 2 { // empty, then with records in every partition
		reader := run(t, kcatCommand(t, s.Address(), "-C", "-t", topic, "-e"), "")
		if got := slices.Sorted(slices.Values(reader.lines())); !slices.Equal(got, s.sent) {
			t.Fatalf("read %v, want %v", got, s.sent)
		}
		// Not -q, which would silence librdkafka's complaints too.
		notices := reader.stderr.String()
		if strings.Count(notices, "\n") != partitions || strings.Count(notices, "% Reached end of topic") != partitions {
			t.Fatalf("kcat said:\n%s", notices)
		}
		s.produce(kcat(t))
	}
}
