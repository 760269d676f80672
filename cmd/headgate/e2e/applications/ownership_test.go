//go:build interop

package applications

// The programs in testdata/ownership, and "confluent.py own", take ADDRESS TOPIC GROUP LEDGER NAME MODE. MODE is classic,
// consumer, or for the consumer protocol static or pattern. They print each value that they read. To the ledger, which they
// all append to, they write "NAME takes TOPIC-PARTITION" as their first act on getting a partition, and "releases" or "loses"
// as their last. They take more than two heartbeats to release one, so a grant that came too early would show.

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestConsumersNeverOwnAPartitionTwice(t *testing.T) {
	t.Parallel()
	type client struct {
		prepare func(*testing.T) driver
		first   string // the mode of the first member of the consumer protocol
	}
	together(t, map[string]client{
		"java":            {javaOwner, "static"},
		"confluent-kafka": {python(clients.ConfluentKafka, "confluent.py", "own"), "static"},
		// As a static member it leaves without its instance id, which Kafka refuses too.
		"franz-go": {goProgram("ownership", ""), "consumer"},
	}, func(t *testing.T, c client) {
		o := newOwners(t, c.prepare(t))
		o.join("old", "classic")
		o.settle("classic")
		o.join("a", c.first)
		o.settle("consumer")
		o.join("b", "pattern")
		o.leave("old")
		o.settle("consumer")

		// The server dies while partitions are on their way to a newcomer.
		o.join("c", "consumer")
		eventually(t, "the newcomer's join", func() bool { return o.Metric("headgate_group_members") == 3 })
		o.Kill()
		o.Restart()
		o.settle("consumer")
		o.leave("b")
		o.Stop()
		o.Restart()
		o.settle("consumer")

		if c.first == "static" {
			o.restartAndRemove("a")
		} else {
			o.leave("a")
		}
		o.join("older", "classic")
		o.settle("consumer")
		o.leave("c")
		o.settle("classic")
		o.leave("older")
		o.holdings()
	})
}

func TestJavaToolsManageAConsumerGroup(t *testing.T) {
	t.Parallel()
	o := newOwners(t, goProgram("ownership", "")(t))
	o.join("a", "consumer")
	o.settle("consumer")
	wantText(t, o.tool(kafka.ConsumerGroups, "--describe --state --verbose --group "+group), "uniform Stable 2 2 1")
	o.tool(kafka.Configs, "--alter --group "+group+" --add-config consumer.session.timeout.ms=60000")
	o.leave("a") // which commits
	o.Kill()
	o.Restart()

	// Kafka's formatter passes over the records that are Headgate's own, which come first.
	formatter := start(t, javaTool(t, kafka.ConsoleConsumer, o.Address(), "--topic", "__consumer_offsets", "--partition", "0", "--offset", "earliest",
		"--formatter", "org.apache.kafka.tools.consumer.OffsetsMessageFormatter"))
	eventually(t, "a formatted offset", func() bool { return strings.Contains(formatter.stdout.String(), `"group":"readers","topic":"events"`) })
	formatter.stop()
	wantText(t, o.tool(kafka.Configs, "--describe --entity-type groups"), "for group "+group+" are: consumer.session.timeout.ms=60000")
}

func javaOwner(*testing.T) driver {
	return func(t *testing.T, arguments ...string) *exec.Cmd {
		command, err := kafka.Command(t.Context(), "testdata/ownership/Owner.java", arguments...)
		harness.Must(t, err)
		return command.Cmd
	}
}

// owners is a scene whose consumers keep a ledger.
type owners struct {
	*scene
	program  driver
	producer *kgo.Client
	ledger   string
	running  map[string]*process
	all      []*process
}

