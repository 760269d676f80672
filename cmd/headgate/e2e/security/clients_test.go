//go:build interop

package security

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

// reports reads what a program printed: a line for each attempt, "ok" or the error.
func reports(t *testing.T, attempts []attempt, output string, err error) (reports []string) {
	t.Helper()
	for line := range strings.Lines(output) {
		if line = strings.TrimSpace(line); line == "ok" {
			line = ""
		}
		reports = append(reports, line)
	}
	if err != nil || len(reports) != len(attempts) {
		t.Fatalf("%d reports of %d attempts: %v\n%s", len(reports), len(attempts), err, output)
	}
	return reports
}

// javaProperties returns the path of a file for Java's clients and tools.
func javaProperties(t *testing.T, a attempt, extra string) string {
	text := fmt.Sprintf("bootstrap.servers=%s\nsecurity.protocol=%s\nssl.truststore.type=PEM\nssl.truststore.location=%s\n", a.Address, a.Protocol, a.CAFile)
	if a.Mechanism != "" {
		module := "scram.ScramLoginModule"
		if a.Mechanism == "PLAIN" {
			module = "plain.PlainLoginModule"
		}
		// %+q escapes what is not ASCII as Java's properties files do.
		text += fmt.Sprintf("sasl.mechanism=%s\nsasl.jaas.config=org.apache.kafka.common.security.%s required username=%+q password=%+q;\n", a.Mechanism, module, a.User, a.Password)
	}
	if a.CertFile != "" {
		keystore := harness.WriteFile(t, "keystore.pem", string(readFile(t, a.KeyFile))+string(readFile(t, a.CertFile)))
		text += "ssl.keystore.type=PEM\nssl.keystore.location=" + keystore + "\n"
	}
	return harness.WriteFile(t, "client.properties", text+extra)
}

func runJava(t *testing.T, attempts []attempt) []string {
	arguments := []string{topic}
	for _, a := range attempts {
		arguments = append(arguments, javaProperties(t, a, "test.value="+a.Name))
	}
	output, err := kafka.Run(patiently(t), "testdata/LogIn.java", arguments...)
	return reports(t, attempts, output, err)
}

func runKafkaPython(t *testing.T, attempts []attempt) []string {
	input, err := json.Marshal(attempts)
	if err != nil {
		t.Fatal(err)
	}
	python := clients.Python(t, clients.KafkaPython2)
	command := exec.CommandContext(patiently(t), python, "testdata/log_in.py", topic)
	command.Stdin, command.Stderr = bytes.NewReader(input), t.Output()
	output, err := command.Output()
	return reports(t, attempts, string(output), err)
}

func runKcat(t *testing.T, attempts []attempt) (reports []string) {
	for _, a := range attempts {
		arguments := []string{"-P", "-b", a.Address, "-t", topic, "-X", "security.protocol=" + a.Protocol, "-X", "ssl.ca.location=" + a.CAFile}
		if a.Mechanism != "" {
			arguments = append(arguments, "-X", "sasl.mechanism="+a.Mechanism, "-X", "sasl.username="+a.User, "-X", "sasl.password="+a.Password)
		}
		if a.CertFile != "" {
			arguments = append(arguments, "-X", "ssl.certificate.location="+a.CertFile, "-X", "ssl.key.location="+a.KeyFile)
		}
		command := exec.CommandContext(patiently(t), clients.Program(t, "kcat"), arguments...)
		command.Stdin = strings.NewReader(a.Name + "\n")
		report := ""
		if output, err := command.CombinedOutput(); err != nil {
			report = fmt.Sprintf("%v: %s", err, output)
		}
		reports = append(reports, report)
	}
	return reports
}

func runFranzGo(t *testing.T, attempts []attempt) (reports []string) {
	for _, a := range attempts {
		report := ""
		if err := produceWithFranzGo(t, a); err != nil {
			report = err.Error()
		}
		reports = append(reports, report)
	}
	return reports
}

func produceWithFranzGo(t *testing.T, a attempt) error {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(readFile(t, a.CAFile))
	if a.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(a.CertFile, a.KeyFile)
		if err != nil {
			t.Fatal(err)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	options := []kgo.Opt{kgo.SeedBrokers(a.Address), kgo.DialTLSConfig(config), kgo.AllowAutoTopicCreation()}
	if a.Mechanism != "" {
		options = append(options, kgo.SASL(map[string]sasl.Mechanism{
			"PLAIN":         plain.Auth{User: a.User, Pass: a.Password}.AsMechanism(),
			"SCRAM-SHA-256": scram.Auth{User: a.User, Pass: a.Password}.AsSha256Mechanism(),
			"SCRAM-SHA-512": scram.Auth{User: a.User, Pass: a.Password}.AsSha512Mechanism(),
		}[a.Mechanism]))
	}
	producer, err := kgo.NewClient(options...)
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	if err := producer.Ping(patiently(t)); err != nil { // producing would retry for ever
		return err
	}
	return producer.ProduceSync(patiently(t), &kgo.Record{Topic: topic, Value: []byte(a.Name)}).FirstErr()
}
