package top

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/advice"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

func TestOnceAndJSONKeepClientTextAsText(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	greet(t, server.Address(), awkwardID)
	greet(t, server.Address(), "billing")
	table := run(t, server, "top", "--window=1s") // Without a terminal, --once is implied.
	harness.ExpectText(t, table, printable.Text(awkwardID), "billing", "Nothing stands out")
	line := run(t, server, "top", "--once", "--json", "--window=1s")
	for _, output := range []string{strings.ReplaceAll(table, "\n", ""), strings.TrimSuffix(line, "\n")} {
		if printable.Text(output) != output {
			t.Errorf("not only text: %q", output)
		}
	}
	if !slices.ContainsFunc(parseWindow(t, line).Clients.Rows, func(c activity.Client) bool { return c.ClientID == awkwardID }) {
		t.Errorf("the JSON lacks the exact id: %s", line)
	}
	filtered := run(t, server, "top", "--once", "--window=1s", "--view=connections", "--filter=BILL", "--sort=age")
	if harness.ExpectText(t, filtered, "AGE▼", "\nbilling "); strings.Contains(filtered, "title") {
		t.Errorf("the filter let another client through:\n%s", filtered)
	}
}

func TestTheLinesOfJSONAddUpToWhatAClientSent(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	command := exec.CommandContext(t.Context(), harness.Binary(t), "top", "--json", "--window=2s", "--http", server.HTTP)
	command.SysProcAttr = harness.DieWithTheTest()
	output, err := command.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, command.Start())
	lines := bufio.NewScanner(output)
	var counted activity.Counts
	next := func() (active bool) {
		if !lines.Scan() {
			t.Fatal("the output has ended", lines.Err())
		}
		for _, client := range parseWindow(t, lines.Text()).Clients.Rows {
			counted.Add(client.Counts)
			active = active || client.Requests > 0
		}
		return active
	}
	next()
	const requests, requestBytes = 2 * 40, int64(14 + len("counted"))
	for i := range requests / 2 {
		if greet(t, server.Address(), "counted"); i == 10 {
			next()
		}
	}
	for quiet := 0; quiet < 1 || counted.Requests < requests && quiet < 5; {
		if !next() {
			quiet++
		}
	}
	if counted.Requests != requests || counted.BytesIn != requests*requestBytes {
		t.Errorf("%+v, want %d requests of %d bytes", counted, requests, requestBytes)
	}
	harness.Must(t, command.Process.Signal(os.Interrupt))
	_, _ = io.Copy(io.Discard, output)
	harness.Must(t, command.Wait())
}

func TestKickClosesWhatMatchesAndSaysHowMany(t *testing.T) {
	t.Parallel()
	embedded := harness.Serve(t)
	proxy := harness.Serve(t, "--upstream", harness.Serve(t).Address())
	proxy.WaitUntilReady()
	for _, server := range []*harness.Server{embedded, proxy} {
		kick := func(want string, arguments ...string) {
			t.Helper()
			if got := run(t, server, append([]string{"kick"}, arguments...)...); got != want+"\n" {
				t.Errorf("kick %q: %q, want %q", arguments, got, want)
			}
		}
		address := server.Address()
		first, second, longer, other := greet(t, address, "app"), greet(t, address, "app"), greet(t, address, "app-2"), greet(t, address, "other")
		kick("would close 4 connections", "--address=127.0.0.0/8", "--dry-run")
		kick("closed 0 connections", "--client-id=app", "--principal=User:alice")
		harness.Must(t, askVersions(first, "app"))
		kick("closed 2 connections", "--client-id=app")
		expectClosed(t, first)
		expectClosed(t, second)
		kick("closed 1 connection", "--address", longer.LocalAddr().String())
		expectClosed(t, longer)
		harness.Must(t, askVersions(other, "other"))
		kick("closed 1 connection", "--principal=User:ANONYMOUS")
		expectClosed(t, other)

		garbled := greet(t, address, "app\xff\xfe")
		kick("closed 1 connection", "--client-id=app\xff\xfe")
		expectClosed(t, garbled)
	}
}

