package storage

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// fixtures holds a data directory of each format. Its own package says how they are made.
const (
	fixtures      = "../../../../handlers/broker/internal/storage/testdata"
	fixtureEpochs = 4
)

func TestClientsFindEverythingInEveryFormat(t *testing.T) {
	formats, err := filepath.Glob(filepath.Join(fixtures, "format-*"))
	if err != nil || len(formats) == 0 {
		t.Fatalf("no fixture in %s: %v", fixtures, err)
	}
	for _, format := range formats {
		want, err := os.ReadFile(filepath.Join(format, "contents.txt"))
		harness.Must(t, err)
		for _, ending := range []string{"stopped", "crashed"} {
			t.Run(filepath.Base(format)+" "+ending, func(t *testing.T) {
				// The fixture is old, and its tombstones must not go while it is being read.
				server := harness.Serve(t, "--data-dir", copyOf(t, filepath.Join(format, ending)),
					"--log-cleaner-delete-retention-ms", "9223372036854775807")
				if got := describe(t, server); got != string(want) {
					t.Fatalf("clients see:\n%s\nwant:\n%s", got, want)
				}
			})
		}
	}
}

func TestNewerFormatStopsTheStartAndIsLeftAlone(t *testing.T) {
	root := copyOf(t, filepath.Join(fixtures, "format-1", "crashed"))
	marker := filepath.Join(root, "headgate.json")
	text, err := os.ReadFile(marker)
	harness.Must(t, err)
	harness.ReplaceFile(t, marker, regexp.MustCompile(`"format": 1\b`).ReplaceAllString(string(text), `"format": 1000`))
	before := listing(t, root)

	result := harness.Run(t, "serve", "--data-dir", root, "--listeners", "PLAINTEXT://127.0.0.1:0", "--http-listen", "off")
	if result.ExitCode != 1 {
		t.Errorf("exit code %d, want 1", result.ExitCode)
	}
	harness.ExpectText(t, result.Stderr, root, "it has format 1000, from a newer Headgate")
	if after := listing(t, root); after != before {
		t.Fatalf("the directory was:\n%s\nand is:\n%s", before, after)
	}
}

func copyOf(t *testing.T, directory string) string {
	root := t.TempDir()
	harness.Must(t, os.CopyFS(root, os.DirFS(directory)))
	return root
}

// listing has the name and time of each file and directory, and each file's bytes.
func listing(t *testing.T, root string) string {
	var text strings.Builder
	tree := os.DirFS(root)
	harness.Must(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		harness.Must(t, err)
		info, err := entry.Info()
		harness.Must(t, err)
		var contents []byte
		if !entry.IsDir() {
			contents, err = fs.ReadFile(tree, path)
		}
		fmt.Fprintf(&text, "%s %v %x\n", path, info.ModTime(), contents)
		return err
	}))
	return text.String()
}

// A description is a fixture's contents.txt, written from what a client is told.
type description struct {
	strings.Builder
	t      *testing.T
	client *kgo.Client
	admin  *kadm.Client
}

func describe(t *testing.T, server *harness.Server) string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Address()))
	harness.Must(t, err)
	defer client.Close()
	d := &description{t: t, client: client, admin: kadm.NewClient(client)}

	metadata, err := d.admin.Metadata(ctx)
	harness.Must(t, err)
	fmt.Fprintf(d, "cluster %s\n", metadata.Cluster)
	for _, topic := range metadata.Topics.Sorted() {
		fmt.Fprintf(d, "topic %s, id %x, configs %v\n", topic.Topic, topic.ID[:], d.ownConfigs(ctx, topic.Topic))
		if topic.IsInternal {
			d.addGroups(ctx)
			continue
		}
		for _, partition := range topic.Partitions.Sorted() {
			d.addPartition(ctx, topic.Topic, partition.Partition)
		}
	}
	return d.String()
}

func (d *description) ownConfigs(ctx context.Context, topic string) map[string]string {
	described, err := d.admin.DescribeTopicConfigs(ctx, topic)
	harness.Must(d.t, err)
	own := map[string]string{}
	for _, config := range described[0].Configs {
		if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
			own[config.Key] = config.MaybeValue()
		}
	}
	return own
}

func (d *description) addPartition(ctx context.Context, topic string, partition int32) {
	offset := func(list func(context.Context, ...string) (kadm.ListedOffsets, error)) int64 {
		listed, err := list(ctx, topic)
		harness.Must(d.t, err)
		return listed[topic][partition].Offset
	}
	start, end := offset(d.admin.ListStartOffsets), offset(d.admin.ListEndOffsets)
	fmt.Fprintf(d, "  partition %d spans %d to %d, latest timestamp at %d\n", partition, start, end, offset(d.admin.ListMaxTimestampOffsets))
	for epoch := range int32(fixtureEpochs) {
		ends, err := d.admin.OffsetForLeaderEpoch(ctx, kadm.OffsetForLeaderEpochRequest{topic: {partition: epoch}})
		harness.Must(d.t, err)
		fmt.Fprintf(d, "    epoch %d ends at %d\n", epoch, ends[topic][partition].EndOffset)
	}

	d.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(start)}})
	defer d.client.RemoveConsumePartitions(map[string][]int32{topic: {partition}})
	for next := start; next < end; {
		fetches := d.client.PollFetches(ctx)
		harness.Must(d.t, fetches.Err())
		for _, r := range fetches.Records() {
			fmt.Fprintf(d, "    %d at %d in epoch %d: %q = %q\n", r.Offset, r.Timestamp.UnixMilli(), r.LeaderEpoch, r.Key, r.Value)
			next = r.Offset + 1
		}
	}
}

func (d *description) addGroups(ctx context.Context) {
	listed, err := d.admin.ListGroups(ctx)
	harness.Must(d.t, err)
	described, err := (&kmsg.DescribeGroupsRequest{Groups: listed.Groups()}).RequestWith(ctx, d.client)
	harness.Must(d.t, err)
	for _, g := range described.Groups {
		fmt.Fprintf(d, "  group %s is %s, %s, %s\n", g.Group, g.State, g.ProtocolType, g.Protocol)
		for _, m := range g.Members {
			fmt.Fprintf(d, "    member %s, %s, %s at %s: %q, %q\n", m.MemberID, *m.InstanceID, m.ClientID, m.ClientHost, m.ProtocolMetadata, m.MemberAssignment)
		}
		offsets, err := d.admin.FetchOffsets(ctx, g.Group)
		harness.Must(d.t, err)
		for _, o := range offsets.Sorted() {
			fmt.Fprintf(d, "    %s-%d is at %d in epoch %d: %q\n", o.Topic, o.Partition, o.At, o.LeaderEpoch, o.Metadata)
		}
	}
}
