package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

type report struct {
	Facts       []struct{ Name, Value string }
	Conclusions []struct{ Text string }
	Results     []struct {
		Name    string
		Remarks []string
		Rows    []struct {
			Name    string
			Figures map[string]struct{ Median, Overall float64 }
		}
	}
}

// brief makes a run short and light. Flags after it win.
func brief(flags ...string) []string {
	arguments := []string{"bench", "-c=4", "-d=1s", "--warm-up=0", "--rate=200", "--rounds=1", "--pin=false"}
	if slices.Contains(flags, "consume") {
		arguments = append(arguments, "--stored-size=100KiB")
	}
	return append(arguments, flags...)
}

// measure also checks that the run leaves no file behind.
func measure(t *testing.T, flags ...string) (r report) {
	t.Helper()
	temporary := t.TempDir()
	// A setting meant for a real deployment must not reach the benchmark's own server.
	environment := []string{"TMPDIR=" + temporary, "HEADGATE_CONFIG=missing.properties"}
	result := harness.Command{Arguments: append(brief(flags...), "--json"), Environment: environment}.Run(t)
	if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil || result.ExitCode != 0 || result.Stderr != "" {
		t.Fatalf("%v: %+v", err, result)
	}
	expectNothingIn(t, temporary, "*")
	return r
}

func expectNothingIn(t *testing.T, directory, pattern string) {
	t.Helper()
	if left, err := filepath.Glob(filepath.Join(directory, pattern)); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v (%v)", left, err)
	}
}

func (r report) expect(t *testing.T, rows []string, figures ...string) {
	t.Helper()
	for _, result := range r.Results {
		var names []string
		for _, row := range result.Rows {
			names = append(names, row.Name)
			for _, figure := range figures {
				if _, found := row.Figures[figure]; !found || row.Figures["p99_us"].Median <= 0 {
					t.Errorf("%s lacks %s: %v", row.Name, figure, row.Figures)
				}
			}
		}
		if slices.Sort(names); !slices.Equal(names, rows) {
			t.Errorf("rows %q, want %q", names, rows)
		}
	}
}

// together runs the cases at once. They mostly wait, so the limit on parallel tests would only make them slow.
func together(t *testing.T, cases map[string]func(*testing.T)) {
	t.Parallel()
	done := make(chan bool)
	for name, test := range cases {
		go func() { done <- t.Run(name, test) }()
	}
	for range cases {
		<-done
	}
}

func TestEachWorkloadOnItsOwnServer(t *testing.T) {
	cases := make(map[string]func(*testing.T))
	for workload, figure := range map[string]string{
		"produce": "records_per_second", "consume": "megabytes_per_second", "end-to-end": "records_per_second",
		"round-trip": "requests_per_second", "idle": "kib_per_connection", "churn": "requests_per_second", "short-lived": "records_per_second",
	} {
		cases[workload] = func(t *testing.T) {
			measure(t, workload).expect(t, []string{"embedded"}, figure, "p50_us", "p999_us", "max_us", "cpu_us_per_request")
		}
	}
	together(t, cases)
}

func TestComparisons(t *testing.T) {
	together(t, map[string]func(*testing.T){
		"a sweep ranks the values and states the sync mode": func(t *testing.T) {
			r := measure(t, "--sweep", "fsync=never,acks-all", "--acks=all", "-z=zstd")
			r.expect(t, []string{"fsync=acks-all", "fsync=never"}, "records_per_second")
			rows := r.Results[0].Rows
			if rows[0].Figures["p99_us"].Median > rows[1].Figures["p99_us"].Median || len(r.Results[0].Remarks) != 2 {
				t.Errorf("not ranked: %+v", r.Results[0])
			}
			if facts := fmt.Sprint(r.Facts); !strings.Contains(facts, "replication factor 1; fsync never; file system ") {
				t.Errorf("facts: %s", facts)
			}
		},
		"a proxy stands beside going direct over TLS and SASL": func(t *testing.T) {
			authority, users := harness.NewAuthority(t), filepath.Join(t.TempDir(), "users")
			certificate := authority.Issue("broker", "127.0.0.1")
			harness.Command{Arguments: []string{"config", "add-user", "meter", "--sasl-users-file", users}, Stdin: "secret\n"}.Run(t)
			server := harness.Serve(t, "--listeners=SASL_SSL://127.0.0.1:0", "--sasl-users-file", users,
				"--ssl-cert-file", certificate.CertFile, "--ssl-key-file", certificate.KeyFile)
			credentials := harness.WriteFile(t, "login", "mechanism=SCRAM-SHA-256\nusername=meter\npassword=secret\n")
			measure(t, "--upstream", server.Address(), "--ssl-ca-file", authority.File, "--credentials-file", credentials).
				expect(t, []string{"direct", "proxy"}, "records_per_second")
		},
		"fan-in stands beside the plain proxy and going direct": func(t *testing.T) {
			measure(t, "--upstream", harness.Serve(t).Address(), "--sweep", "fan-in=false,true", "--idempotent", "--acks=all").
				expect(t, []string{"direct", "fan-in=false", "fan-in=true"}, "records_per_second")
		},
		"the page draws every target and needs no other file": func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "report.html")
			measure(t, "round-trip", "--against", "other="+harness.Serve(t).Address(), "--html", path).expect(t, []string{"embedded", "other"})
			page, err := os.ReadFile(path)
			if lines := bytes.Count(page, []byte("<polyline")); err != nil || lines != 2*3 || bytes.Contains(page, []byte("src=")) {
				t.Errorf("%d lines (%v) in %s", lines, err, page)
			}
		},
	})
}

