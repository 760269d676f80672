package files

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestPlaceholdersAreResolved(t *testing.T) {
	t.Parallel()
	base := t.TempDir()
	server := harness.Start(t, harness.Options{Environment: []string{"BASE=" + base}, Config: providers + "log.dirs=${env:BASE}/log\n"})
	if want := filepath.Join(base, "log"); server.DataDir != want || len(server.LogLines(`"warn"`, "config.providers")) > 0 {
		t.Errorf("the data is in %s, want %s and no warning", server.DataDir, want)
	}
}

func TestAPlaceholderThatCannotBeResolvedStopsTheStart(t *testing.T) {
	t.Parallel()
	for file, cause := range map[string]string{
		providers + "log.dirs=${env:UNSET}/log": "not set",
		"log.dirs=${env:BASE}/log":              "config.providers does not list",
		providers + "log.dirs=${BASE}/log":      "${env:NAME}",
		providers + "config.providers.env.param.allowlist.pattern=KAFKA_.*\nlog.dirs=${env:BASE}/log": "allowlist.pattern",
	} {
		wantRefusal(t, check(t, file, "BASE=/srv"), "log.dirs", cause)
	}
}

func TestSecretsShowNowhere(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	pair := authority.Issue("server")
	port := harness.FreePorts(t, 2)
	settings := providers + fmt.Sprintf(`listeners=SSL://%s,CONTROL://%s
listener.security.protocol.map=CONTROL:PLAINTEXT
control.plane.listener.name=CONTROL
ssl.keystore.type=PEM
ssl.keystore.certificate.chain=%s
ssl.keystore.key=${dir:%s:key.pem}
ssl.key.password=${file:%s:password}
ssl.truststore.password=`, harness.Loopback(port), harness.Loopback(port+1), inline(pair.CertPEM), filepath.Dir(pair.KeyFile),
		harness.WriteFile(t, "secrets.properties", "password=hunter2"))
	server := harness.Start(t, harness.Options{Config: settings + "hunter2"})
	connection, err := tls.Dial("tcp", server.Listeners["SSL"], authority.ClientConfig())
	harness.Must(t, err)
	_ = connection.Close()
	harness.Must(t, server.Reload(settings+"hunter22"))

	client, err := kgo.NewClient(kgo.SeedBrokers(server.Listeners["CONTROL"]))
	harness.Must(t, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	described, err := admin.DescribeBrokerConfigs(t.Context(), 1)
	harness.Must(t, err)
	var shown strings.Builder
	for _, config := range described[0].Configs {
		fmt.Fprintln(&shown, config.Key, config.MaybeValue(), config.Sensitive)
	}
	altered, err := admin.AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: "ssl.key.password", Value: new("hunter2")}}, 1)
	harness.Must(t, err)
	server.WaitForLog("refused a change", "ssl.key.password")
	printed := harness.Run(t, "config", "show", "--config", harness.WriteFile(t, "server.properties", settings+"hunter2"))
	everything := fmt.Sprint(shown.String(), altered, printed, server.Log())
	harness.ExpectText(t, everything, "ssl.key.password  true", "ssl.key.password=[hidden]", "ssl.truststore.password=[hidden]")
	if strings.Contains(everything, "hunter2") || strings.Contains(everything, strings.Split(pair.KeyPEM, "\n")[1]) {
		t.Errorf("a secret shows in:\n%s", everything)
	}
}

func TestValuesThatKafkaTakesLoad(t *testing.T) {
	t.Parallel()
	for _, line := range []string{
		"sasl.enabled.mechanisms=", "sasl.enabled.mechanisms=GSSAPI", "ssl.enabled.protocols=TLSv1.2,TLSv1.1,TLSv1",
		"log.retention.hours=2147483647", "fetch.max.bytes=2147483647", "log.dirs=/a,/b", "super.users=User:a;Group:b",
	} {
		if result := check(t, line); result.ExitCode != 0 {
			t.Errorf("%s: got %+v", line, result)
		}
	}
}

