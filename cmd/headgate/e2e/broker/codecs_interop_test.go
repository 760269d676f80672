//go:build interop

package broker

import (
	"os/exec"
	"strconv"
	"strings"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// compareCodecs holds the cases' verdicts against Kafka. Java and librdkafka must then read all that Headgate stored.
func (p *pair) compareCodecs() {
	t := p.t
	p.createTopic("codecs", 1)
	sendCodecCases(t, p.link.kafka, "codecs", func(string, wire.Batch) {})
	count := sendCodecCases(t, p.link.headgate, "codecs", func(string, wire.Batch) {})
	java, err := kafka.Run(t.Context(), kafka.ConsoleConsumer, "--bootstrap-server", p.headgateAddress, "--topic", "codecs",
		"--partition", "0", "--offset", "earliest", "--max-messages", strconv.Itoa(count), "--timeout-ms", "60000")
	harness.Must(t, err)
	if read := strings.Count(java, strings.Repeat("abcdefgh", 8)); read != count {
		t.Errorf("Java read %d of %d records", read, count)
	}
	expectSameLines(t, "kcat", kcat(t.Context(), t, "", "-C", "-b", p.headgateAddress, "-t", "codecs", "-e", "-q"), java)
}

// compareBlame has librdkafka send a batch in which every tenth record lacks its key.
func (p *pair) compareBlame() {
	const want = "0 10 20 30 40 50 60 70 80 90\n"
	p.createTopic("blame", 1, "cleanup.policy=compact")
	for _, address := range []string{p.kafkaAddress, p.headgateAddress} {
		command := exec.CommandContext(p.t.Context(), clients.Python(p.t, clients.ConfluentKafka), "testdata/blame.py", address, "blame")
		if blamed, err := command.CombinedOutput(); err != nil || string(blamed) != want {
			p.t.Errorf("%s: librdkafka blames %q: %v", address, blamed, err)
		}
	}
}
