//go:build interop

package proxy

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// follower is a consumer behind a proxy of its own, and the keys that it has read.
type follower struct {
	name   string
	server *harness.Server

	mutex      sync.Mutex
	keys       map[string]bool
	duplicates int
}

func (f *follower) note(key string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.keys[key] {
		f.duplicates++
	}
	f.keys[key] = true
}

func (f *follower) counts() (distinct, duplicates int) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return len(f.keys), f.duplicates
}

// follow takes keys from a program, one to a line, until the test ends.
func (f *follower) follow(t *testing.T, command *exec.Cmd, start func() error) {
	reader, writer := io.Pipe()
	command.Stdout, command.Stderr = writer, os.Stderr
	harness.Must(t, start())
	go func() {
		for lines := bufio.NewScanner(reader); lines.Scan(); {
			f.note(lines.Text())
		}
	}()
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		_ = writer.Close()
	})
}

// Two partitions keep records flowing on brokers 1 and 2, while the third's
// leader swings between them. Consumers ask for more than will come, so the
// response that tells them of the move also holds what has piled up.
func (c *realCluster) testRemovedHints(t *testing.T) {
	const topic = "hints"
	python := clients.Python(t, clients.ConfluentKafka)
	c.createTopic(t, topic, []int32{1, 2}, []int32{2, 1}, []int32{1, 2})
	var followers []*follower
	for _, name := range []string{"classic", "share", "librdkafka", "franz-go"} {
		f := &follower{name: name, server: c.guardedProxy(t, "--upstream-rewrite-max-bytes=1KiB"), keys: map[string]bool{}}
		followers = append(followers, f)
		switch name {
		case "franz-go":
			client := newClient(t, f.server, kgo.ConsumeTopics(topic), kgo.FetchMinBytes(1<<20), kgo.FetchMaxWait(500*time.Millisecond))
			go func() {
				for t.Context().Err() == nil {
					client.PollFetches(t.Context()).EachRecord(func(record *kgo.Record) { f.note(string(record.Key)) })
				}
			}()
		case "librdkafka":
			command := exec.CommandContext(t.Context(), python, "testdata/librdkafka.py", "follow", f.server.Address(), topic)
			f.follow(t, command, command.Start)
		default:
			command, err := kafka.Command(t.Context(), "testdata/Follow.java", name, f.server.Address(), topic)
			harness.Must(t, err)
			f.follow(t, command.Cmd, command.Start)
		}
	}
	s := startStream(t, c.guardedProxy(t), topic, 2<<10, 20*time.Millisecond)
	catchUp := func(goal int) {
		for _, f := range followers {
			harness.Eventually(t, f.name+" keeps up", func() bool { distinct, _ := f.counts(); return distinct >= goal })
		}
	}
	catchUp(1)

	const maxMoves = 40
	for move := 0; slices.ContainsFunc(followers, func(f *follower) bool { return f.server.Metric(hintsRemovedMetric) < 2 }); move++ {
		if move == maxMoves {
			t.Error("some consumer was never sent hints behind records")
			break
		}
		c.lead(t, topic, 2, [][]int32{{2, 1}, {1, 2}}[move%2])
		s.flows()
	}
	sent := s.stop()
	catchUp(sent)
	for _, f := range followers {
		_, duplicates := f.counts()
		t.Logf("%s read %d records; %v responses lost their hints", f.name, sent, f.server.Metric(hintsRemovedMetric))
		if f.name != "share" { // a share group delivers again when a leader moves
			equal(t, fmt.Sprint("duplicates at ", f.name), duplicates, 0)
		}
	}
}

// lead makes the first of the replicas a partition's leader.
func (c *realCluster) lead(t *testing.T, topic string, partition int32, replicas []int32) {
	var assignment kadm.AlterPartitionAssignmentsReq
	assignment.Assign(topic, partition, replicas)
	altered, err := c.admin.AlterPartitionAssignments(within(t), assignment)
	harness.Must(t, err)
	harness.Must(t, altered.Error())
	var partitions kadm.TopicsSet
	partitions.Add(topic, partition)
	harness.Eventually(t, "the election", func() bool {
		elected, err := c.admin.ElectLeaders(t.Context(), kadm.ElectPreferredReplica, partitions)
		return err == nil && elected[topic][partition].Err == nil
	})
}
