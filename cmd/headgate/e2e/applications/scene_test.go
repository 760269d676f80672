//go:build interop

package applications

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const (
	topic      = "events"
	group      = "readers"
	partitions = 4
	waveSize   = 40 // enough keys to reach every partition
)

// A scene is a server with one topic, and an observer of it.
type scene struct {
	*harness.Server
	t     *testing.T
	admin *kadm.Client
	sent  []string // every value produced so far

	// mayRepeat holds values that were read just after a crash. A client may have tried to commit them on a connection
	// that it did not yet know was dead, and then reads them again.
	mayRepeat []string
}

func newScene(t *testing.T) *scene {
	t.Helper()
	s := &scene{Server: harness.Serve(t), t: t}
	s.admin = kadm.NewClient(s.client())
	if _, err := s.admin.CreateTopic(t.Context(), partitions, 1, nil, topic); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *scene) client(options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.Address()), kgo.MetadataMinAge(50*time.Millisecond))...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(client.Close)
	return client
}

// produce sends a wave of new values and returns them.
func (s *scene) produce(client driver) []string {
	s.t.Helper()
	var input strings.Builder
	for range waveSize {
		value := fmt.Sprintf("value-%04d", len(s.sent))
		s.sent = append(s.sent, value)
		fmt.Fprintf(&input, "key-%d\t%s\n", len(s.sent), value)
	}
	run(s.t, client(s.t, "produce", s.Address(), topic), input.String())
	return s.sent[len(s.sent)-waveSize:]
}

func (s *scene) consume(client driver) *process {
	s.t.Helper()
	return start(s.t, client(s.t, "consume", s.Address(), topic, group))
}

// awaitCommit waits until the group has committed all that was sent, and the consumers have, between them, printed as
// many values as wanted. Those must be the wanted ones, each once.
func (s *scene) awaitCommit(want []string, consumers ...*process) {
	s.t.Helper()
	printed := func() (values []string) {
		for _, consumer := range consumers {
			values = append(values, consumer.lines()...)
		}
		slices.Sort(values)
		return slices.CompactFunc(values, func(a, b string) bool { return a == b && slices.Contains(s.mayRepeat, a) })
	}
	eventually(s.t, fmt.Sprintf("%d records to be read", len(want)), func() bool { return len(printed()) >= len(want) })
	eventually(s.t, "the commit", func() bool { return s.committed() == len(s.sent) })
	if got := printed(); !slices.Equal(got, want) {
		s.t.Fatalf("read %d values, want %d:\n%v", len(got), len(want), got)
	}
}

// committed counts the records before the group's offsets.
func (s *scene) committed() int {
	offsets, err := s.admin.FetchOffsets(s.t.Context(), group)
	if err != nil {
		return -1 // the observer's connection may be from before a restart
	}
	total := 0
	offsets.Each(func(offset kadm.OffsetResponse) { total += int(max(offset.At, 0)) })
	return total
}

// awaitMembers waits until that many members share the partitions evenly, and returns their IDs.
func (s *scene) awaitMembers(count int) []string {
	s.t.Helper()
	var ids []string
	eventually(s.t, fmt.Sprintf("a settled group of %d", count), func() bool {
		described, err := s.admin.DescribeGroups(s.t.Context(), group)
		ids = nil
		for _, member := range described[group].Members {
			assignment, ok := member.Assigned.AsConsumer()
			if !ok || len(assignment.Topics) != 1 || len(assignment.Topics[0].Partitions)*count != partitions {
				return false
			}
			ids = append(ids, member.MemberID)
		}
		return err == nil && len(ids) == count
	})
	return ids
}
