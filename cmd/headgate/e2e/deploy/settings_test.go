package deploy

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.yaml.in/yaml/v4"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// find returns the first group of the first line that matches.
func find(t *testing.T, text, pattern string) string {
	t.Helper()
	match := regexp.MustCompile("(?m)^" + pattern + "$").FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no line matches %s in:\n%s", pattern, text)
	}
	return match[1]
}

func findDuration(t *testing.T, text, pattern string) time.Duration {
	t.Helper()
	duration, err := time.ParseDuration(find(t, text, pattern))
	harness.Must(t, err)
	return duration
}

// expectRoomToDrain checks that a supervisor does not kill a server that is still stopping.
func expectRoomToDrain(t *testing.T, config string, grace time.Duration) {
	t.Helper()
	if stop := findDuration(t, config, `shutdown\.delay=(.*)`) + findDuration(t, config, `shutdown\.timeout=(.*)`); stop >= grace {
		t.Errorf("a stop may take %v, but the process is killed after %v", stop, grace)
	}
}

// checkServe gives the flags of a serve command to "config check". A key that
// does not apply is only a warning there, so a warning fails too.
func checkServe(t *testing.T, arguments []string) string {
	t.Helper()
	if arguments[0] != "serve" {
		t.Fatalf("the command is %q, want serve", arguments)
	}
	result := harness.Run(t, slices.Concat([]string{"config", "check"}, arguments[1:])...)
	if result.ExitCode != 0 || result.Stderr != "" {
		t.Fatalf("config check exited with %d:\n%s", result.ExitCode, result.Stderr)
	}
	return result.Stdout
}

func TestTheUnitServesAndReloadsTheShippedFile(t *testing.T) {
	t.Parallel()
	port := harness.FreePorts(t, 4)
	config := replicaConfig(t, harness.NewAuthority(t), harness.Loopback(port+3), credentialsFile(t, user, password), port+2, port, port+1)
	unit := localize(t, shipped(t, "deploy/headgate.service"), "/etc/headgate/headgate.properties", harness.WriteFile(t, "headgate.properties", config))

	started := checkServe(t, strings.Fields(find(t, unit, `ExecStart=/usr/local/bin/headgate (.*)`)))
	harness.ExpectText(t, started, "SASL_SSL", harness.Loopback(port), harness.Loopback(port+2))
	reload := harness.Run(t, strings.Fields(find(t, unit, `ExecReload=/usr/local/bin/headgate (.*)`))...)
	if reload.ExitCode != 0 || reload.Stdout != started {
		t.Errorf("the reload's check gave %+v, want:\n%s", reload, started)
	}
	expectRoomToDrain(t, config, findDuration(t, unit, `TimeoutStopSec=(.*)`))
}

func TestTheImagesCommandIsValid(t *testing.T) {
	t.Parallel()
	dockerfile := localize(t, shipped(t, "deploy/Dockerfile"), "=/var/lib/headgate", "="+t.TempDir())
	var arguments []string
	harness.Must(t, json.Unmarshal([]byte(find(t, dockerfile, `CMD (.*)`)), &arguments))
	checked := checkServe(t, arguments)
	for port := range strings.FieldsSeq(find(t, dockerfile, `EXPOSE (.*)`)) {
		harness.ExpectText(t, checked, ":"+port)
	}
	harness.ExpectText(t, dockerfile, "golang:"+find(t, shipped(t, "go.mod"), `go (\d+\.\d+).*`)+" ")
}

type probe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

// manifest has the fields that the test reads, of a ConfigMap and of a Deployment.
type manifest struct {
	Kind string
	Data map[string]string
	Spec struct {
		Template struct {
			Spec struct {
				GraceSeconds int `yaml:"terminationGracePeriodSeconds"`
				Containers   []struct {
					Args  []string
					Ports []struct {
						Name   string
						Number int `yaml:"containerPort"`
					}
					Readiness probe `yaml:"readinessProbe"`
					Liveness  probe `yaml:"livenessProbe"`
				}
			}
		}
	}
}

func readManifests(t *testing.T, text string) map[string]manifest {
	byKind := map[string]manifest{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var next manifest
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return byKind
		}
		harness.Must(t, err)
		byKind[next.Kind] = next
	}
}

// produceByName writes a record as a client would if every name led to address.
func produceByName(t *testing.T, bootstrap, address string, authority *harness.Authority) {
	dial := func(ctx context.Context, _, name string) (net.Conn, error) {
		dialer := tls.Dialer{Config: authority.ClientConfig()}
		dialer.Config.ServerName = strings.TrimSuffix(name, ":9092")
		return dialer.DialContext(ctx, "tcp", address)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(bootstrap), kgo.Dialer(dial), kgo.AllowAutoTopicCreation(),
		kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
	harness.Must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	harness.Must(t, client.ProduceSync(ctx, &kgo.Record{Topic: "orders"}).FirstErr())
}

func TestThePodsSettingsAndProbesWork(t *testing.T) {
	t.Parallel()
	authority, users := harness.NewAuthority(t), t.TempDir()+"/users.json"
	pair := authority.Issue("headgate", "*.kafka.example.com", "127.0.0.1")
	added := harness.Command{Arguments: []string{"config", "add-user", user, "--sasl-users-file", users}, Stdin: password + "\n"}.Run(t)
	if added.ExitCode != 0 {
		t.Fatal(added.Stderr)
	}
	cluster := harness.Serve(t, "--listeners=SASL_SSL://"+harness.Loopback(harness.FreePorts(t, 1)),
		"--ssl-cert-file", pair.CertFile, "--ssl-key-file", pair.KeyFile, "--sasl-users-file", users)

	configPath := harness.WriteFile(t, "headgate.properties", "")
	manifests := readManifests(t, localize(t, shipped(t, "deploy/kubernetes.yaml"),
		exampleSeeds, cluster.Address(),
		"/etc/headgate/config/headgate.properties", configPath,
		"/etc/headgate/tls/tls.crt", pair.CertFile,
		"/etc/headgate/tls/tls.key", pair.KeyFile,
		"/etc/headgate/upstream/ca.pem", authority.File,
		"/etc/headgate/upstream/credentials.properties", credentialsFile(t, user, password),
	))
	config, pod := manifests["ConfigMap"].Data["headgate.properties"], manifests["Deployment"].Spec.Template.Spec
	container := pod.Containers[0]
	harness.ReplaceFile(t, configPath, config)
	checked := checkServe(t, container.Args)
	ports := map[string]string{}
	for _, port := range container.Ports {
		ports[port.Name] = fmt.Sprintf(":%d", port.Number)
		harness.ExpectText(t, checked, ports[port.Name])
	}
	expectRoomToDrain(t, config, time.Duration(pod.GraceSeconds)*time.Second)

	server := harness.Start(t, harness.Options{Config: localize(t, config,
		"//:9092", "//"+harness.Loopback(harness.FreePorts(t, 1)),
		"http.listen="+ports[container.Readiness.HTTPGet.Port]+"\n", "http.listen=127.0.0.1:0\n",
	)})
	passes := func(p probe) bool {
		status, _ := server.Get(p.HTTPGet.Path)
		return status == http.StatusOK && p.HTTPGet.Port == container.Readiness.HTTPGet.Port
	}
	harness.Eventually(t, "the pod to be ready", func() bool { return passes(container.Readiness) })
	produceByName(t, "bootstrap.kafka.example.com:9092", server.Address(), authority)
	cluster.Kill()
	harness.Eventually(t, "the pod to be unready", func() bool { return !passes(container.Readiness) })
	if !passes(container.Liveness) {
		t.Error("the pod would be restarted because its cluster is down")
	}
}