func TestInterruptRemovesTheTopicAndTheServer(t *testing.T) {
	t.Parallel()
	server, temporary := harness.Serve(t), t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	// With --upstream the direct row runs first, so that case waits for the proxy's turn.
	for _, flags := range [][]string{
		{"-b", server.Address(), "-d=1h"}, {"-d=1h"}, {"--upstream", server.Address(), "--rounds=1000"},
		{"--upstream", server.Address(), "--through=restart", "-d=1h"},
	} {
		command := exec.CommandContext(ctx, harness.Binary(t), brief(flags...)...)
		var output bytes.Buffer
		command.Env, command.Stdout, command.Stderr = append(os.Environ(), "TMPDIR="+temporary), &output, &output
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell does, for Ctrl-C to reach the group
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, "the topic to be created", func() bool {
			if logs, _ := filepath.Glob(filepath.Join(temporary, "*", "server.log")); flags[0] != "-b" && len(logs) == 0 {
				return false
			}
			remote, _ := filepath.Glob(filepath.Join(server.DataDir, "headgate-bench-*-0"))
			own, _ := filepath.Glob(filepath.Join(temporary, "*", "data", "headgate-bench-*-0"))
			return len(remote)+len(own) > 0
		})
		if err := syscall.Kill(-command.Process.Pid, syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		if _ = command.Wait(); command.ProcessState.ExitCode() != 1 || !strings.HasSuffix(output.String(), "interrupted\n") {
			t.Errorf("%v: %s, %q", flags, command.ProcessState, output.String())
		}
		expectNothingIn(t, server.DataDir, "headgate-bench-*-[0-9]")
		expectNothingIn(t, temporary, "*")
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	t.Parallel()
	closed := harness.Loopback(harness.FreePorts(t, 1))
	for _, c := range []struct {
		flags    string
		exitCode int
		want     string
	}{
		{"prodcue", 2, `no workload "prodcue"`},
		{"--rate 10,000", 2, "--rate takes whole numbers"},
		{"--rate 5,", 2, "--rate takes whole numbers"},
		{"--rate max,max", 2, "twice"},
		{"-c 0", 2, "--connections must be from 1"},
		{"--record-size 8", 2, "--record-size must be from 16"},
		{"--record-size 1MiB --batch-records 65", 2, "--batch-records must be from 1 to 64"},
		{"--compressibility NaN", 2, "--compressibility"},
		{"--acks 2", 2, "--acks"},
		{"--idempotent", 2, "--acks all"},
		{"-d 0", 2, "--duration"},
		{"--sweep num-io-thread=1,2", 2, "did you mean --num-io-threads?"},
		{"--sweep num.io.threads=1", 2, "two or more values"},
		{"--sweep num-io-threads=1,1", 2, "twice"},
		{"--sweep listeners=a,b", 2, "sets --listeners itself"},
		{"--sweep fsync=a,b -b " + closed, 2, "do not go with -b"},
		{"--upstream=", 2, "--upstream"},
		{"--ssl", 2, "need a cluster"},
		{"--sweep fsync=sometimes,never --acks all", 1, "sometimes"},
		{"--html missing/report.html", 1, "--html"},
		{"--replication-factor 3", 1, "INVALID_REPLICATION_FACTOR"},
		{"--record-size 2MiB", 1, "MESSAGE_TOO_LARGE"},
		{"-b " + closed, 1, "connection refused"},
	} {
		result := harness.Run(t, brief(strings.Fields(c.flags)...)...)
		if result.ExitCode != c.exitCode || result.Stdout != "" || !strings.Contains(result.Stderr, c.want) {
			t.Errorf("%s: got %+v, want exit %d and %q", c.flags, result, c.exitCode, c.want)
		}
	}
}