func TestASuggestedCommandKicksThatClientAlone(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	bystander := greet(t, server.Address(), "bystander")
	for _, id := range []string{awkwardID, "--dry-run", "$(echo bystander)", "*", ""} {
		conn := greet(t, server.Address(), id)
		command := advice.Kick(printable.ShellWord(harness.Binary(t))+" kick --http "+server.HTTP, activity.Identity{ClientID: id, Address: "127.0.0.1"})
		if output, err := exec.Command("bash", "-c", command).CombinedOutput(); err != nil || string(output) != "closed 1 connection\n" {
			t.Fatalf("%s: %v, %q", command, err, output)
		}
		expectClosed(t, conn)
	}
	harness.Must(t, askVersions(bystander, "bystander"))
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	server, uncounted := harness.Serve(t), harness.Serve(t, "--metrics-requests=false")
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}\n") }))
	t.Cleanup(stranger.Close)
	for _, test := range []struct {
		address, arguments string
		code               int
		says               string
	}{
		{server.HTTP, "top --view=client", 2, "clients, topics"},
		{server.HTTP, "top --sort=speed", 2, "latency"},
		{server.HTTP, "top --view=topics --sort=age", 2, "has no column age"},
		{server.HTTP, "top --window=1500ms", 2, "whole seconds"},
		{server.HTTP, "top --json --view=topics", 2, "every table"},
		{"9644", "top", 2, "HOST:PORT"},
		{server.Address(), "top", 1, "not of a Kafka listener"},
		{stranger.Listener.Addr().String(), "top", 1, "not Headgate's HTTP port"},
		{stranger.Listener.Addr().String(), "kick --client-id=a", 1, "not Headgate's HTTP port"},
		{server.HTTP, "kick", 2, "say whom"},
		{server.HTTP, "kick --client-id=a --client-id=b", 2, "once for each"},
		{server.HTTP, "kick --principal=alice", 2, "User:NAME"},
		{server.HTTP, "kick --principal=User:*", 2, "not a pattern"},
		{uncounted.HTTP, "top", 1, "metrics.requests off"},
		{uncounted.HTTP, "kick --client-id=a", 1, "metrics.requests off"},
		{server.HTTP, "top --ssl", 1, "only if one of the server's listeners does"},
		{server.HTTP, "kick --address=everyone", 1, "everyone"},
	} {
		result := harness.Run(t, append(strings.Fields(test.arguments), "--http", test.address)...)
		if result.ExitCode != test.code || !strings.Contains(result.Stderr, test.says) || result.Stdout != "" {
			t.Errorf("%s: %+v, want exit code %d and %q", test.arguments, result, test.code, test.says)
		}
	}
}

func TestTopAndKickSpeakTLSToAServer(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	own, admin := authority.Issue("headgate"), authority.Issue("admin")
	server := harness.Serve(t, "--listeners=SSL://127.0.0.1:0", "--ssl-cert-file", own.CertFile, "--ssl-key-file", own.KeyFile,
		"--ssl-ca-file", authority.File, "--ssl-client-auth=required", "--super-users=User:CN=admin")
	alice := authority.ClientConfig(authority.Issue("alice"))
	alice.ServerName = "localhost"
	conn := tls.Client(harness.Dial(t, server.Address()), alice)
	harness.Must(t, askVersions(conn, "billing"))
	flags := []string{"--ssl-ca-file", authority.File, "--ssl-cert-file", admin.CertFile, "--ssl-key-file", admin.KeyFile}
	harness.ExpectText(t, run(t, server, append([]string{"top", "--window=1s"}, flags...)...), "PRINCIPAL", "CN=alice")
	harness.ExpectText(t, run(t, server, append([]string{"kick", "--principal=User:CN=alice"}, flags...)...), "closed 1 connection")
	expectClosed(t, conn)
}

func TestAFilterFindsAClientThatABusyServerLeavesOut(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	for i := range 1010 {
		greet(t, server.Address(), fmt.Sprintf("app-%04d", i))
	}
	all := run(t, server, "top", "--window=1s", "--view=clients")
	harness.ExpectText(t, all, "10 more not listed")
	for i := range 1010 {
		if id := fmt.Sprintf("app-%04d", i); !strings.Contains(all, id) {
			harness.ExpectText(t, run(t, server, "top", "--window=1s", "--filter", id), "\n"+id, "among the rows that match")
			return
		}
	}
	t.Error("no client was left out")
}

func TestAPasswordTravelsOnlyUnderTLSToTheRightHost(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	login := "--credentials-file=" + harness.WriteFile(t, "client.properties", "username=admin\npassword=example\nmechanism=SCRAM-SHA-256\n")
	kickAt := func(certificate *harness.Certificate, arguments ...string) harness.Result {
		mock := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			user, password, _ := request.BasicAuth()
			http.Error(w, "got ["+user+":"+password+"]\x1b[2J", http.StatusForbidden)
		}))
		if certificate != nil {
			mock.Listener = tls.NewListener(mock.Listener, &tls.Config{Certificates: []tls.Certificate{certificate.TLS}})
		}
		mock.Config.ErrorLog = log.New(t.Output(), "", 0)
		mock.Start()
		defer mock.Close()
		return harness.Run(t, append(arguments, "--client-id=a", login, "--http", mock.Listener.Addr().String())...)
	}
	trusting := "--ssl-ca-file=" + authority.File
	harness.ExpectText(t, kickAt(nil, "kick").Stderr, `got [:]\x1b[2J`, "needs --ssl")
	harness.ExpectText(t, kickAt(new(authority.Issue("headgate")), "kick", trusting).Stderr, "got [admin:example]")
	harness.ExpectText(t, kickAt(new(authority.Issue("headgate", "elsewhere.example.com")), "kick", trusting).Stderr, "failed to verify certificate")
}