func newOwners(t *testing.T, program driver) *owners {
	s := &scene{t: t, Server: harness.Serve(t, "--set=group.consumer.heartbeat.interval.ms=250", "--set=group.consumer.min.heartbeat.interval.ms=250")}
	s.admin = kadm.NewClient(s.client())
	_, err := s.admin.CreateTopic(t.Context(), partitions, 1, nil, topic)
	harness.Must(t, err)
	return &owners{
		scene: s, program: program, producer: s.client(kgo.RecordPartitioner(kgo.ManualPartitioner())),
		ledger: harness.WriteFile(t, "ledger", ""), running: make(map[string]*process),
	}
}

func (o *owners) join(name, mode string) {
	o.running[name] = start(o.t, o.program(o.t, o.Address(), topic, group, o.ledger, name, mode))
	o.all = append(o.all, o.running[name])
}

func (o *owners) leave(name string) {
	o.t.Helper()
	o.running[name].stop()
	if err := o.running[name].err; err != nil {
		o.t.Fatalf("%s: %v", name, err)
	}
	delete(o.running, name)
}

// restartAndRemove takes a static member, which keeps its place until an operator removes it.
func (o *owners) restartAndRemove(name string) {
	o.t.Helper()
	before := o.Metric("headgate_group_rebalances_total")
	o.leave(name)
	o.join(name, "static")
	o.settle("consumer")
	if o.Metric("headgate_group_rebalances_total") != before {
		o.t.Fatal("the restart of a static member caused a rebalance")
	}
	o.leave(name)
	removed, err := o.admin.LeaveGroup(o.t.Context(), kadm.LeaveGroup(group).InstanceIDs(name))
	harness.Must(o.t, errors.Join(err, removed.Error()))
}

// holdings replays the ledger, and returns how many partitions each consumer owns. Nothing here gives a consumer of the
// new protocol cause to lose one. A classic one may be told that its generation is over when the group becomes classic.
func (o *owners) holdings() map[string]int {
	o.t.Helper()
	text := readFile(o.t, o.ledger)
	holders, counts := make(map[string]string), make(map[string]int)
	for line := range strings.Lines(text[:strings.LastIndex(text, "\n")+1]) {
		words := strings.Fields(line)
		name, event, partition := words[0], words[1], words[2]
		switch holder := holders[partition]; {
		case event == "takes" && holder != "" && holder != name:
			o.t.Fatalf("%s takes %s from under %s:\n%s", name, partition, holder, text)
		case event == "loses" && !strings.HasPrefix(name, "old"):
			o.t.Fatalf("%s loses %s:\n%s", name, partition, text)
		case event == "takes":
			holders[partition] = name
		case holder == name:
			delete(holders, partition)
		}
	}
	for _, name := range holders {
		counts[name]++
	}
	return counts
}

// settle waits until the running consumers share all partitions evenly in a stable group of this type, and have read a
// new record from each partition.
func (o *owners) settle(groupType string) {
	o.t.Helper()
	names := slices.Sorted(maps.Keys(o.running))
	eventually(o.t, fmt.Sprint("a stable ", groupType, " group of ", names), func() bool {
		counts, total := o.holdings(), 0
		for _, name := range names {
			if total += counts[name]; counts[name] < partitions/len(names) {
				return false
			}
		}
		listed, err := o.admin.ListGroupsByType(o.t.Context(), []string{groupType}, "Stable")
		return total == partitions && err == nil && len(listed) == 1
	})
	for partition := range int32(partitions) {
		o.sent = append(o.sent, fmt.Sprint("value-", len(o.sent)))
		record := &kgo.Record{Topic: topic, Partition: partition, Value: []byte(o.sent[len(o.sent)-1])}
		harness.Must(o.t, o.producer.ProduceSync(o.t.Context(), record).FirstErr())
	}
	eventually(o.t, "every record to be read", func() bool {
		var read []string
		for _, consumer := range o.all {
			read = append(read, consumer.lines()...)
		}
		return !slices.ContainsFunc(o.sent, func(value string) bool { return !slices.Contains(read, value) })
	})
}
