package proxy

import (
	"crypto/tls"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// unresolvable has an empty label, so every resolver refuses it without asking a server.
const unresolvable = "no..such.invalid"

// expectProbe runs the probe. In its output, a run of spaces counts as one.
func expectProbe(t *testing.T, arguments []string, exitCode int, fragments ...string) string {
	t.Helper()
	result := harness.Run(t, append([]string{"config", "check", "--probe"}, arguments...)...)
	t.Log(result.Stdout + result.Stderr)
	equal(t, "exit code", result.ExitCode, exitCode)
	harness.ExpectText(t, regexp.MustCompile(` +`).ReplaceAllString(result.Stdout+result.Stderr, " "), fragments...)
	return result.Stdout
}

// alsoName has a cluster's metadata name more brokers.
func (c *mockCluster) alsoName(brokers ...kmsg.MetadataResponseBroker) {
	c.handleAll(func(e *exchange) bool {
		if e.Key == wire.Metadata {
			response := c.metadata(e.node)
			response.Brokers = append(response.Brokers, brokers...)
			e.reply(response)
		}
		return e.Key == wire.Metadata
	})
}

func localBroker(node int32, address string) kmsg.MetadataResponseBroker {
	return kmsg.MetadataResponseBroker{NodeID: node, Host: "127.0.0.1", Port: int32(portOf(address))}
}

func TestProbeFindsEveryBrokerFromOneSeed(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	plain, secure := newMockCluster(t, 1, 2), newMockClusterWithTLS(t, brokerTLS(authority), 1, 2)
	expectProbe(t, []string{"--upstream", plain.address(2)}, 0,
		"1 "+plain.address(1)+" ok ok off none "+plain.id, "2 "+plain.address(2)+" ok ok off none "+plain.id)
	expectProbe(t, []string{"--upstream", secure.address(2), "--upstream-ssl-ca-file", authority.File}, 0,
		"1 "+secure.address(1)+" ok ok ok none "+secure.id)
	expectProbe(t, nil, 2, "--upstream, which is not set")
}

func TestProbeJudgesEachAdvertisedAddress(t *testing.T) {
	t.Parallel()
	ours, other, dead, own := newMockCluster(t, 1), newMockCluster(t, 9), reservedAddress(t), harness.FreePorts(t, 8)
	ours.alsoName(kmsg.MetadataResponseBroker{NodeID: 2, Host: "\x1b[2J" + unresolvable, Port: 9092},
		localBroker(3, dead), localBroker(4, other.address(9)), localBroker(5, harness.Loopback(own+6)))
	output := expectProbe(t, []string{"--upstream", ours.address(1), "--listeners=PLAINTEXT://" + harness.Loopback(own)}, 1,
		"1 "+ours.address(1)+" ok ok off none "+ours.id,
		`2 \x1b[2J`+unresolvable+":9092 FAILED - - - -", "name failed",
		"3 "+dead+" ok FAILED - - -", dead+": connection failed", "refused",
		"4 "+other.address(9)+" ok ok off none FAILED", "cluster id failed", other.id,
		"5 "+harness.Loopback(own+6)+" ok FAILED", "Headgate's own address for node 5",
		"failed at 4 of 5 addresses")
	equal(t, "an escape reached the terminal", strings.Contains(output, "\x1b"), false)
}

func TestProbeLeavesOutTheAdvertisedAddressOfADeclaredNode(t *testing.T) {
	t.Parallel()
	ours, tunnel := newMockCluster(t, 1), newMockCluster(t, 2)
	tunnel.id = ours.id
	ours.alsoName(localBroker(2, reservedAddress(t)))
	expectProbe(t, []string{"--upstream", "1=" + ours.address(1) + ",2=" + tunnel.address(2)}, 0, "2 "+tunnel.address(2)+" ok ok")
}

func TestProbeNamesTheStepThatFails(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	trusting := "--upstream-ssl-ca-file=" + authority.File
	secured := func(config *tls.Config) string { return newMockClusterWithTLS(t, config, 1).address(1) }
	demanding := brokerTLS(authority)
	demanding.ClientAuth = tls.RequireAnyClientCert
	misnamed := &tls.Config{Certificates: []tls.Certificate{authority.Issue("broker", "elsewhere.example.com").TLS}}
	plain, other, frozen, guarded := newMockCluster(t, 1), newMockCluster(t, 2), newMockCluster(t, 1), startGuardedBroker(t)
	frozen.freeze(1)
	web := newMockCluster(t, 1)
	web.intercept(func(e *exchange) { e.write([]byte("HTTP/1.1 400 Bad Request\r\n\r\n")) })

	for name, test := range map[string]struct {
		arguments    []string
		step, reason string
	}{
		"unknown name":          {[]string{unresolvable + ":9092"}, "name", "no such host"},
		"nothing listens":       {[]string{reservedAddress(t)}, "connection", "refused"},
		"frozen":                {[]string{frozen.address(1), briefWait}, "connection", "does not answer"},
		"a web server":          {[]string{web.address(1)}, "connection", "does not speak Kafka"},
		"plaintext to TLS":      {[]string{secured(brokerTLS(authority))}, "TLS", "set --upstream-ssl"},
		"TLS to plaintext":      {[]string{plain.address(1), trusting}, "TLS", "drop --upstream-ssl"},
		"untrusted":             {[]string{secured(brokerTLS(harness.NewAuthority(t))), trusting}, "TLS", "unknown authority"},
		"wrong name":            {[]string{secured(misnamed), trusting}, "TLS", "must name its host"},
		"no client certificate": {[]string{secured(demanding), trusting}, "TLS", "--upstream-ssl-cert-file"},
		"wrong password":        {[]string{guarded, credentialsFlag(t, "wrong")}, "login", "--upstream-credentials-file"},
		"login not wanted":      {[]string{plain.address(1), credentialsFlag(t, password)}, "login", "--upstream-credentials-file"},
		"no credentials":        {[]string{guarded, "--upstream-auth=own"}, "login", "give --upstream-credentials-file"},
		"stated id":             {[]string{plain.address(1), "--upstream-cluster-id", other.id}, "cluster id", plain.id},
		"two clusters":          {[]string{plain.address(1) + "," + other.address(2)}, "cluster id", other.id + ".*" + plain.id},
	} {
		t.Run(name, func(t *testing.T) {
			output := expectProbe(t, append([]string{"--upstream"}, test.arguments...), 1, "failed at 1 of")
			if !regexp.MustCompile(": " + test.step + " failed: .*(" + test.reason + ")").MatchString(output) {
				t.Errorf("want the step %q to fail with %q", test.step, test.reason)
			}
		})
	}
}

func TestProbeLogsInOrLeavesThatToClients(t *testing.T) {
	t.Parallel()
	guarded := startGuardedBroker(t)
	output := expectProbe(t, []string{"--upstream", guarded, credentialsFlag(t, password)}, 0, "1 "+guarded+" ok ok off ok ")
	equal(t, "the password is shown", strings.Contains(output, password), false)
	expectProbe(t, []string{"--upstream", guarded}, 0, "seed "+guarded+" ok ok off by clients not checked")
}
