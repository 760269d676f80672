package bench

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// ending returns the last conclusion.
func (r report) ending(t *testing.T) string {
	t.Helper()
	if len(r.Conclusions) == 0 {
		t.Fatalf("no conclusion in %+v", r)
	}
	return r.Conclusions[len(r.Conclusions)-1].Text
}

// guarded returns the flags of a server with its own authority and user, and those of a client for it.
func guarded(t *testing.T, user string) (serve []string, authorityFile, loginFile string) {
	authority, users := harness.NewAuthority(t), filepath.Join(t.TempDir(), "users")
	certificate := authority.Issue(user, "127.0.0.1")
	harness.Command{Arguments: []string{"config", "add-user", user, "--sasl-users-file", users}, Stdin: "secret-" + user + "\n"}.Run(t)
	serve = []string{"--listeners=SASL_SSL://127.0.0.1:0", "--sasl-users-file", users, "--ssl-cert-file", certificate.CertFile, "--ssl-key-file", certificate.KeyFile}
	return serve, authority.File, harness.WriteFile(t, "login", "mechanism=PLAIN\nusername="+user+"\npassword=secret-"+user+"\n")
}

func TestTheRunEndsWithItsAnswer(t *testing.T) {
	together(t, map[string]func(*testing.T){
		"each side has its own TLS and login": func(t *testing.T) {
			serve, kafkaAuthority, kafkaLogin := guarded(t, "inner")
			kafka := harness.Serve(t, serve...)
			serve, authority, login := guarded(t, "outer")
			proxy := harness.Serve(t, append(serve, "--upstream", kafka.Address(), "--upstream-auth=own",
				"--upstream-ssl-ca-file", kafkaAuthority, "--upstream-credentials-file", kafkaLogin)...)
			proxy.WaitUntilReady()
			flags := []string{
				"bench", "-c=2", "-d=1s", "--warm-up=0", "--rounds=1", "-b", proxy.Address(), "--ssl-ca-file", authority, "--credentials-file", login,
				"--direct", kafka.Address(), "--direct-ssl-ca-file", kafkaAuthority,
			}
			result := harness.Run(t, append(flags, "--direct-credentials-file", kafkaLogin)...)
			sentence := `\nAgainst going direct, Headgate .* at 1,000 requests/s.*, and changes the highest rate by [-+]?[\d.,]+%.*; telling that from noise takes at least 7 rounds\.\n$`
			if result.ExitCode != 0 || !regexp.MustCompile(sentence).MatchString(result.Stdout) {
				t.Errorf("got %+v", result)
			}
			if result = harness.Run(t, append(flags, "--direct-credentials-file", login)...); result.ExitCode != 1 || !strings.Contains(result.Stderr, "direct: ") {
				t.Errorf("with the other side's login: %+v", result)
			}
		},
		"a proxy is swept with and without TLS": func(t *testing.T) {
			r := measure(t, "--upstream", harness.Serve(t).Address(), "--sweep=tls=false,true")
			r.expect(t, []string{"direct", "tls=false", "tls=true"}, "records_per_second")
			if len(r.Conclusions) != 3 {
				t.Fatalf("got %+v", r.Conclusions)
			}
			for index, want := range []string{"Against going direct, Headgate without TLS ", "Against going direct, Headgate with TLS ", "TLS "} {
				if !strings.HasPrefix(r.Conclusions[index].Text, want) {
					t.Errorf("got %+v", r.Conclusions)
				}
			}
		},
		// The quota caps one side at a few connections a second, which no load on the machine brings the other down to.
		"a sweep names the flags to use": func(t *testing.T) {
			result := harness.Run(t, "bench", "churn", "--sweep=max-connection-creation-rate=5,unlimited", "-c=1", "-d=600ms", "--warm-up=0", "--pin=false")
			harness.ExpectText(t, result.Stdout, "rounds 9,", "\nUse --max-connection-creation-rate=unlimited (the default): that gives ")
		},
	})
}

func TestFlagsThatCannotAffectTheRunAreRefused(t *testing.T) {
	t.Parallel()
	closed, other := harness.Loopback(harness.FreePorts(t, 1)), harness.Loopback(harness.FreePorts(t, 1))
	for flags, want := range map[string]string{
		"round-trip --record-size 1KiB":                                "--record-size cannot affect this run: round-trip has no records",
		"consume --acks all":                                           "--acks cannot",
		"churn --pipelining 2":                                         "--pipelining cannot",
		"--stored-size 1MiB":                                           "--stored-size cannot",
		"--fetch-size 1MiB":                                            "--fetch-size cannot",
		"--sweep fsync=never,acks-all":                                 "--sweep: --fsync cannot affect this run: only a Produce with --acks all",
		"--serve-flag fsync=never":                                     "--serve-flag: --fsync cannot",
		"--sweep set=fsync=never,fsync=acks-all":                       "--fsync cannot",
		"--sweep group.max.size=1,2":                                   "joins a group",
		"--sweep max-in-flight-requests=4,8":                           "raise --pipelining",
		"idle --sweep log-segment-bytes=1MiB,1GiB":                     "idle touches no log",
		"--sweep ssl-enabled-protocols=TLSv1.2,TLSv1.3":                "tls=true",
		"--sweep upgrade-spread=1s,2s":                                 "--through upgrade",
		"--sweep fan-in=false,true":                                    "add --upstream",
		"--sweep fan-in-linger=0,1ms --upstream " + closed:             "fan-in=true",
		"--sweep log-segment-bytes=1MiB,1GiB --upstream " + closed:     "it is for the embedded log",
		"--sweep turn-bytes=1MiB,1048576":                              "the same server",
		"--sweep tls=on,off":                                           "true or false",
		"--serve-flag tls=true --sweep tls=false,true":                 "twice",
		"--direct " + closed:                                           "named by -b",
		"--direct " + closed + " -b " + closed:                         "the same address",
		"--direct-ssl -b " + closed:                                    "--direct-ssl needs --direct",
		"--direct-ssl-cert-file x --direct " + other + " -b " + closed: "--direct-ssl-key-file go together",
		"--through reboot":                                             "--through takes",
		"consume --through restart":                                    "for the workload produce",
		"--through outage":                                             "named by -b",
		"--through upgrade -b " + closed:                               "give --through outage",
	} {
		if result := harness.Run(t, brief(strings.Fields(flags)...)...); result.ExitCode != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: got %+v, want %q", flags, result, want)
		}
	}
}