func TestOldTLSVersionsLoadAndStayOff(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	pair := authority.Issue("server")
	server := harness.Serve(t, "--listeners=SSL://127.0.0.1:0", "--ssl-enabled-protocols=TLSv1.2,TLSv1.1,TLSv1",
		"--ssl-cert-file="+pair.CertFile, "--ssl-key-file="+pair.KeyFile)
	server.WaitForLog("TLSv1.1", "does not offer")
	for _, version := range []uint16{tls.VersionTLS10, tls.VersionTLS11, tls.VersionTLS12, tls.VersionTLS13} {
		config := authority.ClientConfig()
		config.MinVersion, config.MaxVersion = version, version
		connection, err := tls.Dial("tcp", server.Address(), config)
		if err == nil {
			_ = connection.Close()
		}
		if (err == nil) != (version == tls.VersionTLS12) {
			t.Errorf("%s: got %v", tls.VersionName(version), err)
		}
	}
}

func TestTheVariablesOfLinkedServicesAreLeftAlone(t *testing.T) {
	t.Parallel()
	var environment []string
	for _, service := range []string{"HEADGATE", "HEADGATE_UPSTREAM", "HEADGATE_HTTP", "HEADGATE_BROKER", "HEADGATE_LISTENER", "HEADGATE_CONTROL_PLANE_LISTENER"} {
		for _, variable := range []string{
			"SERVICE_HOST=10.0.0.7", "SERVICE_PORT=9092", "SERVICE_PORT_TCP_KAFKA=9092", "PORT=tcp://10.0.0.7:9092",
			"PORT_9092_TCP=tcp://10.0.0.7:9092", "PORT_9092_TCP_PROTO=tcp", "PORT_9092_TCP_PORT=9092", "PORT_53_UDP_ADDR=10.0.0.7",
			"PORT_9093_TCP_PORT_END=9100", "NAME=/web/headgate", "ENV_HEADGATE_UPSTREAM=kafka:9092",
		} {
			environment = append(environment, service+"_"+variable)
		}
	}
	if result := check(t, "num.partitions=2", environment...); result.ExitCode != 0 || result.Stderr != "" {
		t.Errorf("got %+v", result)
	}
	wantRefusal(t, check(t, "num.partitions=2", "HEADGATE_UPSTREAM_PORT=9092"), "no such setting")
}

func TestARepeatedFlagAddsToItsList(t *testing.T) {
	t.Parallel()
	result := harness.Run(t, "config", "show", "--upstream=a:1", "--upstream=b:2", "--deny-apis=Produce", "--deny-apis=DeleteTopics")
	harness.ExpectText(t, result.Stdout, "upstream=a:1,b:2", "deny.apis=Produce,DeleteTopics")
	wantRoundTrip(t, "-b", startBroker(t), "-b", harness.Loopback(harness.FreePorts(t, 1)))
}

func TestAReloadThatMeetsAHugeFileIsRefused(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	pair := authority.Issue("server")
	users := filepath.Join(t.TempDir(), "users.json")
	wantSuccess(t, harness.Command{Arguments: []string{"config", "add-user", "alice", "--sasl-users-file", users}, Stdin: "secret"}.Run(t))
	server := harness.Start(t, harness.Options{WithoutRace: true, Arguments: []string{
		"--listeners=SASL_SSL://127.0.0.1:0", "--sasl-users-file=" + users,
		"--ssl-cert-file=" + pair.CertFile, "--ssl-key-file=" + pair.KeyFile, "--ssl-ca-file=" + authority.File,
	}})
	for _, path := range []string{users, pair.CertFile, pair.KeyFile, authority.File} {
		content, err := os.ReadFile(path)
		harness.Must(t, err)
		harness.Must(t, os.Truncate(path, 256<<20))
		if err := server.Reload(""); err == nil || !strings.Contains(err.Error(), "too large") {
			t.Fatalf("%s as a large file: got %v", path, err)
		}
		harness.Must(t, os.Remove(path))
		harness.Must(t, os.Symlink("/dev/zero", path))
		harness.ExpectText(t, fmt.Sprint(server.Reload("")), path, "too large")
		harness.ReplaceFile(t, path, string(content))
	}
	harness.Must(t, server.Reload(""))
}
