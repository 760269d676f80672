package client

import (
	"crypto/tls"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

func TestProduceSendsEveryLineInEveryMode(t *testing.T) {
	_, topic := startFake(t, 1)
	want := ""
	for _, flags := range [][]string{
		{"-z", "gzip"}, {"-z", "snappy", "--sync"}, {"-z", "lz4", "--acks", "1"}, {"-z", "zstd"}, {"--acks", "0"},
	} {
		harness.ExpectText(t, topic.produce("\ufeffone\r\n\ntwo \xff\nthree", flags...), "sent 4 records (13 bytes) to t", "; 1 empty")
		want += "one\n\ntwo \xff\nthree\n"
	}
	topic.expect(want, "-c", "20")
	harness.ExpectText(t, topic.produce("", harness.WriteFile(t, "lines.txt", "filed\n")), "sent 1 record ")
	harness.ExpectText(t, topic.produce(""), "sent 0 records")
	topic.expect(want + "filed\n")
}

func TestProduceSplitsKeysAtTheFirstDelimiter(t *testing.T) {
	_, topic := startFake(t, 1)
	harness.ExpectText(t, topic.produce("k\tv\tw\n\tempty key\nno key\n", "-K", `\t`), `1 had no "\t"`)
	topic.expect("k=v\tw\n=empty key\n=no key\n", "-K", "=")
	harness.ExpectText(t, topic.consume("--json"), `"key":"","value":"empty key"`, `"key":null,"value":"no key"`)
}

func TestProduceTakesLinesUpToTheRecordLimitAndNamesTheRest(t *testing.T) {
	_, topic := startFake(t, 1)
	longest := strings.Repeat("x", 1048588-72) // what a batch's header and a record's fields leave
	result := topic.run("produce", "a\n"+longest+"\r\n"+longest+"x\n"+longest+longest+"\nb")
	if result.ExitCode != 1 {
		t.Errorf("the exit code is %d", result.ExitCode)
	}
	harness.ExpectText(t, result.Stderr, "line 3: record too large", "line 4: record too large", "--max-record-bytes", "2 of 5 records failed")
	topic.expect("a\n" + longest + "\nb\n")
}

func TestProduceStopsAtAFailureThatEveryLineWouldMeet(t *testing.T) {
	cluster, topic := startFake(t, 1)
	cluster.ControlKey(int16(wire.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		refusal := kmsg.NewProduceResponseTopicPartition()
		refusal.ErrorCode = int16(wire.TopicAuthorizationFailed)
		response.Topics = []kmsg.ProduceResponseTopic{{Topic: "t", Partitions: []kmsg.ProduceResponseTopicPartition{refusal}}}
		return response, nil, true
	})
	result := topic.run("produce", "a\nb\nc\n", "--sync")
	if result.ExitCode != 1 {
		t.Errorf("the exit code is %d", result.ExitCode)
	}
	harness.ExpectText(t, result.Stderr, "sent 0 records", "stopped after line 1", "TOPIC_AUTHORIZATION_FAILED")
}

func TestProduceSendsLinesAsTheyComeAndSumsUpWhenInterrupted(t *testing.T) {
	_, topic := startFake(t, 1)
	producing, consuming := topic.start("produce"), topic.start("consume")
	_, err := producing.input.WriteString("a\n")
	harness.Must(t, err)
	if line := consuming.line(); line != "a" {
		t.Errorf("got %q", line)
	}
	if _, code := producing.interrupt(); code != 1 {
		t.Errorf("the exit code is %d", code)
	}
	harness.ExpectText(t, producing.stderr.String(), "sent 1 record ", "stopped after line 1: interrupt")
}

func TestCommandsLogInOverMutualTLS(t *testing.T) {
	authority := harness.NewAuthority(t)
	own := authority.Issue("client")
	config := authority.ClientConfig(authority.Issue("broker"))
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, config.RootCAs
	_, topic := startFake(t, 1, kfake.TLS(config), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "alice", "secret"))
	expectOneLine(t, topic.run("produce", "a"), 1, "TLS")
	expectOneLine(t, topic.run("consume", "", "--ssl"), 1, "certificate")

	topic.flags = append(topic.flags, "--ssl-ca-file", authority.File, "--ssl-cert-file", own.CertFile, "--ssl-key-file", own.KeyFile)
	expectOneLine(t, topic.run("produce", "a"), 1, "SASL")
	topic.flags = append(topic.flags, "--credentials-file",
		harness.WriteFile(t, "login", "mechanism=SCRAM-SHA-512\nusername=alice\npassword=secret\n"))
	topic.produce("a")
	topic.expect("a\n")
}

func TestUnreachableBrokerIsOneLine(t *testing.T) {
	t.Parallel()
	address := harness.Loopback(harness.FreePorts(t, 1))
	for _, command := range []string{"produce", "consume"} {
		expectOneLine(t, at(t, address, "t").run(command, "a\n"), 1, address, "refused")
	}
}

func TestMistakesAreOneLine(t *testing.T) {
	_, topic := startFake(t, 2)
	for _, test := range []struct {
		arguments string
		code      int
		want      string
	}{
		{"produce --topic=", 2, "-t"},
		{"produce --acks 2", 2, "all, 1 or 0"},
		{"produce -z brotli", 2, "zstd"},
		{"produce -H name", 2, "NAME=VALUE"},
		{"produce -b 9092", 2, "HOST:PORT"},
		{"produce -p 2", 1, "partitions 0 to 1"},
		{"produce missing.txt", 1, "missing.txt"},
		{"consume --from 01/02/2026", 2, "2026-03-01T12:00:00Z"},
		{"consume --json -K :", 2, "-K"},
		{"consume -p 0,2", 1, "partitions 0 to 1"},
		{"consume -t other", 1, `"other" does not exist`},
	} {
		words := strings.Fields(test.arguments)
		expectOneLine(t, topic.run(words[0], "", words[1:]...), test.code, test.want)
	}
}
