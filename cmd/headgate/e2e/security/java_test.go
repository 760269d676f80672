//go:build interop

package security

import (
	"regexp"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/handlers"
)

func (s site) javaLogin(t *testing.T, address, extra string) string {
	return javaProperties(t, attempt{Address: address, Protocol: "SASL_SSL", Mechanism: "SCRAM-SHA-512", User: user, Password: password, CAFile: s.authority.File}, extra)
}

func TestJavaRenewsItsLogin(t *testing.T) {
	site := newSite(t)
	server := harness.Start(t, harness.Options{Config: site.config + "listeners=SASL_SSL://127.0.0.1:0\nconnections.max.reauth.ms=1500"})
	output, err := kafka.Run(patiently(t), "testdata/LogIn.java", topic, site.javaLogin(t, server.Address(), "test.value=x\ntest.renewals=2"))
	if err != nil || output != "ok\n" {
		t.Fatal(output, err)
	}
	if renewed, failed := server.Metric("headgate_logins_total", `result="renewed"`), server.Metric("headgate_logins_total", `result="renewal_failed"`); renewed < 2 || failed > 0 {
		t.Errorf("%v renewals, and %v that failed", renewed, failed)
	}
}

func TestKafkaConfigsLogsInToTheControlPlane(t *testing.T) {
	site := newSite(t)
	server := harness.Start(t, harness.Options{Config: site.config + "listeners=PLAINTEXT://127.0.0.1:0,SASL_SSL://127.0.0.1:0\ncontrol.plane.listener.name=SASL_SSL"})
	configs := func(arguments ...string) string {
		address := server.Listeners["SASL_SSL"]
		output, err := kafka.Run(patiently(t), kafka.Configs,
			append(arguments, "--bootstrap-server", address, "--command-config", site.javaLogin(t, address, ""), "--entity-type", "brokers")...)
		if err != nil {
			t.Fatal(err)
		}
		return output
	}
	configs("--alter", "--entity-default", "--add-config", "max.connections=77")
	server.WaitForLog("User:"+user, "max.connections=77")
	output := configs("--describe", "--all") // without a name, the tool asks the cluster for its brokers
	for _, want := range []string{"DYNAMIC_BROKER_CONFIG:max.connections=77", "STATIC_BROKER_CONFIG:control.plane.listener.name=SASL_SSL", "DEFAULT_CONFIG:socket.request.max.bytes="} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
}

func TestJavaUnderstandsEveryDenial(t *testing.T) {
	upstream, err := kafka.Start(patiently(t), kafka.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer upstream.Close()
	var names []string
	for _, key := range handlers.DeniableAPIs() {
		names = append(names, key.String())
	}
	server := harness.Serve(t, "--upstream", upstream.Bootstrap(), "--deny-apis", strings.Join(names, ","))
	server.WaitUntilReady()
	output, err := kafka.Run(patiently(t), "testdata/Denied.java", upstream.Bootstrap(), server.Address())
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		if name == "AlterConfigs" {
			continue // Java's client no longer has it
		}
		if !regexp.MustCompile(`(?m)^` + name + ` \w+AuthorizationException$`).MatchString(output) {
			t.Errorf("no authorization error for %s", name)
		}
	}
	if !strings.HasSuffix(output, "topics [kept]\n") || t.Failed() {
		t.Errorf("the program printed:\n%s", output)
	}
}
