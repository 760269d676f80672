package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const (
	checkout       = "../../../.."
	user, password = "alice", "alice-secret"
)

// shipped returns a file of the checkout.
func shipped(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(checkout, name))
	harness.Must(t, err)
	return string(content)
}

// localize replaces pairs of old and new text. Old text that is not there fails
// the test, so an edit to a shipped file cannot leave its example address in use.
func localize(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("%q is no longer in:\n%s", pairs[i], text)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

const exampleSeeds = "kafka1.example.com:9093,kafka2.example.com:9093,kafka3.example.com:9093"

func credentialsFile(t *testing.T, name, secret string) string {
	return harness.WriteFile(t, "credentials.properties", "mechanism=SCRAM-SHA-512\nusername="+name+"\npassword="+secret+"\n")
}

// replicaConfig is deploy/headgate.properties for a replica and a balancer on loopback.
func replicaConfig(t *testing.T, authority *harness.Authority, seeds, credentials string, balancerPort, port, httpPort int) string {
	pair := authority.Issue("headgate")
	return localize(t, shipped(t, "deploy/headgate.properties"),
		"//:9092", "//"+harness.Loopback(port),
		"=:9644", "="+harness.Loopback(httpPort),
		"kafka.example.com:9092", harness.Loopback(balancerPort),
		"192.0.2.10", "127.0.0.1",
		exampleSeeds, seeds,
		"/etc/headgate/cert.pem", pair.CertFile,
		"/etc/headgate/key.pem", pair.KeyFile,
		"/etc/headgate/kafka-ca.pem", authority.File,
		"/etc/headgate/kafka-credentials.properties", credentials,
	)
}
