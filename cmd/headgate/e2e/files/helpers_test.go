package files

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const providers = `config.providers=env,file,dir
config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider
config.providers.dir.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider
`

// startBroker returns the address of a fake broker with the topic "t".
func startBroker(t *testing.T, options ...kfake.Opt) string {
	cluster := kfake.MustCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))...)
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()[0]
}

func showing(certificate harness.Certificate) kfake.Opt {
	return kfake.TLS(&tls.Config{Certificates: []tls.Certificate{certificate.TLS}})
}

func produce(t *testing.T, flags ...string) harness.Result {
	return harness.Command{Arguments: append([]string{"produce", "-t", "t"}, flags...), Stdin: "a record\n"}.Run(t)
}

func wantSuccess(t *testing.T, result harness.Result) {
	t.Helper()
	if result.ExitCode != 0 {
		t.Fatalf("got %+v", result)
	}
}

func wantRefusal(t *testing.T, result harness.Result, causes ...string) {
	t.Helper()
	if result.ExitCode == 0 {
		t.Errorf("it succeeded: %+v", result)
	}
	harness.ExpectText(t, result.Stderr, causes...)
}

func wantRoundTrip(t *testing.T, flags ...string) {
	t.Helper()
	wantSuccess(t, produce(t, flags...))
	result := harness.Run(t, slices.Concat([]string{"consume", "-t", "t", "-e"}, flags)...)
	wantSuccess(t, result)
	harness.ExpectText(t, result.Stdout, "a record\n")
}

func check(t *testing.T, file string, environment ...string) harness.Result {
	arguments := []string{"config", "check", "--config", harness.WriteFile(t, "server.properties", file)}
	return harness.Command{Arguments: arguments, Environment: environment}.Run(t)
}

// inline writes PEM as Kafka's documentation does.
func inline(pem string) string { return strings.ReplaceAll(strings.TrimSpace(pem), "\n", " \\\n") }

// jaas escapes a password twice: for JAAS, and then for the properties file.
func jaas(module, user, password string) string {
	return fmt.Sprintf("sasl.jaas.config=org.apache.kafka.common.security.%s required \\\n    username=%q \\\n    password=%s;\n",
		module, user, strings.ReplaceAll(strconv.Quote(password), `\`, `\\`))
}
