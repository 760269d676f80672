//go:build interop

package applications

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
)

func TestClientsRebalanceAndResumeAcrossRestarts(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T) driver{
		"java":               javaConsole,
		"kcat":               kcat,
		"confluent-kafka":    python(clients.ConfluentKafka, "confluent.py"),
		"kafka-python":       python(clients.KafkaPython, "kafka_python.py"),
		"kafka-python-2.0.2": python(clients.KafkaPython2, "kafka_python.py"),
		"kafkajs":            kafkaJS,
		"franz-go":           goProgram("franz-go", ""), // rebalances cooperatively
		"kafka-go":           goProgram("kafka-go", ""),
		// https://github.com/twmb/franz-go/issues/1229: its batches were refused for their leader epoch of 0.
		"sarama": goProgram("sarama", ""),
		// https://github.com/segmentio/kafka-go/issues/1378: it speaks only JoinGroup 1, which had been dropped.
		"kafka-go-0.4.47": goProgram("kafka-go", "0.4.47"),
	}, func(t *testing.T, prepare func(*testing.T) driver) {
		client, s := prepare(t), newScene(t)
		s.produce(client)
		first := s.consume(client)
		s.awaitCommit(s.sent, first)

		second := s.consume(client)
		s.awaitMembers(2)
		s.produce(client)
		s.awaitCommit(s.sent, first, second)
		if share := len(second.lines()); share == 0 || share == waveSize {
			t.Fatalf("the second member read %d of %d records", share, waveSize)
		}
		second.stop()
		s.awaitMembers(1)

		// One consumer lives through a crash.
		s.Kill()
		s.Restart()
		s.mayRepeat = s.produce(client)
		s.awaitCommit(s.sent, first, second)
		first.stop()

		// Another starts after a clean stop, with only the committed offsets to go by.
		s.Stop()
		s.Restart()
		s.awaitCommit(s.produce(client), s.consume(client))
	})
}

// Before 1.46 sarama does not negotiate: it sends whatever versions Config.Version implies.
//
// https://github.com/redpanda-data/redpanda/issues/17581: some of those were not served.
// https://github.com/streamnative/kop/issues/408: each run read everything again. 1.38 commits with version 1.
func TestSaramaAtEachConfiguredVersion(t *testing.T) {
	t.Parallel()
	settings := map[string]string{"1.1": "1.1.0", "2.1": "2.1.0", "2.8": "2.8.0", "3.6": "3.6.0"}
	together(t, map[string]string{"latest": "", "1.45": "1.45.0", "1.38": "1.38.1"}, func(t *testing.T, release string) {
		sarama := goProgram("sarama", release)(t)
		together(t, settings, func(t *testing.T, version string) {
			client := func(t *testing.T, arguments ...string) *exec.Cmd {
				command := sarama(t, arguments...)
				command.Env = append(command.Env, "KAFKA_VERSION="+version)
				return command
			}
			s := newScene(t)
			for range 2 {
				wave, consumer := s.produce(client), s.consume(client)
				s.awaitCommit(wave, consumer)
				consumer.stop()
			}
			report := run(t, client(t, "administer", s.Address(), "scratch", group), "")
			wantText(t, report.stdout.String(), "3 60000 consumer Empty")
			if left := s.committed(); left != 0 {
				t.Fatalf("the deleted group still has offsets worth %d records", left)
			}
		})
	})
}

// The restarted member is the leader. Java is told to skip the assignment; kcat, on an older version, is told that it
// is a follower.
func TestStaticMemberRestartsWithoutARebalance(t *testing.T) {
	t.Parallel()
	type staticClient struct {
		prepare func(*testing.T) driver
		flag    string // sets a property
	}
	together(t, map[string]staticClient{
		"java": {javaConsole, "--command-property"},
		"kcat": {kcat, "-X"},
	}, func(t *testing.T, static staticClient) {
		client, s := static.prepare(t), newScene(t)
		instance := func(id string) *process {
			command := client(t, "consume", s.Address(), topic, group)
			command.Args = slices.Insert(command.Args, slices.Index(command.Args, s.Address())+1, static.flag, "group.instance.id="+id)
			return start(t, command)
		}
		leader := instance("leader")
		s.awaitMembers(1)
		follower := instance("follower")
		before, rebalances := s.awaitMembers(2), s.Metric("headgate_group_rebalances_total")

		leader.stop()
		returned := instance("leader")
		s.awaitCommit(s.produce(kcat(t)), returned, follower)
		if now := s.Metric("headgate_group_rebalances_total"); rebalances == 0 || now != rebalances {
			t.Fatalf("rebalances went from %v to %v", rebalances, now)
		}
		if after := s.awaitMembers(2); slices.Equal(before, after) {
			t.Fatalf("the returning member kept its ID: %v", after)
		}
	})
}
