//go:build interop

package security

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const topic, user, password = "logins", "alice", "pässword,with=oddities"

// attempt is one client's try to connect and write its name as a record.
type attempt struct {
	Name, Address, Protocol   string
	Mechanism, User, Password string
	CAFile, CertFile, KeyFile string

	refusal *regexp.Regexp // what the client must report; nil if it must succeed
}

var (
	badCredentials = regexp.MustCompile(`wrong user name or password|Authenticat.* (failed|error)|Error receiving reply`)
	badCertificate = regexp.MustCompile(`(?i)certificate|SSL handshake failed|unknown.ca|SslAuthenticationException`)
)

// client runs the attempts, and returns what it reported for each: "" for success.
type client func(*testing.T, []attempt) []string

type site struct {
	authority *harness.Authority
	users     string // the path of the users file
	config    string // TLS and SASL for any listener
}

func newSite(t *testing.T) site {
	s := site{authority: harness.NewAuthority(t), users: filepath.Join(t.TempDir(), "users.json")}
	added := harness.Command{Arguments: []string{"config", "add-user", user, "--sasl-users-file", s.users}, Stdin: password + "\n"}.Run(t)
	if added.ExitCode != 0 {
		t.Fatalf("%+v", added)
	}
	certificate := s.authority.Issue("server")
	s.config = fmt.Sprintf("ssl.cert.file=%s\nssl.key.file=%s\nsasl.users.file=%s\n", certificate.CertFile, certificate.KeyFile, s.users)
	return s
}

func (s site) attempts(t *testing.T, clientName string, server *harness.Server) (attempts []attempt) {
	add := func(name string, refusal *regexp.Regexp, a attempt) {
		a.Name, a.refusal = clientName+" "+name, refusal
		attempts = append(attempts, a)
	}
	login := func(mechanism, user, password, caFile string) attempt {
		return attempt{Address: server.Listeners["SASL_SSL"], Protocol: "SASL_SSL", Mechanism: mechanism, User: user, Password: password, CAFile: caFile}
	}
	mutual := func(certificate harness.Certificate) attempt {
		return attempt{Address: server.Listeners["SSL"], Protocol: "SSL", CAFile: s.authority.File, CertFile: certificate.CertFile, KeyFile: certificate.KeyFile}
	}
	stranger := harness.NewAuthority(t)
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		add(mechanism, nil, login(mechanism, user, password, s.authority.File))
	}
	add("wrong password, PLAIN", badCredentials, login("PLAIN", user, "wrong-secret", s.authority.File))
	add("wrong password, SCRAM", badCredentials, login("SCRAM-SHA-512", user, "wrong-secret", s.authority.File))
	add("unknown user", badCredentials, login("SCRAM-SHA-256", "mallory", password, s.authority.File))
	add("untrusted server", badCertificate, login("PLAIN", user, password, stranger.File))
	add("client certificate", nil, mutual(s.authority.Issue("client")))
	add("untrusted client certificate", badCertificate, mutual(stranger.Issue("client")))
	return attempts
}

// In the mode "own", Headgate is a proxy that checks logins itself, before a second Headgate.
func TestClientsLogInOverTLS(t *testing.T) {
	const upstreamConfig = "listeners=PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0"
	for _, mode := range []string{"embedded", "own"} {
		t.Run(mode, func(t *testing.T) {
			site := newSite(t)
			config := site.config + "listener.name.ssl.ssl.ca.file=" + site.authority.File + "\n"
			var server, log *harness.Server
			if mode == "embedded" {
				server = harness.Start(t, harness.Options{Config: config + "listeners=SASL_SSL://127.0.0.1:0,SSL://127.0.0.1:0,PLAINTEXT://127.0.0.1:0"})
				log = server
			} else {
				log = harness.Start(t, harness.Options{Config: "sasl.users.file=" + site.users + "\n" + upstreamConfig})
				credentials := harness.WriteFile(t, "credentials", "mechanism=SCRAM-SHA-256\nusername="+user+"\npassword="+password)
				server = harness.Start(t, harness.Options{
					Arguments: []string{"--upstream", log.Listeners["SASL_PLAINTEXT"], "--upstream-auth", "own", "--upstream-credentials-file", credentials},
					Config:    config + "listeners=SASL_SSL://127.0.0.1:0,SSL://127.0.0.1:0",
				})
			}
			server.WaitUntilReady()

			var written []string
			for name, run := range map[string]client{"java": runJava, "kcat": runKcat, "franz-go": runFranzGo, "kafka-python": runKafkaPython} {
				t.Run(name, func(t *testing.T) {
					written = append(written, tryAll(t, run, site.attempts(t, name, server), server)...)
				})
			}
			if slices.Sort(written); !slices.Equal(readAll(t, log.Listeners["PLAINTEXT"]), written) {
				t.Errorf("the topic holds %q, want %q", readAll(t, log.Listeners["PLAINTEXT"]), written)
			}
			_, metrics := server.Get("/metrics")
			if secret := regexp.MustCompile("oddities|wrong-secret").FindString(server.Log() + metrics); secret != "" {
				t.Errorf("%q is in the log or the metrics", secret)
			}
		})
	}
}

// tryAll returns the names of the attempts that should have written a record.
func tryAll(t *testing.T, run client, attempts []attempt, server *harness.Server) (written []string) {
	failedLogins := func() float64 { return server.Metric("headgate_logins_total", `result="failed"`) }
	wantFailed := failedLogins()
	for index, report := range run(t, attempts) {
		switch attempt := attempts[index]; {
		case attempt.refusal == nil:
			if written = append(written, attempt.Name); report != "" {
				t.Errorf("%s failed: %s", attempt.Name, report)
			}
		case !attempt.refusal.MatchString(report):
			t.Errorf("%s: the client reported %q, want %v", attempt.Name, report, attempt.refusal)
		case attempt.refusal == badCredentials:
			wantFailed++
		}
	}
	if failed := failedLogins(); failed < wantFailed { // a client may try more than once
		t.Errorf("%v failed logins were counted, want at least %v", failed, wantFailed)
	}
	return written
}

// readAll returns the topic's values, sorted.
func readAll(t *testing.T, address string) (values []string) {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumeTopics(topic))
	if err != nil {
		t.Fatal(err)
	}
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for end := int64(1); int64(len(values)) < end; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		fetches.EachPartition(func(partition kgo.FetchTopicPartition) { end = partition.HighWatermark })
		fetches.EachRecord(func(record *kgo.Record) { values = append(values, string(record.Value)) })
	}
	slices.Sort(values)
	return values
}
